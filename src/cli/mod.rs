//! The command-line interface. No other module prints.

mod args;
mod commands;
mod comment_prompt;
mod confirmation;
mod console;
mod decision_prompt;
pub(crate) mod demo;
mod forge_output;
mod heartbeat;
mod help;
mod json;
mod learnings;
mod log_lines;
mod logging;
mod pager;
mod progress;
#[cfg(test)]
mod prompt_tests;
mod push_prompt;
mod recorder;
mod report;
mod shared_run;
mod ui;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use crate::error::{Error, ErrorKind, Result};
use crate::project::caller::review_session::ReviewSession;
use crate::project::shared_run::RunEvent;
use crate::setup::executable::update_user_link;
use crate::{env, process};
use ui::Ui;

/// Makes AI coding agents earn their pushes: tested, reviewed and accepted first
#[derive(Parser)]
#[command(name = "git-harmonia", bin_name = "git harmonia", version, max_term_width = 100)]
#[command(help_template = help::build_help_template())]
struct Cli {
    /// Run as if started in DIR
    #[arg(short = 'C', value_name = "DIR", global = true)]
    directories: Vec<PathBuf>,
    #[command(subcommand)]
    command: commands::Command,
}

/// The exit status of a command that has already printed its result.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ExitStatus {
    Success,
    Failure,
    Indeterminate,
    /// An exit code whose meaning the agent host defines.
    Host(u8),
    /// The exit code of the process that ran the command instead of this one.
    Relayed(u8),
}

impl ExitStatus {
    fn from_success(is_success: bool) -> Self {
        if is_success { Self::Success } else { Self::Failure }
    }
}

fn run(cli: Cli, ui: &mut Ui) -> Result<ExitStatus> {
    // A detached process inherits the resulting working directory.
    let directories = cli.directories.iter().filter(|_| !process::is_detached());
    for directory in directories.filter(|directory| !directory.is_empty()) {
        let result = std::env::set_current_dir(directory);
        result.map_err(|error| {
            Error::usage(format!("cannot change to {}: {error}", directory.display()))
                .with_source(error)
        })?;
    }
    enter_review_session(cli.command.name())?;
    cli.command.run(ui)
}

/// Directs the command `name` at the reviewed worktree, if the reviewer of `review` runs it.
fn enter_review_session(name: &str) -> Result<()> {
    const REVIEWER_COMMANDS: &str =
        "brief diff finding verdict check status next show lenses map recall route why log report";
    let Some(session) = ReviewSession::find_active().filter(|_| name != "hook") else {
        return Ok(());
    };
    if !REVIEWER_COMMANDS.split(' ').any(|command| command == name) {
        return Err(Error::refused(format!("a reviewer cannot run `{name}`"))
            .hint("run `git harmonia brief reviewer`"));
    }
    session.enter_worktree()
}

/// Parses the process arguments and runs the command.
pub fn main() -> ExitCode {
    if let Some(exit_code) = process::run_subprocess_role() {
        return exit_code;
    }
    let mut ui = Ui::default();
    logging::init_logging(&ui);
    let _ = env::find_current_exe().map(|binary| update_user_link(&binary));
    let result =
        commands::hook::run_fast_path(&mut ui).map_or_else(|| run(Cli::parse(), &mut ui), Ok);
    let exit_code = match ui.finish(result) {
        Ok(ExitStatus::Success) => 0,
        Ok(ExitStatus::Failure) => ErrorKind::Refused as u8,
        Ok(ExitStatus::Indeterminate) => ErrorKind::Indeterminate as u8,
        Ok(ExitStatus::Host(code) | ExitStatus::Relayed(code)) => code,
        Err(kind) => kind as u8,
    };
    recorder::record_event(|| RunEvent::Exited(exit_code));
    ExitCode::from(exit_code)
}
