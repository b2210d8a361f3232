//! `git harmonia sync`

use crate::cli::learnings::with_learning_store;
use crate::cli::ui::Ui;
use crate::cli::{ExitStatus, confirmation};
use crate::error::{Error, Result};
use crate::publish::{
    PublishSelection, SyncResult, build_pending_error, build_rejection_error,
    build_unapproved_error, sync_remotes,
};
use crate::setup::{approve_destination, set_ref_prefix};
use crate::store::PublishOutcome;
use crate::task::artifact::list_version_conflicts;
use crate::task::current::load_current_task;
use crate::task::lookup::find_task;
use crate::text;
use crate::workflow::pushed::record_completed_tasks;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Publish this task too, though it is unfinished, so that a teammate can go on with it
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// From now on, keep the evidence in branches under this prefix, for a host that takes no other refs
    #[arg(long, value_name = "PREFIX")]
    ref_prefix: Option<String>,
    /// From now on, publish to this remote or URL too, such as your fork
    #[arg(long, value_name = "REMOTE")]
    approve: Option<String>,
    /// Exchange your global learnings instead, with a private remote; URL names it from now on
    #[arg(long, value_name = "URL", conflicts_with_all = ["task", "ref_prefix", "approve"])]
    global: Option<Option<String>>,
}

fn sync_global(url: Option<&str>, ui: &mut Ui) -> Result<ExitStatus> {
    with_learning_store(ui, |learning_store, ui| {
        ui.print_line(match learning_store.sync_global(url)? {
            PublishOutcome::UpToDate => "global learnings: fetched; nothing to publish",
            PublishOutcome::Updated(_) => "global learnings: fetched and published",
            PublishOutcome::Rejected(reason) => {
                let reason = text::escape_line(&reason);
                return Err(Error::refused(format!(
                    "the private remote rejects git-harmonia's refs: {reason}"
                ))
                .hint("allow them there, then run `git harmonia sync --global`"));
            }
        });
        Ok(ExitStatus::Success)
    })
}

pub(crate) fn run(args: Args, ui: &mut Ui) -> Result<ExitStatus> {
    if let Some(url) = args.global {
        return sync_global(url.as_deref(), ui);
    }
    if let Some(target) = &args.approve {
        confirmation::ensure_not_agent("sync --approve")
            .map_err(|error| Error { hint: build_unapproved_error(target).hint, ..error })?;
        approve_destination(&*ui.open_project()?, target)?;
    }
    if let Some(prefix) = &args.ref_prefix {
        set_ref_prefix(&*ui.open_project()?, prefix)?;
    }
    let project = ui.open_project()?;
    let selected_task = args.task.map(|id| find_task(&project, &id)).transpose()?;
    let selection = selected_task
        .as_ref()
        .map(|task| PublishSelection::select_task(&project, task))
        .transpose()?;
    record_completed_tasks(&project)?;
    let current_task = load_current_task(&project).ok().flatten();
    let synced = sync_remotes(&project, &selection.unwrap_or_default());
    let has_succeeded = |synced: &SyncResult| {
        synced
            .published
            .iter()
            .flatten()
            .any(|published| !matches!(published, PublishOutcome::Rejected(_)))
    };
    let any_succeeded = synced.iter().any(has_succeeded);
    if synced.is_empty() {
        ui.print_line("there is no remote to sync with");
    }
    let mut exit = ExitStatus::Success;
    let mut approval_hint = None;
    for SyncResult { remote, published, has_unapproved_url } in synced {
        if has_unapproved_url && project.is_initialised() && !project.is_local() {
            let error = build_unapproved_error(&remote);
            ui.print_warning(&error.format_with_hint());
            approval_hint = error.hint;
        }
        match published {
            Err(error) => {
                ui.print_error(&build_pending_error(&remote, error));
                exit = ExitStatus::Indeterminate;
            }
            Ok(results) if results.is_empty() => ui.print_line(format!("{remote}: fetched")),
            Ok(results) => {
                for published in results {
                    match published {
                        PublishOutcome::UpToDate => {
                            ui.print_line(format!("{remote}: fetched; nothing to publish"))
                        }
                        PublishOutcome::Updated(_) => {
                            ui.print_line(format!("{remote}: fetched and published"))
                        }
                        PublishOutcome::Rejected(reason) => {
                            ui.print_error(&build_rejection_error(&project.repo, &remote, &reason));
                            exit = ExitStatus::Failure;
                        }
                    }
                }
            }
        }
    }
    for task in selected_task.iter().chain(&current_task) {
        let task = project.store.load_task(task.id())?;
        task.iter()
            .flat_map(list_version_conflicts)
            .for_each(|warning| project.store.add_warning(warning));
    }
    match selected_task {
        Some(task) if any_succeeded => {
            let id = task.id();
            ui.print_line(format!("handed over {id}: a teammate runs `git harmonia sync` and `git harmonia switch {id}`"));
            ui.print_hint("the code goes separately: push it to a branch that the policy lists under `unchecked`");
        }
        Some(task) if exit == ExitStatus::Success => {
            return Err(Error::refused(format!("{} was published nowhere", task.id()))
                .hint(approval_hint.unwrap_or(
                    "run `git remote add origin URL`, then `git harmonia init`".into(),
                )));
        }
        _ => {}
    }
    Ok(exit)
}
