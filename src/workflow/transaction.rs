//! Writes records about a revision, and brings its evaluation up to date.

use super::vetoes::journal_remote_vetoes;
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::evaluation::acceptance::get_revision_branch;
use crate::model::evidence::Outcome;
use crate::model::lock::FailedCriteria;
use crate::model::record::{Body, Records};
use crate::project::gc::run_gc_if_due;
use crate::project::publish_state::clear_published_tips;
use crate::project::recent_trees::add_recent_tree;
use crate::task::checkpoint::record_checkpoint;
use crate::task::current::is_revision_task;
use crate::task::rounds::sign_failed_round;
use crate::text;

/// Persists the revision's snapshot and adds `records` to its note. Review decisions are also added
/// to its task.
pub(crate) fn store_records(evaluation: &mut Evaluation<'_>, records: &Records) -> Result<()> {
    store_record_batch(&[(evaluation, records)])?;
    evaluation.reload_evidence()
}

/// Stores the records of several revisions as `store_records` does, in one commit for each
/// namespace. Reloads no evaluation.
pub(crate) fn store_record_batch(batch: &[(&Evaluation<'_>, &Records)]) -> Result<()> {
    let Some((last_evaluation, _)) = batch.last() else { return Ok(()) };
    let (project, mut decisions) = (last_evaluation.project, Vec::new());
    for &(evaluation, records) in batch {
        let revision = &evaluation.revision;
        project.repo.persist_snapshot(revision.tree)?;
        journal_remote_vetoes(evaluation, records)?;
        let Some(task) = &evaluation.task else { continue };
        // `--task` and `--rev` can select a revision that is on another task's branch.
        if is_revision_task(project, revision, task)? {
            record_checkpoint(project, task, revision, &get_revision_branch(evaluation)?)?;
        }
        let task_decisions = records.iter().filter(|record| record.reviewed_change().is_some());
        decisions.extend(task_decisions.map(|record| (task.id(), record)));
    }
    project.store.add_records_to_tasks(decisions)?;
    let records = Records::from_iter(batch.iter().flat_map(|(_, records)| records.iter().cloned()));
    project.store.add_notes(&records)?;
    batch.iter().for_each(|(evaluation, _)| add_recent_tree(project, evaluation.revision.tree));
    run_gc_if_due(project);
    // These records may concern already pushed work, so the next push needs a full search.
    if batch.iter().any(|(evaluation, _)| evaluation.revision.rev.is_some())
        || records
            .iter()
            .any(|record| record.is_veto() || matches!(record.body(), Body::Finding(_)))
    {
        clear_published_tips(project);
    }
    Ok(())
}

/// Records that the tree failed a gate or a review, unless that failure does not count as a round.
pub(crate) fn record_failed_round(evaluation: &mut Evaluation<'_>) -> Result<()> {
    let Some(round) = sign_failed_round(evaluation)? else { return Ok(()) };
    evaluation.project.store.add_task_records(evaluation.get_required_task()?.id(), &[round])?;
    evaluation.reload_evidence()
}

/// Records the criteria that failed for the first time.
pub(crate) fn record_failed_criteria(
    evaluation: &mut Evaluation<'_>,
    trial_results: &[(String, Outcome)],
) -> Result<()> {
    let Some(task) = &evaluation.task else { return Ok(()) };
    let new_failures = trial_results
        .iter()
        .filter(|(run, outcome)| *outcome == Outcome::Fail && !task.has_criterion_failed(run));
    let criteria: Vec<_> = new_failures.map(|(run, _)| text::sha256_hex(run)).collect();
    if criteria.is_empty() {
        return Ok(());
    }
    let (store, failed_criteria) =
        (&evaluation.project.store, FailedCriteria { task: task.id().clone(), criteria });
    store.add_task_records(
        task.id(),
        &[store.sign_record(Body::FailedCriteria(failed_criteria), Vec::new())?],
    )?;
    evaluation.reload_evidence()
}
