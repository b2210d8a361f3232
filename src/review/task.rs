//! Selects the task to review, and starts one for commits that have none.

use crate::error::{Error, Result};
use crate::evaluation::Evaluation;
use crate::model::evidence::AcceptanceReason;
use crate::model::ids::{CommitId, TaskId};
use crate::model::record::Body;
use crate::model::task_record::{Lane, Started};
use crate::project::revision::Selector;
use crate::task::record::{ensure_not_abandoned, generate_task_id, sign_acceptance_requirement};
use crate::task::review_tasks::{find_earlier_review_task, link_review_task};
use crate::text;

/// Returns `evaluation` as part of a task. A commit without one gets a task that is never current,
/// and that needs an acceptance, because nobody here set its goal.
pub(crate) fn load_review_subject(evaluation: Evaluation<'_>) -> Result<Evaluation<'_>> {
    let (project, revision) = (evaluation.project, &evaluation.revision);
    project.ensure_initialised()?;
    let (None, Some(rev), &[commit]) = (&evaluation.task, &revision.rev, revision.heads.as_slice())
    else {
        ensure_not_abandoned(evaluation.get_required_task()?)?;
        return Ok(evaluation);
    };
    if evaluation.is_empty() {
        return Err(Error::refused(format!(
            "there is nothing to review: `{}` is on the trunk, or already approved",
            text::escape_line(rev)
        ))
        .hint("run `git fetch`, if the branch has moved"));
    }
    let task = match find_earlier_review_task(project, rev, commit)? {
        Some(task) => task.id().clone(),
        None => start_review_task(&evaluation, commit)?,
    };
    link_review_task(project, rev, commit, &task)?;
    Evaluation::load_selected(project, &Selector { rev: Some(rev.clone()), ..Selector::default() })
}

fn start_review_task(evaluation: &Evaluation<'_>, commit: CommitId) -> Result<TaskId> {
    let project = evaluation.project;
    let title = format!("Review {}", commit.short());
    let (id, title) = generate_task_id(&title, evaluation.policies.should_withhold_text())?;
    let started = Started {
        task: id.clone(),
        title,
        lane: Lane::Quick,
        base: evaluation.base.commit,
        is_base_pinned: false,
        target_branch: None,
        head: evaluation.base.commit,
        tree: evaluation.base.tree,
        ticket: None,
    };
    let records = [
        project.store.sign_record(Body::Task(started), Vec::new())?,
        sign_acceptance_requirement(project, &id, AcceptanceReason::Untasked)?,
    ];
    project.store.add_task_records(&id, &records)?;
    Ok(id)
}
