//! Runs the instrumented tests without an active mutant, to find the mutants that each reaches.
//!
//! Each test gets a new process, so code in a package initializer, a `OnceLock`, another thread or
//! a child process counts for every test that needs it.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::activation::{ReachLog, Selection};
use super::build::run_command;
use super::launcher::run_binary;
use super::recording::RecordedCommand;
use super::toolchain::Toolchain;
use crate::error::{Error, Result};
use crate::mutation::executor::leftovers::DirectorySnapshot;
use crate::process::ExitReason;

/// The time that starting processes may add to one run of a binary's tests. Tests share processes
/// where it would be more.
const MAX_STARTUP_OVERHEAD: Duration = Duration::from_millis(500);
/// The number of processes that a binary may have despite `MAX_STARTUP_OVERHEAD`.
const MIN_GROUP_COUNT: usize = 8;
/// The startup time, such as that of a `TestMain`, above which all tests share one process.
const MAX_STARTUP_TIME: Duration = Duration::from_secs(1);
/// The interval at which the number of tests in a process doubles. It bounds the cost of an
/// expensive fixture, and of running tests serially that the harness runs in parallel.
const GROUP_DOUBLING_INTERVAL: Duration = Duration::from_secs(5);
/// The maximum number of tests that are named on one command line.
const MAX_GROUP_SIZE: usize = 256;
/// The maximum estimated duration of a binary that is also measured with all tests in one process.
const MAX_COMPLETE_RUN: Duration = Duration::from_secs(1);

/// A test binary, and the groups of its tests that pass in a process of their own.
pub(super) struct TestBinary {
    pub command: RecordedCommand,
    /// Whether it passes by exiting with an error, as a `should_panic` doctest does.
    pub expects_failure: bool,
    pub groups: Vec<TestGroup>,
    /// The run of all tests in one process, if there are several groups and it is short.
    pub complete_run: Option<TestGroup>,
}

/// Tests that run in one process.
#[derive(Default)]
pub(super) struct TestGroup {
    /// The names of the tests. Empty for all tests of the binary.
    pub names: Vec<String>,
    pub duration: Duration,
    /// The mutants that the tests execute.
    pub mutants: BTreeSet<usize>,
}

/// The state of the measurement of all binaries.
pub(super) struct Baseline<'a> {
    pub toolchain: &'a dyn Toolchain,
    pub log: &'a ReachLog,
    pub deadline: Instant,
    /// The number of binaries that may still fail.
    pub expected_failure_count: usize,
    /// The highest resident memory of a process, in bytes.
    pub peak_memory: u64,
    /// The checkout before any test ran.
    pub snapshot: DirectorySnapshot,
}

impl Baseline<'_> {
    /// Runs the tests of `command`. Fails if they do not pass.
    pub(super) fn measure_binary(&mut self, command: RecordedCommand) -> Result<TestBinary> {
        let mut binary =
            TestBinary { command, expects_failure: false, groups: Vec::new(), complete_run: None };
        if let Some((groups, startup_time)) = self.measure_groups(&binary.command)? {
            let durations = groups.iter().map(|it| it.duration.saturating_sub(startup_time));
            if groups.len() > 1 && durations.sum::<Duration>() <= MAX_COMPLETE_RUN {
                let (is_success, run) = self.measure_group(&binary.command, &[])?;
                binary.complete_run = is_success.then_some(run);
            }
            binary.groups = groups;
            return Ok(binary);
        }
        let (mut is_success, mut group) = self.measure_group(&binary.command, &[])?;
        // The test may be flaky.
        if !is_success {
            (is_success, group) = self.measure_group(&binary.command, &[])?;
        }
        if !is_success {
            let name = binary.command.program.file_name().unwrap_or_default().display();
            self.expected_failure_count =
                self.expected_failure_count.checked_sub(1).ok_or_else(|| {
                    Error::indeterminate(format!("the instrumented test binary {name} fails"))
                })?;
        }
        Ok(TestBinary { expects_failure: !is_success, groups: vec![group], ..binary })
    }

    /// Runs the tests of `command` in separate processes, and returns them with the time that a
    /// process needs to start. Returns `None` if they cannot be selected, or need each other.
    fn measure_groups(
        &mut self,
        command: &RecordedCommand,
    ) -> Result<Option<(Vec<TestGroup>, Duration)>> {
        let Some(args) = self.toolchain.build_list_args(command) else { return Ok(None) };
        let list_command = RecordedCommand { args, ..self.toolchain.select_tests(command, &[]) };
        let start_time = Instant::now();
        let (exit_reason, output) = run_command(&list_command, self.deadline);
        let startup_time = start_time.elapsed();
        let names = output.lines().filter_map(|line| self.toolchain.parse_listed_test(line));
        let names: Vec<_> = names.map(str::to_owned).collect();
        let max_group_count = MAX_STARTUP_OVERHEAD.div_duration_f64(startup_time) as usize;
        let max_group_count = max_group_count.max(MIN_GROUP_COUNT);
        if exit_reason != ExitReason::Exited(0)
            || names.is_empty()
            || startup_time > MAX_STARTUP_TIME
        {
            return Ok(None);
        }
        let (mut groups, mut remaining_names) = (Vec::new(), names.as_slice());
        while !remaining_names.is_empty() {
            let doubling_count =
                start_time.elapsed().div_duration_f64(GROUP_DOUBLING_INTERVAL) as u32;
            let size = names.len().div_ceil(max_group_count) << doubling_count.min(8);
            let size = size.min(MAX_GROUP_SIZE).min(remaining_names.len());
            let (is_success, group) = self.measure_group(command, &remaining_names[..size])?;
            if !is_success {
                return Ok(None);
            }
            groups.push(group);
            remaining_names = &remaining_names[size..];
        }
        Ok(Some((groups, startup_time)))
    }

    /// Runs the tests `names` of `command` in one process, and returns whether it succeeded.
    fn measure_group(
        &mut self,
        command: &RecordedCommand,
        names: &[String],
    ) -> Result<(bool, TestGroup)> {
        let command = self.toolchain.select_tests(command, names);
        let process = run_binary(&command, self.log, Selection::All, self.deadline, u64::MAX)?;
        let is_success = process
            .is_success
            .ok_or_else(|| Error::indeterminate("the instrumented tests did not finish"))?;
        self.peak_memory = self.peak_memory.max(process.peak_memory);
        self.snapshot.remove_new_entries();
        let mutants = self.log.read_mutants()?;
        Ok((is_success, TestGroup { names: names.to_vec(), duration: process.duration, mutants }))
    }
}
