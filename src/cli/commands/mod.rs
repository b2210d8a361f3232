//! The subcommands, one per module. Each module defines `Args` and `run`.

use super::{ExitStatus, Ui};
use crate::error::Result;

/// Declares each command once: its group, its help, its variant and its module.
macro_rules! commands {
    ($($group:literal { $(#[doc = $help:literal] $variant:ident => $module:ident,)* })*) => {
        #[derive(clap::Subcommand)]
        pub(crate) enum Command {
            $($(#[doc = $help] $variant($module::Args),)*)*
        }

        impl Command {
            /// Returns the subcommand's name.
            pub(crate) fn name(&self) -> &'static str {
                match self {
                    $($(Self::$variant(_) => stringify!($module),)*)*
                }
            }

            pub(crate) fn run(self, ui: &mut Ui) -> Result<ExitStatus> {
                match self {
                    $($(Self::$variant(args) => $module::run(args, ui),)*)*
                }
            }
        }

        /// Each group's heading, with the name and the help of its commands.
        pub(crate) const GROUPS: &[(&str, &[(&str, &str)])] = &[$(($group, &[$((stringify!($module), $help)),*])),*];
    };
}

mod abandon;
mod accept;
mod amend;
mod brief;
mod carry;
mod catalogue;
mod check;
mod completions;
mod coverage;
mod demo;
mod diff;
mod doctor;
mod done;
mod edit;
mod finding;
mod forget;
pub(crate) mod hook;
mod import;
mod init;
mod install;
mod key;
mod lenses;
mod lock;
mod log;
mod man;
mod map;
mod next;
mod promote;
mod purge;
mod put;
mod recall;
mod reject;
mod remember;
mod report;
mod review;
mod route;
mod run;
mod share;
mod show;
mod signers;
mod skip;
mod start;
mod stats;
mod status;
mod statusline;
mod switch;
mod sync;
mod tasks;
mod ticket;
mod tree;
mod trust;
mod uninstall;
mod verdict;
mod verify;
mod waive;
mod why;

commands! {
    "Every day" {
        /// Show the status of the work, and the next command
        Status => status,
        /// Begin a task and make it current
        Start => start,
        /// Run the gates that have not passed on this tree
        Check => check,
        /// Show the task's change
        Diff => diff,
        /// Add, list, answer and import review findings
        Finding => finding,
        /// Record a reviewer's verdict on the task's change
        Verdict => verdict,
        /// Have a separate headless agent review the change
        Review => review,
        /// Approve the change, as a person
        Accept => accept,
        /// Show the evidence beside each commit
        Log => log,
        /// Show the tasks, decisions and reviews behind a file or its lines
        Why => why,
    }
    "Setting up" {
        /// Demonstrate the whole workflow in a temporary repository
        Demo => demo,
        /// Set this clone up: the policy, the pre-push hook and the refspecs
        Init => init,
        /// Show the project's commands and consent to them, as a person
        Trust => trust,
        /// Install the hooks, commands and agents in an agent host
        Install => install,
        /// Find problems in this clone, and fix them with --fix
        Doctor => doctor,
        /// Undo `init` in this clone, keeping the records and the policy
        Uninstall => uninstall,
        /// Print the completions for a shell
        Completions => completions,
        /// Print or install the manual page
        Man => man,
    }
    "A person's other decisions" {
        /// Reject the change, as a person
        Reject => reject,
        /// Let the change be pushed without its evidence, as a person
        Waive => waive,
        /// Abandon the task, as a person
        Abandon => abandon,
    }
    "Tasks" {
        /// List the tasks
        Tasks => tasks,
        /// Make another task current, and reopen it if it had closed
        Switch => switch,
        /// Write one of the task's artifacts, such as its scope
        Put => put,
        /// Print one of the task's artifacts, its verdict, or a learning
        Show => show,
        /// Edit one of the task's artifacts
        Edit => edit,
        /// Lock the task's tests as they are now, and see which criteria fail
        Lock => lock,
        /// After a rebase or a merge, rerun the gates and carry the review decisions over
        Carry => carry,
        /// Close a task whose gates and review have passed
        Done => done,
    }
    "Agents" {
        /// Print the one next step of the lifecycle, and who takes it
        Next => next,
        /// Print all that a role needs to begin
        Brief => brief,
        /// List the review lenses that the change matches, or print one
        Lenses => lenses,
        /// Find declarations, dependents and the tests that a change can reach
        Map => map,
        /// Rank your agents for a request, or for the current change
        Route => route,
        /// Pin catalogues of specialists, and install those that you pick
        Catalogue => catalogue,
        /// Let an agent stop once with a step left, on the record
        Skip => skip,
        /// Print the task, its stage and its status on one line
        Statusline => statusline,
        /// Count this clone's gate runs, denials, skips and incidents
        Stats => stats,
        /// Handle git's pre-push hook or an agent host's hook
        Hook => hook,
    }
    "Parallel work" {
        /// Split the task into tickets, each with a worktree of its own
        Ticket => ticket,
        /// Work through the tickets with headless agents
        Run => run,
        /// Move the task's own branch to its integrated tickets
        Promote => promote,
    }
    "Learnings" {
        /// Store a learning, a decision or a handoff, read from standard input
        Remember => remember,
        /// List learnings, best first
        Recall => recall,
        /// Change a learning
        Amend => amend,
        /// Retract a learning
        Forget => forget,
        /// Let a handoff or an imported learning be published
        Share => share,
        /// Import the older tools' tasks, memory and settings, or a directory of learning files
        Import => import,
        /// Remove published text from the remote and its history
        Purge => purge,
    }
    "Teams and CI" {
        /// Exit 0 only if a commit is cleared for the trunk
        Verify => verify,
        /// Print the evidence as Markdown, for a pull request
        Report => report,
        /// Fetch and publish evidence now
        Sync => sync,
        /// List, add and retire the keys whose records count
        Signers => signers,
        /// Print this machine's line for .harmonia/signers
        Key => key,
        /// Check the changed lines against coverage reports; needs no `init`
        Coverage => coverage,
        /// Print the tree id of the current work tree
        Tree => tree,
    }
}
