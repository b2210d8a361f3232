//! Tries one mutant: orders its tests, and verifies that a failure is the mutant's doing.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::executor::interface::{Executor, Outcome, Reach, RunRequest, TestMap};
use super::mutant::Mutant;
use super::plan::MutantStatus;
use crate::error::Result;
use crate::process;

/// A run may take this multiple of its tests' usual time, and `TIMEOUT_MARGIN`.
const TIMEOUT_FACTOR: u32 = 3;
const TIMEOUT_MARGIN: Duration = Duration::from_secs(1);
/// Whether each run that verifies a kill has the mutant. Consecutive controls expose a test that fails
/// periodically.
const VERIFICATION_RUNS: [bool; 8] = [false, true, false, false, false, true, true, false];
/// The time after which verification stops, for a kill that clears a function and for any other.
const DECISIVE_VERIFICATION_TIME: Duration = Duration::from_secs(1);
const VERIFICATION_TIME: Duration = Duration::from_millis(60);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Reliability {
    #[default]
    Unknown,
    /// It passed its controls.
    Stable,
    /// It both passed and failed without a mutant.
    Flaky,
    /// It fails without a mutant when it runs apart from the suite.
    Dependent,
}

/// An executor, with what its runs have shown about the tests.
pub(super) struct Trials<'a> {
    executor: &'a mut dyn Executor,
    map: &'a TestMap,
    mutants: &'a [Mutant],
    reliability: Vec<Reliability>,
    /// The mutants that each test has killed.
    kills: HashMap<usize, Vec<usize>>,
    /// The number of mutants that each test reaches.
    reach_counts: Vec<usize>,
}

impl<'a> Trials<'a> {
    pub(super) fn new(
        executor: &'a mut dyn Executor,
        map: &'a TestMap,
        mutants: &'a [Mutant],
    ) -> Self {
        let mut reach_counts = vec![0; map.tests.len()];
        for reach in &map.reach {
            if let Reach::Tests(tests) = reach {
                tests.iter().for_each(|&test| reach_counts[test] += 1);
            }
        }
        let reliability = vec![Reliability::Unknown; map.tests.len()];
        Self { executor, map, mutants, reliability, kills: HashMap::new(), reach_counts }
    }

    /// Sorts `tests` by their chance of killing the mutant `index` soon.
    fn sort_tests(&self, index: usize, tests: &mut [usize]) {
        let normalize = |name: &str| name.replace('_', "").to_lowercase();
        let mutant = &self.mutants[index];
        let name =
            mutant.function.as_ref().and_then(|it| it.name.rsplit('.').next()).map(normalize);
        tests.sort_by_cached_key(|&test| {
            let killed = self
                .kills
                .get(&test)
                .map_or_default(Vec::as_slice)
                .iter()
                .map(|&it| &self.mutants[it]);
            let neighbours = killed
                .clone()
                .filter(|it| it.path == mutant.path && it.function == mutant.function);
            let is_named = name
                .as_ref()
                .is_some_and(|name| normalize(&self.map.tests[test].name).contains(name));
            (
                Reverse(neighbours.clone().any(|it| it.line == mutant.line)),
                Reverse(neighbours.count()),
                Reverse(killed.count()),
                Reverse(is_named),
                self.map.tests[test].duration.as_millis().checked_ilog10(),
                self.reach_counts[test],
            )
        });
    }

    /// Returns the status of the mutant `index`, or `None` if this executor cannot tell. It is
    /// `Skipped` if `deadline` passes first. `is_decisive` is whether a kill clears its function.
    pub(super) fn try_mutant(
        &mut self,
        index: usize,
        is_decisive: bool,
        deadline: Instant,
    ) -> Result<Option<MutantStatus>> {
        let mut tests = match &self.map.reach[index] {
            Reach::Tests(tests) if tests.is_empty() => return Ok(Some(MutantStatus::NotReached)),
            Reach::Tests(tests) => tests.clone(),
            Reach::BuildError => return Ok(Some(MutantStatus::Invalid)),
            Reach::Unsupported => return Ok(None),
        };
        self.sort_tests(index, &mut tests);
        let duration: Duration = tests.iter().map(|&test| self.map.tests[test].duration).sum();
        let timeout = duration * TIMEOUT_FACTOR + TIMEOUT_MARGIN;
        let (mut has_flaky_test, mut has_dependent_test) = (false, false);
        loop {
            has_flaky_test |=
                tests.iter().any(|&test| self.reliability[test] == Reliability::Flaky);
            has_dependent_test |=
                tests.iter().any(|&test| self.reliability[test] == Reliability::Dependent);
            tests.retain(|&test| {
                matches!(self.reliability[test], Reliability::Unknown | Reliability::Stable)
            });
            // A suite that names no tests is one test, and says nothing if it is flaky.
            let is_suite_flaky =
                has_flaky_test && matches!(&self.map.tests[..], [only] if only.file.is_none());
            if is_suite_flaky || Instant::now() >= deadline || process::is_interrupted() {
                return Ok(Some(MutantStatus::Skipped));
            }
            let request = RunRequest { mutant: Some(index), tests: &tests, timeout };
            let mut outcome = if tests.is_empty() {
                Outcome::Survived
            } else {
                self.executor.run_tests(request)?
            };
            // A stall of the machine, or a slow build, must not clear a function.
            if is_decisive && outcome == Outcome::Timeout {
                outcome =
                    self.executor.run_tests(RunRequest { timeout: timeout * 2, ..request })?;
            }
            let test = match outcome {
                _ if process::is_interrupted() => return Ok(Some(MutantStatus::Skipped)),
                Outcome::Killed(test) => test,
                Outcome::Survived if has_dependent_test => return Ok(None),
                Outcome::Survived if has_flaky_test => {
                    return Ok(Some(MutantStatus::SurvivedFlakyTest));
                }
                Outcome::Survived => return Ok(Some(MutantStatus::Survived)),
                Outcome::NotReached => return Ok(None),
                Outcome::CompileError => return Ok(Some(MutantStatus::Invalid)),
                // The machine may be slow, or the executor broken.
                Outcome::Timeout | Outcome::BuildError
                    if is_decisive
                        && self.executor.run_tests(RunRequest { mutant: None, ..request })?
                            == outcome =>
                {
                    return Ok(Some(MutantStatus::Skipped));
                }
                Outcome::Timeout => return Ok(Some(MutantStatus::Timeout)),
                Outcome::BuildError => return Ok(Some(MutantStatus::LoadError)),
            };
            let Some(position) = tests.iter().position(|&other| other == test) else {
                return Ok(None);
            };
            let request = RunRequest { tests: &tests[..=position], ..request };
            match self.verify_kill(test, request, is_decisive)? {
                Verification::Confirmed => {
                    self.kills.entry(test).or_default().push(index);
                    return Ok(Some(MutantStatus::Killed));
                }
                Verification::Unrepeated => {
                    has_flaky_test = true;
                    tests.remove(position);
                }
                Verification::ControlFailed => {}
                Verification::Inconclusive => return Ok(Some(MutantStatus::Skipped)),
            }
        }
    }

    /// Repeats `request`, in which `test` failed, with and without its mutant.
    fn verify_kill(
        &mut self,
        test: usize,
        request: RunRequest<'_>,
        is_decisive: bool,
    ) -> Result<Verification> {
        let runs = match self.reliability[test] {
            Reliability::Stable if is_decisive => &[true][..],
            Reliability::Stable => &[],
            _ => &VERIFICATION_RUNS,
        };
        let (min_run_count, time_limit) =
            if is_decisive { (4, DECISIVE_VERIFICATION_TIME) } else { (2, VERIFICATION_TIME) };
        let (start_time, control) = (Instant::now(), RunRequest { mutant: None, ..request });
        for (run_count, &has_mutant) in runs.iter().enumerate() {
            if run_count >= min_run_count && start_time.elapsed() > time_limit {
                break;
            }
            match (has_mutant, self.executor.run_tests(if has_mutant { request } else { control })?)
            {
                (false, Outcome::Survived) | (true, Outcome::Killed(_)) => {}
                (true, Outcome::Survived) => {
                    // Either the test is flaky, or only the mutant's behaviour varies.
                    self.reliability[test] = Reliability::Unknown;
                    for _ in 0..3 {
                        if self.executor.run_tests(control)? == Outcome::Killed(test) {
                            self.reliability[test] = Reliability::Flaky;
                            break;
                        }
                    }
                    return Ok(Verification::Unrepeated);
                }
                (false, Outcome::Killed(failed)) => {
                    let mut is_flaky = run_count > 0;
                    for _ in 0..3 {
                        is_flaky = is_flaky
                            || self.executor.run_tests(control)? != Outcome::Killed(failed);
                    }
                    self.reliability[failed] =
                        if is_flaky { Reliability::Flaky } else { Reliability::Dependent };
                    return Ok(Verification::ControlFailed);
                }
                _ => return Ok(Verification::Inconclusive),
            }
        }
        self.reliability[test] = Reliability::Stable;
        Ok(Verification::Confirmed)
    }
}

enum Verification {
    Confirmed,
    /// The tests passed with the mutant.
    Unrepeated,
    /// A test failed without the mutant, and is no longer used.
    ControlFailed,
    Inconclusive,
}
