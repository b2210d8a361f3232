//! The changes that `diff --since-review` and `coverage` operate on.

use super::Evaluation;
use crate::error::{Error, Result};
use crate::model::ids::Change;
use crate::project::Project;
use crate::project::revision::{Revision, Selector};
use crate::text;

/// Returns the change since the task's last verdict, or the whole change if there is no verdict.
pub(crate) fn compute_change_since_review(evaluation: &Evaluation<'_>) -> Result<Change> {
    let Some(reviewed) = evaluation
        .get_required_task()?
        .last_verdict()
        .and_then(|verdict| verdict.reviewed_change())
    else {
        return Ok(evaluation.change());
    };
    let repo = &evaluation.project.repo;
    if let Some(missing_tree) =
        [reviewed.tree, reviewed.base].into_iter().find(|tree| !repo.has_tree(*tree))
    {
        return Err(Error::indeterminate(format!(
            "the reviewed tree {} is not in this clone",
            missing_tree.short()
        ))
        .hint("run `git harmonia diff` for the whole change"));
    }
    compute_change_since(evaluation, reviewed)
}

/// Returns the change since `reviewed`, which is replayed onto the current base to exclude the
/// trunk's changes.
pub(super) fn compute_change_since(
    evaluation: &Evaluation<'_>,
    reviewed: Change,
) -> Result<Change> {
    let replayed = evaluation.project.repo.replay_change(reviewed, evaluation.base.tree)?;
    if !replayed.conflicts.is_empty() {
        evaluation.project.store.add_warning(format!(
            "the reviewed change conflicts with the new base in {}; review how each was resolved",
            text::join_truncated(&replayed.conflicts, 20)
        ));
    }
    Ok(Change { base: replayed.tree, tree: evaluation.revision.tree })
}

/// Returns the change from the merge base of `base` and `rev`, and the policy's `tests:` patterns,
/// if any. Does not require `init` if `base` is given.
pub(crate) fn resolve_coverage_change(
    project: &Project,
    base: Option<&str>,
    rev: Option<String>,
) -> Result<(Change, Vec<String>)> {
    let Some(base) = base else {
        let evaluation =
            Evaluation::load_selected(project, &Selector { rev, ..Selector::default() })
                .map_err(|error| error.hint("say where the change starts with `--base REV`"))?;
        return Ok((evaluation.change(), evaluation.policies.own.tests.0.clone()));
    };
    let (repo, revision) = (&project.repo, Revision::resolve(project, rev.as_deref())?);
    let base = repo.resolve_revision(base)?;
    // A shallow clone may lack the merge base. Falling back to `base` can only add lines to
    // measure.
    let merge_base = repo.find_merge_base(base, &revision.heads)?.unwrap_or(base);
    let policies = project.load_policies(revision.tree, None)?;
    let tests = policies.map_or_default(|policies| policies.own.tests.0.clone());
    Ok((Change { base: repo.read_tree_id(merge_base)?, tree: revision.tree }, tests))
}
