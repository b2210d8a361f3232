//! Runs one process of a test binary, under limits of time and memory.

use std::time::{Duration, Instant};

use super::activation::{ReachLog, SETTING_VARIABLE, Selection};
use super::recording::RecordedCommand;
use crate::error::Result;
use crate::files;
use crate::process::{self, BackgroundProcess};

const MEMORY_POLL_INTERVAL: Duration = Duration::from_millis(200);
/// The length of the start of a process's output that is searched for a failed test.
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

/// A process that has ended, together with all its descendants.
pub(super) struct FinishedProcess {
    /// Whether it exited with 0, or `None` if it exceeded a limit or was interrupted.
    pub is_success: Option<bool>,
    pub duration: Duration,
    /// The highest resident memory that was sampled, in bytes.
    pub peak_memory: u64,
    pub output: String,
}

/// Runs `command` with `selection` until `deadline`, or until it has more than `max_memory` bytes.
pub(super) fn run_binary(
    command: &RecordedCommand,
    log: &ReachLog,
    selection: Selection,
    deadline: Instant,
    max_memory: u64,
) -> Result<FinishedProcess> {
    let mut command = command.build_command();
    command.env(SETTING_VARIABLE, log.start_logging(selection)?);
    let (output_path, start_time) = (log.directory.join("output"), Instant::now());
    let (mut child, mut peak_memory) = (BackgroundProcess::spawn(command, &output_path)?, 0);
    let is_success = loop {
        child.wait_for_exit(
            MEMORY_POLL_INTERVAL.min(deadline.saturating_duration_since(Instant::now())),
        );
        if let Some(status) = child.get_exit_status() {
            break Some(status.success());
        }
        peak_memory = peak_memory.max(child.measure_memory());
        if Instant::now() >= deadline || peak_memory > max_memory || process::is_interrupted() {
            break None;
        }
    };
    let duration = start_time.elapsed();
    drop(child);
    let output = files::read_prefix(&output_path, MAX_OUTPUT_BYTES)?.unwrap_or_default();
    let output = String::from_utf8_lossy(&output).into_owned();
    Ok(FinishedProcess { is_success, duration, peak_memory, output })
}
