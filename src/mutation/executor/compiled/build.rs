//! Builds the instrumented tests, dropping the mutants that do not compile.

use std::path::Path;
use std::time::Instant;

use super::recording::{RecordedCommand, install_recorder, load_commands};
use super::sources::Sources;
use super::toolchain::{BuildReport, Toolchain};
use crate::error::{Error, Result};
use crate::process::{self, ExitReason};

/// The maximum number of failed builds. A compiler reports errors one phase and one package at a
/// time, so a few are normal.
const MAX_FAILED_BUILDS: usize = 8;

/// Runs the script's `commands` until they compile, without running any test. Returns the commands
/// of the test binaries, which are recorded below `directory`.
pub(super) fn build_tests(
    toolchain: &dyn Toolchain,
    commands: &[RecordedCommand],
    sources: &mut Sources<'_>,
    directory: &Path,
    deadline: Instant,
) -> Result<(Vec<RecordedCommand>, BuildReport)> {
    let records = directory.join("binaries");
    let mut failure = String::new();
    'builds: for _ in 0..MAX_FAILED_BUILDS {
        sources.write_files()?;
        let recorder = install_recorder(directory, &records)?;
        let mut total = BuildReport::default();
        for command in commands {
            let command =
                toolchain.redirect_tests(command.clone(), &recorder).ok_or_else(|| {
                    Error::indeterminate(
                        "the script runs its test binaries through another program",
                    )
                })?;
            let (exit_reason, output) = run_command(&command, deadline);
            let is_success = exit_reason == ExitReason::Exited(0);
            let report = toolchain.parse_build_output(&output, is_success, &command.directory);
            if !report.is_complete {
                tracing::debug!(%output, "the instrumented tests did not build");
                let count_before = sources.excluded.len();
                sources.exclude_erroneous_mutants(&report.errors);
                failure = output.lines().rfind(|line| !line.starts_with('{')).unwrap_or("").into();
                if sources.excluded.len() == count_before {
                    break 'builds;
                }
                continue 'builds;
            }
            total.capped_errors.extend(report.capped_errors);
            total.expected_failure_count += report.expected_failure_count;
            total.root_files.extend(report.root_files);
        }
        for location in &total.capped_errors {
            sources.exclude_invalid_mutant(location);
        }
        let binaries = load_commands(&records)?;
        if binaries.is_empty() {
            return Err(Error::indeterminate("the script ran no test binary"));
        }
        return Ok((binaries, total));
    }
    Err(Error::indeterminate(format!("cannot build the instrumented tests: {failure}")))
}

/// Runs `command` until `deadline`, and returns its complete output.
pub(super) fn run_command(command: &RecordedCommand, deadline: Instant) -> (ExitReason, String) {
    let (timeout, mut output) = (deadline.saturating_duration_since(Instant::now()), Vec::new());
    let result = process::run_supervised_streaming(
        command.build_command(),
        timeout,
        &mut |_| {},
        &mut |bytes| {
            output.extend_from_slice(bytes);
        },
    );
    (result.exit_reason, String::from_utf8_lossy(&output).into_owned())
}
