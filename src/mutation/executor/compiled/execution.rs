//! Runs compiled test binaries with one active mutant.

use std::collections::BTreeSet;
use std::fs::File;
use std::time::{Duration, Instant};

use super::activation::{ReachLog, Selection};
use super::baseline::{TestBinary, TestGroup};
use super::launcher::run_binary;
use super::toolchain::Toolchain;
use crate::error::Result;
use crate::mutation::executor::interface::{Executor, Outcome, RunRequest};
use crate::mutation::executor::leftovers::DirectorySnapshot;
use crate::process;

/// The time that running all tests of a binary in one process may add to running the selected ones.
const MAX_COMPLETE_RUN_OVERHEAD: Duration = Duration::from_millis(200);
/// The multiple of its measured duration that a complete run adds to the timeout.
const COMPLETE_RUN_TIMEOUT_FACTOR: u32 = 3;
/// The memory at which a run counts as a timeout, besides twice that of the unmutated tests.
const BASE_MEMORY_LIMIT: u64 = 1 << 30;

/// The instrumented test binaries.
pub(super) struct CompiledTests {
    pub toolchain: &'static dyn Toolchain,
    pub log: ReachLog,
    pub binaries: Vec<TestBinary>,
    /// The indices of the binary and of its group, for each test of the test map.
    pub tests: Vec<(usize, usize)>,
    /// The highest resident memory of the unmutated tests, in bytes.
    pub peak_memory: u64,
    /// The checkout before any test ran.
    pub snapshot: DirectorySnapshot,
    pub _build_lock: Option<File>,
}

/// The tests that one process runs.
#[derive(Clone, Copy)]
enum Scope {
    Group,
    Binary,
}

/// How one process ended.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ProcessOutcome {
    Passed,
    /// A test failed. It has this index, if the output names it.
    Failed(Option<usize>),
    ExceededLimit,
}

impl CompiledTests {
    fn get_test(&self, test: usize) -> (&TestBinary, &TestGroup) {
        let (binary, group) = self.tests[test];
        (&self.binaries[binary], &self.binaries[binary].groups[group])
    }

    /// Returns the processes that run `tests`, each with the test that it stands for.
    ///
    /// A short binary also runs all its tests in one process, which finds faults that show only in
    /// state that tests share. That run replaces all groups but the first if it is as fast, and
    /// otherwise comes last if `has_mutant`.
    fn plan_processes(&self, tests: &[usize], has_mutant: bool) -> Vec<(usize, Scope)> {
        let mut selected_durations = vec![Duration::ZERO; self.binaries.len()];
        for &test in tests {
            selected_durations[self.tests[test].0] += self.get_test(test).1.duration;
        }
        let (mut plan, mut planned_binaries) = (Vec::new(), BTreeSet::new());
        for &test in tests {
            let binary_index = self.tests[test].0;
            let max_duration = selected_durations[binary_index] + MAX_COMPLETE_RUN_OVERHEAD;
            match &self.binaries[binary_index].complete_run {
                Some(run) if run.duration <= max_duration => {
                    if planned_binaries.insert(binary_index) {
                        plan.extend([(test, Scope::Group), (test, Scope::Binary)]);
                    }
                }
                _ => plan.push((test, Scope::Group)),
            }
        }
        for &test in tests {
            let is_short = self.get_test(test).0.complete_run.is_some();
            if has_mutant && is_short && planned_binaries.insert(self.tests[test].0) {
                plan.push((test, Scope::Binary));
            }
        }
        plan
    }

    /// Runs the `scope` of `test` with `mutant`. Also returns whether the mutant was executed.
    fn run_process(
        &mut self,
        (test, scope): (usize, Scope),
        mutant: Option<usize>,
        deadline: Instant,
    ) -> Result<(ProcessOutcome, bool)> {
        let (binary, group) = self.get_test(test);
        let names = if matches!(scope, Scope::Group) { group.names.as_slice() } else { &[] };
        let command = self.toolchain.select_tests(&binary.command, names);
        let max_memory = BASE_MEMORY_LIMIT + 2 * self.peak_memory;
        let process =
            run_binary(&command, &self.log, Selection::Active(mutant), deadline, max_memory)?;
        let outcome = match process.is_success {
            None => ProcessOutcome::ExceededLimit,
            Some(is_success) if is_success != binary.expects_failure => ProcessOutcome::Passed,
            Some(_) => ProcessOutcome::Failed(match scope {
                Scope::Group => Some(test),
                Scope::Binary => self.find_failed_test(test, &process.output),
            }),
        };
        self.snapshot.remove_new_entries();
        Ok((outcome, mutant.is_none() || !self.log.read_mutants()?.is_empty()))
    }

    /// Returns the test that `output` reports as failed, in the binary of `test`.
    fn find_failed_test(&self, test: usize, output: &str) -> Option<usize> {
        let name = output.lines().find_map(|line| self.toolchain.parse_failed_test(line))?;
        (0..self.tests.len()).find(|&candidate| {
            self.tests[candidate].0 == self.tests[test].0
                && self.get_test(candidate).1.names.iter().any(|candidate| candidate == name)
        })
    }

    /// Returns whether all tests in the binary of `test` fail repeatedly with the mutant of
    /// `request`, and only with it.
    fn is_failure_repeatable(&mut self, test: usize, request: RunRequest<'_>) -> Result<bool> {
        for mutant in [None, request.mutant].repeat(3) {
            let deadline = Instant::now() + request.timeout + self.get_complete_run_timeout(test);
            let (outcome, _) = self.run_process((test, Scope::Binary), mutant, deadline)?;
            if request.mutant.is_none() || (outcome == ProcessOutcome::Passed) != mutant.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn get_complete_run_timeout(&self, test: usize) -> Duration {
        let run = self.get_test(test).0.complete_run.as_ref();
        run.map_or_default(|run| run.duration * COMPLETE_RUN_TIMEOUT_FACTOR)
    }
}

impl Executor for CompiledTests {
    fn run_tests(&mut self, request: RunRequest<'_>) -> Result<Outcome> {
        let mut deadline = Instant::now() + request.timeout;
        let (mut is_executed, mut has_unrelated_failure) = (false, false);
        for (test, scope) in self.plan_processes(request.tests, request.mutant.is_some()) {
            if matches!(scope, Scope::Binary) {
                deadline += self.get_complete_run_timeout(test);
            }
            let (outcome, has_run_mutant) =
                self.run_process((test, scope), request.mutant, deadline)?;
            is_executed |= has_run_mutant;
            match outcome {
                _ if process::is_interrupted() => return Ok(Outcome::BuildError),
                ProcessOutcome::Passed => {}
                ProcessOutcome::ExceededLimit if is_executed => return Ok(Outcome::Timeout),
                ProcessOutcome::ExceededLimit => return Ok(Outcome::NotReached),
                // A failure before the mutant runs is no kill, and hides whether it would be one.
                ProcessOutcome::Failed(_) if !has_run_mutant => has_unrelated_failure = true,
                ProcessOutcome::Failed(Some(failed)) if request.tests.contains(&failed) => {
                    return Ok(Outcome::Killed(failed));
                }
                // The caller knows only whether the requested tests are flaky.
                ProcessOutcome::Failed(_) => {
                    let binary_index = self.tests[test].0;
                    if self.is_failure_repeatable(test, request)? {
                        let last =
                            request.tests.iter().rfind(|it| self.tests[**it].0 == binary_index);
                        return Ok(Outcome::Killed(*last.unwrap_or(&test)));
                    }
                    self.binaries[binary_index].complete_run = None;
                    return self.run_tests(request);
                }
            }
        }
        Ok(if is_executed && !has_unrelated_failure {
            Outcome::Survived
        } else {
            Outcome::NotReached
        })
    }
}
