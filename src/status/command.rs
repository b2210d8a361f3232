//! The commands that a next step can suggest, and their rendering as a command line.

use std::fmt;
use std::path::PathBuf;

use crate::model::ids::{CommitId, TaskId};
use crate::model::role::Role;
use crate::model::task_record::Lane;
use crate::project::revision::Revision;
use crate::text;

/// A command that advances a change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum SuggestedCommand {
    Init,
    Start(Lane),
    Status,
    Report,
    PutScope,
    ShowDesign,
    Brief(Role),
    Trust,
    Check,
    Carry,
    PassVerdict,
    ResolveFinding(String),
    DismissFinding(String),
    /// Starts the host `agent`, by default the policy's reviewer.
    Review {
        agent: Option<&'static str>,
    },
    Accept {
        ignore_task: bool,
    },
    Done,
    ListTickets,
    OpenTicket(TaskId),
    MergeTicket(TaskId),
    Promote,
    /// Stages and commits everything.
    Commit {
        message: Option<String>,
        /// Pathspecs of what a sandbox masks, which `git add` would reject or stage as deleted.
        exclude_pathspecs: Vec<String>,
    },
    /// Continues the git subcommand that stopped, such as `rebase`.
    Continue(&'static str),
    /// Moves the branch to this commit and keeps the index and the files.
    SoftReset(CommitId),
    /// Edits the commits of `branch`, by default HEAD, since `base`, by default all of them.
    InteractiveRebase {
        base: Option<CommitId>,
        branch: Option<String>,
    },
    /// Runs `git push` with these arguments.
    Push(Vec<String>),
    /// Runs `git diff` on this range.
    Diff(String),
}

impl SuggestedCommand {
    /// Returns whether only a person may run the command.
    pub(crate) fn requires_person(&self) -> bool {
        matches!(self, Self::Accept { .. } | Self::Trust | Self::DismissFinding(_))
    }

    fn accepts_rev(&self) -> bool {
        matches!(
            self,
            Self::Report
                | Self::Trust
                | Self::Check
                | Self::Carry
                | Self::PassVerdict
                | Self::ResolveFinding(_)
                | Self::DismissFinding(_)
                | Self::Brief(_)
                | Self::Review { .. }
                | Self::Accept { .. }
        )
    }

    fn accepts_task(&self) -> bool {
        self.accepts_rev()
            || matches!(
                self,
                Self::Status
                    | Self::PutScope
                    | Self::ShowDesign
                    | Self::Done
                    | Self::ListTickets
                    | Self::Promote
            )
    }

    /// Creates the command that commits the working tree `revision`.
    pub(crate) fn commit_worktree(revision: &Revision, message: Option<String>) -> Self {
        let exclude_pathspecs = revision
            .snapshot
            .as_ref()
            .map_or_default(|snapshot| snapshot.exclude_pathspecs().to_vec());
        Self::Commit { message, exclude_pathspecs }
    }

    /// Returns what follows `git` on the command line.
    fn format_arguments(&self) -> String {
        let subcommand = match self {
            Self::Commit { message: None, .. } => return "commit".into(),
            Self::Commit { message: Some(message), .. } => {
                return format!("commit -m {}", quote_argument(message));
            }
            Self::Continue(subcommand) => return format!("{subcommand} --continue"),
            Self::Push(arguments) => {
                let arguments = arguments.iter().map(|value| format!(" {}", quote_argument(value)));
                return format!("push{}", arguments.collect::<String>());
            }
            Self::SoftReset(commit) => return format!("reset --soft {}", commit.short()),
            Self::InteractiveRebase { base, branch } => {
                let base = base.map_or("--root".into(), |base| base.short());
                let branch =
                    branch.as_deref().map_or_default(|name| format!(" {}", quote_argument(name)));
                return format!("rebase -i {base}{branch}");
            }
            Self::Diff(range) => return format!("diff {}", quote_argument(range)),
            Self::Init => "init",
            Self::Start(Lane::Full) => "start TITLE",
            Self::Start(Lane::Quick) => "start --quick TITLE",
            Self::Status => "status",
            Self::Report => "report",
            Self::PutScope => "put scope",
            Self::ShowDesign => "show design",
            Self::Brief(role) => &format!("brief {role}"),
            Self::Trust => "trust",
            Self::Check => "check",
            Self::Carry => "carry",
            Self::PassVerdict => "verdict pass -m TEXT",
            Self::Review { agent: None } => "review",
            Self::Review { agent: Some(host) } => &format!("review --agent {host}"),
            Self::Accept { ignore_task: false } => "accept",
            Self::Accept { ignore_task: true } => "accept --mine",
            Self::ResolveFinding(id) => &format!("finding resolve {id} -m TEXT"),
            Self::DismissFinding(id) => &format!("finding dismiss {id} -m TEXT"),
            Self::Done => "done",
            Self::ListTickets => "ticket list",
            Self::OpenTicket(ticket) => &format!("ticket open {ticket}"),
            Self::MergeTicket(ticket) => &format!("ticket merge {ticket}"),
            Self::Promote => "promote",
        };
        format!("harmonia {subcommand}")
    }
}

/// A command, and the selectors that direct it at the evaluated change. Each selector is rendered
/// only if the command accepts it.
#[derive(Clone, Debug)]
pub(crate) struct CommandLine {
    /// The command.
    pub command: SuggestedCommand,
    /// The value of `--rev`.
    pub rev: Option<String>,
    /// The value of `--task`.
    pub task: Option<TaskId>,
    /// The value of `git -C`.
    pub directory: Option<PathBuf>,
}

impl From<SuggestedCommand> for CommandLine {
    fn from(command: SuggestedCommand) -> Self {
        Self { command, rev: None, task: None, directory: None }
    }
}

impl fmt::Display for CommandLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let git = match (&self.command, &self.directory) {
            // A merge removes the ticket's worktree, so it must not run there.
            (SuggestedCommand::MergeTicket(_), _) | (_, None) => "git".into(),
            (_, Some(path)) => {
                format!("git -C {}", text::quote_shell_word(&path.to_string_lossy()))
            }
        };
        if let SuggestedCommand::Commit { exclude_pathspecs, .. } = &self.command {
            write!(f, "{git} add -A{}", if exclude_pathspecs.is_empty() { "" } else { " :/" })?;
            for pathspec in exclude_pathspecs {
                write!(f, " {}", quote_argument(pathspec))?;
            }
            write!(f, " && ")?;
        }
        write!(f, "{git} {}", self.command.format_arguments())?;
        if let Some(rev) = self.rev.as_ref().filter(|_| self.command.accepts_rev()) {
            write!(f, " --rev {}", quote_argument(rev))?;
        }
        if let Some(task) = self.task.as_ref().filter(|_| self.command.accepts_task()) {
            write!(f, " --task {task}")?;
        }
        Ok(())
    }
}

fn quote_argument(value: &str) -> String {
    text::quote_shell_word(&text::escape_line(value)).to_string()
}

/// A command line and the reason to run it.
#[derive(Clone, Debug)]
pub(crate) struct Suggestion {
    /// The command line.
    pub command: CommandLine,
    /// The command's purpose or precondition, as a clause that follows the command.
    pub reason: String,
}

impl Suggestion {
    /// Creates a suggestion without selectors.
    pub(crate) fn new(command: SuggestedCommand, reason: impl Into<String>) -> Self {
        Self { command: command.into(), reason: reason.into() }
    }
}

impl fmt::Display for Suggestion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "run `{}` {}", self.command, self.reason)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render_with_selectors(command: SuggestedCommand) -> String {
        let task = TaskId::try_from("2027-01-02-a-aaaa".to_owned()).ok();
        let (rev, directory) = (Some("my branch".into()), Some("/work tree".into()));
        CommandLine { command, rev, task, directory }.to_string()
    }

    #[test]
    fn selectors_are_rendered_only_for_commands_that_accept_them() {
        assert_eq!(
            render_with_selectors(SuggestedCommand::Check),
            "git -C '/work tree' harmonia check --rev 'my branch' --task 2027-01-02-a-aaaa"
        );
        assert_eq!(
            render_with_selectors(SuggestedCommand::Done),
            "git -C '/work tree' harmonia done --task 2027-01-02-a-aaaa"
        );
        assert_eq!(
            render_with_selectors(SuggestedCommand::Commit {
                message: Some("ID of TITLE".into()),
                exclude_pathspecs: Vec::new()
            }),
            "git -C '/work tree' add -A && git -C '/work tree' commit -m 'ID of TITLE'"
        );
    }
}
