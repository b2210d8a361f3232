//! Options that several commands share.

use crate::error::Result;
use crate::files;
use crate::project::revision::Selector;
use crate::task::remark::MAX_MESSAGE_BYTES;

/// Returns the value of `--message`, or standard input if that value is `-`.
pub(crate) fn read_message(message: String) -> Result<String> {
    match message.as_str() {
        "-" => files::read_text(std::io::stdin(), "the message", MAX_MESSAGE_BYTES),
        _ => Ok(message),
    }
}

#[derive(clap::Args)]
pub(crate) struct JsonArg {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub(crate) struct TaskArg {
    /// Act on this task instead of the current one
    #[arg(long, value_name = "ID")]
    pub task: Option<String>,
}

impl TaskArg {
    pub(crate) fn to_selector(&self) -> Selector {
        Selector { task: self.task.clone(), ..Selector::default() }
    }
}

#[derive(clap::Args)]
pub(crate) struct RevisionArgs {
    #[command(flatten)]
    pub task: TaskArg,
    /// Act on a commit instead of the work tree
    #[arg(long, value_name = "REV")]
    pub rev: Option<String>,
}

impl RevisionArgs {
    pub(crate) fn to_selector(&self) -> Selector {
        Selector { rev: self.rev.clone(), ..self.task.to_selector() }
    }
}

#[derive(clap::Args)]
pub(crate) struct DecisionArgs {
    #[command(flatten)]
    pub work: RevisionArgs,
    /// Apply to the current state of the work, outside the current task
    #[arg(long, conflicts_with = "task")]
    pub mine: bool,
    /// Evaluate the change since this commit, as on a release branch
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
}

impl DecisionArgs {
    pub(crate) fn to_selector(&self) -> Selector {
        Selector {
            ignore_current_task: self.mine,
            base: self.base.clone(),
            ..self.work.to_selector()
        }
    }
}
