//! The facts about a change that a person needs in order to decide on it.
//!
//! Nothing here is formatted or escaped: every string may be untrusted text.

pub(crate) mod decisions;
pub(crate) mod excerpt;
pub(crate) mod overrides;
pub(crate) mod task_history;

use decisions::{DecisionSummary, PreviousDecision};
use excerpt::{ExcerptReader, SourceLine};
use overrides::Override;
use task_history::{Relock, ScopeChange};

use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::evaluation::acceptance::list_acceptance_reasons;
use crate::evaluation::claims::Claim;
use crate::model::clearing::MissingSignature;
use crate::model::evidence::AcceptanceReason;
use crate::model::finding::Finding;
use crate::model::ids::{Change, CommitId, TaskId};
use crate::model::locations::is_list_summary;
use crate::project::diff::{FileStat, list_file_stats};

/// A change, its evidence, and what an acceptance of it would override.
#[derive(Debug)]
pub(crate) struct Overview {
    pub change: Change,
    /// The commit of `change.base`, or `None` for the empty tree.
    pub base_commit: Option<CommitId>,
    /// The task's id and title.
    pub task: Option<(TaskId, String)>,
    /// The scope's goal, as one paragraph.
    pub goal: Option<String>,
    pub files: Vec<FileStat>,
    /// Why the change needs a person. Work that has no verdict needs one even if this is empty.
    pub reasons: Vec<AcceptanceReason>,
    /// The signatures that the policy requires and that the change lacks.
    pub missing_signatures: Vec<MissingSignature>,
    /// The changed paths that the policy protects.
    pub protected_paths: Vec<String>,
    /// The claims of the gates, with their test counts.
    pub gates: Vec<Claim>,
    /// The verdict on exactly this change.
    pub verdict: Option<DecisionSummary>,
    /// Everything that an acceptance overrides, most serious kind first. It is never truncated.
    pub overrides: Vec<Override>,
    /// The unresolved advisory findings with their source context. Blocking ones are `overrides`.
    pub findings: Vec<(Finding, Vec<SourceLine>)>,
    /// The locks after the first that changed a test, oldest first.
    pub relocks: Vec<Relock>,
    /// The versions of the scope after the first, oldest first.
    pub scope_changes: Vec<ScopeChange>,
    /// This user's latest acceptance, rejection or waiver of the work.
    pub previous_decision: Option<PreviousDecision>,
}

impl Overview {
    /// Gathers the facts about `evaluation`. Runs no gate and writes no record.
    pub(crate) fn load(evaluation: &Evaluation<'_>) -> Result<Self> {
        let (project, change, task) =
            (evaluation.project, evaluation.change(), evaluation.task.as_ref());
        let mut gates = evaluation.claims()?.to_vec();
        gates.retain(Claim::is_gate);
        let verdict = decisions::find_verdict(evaluation);
        let mut reasons = list_acceptance_reasons(evaluation)?;
        reasons.extend(
            verdict.iter().flat_map(|it| evaluation.evidence().list_acceptance_reasons(it)),
        );
        reasons.sort();
        reasons.dedup();
        let mut reader = ExcerptReader::new(&project.repo, change);
        let overrides = overrides::list_overrides(evaluation, &mut reader)?;
        let mut advisory = evaluation.list_findings()?;
        advisory.retain(|finding| finding.is_unresolved() && !finding.is_blocking());
        let findings = advisory.iter().map(|it| (it.clone(), reader.read_finding(it))).collect();
        Ok(Self {
            change,
            base_commit: evaluation.base.commit,
            task: task.map(|task| (task.id().clone(), task.started.title.clone())),
            goal: task.and_then(|task| task_history::read_goal(project, task)),
            files: list_file_stats(project, change)?,
            reasons,
            missing_signatures: evaluation.clearance().missing_signatures.clone(),
            protected_paths: evaluation
                .policies
                .filter_protected_paths(evaluation.list_changed_paths()?)?,
            gates,
            verdict: verdict.map(|it| DecisionSummary::load(project, &it)).transpose()?,
            overrides,
            findings,
            relocks: task.map_or(Ok(Vec::new()), |it| task_history::list_relocks(project, it))?,
            scope_changes: task.map_or_default(|it| task_history::list_scope_changes(project, it)),
            previous_decision: decisions::find_previous_decision(evaluation)?,
        })
    }

    /// Returns the gates of whose locations `overrides` has only a sample. Their logs have all.
    pub(crate) fn list_abbreviated_gates(&self) -> Vec<&str> {
        let gates = self.overrides.iter().filter_map(|item| match item {
            Override::Other { gate, location } if is_list_summary(location) => Some(gate.as_str()),
            _ => None,
        });
        gates.collect()
    }
}
