//! Finds the command of each test runner by running the trusted script.
//!
//! A shim in each interpreter writes a runner's command to a file instead of running it, and exits
//! with 0 when the file is removed. So the script's wrappers, variables and build steps all apply,
//! and the last runner can be held while the services that the script started are needed.

use std::env::{join_paths, split_paths};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::driver::{OWNER_VARIABLE, RunnerCommand, format_preload_option};
use crate::error::{Context, Result};
use crate::model::test_case::TestSelection;
use crate::mutation::executor::interface::Workspace;
use crate::process::{self, BackgroundProcess};
use crate::runner::{Runner, build_selected_script, expand_script};
use crate::text::quote_shell_word;
use crate::{env, files, platform};

/// The time that a script has to clean up after its last runner.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(3);

/// Why a script's runners did not all report their commands.
pub(super) enum CaptureError {
    /// The script failed first.
    ScriptFailed,
    /// A runner has no shim, or did not load it.
    Unsupported,
}

/// A script whose runners have reported their commands. Dropping it lets the script finish.
pub(super) struct Capture {
    pub commands: Vec<RunnerCommand>,
    script_process: BackgroundProcess,
    directory: TempDir,
}

impl Capture {
    /// Runs the script of `workspace`. Returns the reason instead if a runner did not report its command.
    pub(super) fn run_script(workspace: &Workspace) -> Result<Result<Self, CaptureError>> {
        let (script, invocations) = workspace.query_project(|project| {
            // A selected script omits linters, which would reject instrumented code.
            let selected = build_selected_script(&workspace.script, project, &TestSelection::All);
            (selected, expand_script(&workspace.script, project))
        });
        let mut runners: Vec<_> = invocations.iter().filter(|it| it.runner.is_some()).collect();
        runners
            .retain(|it| !matches!(it.runner, Some(Runner::Go | Runner::Cargo | Runner::Nextest)));
        if runners.iter().any(|it| it.runner == Some(Runner::Other)) {
            return Ok(Err(CaptureError::Unsupported));
        }
        let required_count = runners.iter().filter(|it| !it.is_conditional).count();
        let is_count_exact = required_count == runners.len();

        let directory = TempDir::with_prefix_in("capture-", &workspace.scratch_directory);
        let directory = directory.context("create a directory for the test runner's shims")?;
        let script = script.as_ref().unwrap_or(&workspace.script);
        let command = build_capture_command(workspace, script, directory.path())?;
        let script_process = BackgroundProcess::spawn(command, &directory.path().join("log"))?;
        let mut capture = Self { commands: Vec::new(), script_process, directory };
        let deadline = Instant::now() + workspace.timeout;
        'script: while !capture.script_process.has_exited() {
            if Instant::now() > deadline || process::is_interrupted() {
                return Ok(Err(CaptureError::Unsupported));
            }
            for path in list_command_files(capture.directory.path()) {
                let Some(command) = read_command(&path) else {
                    return Ok(Err(CaptureError::Unsupported));
                };
                capture.commands.push(command);
                if is_count_exact && capture.commands.len() == required_count {
                    break 'script;
                }
                fs::remove_file(&path).context("release a test runner")?;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        capture.commands.sort();
        Ok(match capture.script_process.get_exit_status() {
            _ if capture.commands.len() >= required_count.max(1) => Ok(capture),
            Some(status) if !status.success() => Err(CaptureError::ScriptFailed),
            _ => Err(CaptureError::Unsupported),
        })
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        for path in list_command_files(self.directory.path()) {
            let _ = fs::remove_file(path);
        }
        self.script_process.wait_for_exit(CLEANUP_TIMEOUT);
    }
}

fn list_command_files(directory: &Path) -> Vec<PathBuf> {
    let mut paths = files::list_directory(directory);
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "command"));
    paths
}

/// Returns the value that the variable `name` has for the commands of `workspace`.
fn get_variable(workspace: &Workspace, name: &str) -> OsString {
    let assignment = workspace.variables.iter().rfind(|(candidate, _)| candidate == name);
    assignment.map_or_else(|| env::var(name), |(_, value)| value.clone()).unwrap_or_default()
}

/// Writes the shims to `directory`, and builds the command that runs `script` with them.
fn build_capture_command(workspace: &Workspace, script: &str, directory: &Path) -> Result<Command> {
    const ACTION: &str = "write the test runner's shims";
    fs::write(directory.join("sitecustomize.py"), include_str!("shims/sitecustomize.py"))
        .and_then(|()| fs::write(directory.join("capture.cjs"), include_str!("shims/capture.cjs")))
        .context(ACTION)?;
    let preload = format_preload_option(&directory.join("capture.cjs"));
    // A package script that assigns `NODE_OPTIONS` still finds `node` in `PATH`.
    if let Ok(node) =
        which::which_in("node", Some(get_variable(workspace, "PATH")), &workspace.root)
    {
        let wrapper = format!(
            "#!/bin/sh\nNODE_OPTIONS={}\" $NODE_OPTIONS\" exec {} \"$@\"\n",
            quote_shell_word(&preload),
            quote_shell_word(&node.to_string_lossy())
        );
        fs::write(directory.join("node"), wrapper)
            .and_then(|()| platform::set_mode(&fs::File::open(directory.join("node"))?, 0o755))
            .context(ACTION)?;
    }
    let script = script.replace("PYTHONPATH=", "PYTHONPATH=${HARMONIA_CAPTURE}:");
    let mut command = workspace.build_command(&script);
    for name in ["PATH", "PYTHONPATH"] {
        let value = get_variable(workspace, name);
        let paths = split_paths(&value).filter(|_| !value.is_empty());
        let paths = std::iter::once(directory.to_owned()).chain(paths);
        command.env(name, join_paths(paths).context(ACTION)?);
    }
    let node_options = get_variable(workspace, "NODE_OPTIONS");
    command.env("NODE_OPTIONS", format!("{preload} {}", node_options.display()));
    command.env("HARMONIA_CAPTURE", directory).env(OWNER_VARIABLE, std::process::id().to_string());
    Ok(command)
}

/// Parses the command in the file `path`, and removes the shims beside it from its variables.
fn read_command(path: &Path) -> Option<RunnerCommand> {
    let mut command: RunnerCommand = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
    let directory = path.parent()?;
    for (name, value) in &mut command.variables {
        if name == "NODE_OPTIONS" {
            *value = value.replace(&format_preload_option(&directory.join("capture.cjs")), "");
        } else if name == "PATH" || name == "PYTHONPATH" {
            let paths = split_paths(value).filter(|path| path != directory);
            *value = join_paths(paths).ok()?.into_string().ok()?;
        }
    }
    Some(command)
}
