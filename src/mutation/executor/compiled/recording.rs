//! Records commands instead of running them: first the script's calls of the build tool, then the
//! tool's calls of test binaries. So each later runs in exactly the context that it would have had.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use bstr::ByteSlice;

use crate::error::{Context, Error, Result};
use crate::mutation::executor::interface::Workspace;
use crate::process::{self, ExitReason};
use crate::runner::{Runner, build_runner_script, expand_script};
use crate::text::quote_shell_word;
use crate::{files, platform};

pub(super) type Variables = BTreeMap<OsString, OsString>;

/// A command with its working directory and its complete environment.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RecordedCommand {
    pub directory: PathBuf,
    pub program: PathBuf,
    pub args: Vec<String>,
    pub variables: Variables,
}

impl RecordedCommand {
    /// Reads the directory `record` that `recorder.sh` wrote.
    fn load(record: &Path) -> Option<Self> {
        let arguments = fs::read_to_string(record.join("arguments")).ok()?;
        let mut arguments = arguments.split_terminator('\0');
        let directory = PathBuf::from(arguments.next()?);
        let program = directory.join(arguments.next()?);
        let program_copy = record.join(program.file_name()?);
        let environment = fs::read(record.join("environment")).ok()?;
        let variables = environment.split_str("\0").filter_map(|entry| entry.split_once_str("="));
        let variables: Variables = variables
            .map(|(name, value)| (name.to_os_str_lossy().into(), value.to_os_str_lossy().into()))
            .collect();
        (!variables.is_empty()).then(|| Self {
            directory,
            program: if program_copy.exists() { program_copy } else { program },
            args: arguments.map(str::to_owned).collect(),
            variables,
        })
    }

    pub(super) fn build_command(&self) -> Command {
        let mut command = process::new_command(&self.program);
        command.args(&self.args).current_dir(&self.directory).env_clear().envs(&self.variables);
        command
    }

    /// Inserts `options` before the argument `separator`, or at the end if there is none.
    pub(super) fn insert_options(&mut self, separator: &str, options: &[&str]) {
        let index = self.args.iter().position(|arg| arg == separator).unwrap_or(self.args.len());
        self.args.splice(index..index, options.iter().map(ToString::to_string));
    }

    /// Returns whether an argument is one of `names`, with or without an attached value.
    pub(super) fn has_option(&self, names: &[&str]) -> bool {
        self.args.iter().any(|arg| arg.split('=').next().is_some_and(|name| names.contains(&name)))
    }
}

/// Creates the empty directory `path`, replacing any earlier one.
pub(super) fn reset_directory(path: &Path) -> Result<()> {
    let _ = fs::remove_dir_all(path);
    fs::create_dir_all(path).context(format_args!("create {}", path.display()))
}

/// Writes the executable file `path`.
pub(super) fn write_script(path: &Path, text: &str) -> Result<()> {
    files::write_atomic(path, text)?;
    let result = File::open(path).and_then(|file| platform::set_mode(&file, 0o700));
    result.context(format_args!("make {} executable", path.display()))
}

/// Writes the recorder to `directory`. Returns the words that make it record a command in `records`.
pub(super) fn install_recorder(directory: &Path, records: &Path) -> Result<Vec<String>> {
    let path = directory.join("recorder.sh");
    write_script(&path, include_str!("recorder.sh"))?;
    reset_directory(records)?;
    Ok(vec!["sh".into(), path.display().to_string(), records.display().to_string()])
}

/// Returns the commands that are recorded in `records`.
pub(super) fn load_commands(records: &Path) -> Result<Vec<RecordedCommand>> {
    let records = files::list_directory(records);
    let commands = records.iter().map(|record| RecordedCommand::load(record));
    let commands: Option<Vec<_>> = commands.collect();
    commands.ok_or_else(|| Error::indeterminate("cannot record the environment of a test command"))
}

/// What a test script does with the build tool.
pub(super) struct ScriptRecord {
    /// The commands that run tests.
    pub commands: Vec<RecordedCommand>,
    /// Whether the script itself builds programs, which its tests may run.
    pub has_build_step: bool,
}

/// Runs the script of `workspace` with `variables`, and with a shim in `directory` for `program`.
/// Fails unless every call of `runners` went through the shim.
pub(super) fn record_script(
    workspace: &Workspace,
    (program, runners): (&str, &[Runner]),
    variables: &Variables,
    directory: &Path,
    deadline: Instant,
) -> Result<ScriptRecord> {
    let (invocations, script) = workspace.query_project(|project| {
        let script = &workspace.script;
        (expand_script(script, project), build_runner_script(script, project, runners))
    });
    let calls =
        invocations.iter().filter(|call| call.runner.is_some_and(|it| runners.contains(&it)));
    let error = Error::indeterminate(format!("cannot record the script's calls of `{program}`"));
    if calls.clone().next().is_none()
        && !invocations.iter().any(|call| call.runner == Some(Runner::Other))
    {
        return Err(error);
    }
    let expected_count = calls.filter(|call| !call.is_conditional).count().max(1);

    let shims = directory.join("shims");
    reset_directory(&shims)?;
    install_recorder(directory, &shims.join("records"))?;
    write_script(&shims.join(program), include_str!("shim.sh"))?;
    let mut command = workspace.build_command(&format!(
        "HARMONIA_TOOL=$(command -v {program}) || exit\nexport HARMONIA_TOOL PATH={}:\"$PATH\"\n{}",
        quote_shell_word(&shims.display().to_string()),
        script.as_ref().unwrap_or(&workspace.script)
    ));
    command.envs(variables);
    let timeout = deadline.saturating_duration_since(Instant::now());
    let exit_reason = process::run_supervised(command, timeout, &mut |_| {}).exit_reason;
    let mut commands = load_commands(&shims.join("records"))?;
    commands.sort();
    let has_build_step = shims.join("has-build-step").exists();
    // A test that calls the tool must not find the shim.
    reset_directory(&shims)?;
    if exit_reason != ExitReason::Exited(0) || commands.len() < expected_count {
        return Err(error);
    }
    Ok(ScriptRecord { commands, has_build_step })
}
