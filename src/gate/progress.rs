//! Progress events of a gate run.

use std::path::PathBuf;
use std::time::Duration;

use super::result::GateResult;
use crate::task::context::ChangeContext;

/// A progress event emitted while gates run.
pub(crate) enum Progress<'a> {
    /// A gate, `format` or `setup` started.
    Started(&'a str),
    /// The running command printed a line.
    OutputLine(&'a str),
    /// The running gate has finished `completed` of its `total` steps.
    Advanced { completed: usize, total: usize },
    /// A non-fatal message for the user.
    Notice(String),
    /// A gate finished or was skipped.
    Finished(&'a GateRun),
}

/// Receives [`Progress`].
pub(crate) type Observer<'a> = &'a mut dyn FnMut(Progress<'_>);

/// The result and metadata of one gate in a check.
#[derive(Clone, Debug)]
pub(crate) struct GateRun {
    /// The gate's name.
    pub name: String,
    /// The gate's result.
    pub result: GateResult,
    /// The run time, or `None` if the gate was skipped because it had a fresh pass.
    pub duration: Option<Duration>,
    /// The path of the gate's log file.
    pub log: Option<PathBuf>,
}

/// Returns the path of the log of the last run of `gate` in this worktree.
pub(crate) fn get_gate_log_path(context: &ChangeContext<'_>, gate: &str) -> PathBuf {
    context.project.repo.worktree_file_path(&format!("logs/{gate}.log"))
}
