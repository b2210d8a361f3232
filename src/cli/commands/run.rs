//! `git harmonia run`

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use indicatif::MultiProgress;

use crate::cli::args::TaskArg;
use crate::cli::ui::{ERROR, SUCCESS, Ui, paint};
use crate::cli::{ExitStatus, progress};
use crate::error::{Error, Result};
use crate::model::policy::values::Timeout;
use crate::ticket::find_parent_task;
use crate::ticket::run::worker::{TMUX_SESSION, WorkerFiles};
use crate::ticket::run::{RunOptions, TicketEvent, run_tickets};
use crate::{env, process, text};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A host (claude, codex, copilot, cursor, gemini, opencode, qwen), or a shell command that reads $HARMONIA_PROMPT
    #[arg(
        long,
        visible_alias = "command",
        value_name = "HOST|COMMAND",
        required_unless_present = "desk"
    )]
    agent: Option<String>,
    /// How many agents work at once
    #[arg(short, long, default_value = "4", value_name = "N")]
    jobs: NonZeroUsize,
    /// How long one attempt may take
    #[arg(long, default_value = "30m", value_name = "TIME", value_parser = |text: &str| Timeout::try_from(text.to_owned()))]
    timeout: Timeout,
    /// Give each agent a tmux window
    #[arg(long)]
    tmux: bool,
    #[command(flatten)]
    task: TaskArg,
    /// Run as the worker whose files are in this directory
    #[arg(long, hide = true)]
    desk: Option<PathBuf>,
}

pub(crate) fn run(args: Args, ui: &mut Ui) -> Result<ExitStatus> {
    if let Some(worker_directory) = args.desk {
        let is_success = WorkerFiles::from_path(&worker_directory)
            .run_worker(&mut |line| ui.print_line(text::escape_line(line)))?;
        return Ok(ExitStatus::from_success(is_success));
    }
    let project = ui.open_project()?;
    let parent = find_parent_task(&project, args.task.task.as_deref())?;
    let plan = RunOptions {
        agent: args.agent.unwrap_or_default(),
        jobs: args.jobs.get(),
        timeout: args.timeout.0,
        tmux: args.tmux,
    };
    if plan.tmux && env::var("TMUX").is_none() {
        ui.print_note(format!("to watch the agents, run `tmux attach -t {TMUX_SESSION}`"));
    }
    let (multi_progress, mut spinners) = (MultiProgress::new(), HashMap::new());
    let unmerged = run_tickets(&project, &parent, &plan, &mut |id, event| match event {
        TicketEvent::Started(None) => drop(
            spinners
                .insert(id.clone(), progress::create_spinner(id.as_str(), Some(&multi_progress))),
        ),
        TicketEvent::Started(Some(failure_reason)) => multi_progress.suspend(|| {
            ui.print_note(format!("trying again: {}", text::escape_controls(&failure_reason)))
        }),
        TicketEvent::Output(line) => spinners
            .get(id)
            .into_iter()
            .for_each(|spinner| spinner.set_message(text::escape_line(&line))),
        TicketEvent::Warning(warning) => multi_progress.suspend(|| ui.print_warning(&warning)),
        TicketEvent::Finished(result) => {
            spinners.remove(id).inspect(|spinner| spinner.finish_and_clear());
            multi_progress.suspend(|| match result {
                Ok(()) => ui.print_line(format!("{} {id} merged", paint(SUCCESS, '✓'))),
                Err(error) => ui.print_line(format!(
                    "{} {id}: {}",
                    paint(ERROR, '✗'),
                    text::escape_controls(&error.message)
                )),
            });
        }
    })?;
    if unmerged.is_empty() {
        ui.print_hint(
            "every ticket is merged; run `git harmonia next` for the review of the whole",
        );
        return Ok(ExitStatus::Success);
    }
    let message = format!("these tickets are not merged: {}", text::join_truncated(&unmerged, 10));
    let error = if process::is_interrupted() {
        Error::indeterminate(message)
    } else {
        Error::refused(message)
    };
    Err(error.hint("their worktrees are as the agents left them; run the same command to go on"))
}
