//! Decides which runs a mutant needs, so that only the mutant explains their outcome.
//!
//! A failure counts if the same tests pass in the same order without the mutant. A pass counts if
//! the tests ran in a state that no earlier run has touched.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use super::capture::Capture;
use super::driver::Driver;
use super::servers::{Run, Servers, Start};
use super::survey::Survey;
use crate::error::Result;
use crate::mutation::executor::interface::{Executor, Outcome, RunRequest};

/// The run time of tests below which omitting them does not pay for a second run.
const NEGLIGIBLE_DURATION: Duration = Duration::from_millis(50);
/// What a repetition of a timeout adds to [`Servers::setup_duration`].
const REPETITION_MARGIN: Duration = Duration::from_millis(500);

/// A run in which a mutant was detected. The scheduler repeats it, with and without the mutant.
struct Detection {
    mutant: usize,
    run: Run,
    start: Start,
    /// Whether each repetition that has already confirmed the run had the mutant, earliest last.
    repetitions: Vec<bool>,
}

/// Indices of tests are those of [`Survey::tests`], except in [`Executor::run_tests`].
pub(super) struct InterpretedExecutor {
    servers: Servers,
    survey: Survey,
    /// The index in `survey.tests` of each test of the `TestMap`, in ascending order.
    passed_tests: Vec<usize>,
    /// The time limit of the current request.
    timeout: Duration,
    last_detection: Option<Detection>,
    /// The sequences that have passed without a mutant, in a state that no other run has touched.
    passed_sequences: HashSet<Vec<usize>>,
    /// The runners that have passed a control run in a fresh process.
    restartable_runners: BTreeSet<usize>,
    /// The runners whose tests pass only in a fresh process, or only if it is the only one.
    fresh_runners: BTreeSet<usize>,
    /// Keeps the script's services running until `servers` has been dropped.
    _capture: Capture,
}

impl InterpretedExecutor {
    pub(super) fn new(
        servers: Servers,
        survey: Survey,
        passed_tests: Vec<usize>,
        capture: Capture,
    ) -> Self {
        Self {
            servers,
            survey,
            passed_tests,
            timeout: Duration::ZERO,
            last_detection: None,
            passed_sequences: HashSet::new(),
            restartable_runners: BTreeSet::new(),
            fresh_runners: BTreeSet::new(),
            _capture: capture,
        }
    }

    fn get_runner(&self, tests: &[usize]) -> usize {
        self.survey.tests[tests[0]].runner
    }

    /// Returns the cheapest start after which the runner of `tests` has no state of another run.
    fn get_clean_start(&self, tests: &[usize]) -> Start {
        let driver = self.survey.drivers[self.get_runner(tests)];
        if driver.retains_state() { Start::Fresh } else { Start::Warm }
    }

    fn run_sequence(
        &mut self,
        mutant: Option<usize>,
        tests: &[usize],
        start: Start,
    ) -> Result<Run> {
        let start =
            if self.fresh_runners.contains(&self.get_runner(tests)) { Start::Fresh } else { start };
        let run = self.servers.run_tests(&self.survey, mutant, tests, start, self.timeout)?;
        let (selected_count, started_count) = (tests.len(), run.sequence.len());
        tracing::debug!(mutant, selected_count, started_count, ?start, ?run.outcome, "ran tests");
        Ok(run)
    }

    fn passes_control(&mut self, tests: &[usize], start: Start) -> Result<bool> {
        Ok(self.run_sequence(None, tests, start)?.outcome == Outcome::Survived)
    }

    /// Tries to detect `mutant` with `tests` in a process that may have state of earlier runs.
    fn detect_in_warm_process(
        &mut self,
        mutant: usize,
        tests: &[usize],
    ) -> Result<Option<Detection>> {
        let run = self.run_sequence(Some(mutant), tests, Start::Warm)?;
        if run.outcome == Outcome::Survived {
            return Ok(None);
        }
        if !self.passes_control(&run.sequence, Start::Warm)? {
            self.servers.stop_server(self.get_runner(tests));
            return Ok(None);
        }
        let mut repetitions = vec![false];
        // The failed run may have consumed what an earlier one left.
        if run.outcome != Outcome::Timeout && self.get_clean_start(tests) == Start::Fresh {
            if self.run_sequence(Some(mutant), &run.sequence, Start::Warm)?.outcome != run.outcome {
                return Ok(None);
            }
            repetitions.insert(0, true);
        }
        Ok(run.is_reached.then_some(Detection { mutant, run, start: Start::Warm, repetitions }))
    }

    /// Runs `tests` against `mutant` after `start`, which leaves no state of an earlier run.
    fn run_in_clean_process(
        &mut self,
        mutant: usize,
        tests: &[usize],
        start: Start,
    ) -> Result<Outcome> {
        let (run, runner) =
            (self.run_sequence(Some(mutant), tests, start)?, self.get_runner(tests));
        if run.outcome == Outcome::Survived {
            return match start {
                _ if run.is_reached => Ok(Outcome::Survived),
                // A child that the runner started while loading does not see later requests.
                Start::Warm => self.run_in_clean_process(mutant, tests, Start::Fresh),
                Start::Fresh => Ok(Outcome::NotReached),
            };
        }
        let mut repetitions = vec![false];
        if start == Start::Fresh && !self.restartable_runners.contains(&runner) {
            if !self.passes_control(&run.sequence, start)? {
                // The warm process may have a port or a lock that it acquired while loading.
                self.servers.stop_server(runner);
                if !self.passes_control(&run.sequence, start)? {
                    return Ok(Outcome::NotReached);
                }
                self.restartable_runners.insert(runner);
                self.fresh_runners.insert(runner);
                return self.run_in_clean_process(mutant, tests, start);
            }
            self.restartable_runners.insert(runner);
        } else if self.passed_sequences.contains(&run.sequence) {
            repetitions.clear();
        } else if !self.passes_control(&run.sequence, self.get_clean_start(tests))? {
            // A test is flaky, or depends on the order of the suite.
            return Ok(Outcome::NotReached);
        }
        self.passed_sequences.insert(run.sequence.clone());
        let outcome = if run.is_reached { run.outcome } else { Outcome::NotReached };
        self.last_detection = Some(Detection { mutant, run, start, repetitions });
        Ok(outcome)
    }

    /// Runs `tests`, which belong to one runner, against `mutant`.
    fn run_mutant(&mut self, mutant: usize, tests: &[usize]) -> Result<Outcome> {
        let (survey, runner) = (&self.survey, self.get_runner(tests));
        let (direct_tests, other_tests): (Vec<usize>, Vec<usize>) =
            tests.iter().partition(|&&test| survey.tests[test].probes.contains(&mutant));
        let is_loaded = survey.shared_uses[mutant].loading_runners.contains(&runner);
        let start = if is_loaded { Start::Fresh } else { self.get_clean_start(tests) };

        // Only the Python runners follow the requested order within a file.
        let other_duration: Duration =
            other_tests.iter().map(|&test| survey.tests[test].duration).sum();
        let saves_time = start == Start::Fresh
            || !direct_tests.is_empty()
                && other_duration > NEGLIGIBLE_DURATION
                && !survey.drivers[runner].is_python();
        if saves_time && !is_loaded && !self.fresh_runners.contains(&runner) {
            let first_tests = if direct_tests.is_empty() { tests } else { &direct_tests };
            self.last_detection = self.detect_in_warm_process(mutant, first_tests)?;
            if let Some(detection) = &self.last_detection {
                return Ok(detection.run.outcome);
            }
        }
        let tests = [direct_tests, other_tests].concat();
        if start == Start::Fresh && self.survey.drivers[runner] == Driver::Pytest {
            // A fresh pytest collects only the files of its tests, and most mutants need just one.
            let get_file = |test: &usize| &self.survey.tests[*test].id.file;
            let mut first_tests = tests.clone();
            first_tests.retain(|test| get_file(test) == get_file(&tests[0]));
            if first_tests.len() < tests.len() {
                match self.run_in_clean_process(mutant, &first_tests, start)? {
                    Outcome::Survived | Outcome::NotReached => {}
                    outcome => return Ok(outcome),
                }
            }
        }
        self.run_in_clean_process(mutant, &tests, start)
    }

    /// Runs `tests`, which belong to one runner, without a mutant.
    fn run_control(&mut self, tests: &[usize]) -> Result<Outcome> {
        let outcome = self.run_sequence(None, tests, Start::Warm)?.outcome;
        if outcome == Outcome::Survived || self.get_clean_start(tests) == Start::Warm {
            return Ok(outcome);
        }
        Ok(self.run_sequence(None, tests, Start::Fresh)?.outcome)
    }

    /// Repeats the last detection, if `mutant` and `tests` ask for that.
    fn repeat_detection(
        &mut self,
        mutant: Option<usize>,
        tests: &[usize],
    ) -> Result<Option<Outcome>> {
        let is_requested = |detection: &&mut Detection| {
            mutant.is_none_or(|mutant| mutant == detection.mutant)
                && tests.last().is_some_and(|&test| detection.run.outcome == Outcome::Killed(test))
        };
        let Some(detection) = self.last_detection.as_mut().filter(is_requested) else {
            return Ok(None);
        };
        if detection.repetitions.pop_if(|has_mutant| *has_mutant == mutant.is_some()).is_some() {
            return Ok(Some(mutant.map_or(Outcome::Survived, |_| detection.run.outcome)));
        }
        let (sequence, start) = (detection.run.sequence.clone(), detection.start);
        Ok(Some(match mutant {
            None => self.run_control(&sequence)?,
            // Retrying after a pass would give a flaky test a second chance to fail.
            Some(_) => self.run_sequence(mutant, &sequence, start)?.outcome,
        }))
    }

    fn run_request(&mut self, mutant: Option<usize>, mut tests: Vec<usize>) -> Result<Outcome> {
        if let Some(outcome) = self.repeat_detection(mutant, &tests)? {
            return Ok(outcome);
        }
        self.last_detection = None;
        let mut outcome = Outcome::Survived;
        while let Some(&first) = tests.first() {
            let runner = self.get_runner(&[first]);
            let group: Vec<_> =
                tests.extract_if(.., |test| self.get_runner(&[*test]) == runner).collect();
            let group_outcome = match mutant {
                Some(mutant) => self.run_mutant(mutant, &group)?,
                None => self.run_control(&group)?,
            };
            match group_outcome {
                Outcome::Survived => {}
                Outcome::NotReached => outcome = group_outcome,
                _ => return Ok(group_outcome),
            }
        }
        Ok(outcome)
    }
}

impl Executor for InterpretedExecutor {
    fn run_tests(&mut self, request: RunRequest<'_>) -> Result<Outcome> {
        self.timeout = request.timeout;
        let tests: Vec<_> = request.tests.iter().map(|&index| self.passed_tests[index]).collect();
        let mut outcome = self.run_request(request.mutant, tests.clone())?;
        // The machine may have stalled, or the control run may have raised the limit.
        if outcome == Outcome::Timeout {
            self.servers.setup_duration += REPETITION_MARGIN;
            outcome = self.run_request(request.mutant, tests)?;
            self.servers.setup_duration -= REPETITION_MARGIN;
        }
        Ok(match outcome {
            Outcome::Killed(test) => {
                Outcome::Killed(self.passed_tests.partition_point(|&it| it < test))
            }
            outcome => outcome,
        })
    }
}
