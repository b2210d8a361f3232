//! Runs one ticket to completion: opens it, starts a worker, and merges it once it is cleared.

use std::path::Path;

use super::worker::{WorkerFiles, WorkerSpec};
use super::{RunOptions, TicketEvent};
use crate::error::{Error, Result};
use crate::gate::progress::Progress;
use crate::model::ids::TaskId;
use crate::model::task_record::State;
use crate::process;
use crate::project::Project;
use crate::task::audit::record_incident;
use crate::task::lookup::find_task;
use crate::ticket::{TicketStatus, compute_ticket_status, merge_ticket, open_ticket};

/// A first attempt and one retry.
const MAX_ATTEMPTS: usize = 2;
/// A merge conflict is not a worker failure, so it has a separate retry limit.
const MAX_CONFLICTS: usize = 3;

pub(super) fn run_ticket(
    parent_worktree: &Path,
    id: &TaskId,
    options: &RunOptions,
    on_event: &dyn Fn(TicketEvent),
) -> Result<()> {
    let project = &Project::open(parent_worktree)?;
    let worker_files = WorkerFiles::for_ticket(&project.repo, id);
    on_event(TicketEvent::Started(None));
    // Wait for any worker that outlived the previous run.
    worker_files.wait_for_exit()?;
    let (mut attempts, mut conflicts) = (0, 0);
    loop {
        project.store.invalidate_ref_tips();
        let ticket = find_task(project, id.as_str())?;
        if ticket.state() == State::Done {
            return Ok(());
        }
        if process::is_interrupted() {
            return Err(Error::indeterminate("it was interrupted"));
        }
        let merge_error =
            match ticket.find_opening_base().map(|_| merge_ticket(project, id.as_str())) {
                Some(Ok(merged)) => {
                    if let Some(warning) = merged.retention_warning {
                        on_event(TicketEvent::Warning(warning));
                    }
                    return Ok(());
                }
                Some(Err(refusal)) => Some(refusal),
                None => None,
            };
        match merge_error.as_ref().map(|_| compute_ticket_status(project, &ticket)).transpose()? {
            Some(TicketStatus::Conflict) => conflicts += 1,
            // The ticket is approved, so the merge failed for a reason that no worker can fix.
            Some(TicketStatus::Approved) => attempts = MAX_ATTEMPTS + 1,
            _ => attempts += 1,
        }
        if let Some(merge_error) =
            merge_error.clone().filter(|_| attempts > MAX_ATTEMPTS || conflicts > MAX_CONFLICTS)
        {
            record_incident(project, Some(id), "run", &format!("`run` gave up: {merge_error}"))?;
            return Err(Error {
                message: format!(
                    "{merge_error}\nits worker's output is in {}",
                    worker_files.log_path().display()
                ),
                ..merge_error
            });
        }
        if attempts + conflicts > 1 {
            on_event(TicketEvent::Started(merge_error.as_ref().map(ToString::to_string)));
        }
        let worktree = open_ticket(project, id.as_str(), &mut |event| {
            if let Progress::OutputLine(line) = event {
                on_event(TicketEvent::Output(line.into()));
            }
        })?;
        let env = [
            ("HARMONIA_TICKET", id.to_string()),
            ("HARMONIA_PROMPT", build_prompt(id, &ticket.started.title, merge_error.as_ref())),
            (crate::env::WORKER_GIT_DIR, project.repo.common_dir().to_string_lossy().into_owned()),
        ];
        let env = env.map(|(name, value)| (name.into(), value.into())).into();
        let spec = WorkerSpec {
            command: options.get_agent_command().into(),
            working_directory: worktree,
            timeout: options.timeout,
            env,
            use_tmux: options.tmux,
        };
        worker_files.spawn_and_wait(spec, &mut |line| on_event(TicketEvent::Output(line)))?;
    }
}

fn build_prompt(id: &TaskId, title: &str, merge_error: Option<&Error>) -> String {
    let merge_error = merge_error.map(|error| {
        format!(
            "\nCurrent state: {error}; {}.\n",
            error.hint.as_deref().unwrap_or("go on from there")
        )
    });
    format!(
        "You are working on ticket {id} in its own worktree: {title}\n{}\n\
         Run `git harmonia next`, do the step that it names, and repeat until the work is checked, reviewed and committed. \
         Stay in this worktree, since others are working beside you. Leave the merge to us, and do not push. \
         Nobody will read your answer or your questions: only the receipts and the verdict on your last commit count.",
        merge_error.unwrap_or_default()
    )
}
