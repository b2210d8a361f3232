//! Running child processes.

mod background;
mod interrupt;
mod lock_hint;
mod output_buffer;
mod subprocess_roles;
mod supervise;

use std::fmt::Display;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Instant;

pub(crate) use background::BackgroundProcess;
pub(crate) use interrupt::{is_interrupted, is_interrupted_by_user, request_interrupt};
pub(crate) use lock_hint::format_lock_hint;
pub(crate) use subprocess_roles::{
    is_detached, is_part_of_run, run_subprocess_role, set_run_id, spawn_detached_copy,
};
pub(crate) use supervise::{
    ExitReason, SupervisedOutput, run_supervised, run_supervised_streaming,
    run_supervised_with_stdout,
};

use crate::error::{Context, Error, Result};
pub(crate) use crate::platform::new_command;
use crate::{env, text};

/// Builds a command that runs `script` with `sh` in `directory`, without the inherited
/// non-transport `GIT_*` variables.
pub(crate) fn build_shell_command(script: &str, directory: &Path) -> Command {
    let mut shell = new_command("sh");
    crate::platform::add_script_argument(shell.arg("-c").current_dir(directory), script);
    for name in env::list_git_variables() {
        shell.env_remove(name);
    }
    shell
}

/// Builds a git command that runs in `directory` and ignores the repository variables that a parent
/// git process set.
pub(crate) fn build_git_command(directory: &Path) -> Command {
    let mut git = new_command("git");
    for name in ["GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX"] {
        git.env_remove(name);
    }
    // A push sends the original objects, so replace refs must be ignored.
    git.env("GIT_NO_REPLACE_OBJECTS", "1").current_dir(directory);
    git
}

fn get_program_name(command: &Command) -> String {
    command.get_program().to_string_lossy().into_owned()
}

/// Logs the result of `command`, which started at `start_time`. Only git's arguments are logged,
/// because another program's may contain a user's script.
fn log_exit(command: &Command, start_time: Instant, status: Result<&Output, &dyn Display>) {
    let format_arguments = || {
        let arguments = command.get_args().filter(|_| command.get_program() == "git");
        Vec::from_iter(arguments.map(|argument| text::redact_url(&argument.to_string_lossy())))
            .join(" ")
    };
    tracing::debug!(
        program = %get_program_name(command),
        arguments = %format_arguments(),
        status = status.map_or_else(ToString::to_string, |output| output.status.to_string()),
        duration = ?start_time.elapsed(),
        "ran a child process"
    );
}

/// Runs `command` to completion with `input` on standard input, and returns its output regardless
/// of the exit code.
pub(crate) fn capture_output(command: &mut Command, input: &[u8]) -> Result<Output> {
    let start_time = Instant::now();
    let output = run_with_input(command, input);
    log_exit(command, start_time, output.as_ref().map_err(|error| error as _));
    output
}

fn run_with_input(command: &mut Command, input: &[u8]) -> Result<Output> {
    let action = format!("run {}", get_program_name(command));
    if input.is_empty() {
        return command.output().context(action);
    }
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().context(&action)?;
    let mut stdin = child.stdin.take().expect("stdin is piped");
    std::thread::scope(|scope| {
        // A write error is ignored: a child that stops reading reports the cause through its exit
        // code.
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().context(action)
    })
}

/// Runs `command` with `input` and returns its standard output. Fails with `cannot <action>` on a
/// non-zero exit code.
pub(crate) fn read_stdout(command: &mut Command, input: &[u8], action: &str) -> Result<Vec<u8>> {
    let output = capture_output(command, input)?;
    if output.status.success() { Ok(output.stdout) } else { Err(command_error(&output, action)) }
}

/// Returns the error `cannot <action>: <stderr>` for a failed command's `output`.
pub(crate) fn command_error(output: &Output, action: &str) -> Error {
    let stderr = String::from_utf8_lossy(&output.stderr);
    let error = Error::indeterminate(format!("cannot {action}: {}", stderr.trim()));
    Error { hint: lock_hint::find_lock_hint(&stderr), ..error }
}

/// Like `capture_output`, but terminates the child at `deadline` and returns `None`.
///
/// The child stays in the current process group, so that it can prompt for a password on the
/// terminal.
pub(crate) fn capture_output_until(
    command: &mut Command,
    deadline: Instant,
) -> Result<Option<Output>> {
    let start_time = Instant::now();
    let output = run_until(command, deadline);
    let status: Result<_, &dyn Display> = match &output {
        Ok(Some(output)) => Ok(output),
        Ok(None) => Err(&"timed out"),
        Err(error) => Err(error),
    };
    log_exit(command, start_time, status);
    output
}

fn run_until(command: &mut Command, deadline: Instant) -> Result<Option<Output>> {
    let action = format!("run {}", get_program_name(command));
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().context(&action)?;
    let pid = child.id();
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(child.wait_with_output()));
    match receiver.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
        Ok(output) => output.map(Some).context(action),
        Err(_) => {
            crate::platform::terminate_process(pid);
            Ok(None)
        }
    }
}
