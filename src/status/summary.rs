//! The status of a revision: the output of `status` and `verify`, and the reasons for a refused
//! push.

use super::command::Suggestion;
use super::decision::{Decision, decide_next_step};
use super::progress::collect_task_progress;
use super::secret_hint::suggest_secret_removal;
use super::suggestion::{adapt_suggestion_to_worktree, render_decision};
use crate::error::Result;
use crate::evaluation::claims::{ACCEPTANCE, Claim, ClaimState};
use crate::evaluation::{Evaluation, Target};
use crate::model::clearing::MissingSignature;
use crate::model::finding::Finding;
use crate::model::ids::{CommitId, TaskId, TreeId};
use crate::model::lifecycle::{self, Stage};
use crate::model::record;
use crate::model::task::Task;
use crate::model::task_record::Lane;
use crate::project::Project;
use crate::project::revision::Revision;
use crate::task::artifact::list_version_conflicts;
use crate::text;

/// A task summarized for display.
#[derive(Clone, Debug)]
pub(crate) struct TaskSummary {
    /// The task's id.
    pub id: TaskId,
    /// The task's title.
    pub title: String,
    /// The task's lane.
    pub lane: Lane,
    /// The task's lifecycle stage.
    pub stage: String,
}

/// A waiver summarized for display.
#[derive(Clone, Debug)]
pub(crate) struct WaiverSummary {
    /// The waived tree: the revision's, or an earlier one in its chain.
    pub tree: TreeId,
    /// The waiver's author.
    pub by: String,
    /// The waiver's reason.
    pub reason: String,
}

/// The status of a revision.
#[derive(Clone, Debug)]
pub(crate) struct Status {
    /// The revision's tree.
    pub tree: TreeId,
    /// Whether a commit with this tree may be pushed to the trunk.
    pub cleared: bool,
    /// For a ticket, whether a commit with this tree may be merged into its parent.
    pub mergeable: Option<bool>,
    /// Whether the revision is already on the trunk.
    pub published: bool,
    /// The trunk's name.
    pub trunk: String,
    /// The base commit of the change.
    pub base: Option<CommitId>,
    /// The number of changed files.
    pub files: usize,
    /// The revision's task.
    pub task: Option<TaskSummary>,
    /// The revision's claims.
    pub claims: Vec<Claim>,
    /// The recorded findings that are resolved or dismissed.
    pub closed_findings: Vec<Finding>,
    /// The waivers that the clearance depends on.
    pub waivers: Vec<WaiverSummary>,
    /// The suggested next command.
    pub next: Suggestion,
    /// Whether a push from this worktree would be checked. Set only by `status`.
    pub enforced: Option<bool>,
    /// Warnings for the user.
    pub warnings: Vec<String>,
}

impl Status {
    /// Computes the status of `evaluation`.
    pub(crate) fn compute(evaluation: &Evaluation<'_>) -> Result<Self> {
        let (clearance, mut claims) = (evaluation.clearance(), evaluation.claims()?.to_vec());
        let decision = decide_next_step(evaluation)?;
        let stage = match &decision {
            Decision::Lifecycle(step) => Some(step.stage),
            Decision::Command(_) => compute_stage(evaluation)?,
        };
        mark_missing_signatures(&mut claims, &clearance.missing_signatures);
        let mut warnings: Vec<_> =
            evaluation.task.iter().flat_map(list_version_conflicts).collect();
        if let Some(error) = evaluation.snapshot_error() {
            for claim in claims.iter_mut().filter(|claim| claim.state == ClaimState::Fresh) {
                (claim.state, claim.detail) =
                    (ClaimState::Error, "the tree id cannot see all of the work".into());
            }
            warnings.push(error.to_string());
        }
        let mut untrusted_authors: Vec<_> = evaluation
            .evidence()
            .iter_records(evaluation.revision.tree)
            .filter(|record| !record.is_trusted())
            .map(|record| &record.statement.author)
            .collect();
        untrusted_authors.sort();
        untrusted_authors.dedup();
        if !untrusted_authors.is_empty() {
            warnings.push(format!(
                "untrusted records by {} are not counted: the key is not in .harmonia/signers on the trunk, or is retired",
                text::join_truncated(&untrusted_authors, 3)
            ));
        }
        let base = evaluation.display_base();
        let is_merge = matches!(evaluation.target(), Target::Integration { .. });
        Ok(Self {
            tree: evaluation.revision.tree,
            cleared: clearance.is_cleared() && !is_merge,
            mergeable: is_merge.then_some(clearance.is_cleared()),
            published: clearance.is_published,
            trunk: evaluation.project.trunk()?.name(),
            base: base.commit,
            files: evaluation
                .project
                .repo
                .list_changed_paths(base.tree, evaluation.revision.tree)?
                .len(),
            task: evaluation.task.as_ref().zip(stage).map(|(task, stage)| TaskSummary {
                id: task.id().clone(),
                title: task.started.title.clone(),
                lane: task.started.lane,
                stage: stage.to_string(),
            }),
            waivers: list_applied_waivers(evaluation),
            claims,
            closed_findings: (evaluation.list_located_findings()?.iter())
                .filter(|it| !it.is_unresolved())
                .cloned()
                .collect(),
            next: render_decision(evaluation, &decision)?,
            enforced: None,
            warnings,
        })
    }

    /// Computes the status that explains to the author why the commit of `evaluation` is not
    /// cleared: that of its task, if it has one, with a command that fits the working tree.
    pub(crate) fn explain_refusal(evaluation: &Evaluation<'_>) -> Result<Self> {
        let in_task =
            evaluation.load_with_task().filter(|in_task| !in_task.clearance().is_cleared());
        let in_task = in_task.and_then(|in_task| Self::compute(&in_task).ok());
        let mut status = in_task.map_or_else(|| Self::compute(evaluation), Ok)?;
        match suggest_secret_removal(evaluation)? {
            Some(suggestion) => status.next = suggestion,
            None => adapt_suggestion_to_worktree(evaluation, &mut status.next),
        }
        Ok(status)
    }
}

/// Returns the name of the stage that the open `task` would be in at `revision`.
pub(crate) fn compute_stage_name(
    project: &Project,
    revision: &Revision,
    task: &Task,
) -> Result<String> {
    let evaluation = Evaluation::load(project, revision.clone(), Some(task.clone()))?;
    Ok(compute_stage(&evaluation)?.map_or_default(|stage| stage.to_string()))
}

fn compute_stage(evaluation: &Evaluation<'_>) -> Result<Option<Stage>> {
    let Some(task) = &evaluation.task else { return Ok(None) };
    Ok(Some(lifecycle::select_next_step(&collect_task_progress(evaluation, task)?).0))
}

/// Replaces or adds a `Missing` claim for each signature in `missing`.
fn mark_missing_signatures(claims: &mut Vec<Claim>, missing: &[MissingSignature]) {
    for missing in missing {
        let name = if let MissingSignature::Ci(gate) = missing { gate } else { ACCEPTANCE };
        let claim = Claim::new(name, ClaimState::Missing, missing.to_string());
        match claims.iter_mut().find(|existing| existing.name == name) {
            Some(existing) => *existing = claim,
            None => claims.push(claim),
        }
    }
}

/// Returns the waivers that the clearance of `evaluation` depends on.
pub(crate) fn list_applied_waivers(evaluation: &Evaluation<'_>) -> Vec<WaiverSummary> {
    let clearance = evaluation.clearance();
    let approvals = clearance.chain.iter().flatten().flat_map(|approved| &approved.approvals);
    let mut waivers: Vec<_> = approvals
        .chain(&clearance.waiver)
        .filter(|record| matches!(record.body(), record::Body::Waiver(_)))
        .collect();
    waivers.dedup_by_key(|record| record.tree());
    let summarize = |waiver: &record::Record| {
        let tree = waiver.tree()?;
        let reason = record::find_remark(waiver, evaluation.evidence().iter_records(tree))
            .unwrap_or_default()
            .into();
        Some(WaiverSummary { tree, by: waiver.statement.author.clone(), reason })
    };
    waivers.into_iter().filter_map(|waiver| summarize(waiver)).collect()
}
