//! Reads the tickets of a task, their dependencies and their integration branch.

use super::lookup::find_task;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::model::ids::{CommitId, TaskId};
use crate::model::task::Task;
use crate::model::task_record::State;
use crate::model::ticket::Branch;
use crate::project::Project;

/// Returns the tickets added to `parent` since it was last promoted, oldest first.
pub(crate) fn list_tickets(project: &Project, parent: &Task) -> Result<Vec<Task>> {
    parent.splits().map(|split| find_task(project, split.ticket.as_str())).collect()
}

/// Returns the ids of the tickets of `parent` that are neither merged nor abandoned.
pub(crate) fn list_unmerged_tickets(project: &Project, parent: &Task) -> Result<Vec<String>> {
    let tickets = list_tickets(project, parent)?;
    Ok(tickets
        .iter()
        .filter(|ticket| ticket.state() == State::Open)
        .map(|ticket| ticket.id().to_string())
        .collect())
}

pub(crate) fn find_integration_tip(repo: &Repo, parent: &TaskId) -> Result<CommitId> {
    let branch = Branch::Integration(parent.clone());
    repo.find_ref_target(&branch.full_name())?.ok_or_else(|| {
        Error::indeterminate(format!("the branch {} is not in this clone", branch.name())).hint(
            "work on the tickets where they were added, or restore the branch from `git reflog`",
        )
    })
}

/// Returns the base commit of a ticket's change: the newest first-parent commit of the integration
/// branch that is an ancestor of `heads`.
pub(crate) fn find_ticket_base(
    repo: &Repo,
    ticket: &Task,
    parent: &TaskId,
    heads: &[CommitId],
) -> Result<Option<CommitId>> {
    let mut next_commit = repo.find_ref_target(&Branch::Integration(parent.clone()).full_name())?;
    // Merged tickets are second parents, so this never lands on a ticket's own commit.
    while let Some(commit) = next_commit {
        if repo.find_merge_base(commit, heads)? == Some(commit) {
            return Ok(Some(commit));
        }
        next_commit = repo.read_commit(commit)?.parents.first().copied();
    }
    Ok(ticket.find_opening_base())
}

/// Fails if `task` is a ticket, with a hint to run `git harmonia ticket` with `command` instead.
pub(crate) fn ensure_not_ticket(task: &Task, command: &str) -> Result<()> {
    let id = task.id();
    let refusal = Error::refused(format!("{id} is a ticket"))
        .hint(format!("run `git harmonia ticket {command} {id}`"));
    task.parent().map_or(Ok(()), |_| Err(refusal))
}

/// Returns the dependencies of `ticket` that are not merged yet.
pub(crate) fn list_unmerged_dependencies(project: &Project, ticket: &Task) -> Result<Vec<TaskId>> {
    let mut dependencies = Vec::new();
    for id in ticket.started.ticket.iter().flat_map(|ticket| &ticket.dependencies) {
        dependencies
            .extend((find_task(project, id.as_str())?.state() != State::Done).then(|| id.clone()));
    }
    Ok(dependencies)
}
