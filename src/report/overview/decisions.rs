//! The verdict on a change, and a person's earlier decision on the same work.

use std::rc::Rc;

use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::evaluation::acceptance::list_branch_rejections;
use crate::model::clearing::review::{ReviewInput, VerdictState};
use crate::model::ids::Change;
use crate::model::record::{self, Body, Record};
use crate::model::task::Task;
use crate::project::Project;
use crate::project::diff::{FileStat, list_file_stats};
use crate::project::recent_trees::list_recent_trees;

/// The maximum number of commits searched for an earlier decision.
const MAX_COMMITS_SEARCHED: usize = 200;

/// A verdict, an acceptance, a rejection or a waiver, with its text.
#[derive(Debug)]
pub(crate) struct DecisionSummary {
    pub record: Rc<Record>,
    /// Its remark, if it has one and this clone has that.
    pub text: Option<String>,
}

impl DecisionSummary {
    pub(crate) fn load(project: &Project, record: &Rc<Record>) -> Result<Self> {
        let note = record.tree().map(|tree| project.store.read_note(tree)).transpose()?;
        let text = record::find_remark(record, note.iter().flatten()).map(str::to_owned);
        Ok(Self { record: Rc::clone(record), text })
    }
}

/// An earlier decision, and what has changed since.
#[derive(Debug)]
pub(crate) struct PreviousDecision {
    pub decision: DecisionSummary,
    /// The change since, without the trunk's, or `None` if this clone lacks the earlier tree.
    pub change: Option<Change>,
    /// The files in `change`.
    pub files: Vec<FileStat>,
}

/// Returns the valid verdict on the change. A failed one that is in effect takes precedence.
pub(crate) fn find_verdict(evaluation: &Evaluation<'_>) -> Option<Rc<Record>> {
    let review = ReviewInput {
        change: evaluation.change(),
        task: evaluation.task.as_ref().map(Task::id),
        chain_roots: &evaluation.chain_roots(),
        evidence: evaluation.evidence(),
        clearance: evaluation.clearance(),
    };
    match review.compute_verdict_state() {
        VerdictState::Failed(record) => Some(Rc::clone(record)),
        _ => review.find_verdict().map(|(_, record)| Rc::clone(record)),
    }
}

/// Returns this user's latest decision on the task, on the change's commits or on its branch.
pub(super) fn find_previous_decision(
    evaluation: &Evaluation<'_>,
) -> Result<Option<PreviousDecision>> {
    let (project, change) = (evaluation.project, evaluation.change());
    let mut candidates = list_branch_rejections(evaluation)?;
    if evaluation.task.is_none() {
        // Only this worktree remembers a decision on a tree that was amended or never committed.
        let paths = evaluation.list_changed_paths()?;
        let is_same_work = |earlier: Change| {
            let earlier_paths = || project.repo.list_changed_paths(earlier.base, earlier.tree);
            earlier.base == change.base
                && earlier_paths().is_ok_and(|it| it.iter().any(|path| paths.contains(path)))
        };
        for tree in list_recent_trees(project).into_iter().rev() {
            let note = project.store.read_note(tree)?.into_iter();
            candidates.extend(note.filter(|it| it.reviewed_change().is_some_and(is_same_work)));
        }
    }
    let commits = evaluation.commit_range.commits.iter().take(MAX_COMMITS_SEARCHED);
    let trees = commits.map(|commit| commit.tree).take_while(|tree| *tree != change.base);
    for tree in Vec::from_iter(trees).into_iter().rev().chain([change.tree]) {
        candidates.extend(project.store.read_note(tree)?);
    }
    candidates.extend(evaluation.task.iter().flat_map(|task| task.records.iter().cloned()));

    let email = project.repo.config_string("user.email");
    candidates.retain(|record| {
        matches!(record.body(), Body::Acceptance(_) | Body::Rejection(_) | Body::Waiver(_))
            && record.is_trusted()
            && record.statement.carried_from.is_none()
            && (record.is_written_here() || Some(&record.statement.author) == email.as_ref())
    });
    // Among equal timestamps, this selects the last candidate.
    let latest = candidates.iter().max_by_key(|record| &record.statement.timestamp);
    let Some((record, earlier)) = latest.and_then(|it| Some((it, it.reviewed_change()?))) else {
        return Ok(None);
    };
    let has_trees = project.repo.has_tree(earlier.base) && project.repo.has_tree(earlier.tree);
    let replayed = has_trees.then(|| project.repo.replay_change(earlier, change.base).ok());
    let change = replayed.flatten().map(|replayed| Change { base: replayed.tree, ..change });
    Ok(Some(PreviousDecision {
        decision: DecisionSummary::load(project, record)?,
        change,
        files: change.map_or(Ok(Vec::new()), |change| list_file_stats(project, change))?,
    }))
}
