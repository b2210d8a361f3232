//! Finds the earlier review on which a later round builds.

use std::rc::Rc;

use super::Evaluation;
use super::selected_change::compute_change_since;
use crate::error::Result;
use crate::model::evidence::Verdict;
use crate::model::ids::Change;
use crate::model::record::{Body, Record};

/// An earlier verdict whose reviewer had the whole change.
#[derive(Clone, Debug)]
pub(crate) struct PreviousReview {
    /// The verdict.
    pub record: Rc<Record>,
    /// The change from the reviewed tree, replayed onto the current base, to the revision.
    pub change_since: Change,
}

/// Returns the task's latest verdict on which the caller may build, or `None` if the caller has to
/// review the whole change.
pub(crate) fn find_previous_verdict<'a>(
    evaluation: &'a Evaluation<'_>,
) -> Option<(&'a Verdict, &'a Rc<Record>)> {
    let reviewer = &evaluation.project.caller().attribution;
    let (repo, tree) = (&evaluation.project.repo, evaluation.revision.tree);
    let is_usable = |verdict: &Verdict| {
        let has_seen_change = match &verdict.given_by {
            Some(earlier) => {
                !verdict.is_partial && (earlier.is_independent() || !reviewer.is_independent())
            }
            None => verdict.is_pass(),
        };
        // Another pass on the same tree is a second opinion, not a later round.
        has_seen_change
            && !(verdict.is_pass() && verdict.change.tree == tree)
            && repo.has_tree(verdict.change.base)
            && repo.has_tree(verdict.change.tree)
    };
    let mut records = evaluation.task.iter().flat_map(|task| &task.records).rev();
    records.find_map(|record| match record.body() {
        Body::Verdict(verdict) if is_usable(verdict) => Some((verdict, record)),
        _ => None,
    })
}

/// Returns the result of `find_previous_verdict`, with the change since.
pub(crate) fn find_previous_review(evaluation: &Evaluation<'_>) -> Result<Option<PreviousReview>> {
    let Some((verdict, record)) = find_previous_verdict(evaluation) else { return Ok(None) };
    let change_since = compute_change_since(evaluation, verdict.change)?;
    Ok(Some(PreviousReview { record: Rc::clone(record), change_since }))
}
