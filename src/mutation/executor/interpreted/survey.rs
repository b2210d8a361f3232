//! Interprets a run of all tests without a mutant: which tests exist, and which reach each probe.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::time::Duration;

use super::channel::{Event, TestId};
use super::driver::Driver;
use super::server::Trace;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Status {
    Skipped,
    Passed,
    Failed,
}

pub(super) struct SurveyedTest {
    pub id: TestId,
    /// The index of the test's runner.
    pub runner: usize,
    pub status: Status,
    pub duration: Duration,
    /// The probes that were executed while the test ran.
    pub probes: BTreeSet<usize>,
}

/// The executions of one probe that may affect other tests than the one that is running.
#[derive(Clone, Default)]
pub(super) struct SharedUse {
    /// The runners that execute the probe before they are ready.
    pub loading_runners: BTreeSet<usize>,
    /// The runners any of whose tests may depend on the probe, through a fixture or a cache.
    pub runners: BTreeSet<usize>,
    /// The test files that execute the probe, if their runner loads the modules for each file.
    pub files: BTreeSet<String>,
}

#[derive(Default)]
pub(super) struct Survey {
    /// The driver of each runner.
    pub drivers: Vec<Driver>,
    /// The tests in the order of their runners, and then of their execution.
    pub tests: Vec<SurveyedTest>,
    indices: HashMap<(usize, TestId), usize>,
    /// One entry for each probe.
    pub shared_uses: Vec<SharedUse>,
    /// The files of the imported Python modules.
    pub modules: Vec<PathBuf>,
    /// The longest time outside a test.
    pub load_duration: Duration,
    pub peak_memory: u64,
}

impl Survey {
    pub(super) fn new(probe_count: usize) -> Self {
        Self { shared_uses: vec![SharedUse::default(); probe_count], ..Self::default() }
    }

    /// Returns the index in `self.tests` of the test `id` of `runner`.
    pub(super) fn find_test(&self, runner: usize, id: &TestId) -> Option<usize> {
        self.indices.get(&(runner, id.clone())).copied()
    }

    /// Adds the next runner from its `trace`. Returns whether the trace covers the whole suite.
    pub(super) fn add_runner(&mut self, driver: Driver, trace: Trace) -> bool {
        let runner = self.drivers.len();
        self.drivers.push(driver);
        self.load_duration = self.load_duration.max(trace.load_duration);
        self.peak_memory = self.peak_memory.max(trace.peak_memory);
        let (mut file, mut current, mut fixture_depth) = (None, None::<usize>, 0);
        let (mut is_ready, mut is_complete, mut has_file_failed) = (false, false, false);
        for event in trace.events {
            match event {
                Event::Ready { .. } => is_ready = true,
                Event::FileStart { file: path } => (file, has_file_failed) = (Some(path), false),
                Event::TestStart(id) => current = Some(self.insert_test(runner, id)),
                Event::TestEnd { is_skipped, seconds } => {
                    if let Some(test) = current.take().map(|index| &mut self.tests[index]) {
                        let status = if is_skipped { Status::Skipped } else { Status::Passed };
                        test.status = test.status.max(status);
                        test.duration += Duration::try_from_secs_f64(seconds).unwrap_or_default();
                    }
                }
                Event::FixtureStart => fixture_depth += 1,
                Event::FixtureEnd => fixture_depth -= 1,
                Event::Hit { probe } if probe < self.shared_uses.len() => {
                    if let Some(index) = current {
                        self.tests[index].probes.insert(probe);
                    }
                    let shared_use = &mut self.shared_uses[probe];
                    if !is_ready {
                        shared_use.loading_runners.insert(runner);
                    } else if let Some(file) = &file {
                        shared_use.files.insert(file.clone());
                    } else if current.is_none() || fixture_depth > 0 {
                        shared_use.runners.insert(runner);
                    }
                }
                Event::Failure => match current {
                    Some(index) => {
                        (self.tests[index].status, has_file_failed) = (Status::Failed, true)
                    }
                    // A runner reports a test's failure again as that of its file.
                    None if has_file_failed && file.is_some() => {}
                    None => return false,
                },
                Event::LoadError => return false,
                Event::Module { path } => self.modules.push(path),

                Event::Completed => is_complete = true,
                Event::Hit { .. } | Event::Worker { .. } | Event::Idle => {}
            }
        }
        let count_tests = |status| self.tests.iter().filter(|test| test.status == status).count();
        // A few failures may be flaky tests. More indicate that the shim disturbs the suite.
        is_complete && count_tests(Status::Failed) <= 1 + count_tests(Status::Passed) / 50
    }

    fn insert_test(&mut self, runner: usize, id: TestId) -> usize {
        *self.indices.entry((runner, id.clone())).or_insert_with(|| {
            let (status, duration, probes) = (Status::Skipped, Duration::ZERO, BTreeSet::new());
            self.tests.push(SurveyedTest { id, runner, status, duration, probes });
            self.tests.len() - 1
        })
    }

    /// Returns the tests of `runner` whose repetition would reveal a cache: the first to reach each
    /// of the first `mutant_count` probes, and others that reach one while they are cheap.
    pub(super) fn list_cache_witnesses(&self, runner: usize, mutant_count: usize) -> Vec<usize> {
        let suite_duration: Duration = self.tests.iter().map(|test| test.duration).sum();
        let mut budget = (suite_duration / 10).max(Duration::from_millis(100));
        let (mut seen_probes, mut seen_sets) = (HashSet::new(), HashSet::new());
        let mut candidates = Vec::new();
        for (index, test) in self.tests.iter().enumerate() {
            let probes: Vec<_> = test.probes.range(..mutant_count).collect();
            if test.runner == runner && test.status == Status::Passed && !probes.is_empty() {
                let new_count = probes.iter().filter(|probe| seen_probes.insert(**probe)).count();
                candidates.push((new_count == 0, !seen_sets.insert(probes), test.duration, index));
            }
        }
        candidates.sort();
        candidates.retain(|&(is_optional, _, duration, _)| {
            budget = budget.saturating_sub(if is_optional { duration } else { Duration::ZERO });
            !budget.is_zero()
        });
        Vec::from_iter(BTreeSet::from_iter(candidates.into_iter().map(|(.., index)| index)))
    }

    /// Marks a probe as shared if one of `witnesses` did not reach it again in its last run of
    /// `trace`. Its result is then in a cache, from which any other test may read it.
    pub(super) fn mark_cached_probes(&mut self, runner: usize, witnesses: &[usize], trace: &Trace) {
        let (mut last_probes, mut current) = (HashMap::<_, BTreeSet<_>>::new(), None);
        for event in &trace.events {
            match (event, current) {
                (Event::TestStart(id), _) => {
                    current = self.find_test(runner, id);
                    last_probes.extend(current.map(|index| (index, BTreeSet::new())));
                }
                (Event::Hit { probe }, Some(index)) => {
                    _ = last_probes.entry(index).or_default().insert(*probe)
                }
                _ => {}
            }
        }
        for index in witnesses {
            let repeated_probes = last_probes.remove(index).unwrap_or_default();
            for &probe in self.tests[*index].probes.difference(&repeated_probes) {
                self.shared_uses[probe].runners.insert(runner);
            }
        }
    }

    /// Returns the indices of the tests whose result may depend on `probe`.
    pub(super) fn list_dependents(&self, probe: usize) -> Vec<usize> {
        let SharedUse { loading_runners, runners, files } = &self.shared_uses[probe];
        let is_dependent = |test: &SurveyedTest| {
            test.probes.contains(&probe)
                || loading_runners.contains(&test.runner)
                || runners.contains(&test.runner)
                || files.contains(&test.id.file)
        };
        (0..self.tests.len()).filter(|&index| is_dependent(&self.tests[index])).collect()
    }
}
