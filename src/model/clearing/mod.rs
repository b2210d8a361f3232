//! The clearing rule: decides from a tree's records whether the tree may be pushed.
//!
//! No other module makes this decision. The result depends on neither the clock nor the order of
//! records.

mod approvals;
mod chain_graph;
pub(crate) mod review;
mod secrets;
mod signing;
#[cfg(test)]
mod tests;
mod tree_gates;

pub(crate) use approvals::{
    ApprovedChange, Evidence, VerdictScope, VerdictStatus, find_receipts, find_worst_receipt,
};
pub(crate) use chain_graph::ChainGraph;
pub(crate) use secrets::AddedSecret;
pub(crate) use secrets::format_secrets;
pub(crate) use signing::{MissingSignature, SigningRequirements};
use tree_gates::GateState;
pub(crate) use tree_gates::{Overrides, collect_base_failures};

use std::collections::HashSet;
use std::rc::Rc;

use super::gate::Gate;
use super::ids::TreeId;
use super::record::{Body, Record, Records, filter_effective};
use crate::model::ids::Change;

/// What the destination of a change requires.
#[derive(Debug)]
pub(crate) struct Requirements {
    /// The tree gates that must have passed.
    pub gates: Vec<Gate>,
    /// The caller's own run of the gates, if it made one.
    pub rerun: Option<Rerun>,
    /// Whether a chain of approved changes must lead to the tree.
    pub requires_review: bool,
    /// The trees at which that chain may start.
    pub chain_roots: HashSet<TreeId>,
    /// The trees of earlier commits, whose rejections also block.
    pub ancestor_trees: Vec<TreeId>,
    /// The credentials that a person must have approved, or `None` if the scan failed.
    pub added_secrets: Option<Vec<AddedSecret>>,
    /// Whether a recorded finding blocks the tree, or the findings could not be read.
    pub has_blocking_finding: bool,
    /// The requirements on who signed the records.
    pub signing: SigningRequirements,
}

/// A run of the gates by the verifier.
#[derive(Clone, Debug)]
pub(crate) struct Rerun {
    /// The gates that failed, whatever the receipts say.
    pub failed_gates: Vec<String>,
    /// The clearance before the run. The gates run the commit's code, which could sign records, so
    /// nothing that appeared since removes a blocker or waives a failure.
    pub before: Clearance,
}

impl Requirements {
    /// Returns the gates that failed in the rerun and are not waived.
    fn list_failed_reruns(&self) -> Vec<String> {
        let Some(Rerun { failed_gates, before }) = &self.rerun else { return Vec::new() };
        // Without a review, nothing checks that the waiver meets the `signing:` settings.
        let has_waiver = self.requires_review && before.waiver.is_some();
        let is_waived =
            |name: &&String| has_waiver && self.gates.iter().any(|gate| gate.name == **name);
        failed_gates.iter().filter(|name| !is_waived(name)).cloned().collect()
    }
}

/// The input of `evaluate_clearance`.
pub(crate) struct ClearanceInput<'a> {
    /// The tree to be pushed.
    pub tree: TreeId,
    /// Whether the trunk has the commit already.
    pub is_published: bool,
    /// Whether the working tree has changes that `tree` does not cover.
    pub has_unhashed_changes: bool,
    /// Whether `tree` is also the base of the task that is being evaluated.
    pub is_empty_task: bool,
    /// What the destination requires.
    pub requirements: &'a Requirements,
}

/// A reason why a tree is not cleared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Blocker {
    /// The working tree has changes that the tree id does not cover.
    UnhashedChanges,
    /// A tree gate has not passed, and no waiver replaces it.
    UnmetGates,
    /// A gate failed when it was rerun.
    FailedRerun,
    /// No chain of approved changes leads to the tree.
    ReviewGap,
    /// The task has changed nothing and has no approval. A cleared base does not clear it.
    EmptyTask,
    /// A rejection or a failed verdict is in effect.
    Veto,
    /// A reviewer's or a person's blocking finding is unresolved.
    Finding,
    /// A commit adds a credential that no person has approved, or could not be scanned.
    UnapprovedSecret,
    /// Only a signature that the trunk's policy requires is missing.
    MissingSignature,
}

/// The result of `evaluate_clearance`.
#[derive(Clone, Debug)]
pub(crate) struct Clearance {
    blockers: Vec<Blocker>,
    /// Whether the trunk has the commit already, so that it needs no evidence.
    pub is_published: bool,
    /// The names of the tree gates that have neither passed nor been overridden.
    pub unmet_gates: Vec<String>,
    /// The failures of tree gates that acceptances override.
    pub overrides: Overrides,
    /// Whether one of `unmet_gates` lacks only an acceptance of tests that also fail on the base.
    pub has_unaccepted_failures: bool,
    /// The names of the gates that failed in the rerun and are not waived.
    pub failed_reruns: Vec<String>,
    /// A waiver on the tree, which overrides `unmet_gates`.
    pub waiver: Option<Rc<Record>>,
    /// The approved changes that lead to the tree, in order, or `None` if there is no complete
    /// chain.
    pub chain: Option<Vec<ApprovedChange>>,
    /// The rejections and failed verdicts that block the push.
    pub vetoes: Records,
    /// The added credentials that no acceptance or waiver lists.
    pub unapproved_secrets: Vec<AddedSecret>,
    /// The signatures that the trunk's policy requires and that otherwise cleared work lacks.
    pub missing_signatures: Vec<MissingSignature>,
}

impl Clearance {
    /// Returns why the tree is not cleared. The list is empty if it is.
    pub(crate) fn blockers(&self) -> &[Blocker] {
        &self.blockers
    }

    /// Returns whether all tree gates passed or were waived.
    pub(crate) fn are_gates_satisfied(&self) -> bool {
        !self.blockers.contains(&Blocker::UnmetGates)
    }

    /// Returns whether the tree may be pushed.
    pub(crate) fn is_cleared(&self) -> bool {
        self.blockers.is_empty()
    }
}

/// Applies the clearing rule to `input.tree`.
pub(crate) fn evaluate_clearance(input: &ClearanceInput<'_>, evidence: &Evidence) -> Clearance {
    let mut clearance = evaluate_records(input, evidence);
    if input.is_published {
        clearance.blockers.clear();
    } else if clearance.is_cleared() {
        clearance.missing_signatures = list_missing_signatures(input, evidence, &clearance);
        let is_unsigned = !clearance.missing_signatures.is_empty();
        clearance.blockers.extend(is_unsigned.then_some(Blocker::MissingSignature));
    }
    if let Some(rerun) = input.requirements.rerun.as_ref().filter(|_| clearance.is_cleared()) {
        clearance.blockers.clone_from(&rerun.before.blockers);
    }
    clearance.blockers.extend(input.has_unhashed_changes.then_some(Blocker::UnhashedChanges));
    clearance
}

/// Evaluates the gates, the review chain and the vetoes, regardless of who signed them.
fn evaluate_records(input: &ClearanceInput<'_>, evidence: &Evidence) -> Clearance {
    let ClearanceInput { tree, requirements, .. } = *input;
    let note = evidence.list_effective_records(tree);
    let waiver = note.iter().find(|record| matches!(record.body(), Body::Waiver(_))).cloned();
    let chain = evidence.find_chain(&requirements.chain_roots, tree, |_| true);
    let overrides = collect_overrides(input, evidence, &note, chain.as_deref().unwrap_or_default());
    let unmet_gates = overrides.list_unmet_gates(&note, tree, &requirements.gates);
    let is_unaccepted = |gate| overrides.evaluate_gate(&note, tree, gate) == GateState::Unaccepted;
    let has_unaccepted_failures = waiver.is_none() && requirements.gates.iter().any(is_unaccepted);

    // An acceptance supersedes a rejection only for work that builds on the accepted tree.
    let chain_trees = chain.iter().flatten().map(|approved| approved.change.tree);
    let history_trees: HashSet<_> =
        requirements.ancestor_trees.iter().copied().chain(chain_trees).chain([tree]).collect();
    let history_records =
        filter_effective(history_trees.iter().flat_map(|tree| evidence.iter_records(*tree)));
    let added_secrets = requirements.added_secrets.as_deref();
    let unapproved_secrets =
        secrets::list_unapproved_secrets(added_secrets.unwrap_or_default(), &history_records);
    let mut vetoes = history_records;
    vetoes.retain(|record| {
        record.is_veto()
            && (record.tree() == Some(tree) || matches!(record.body(), Body::Rejection(_)))
    });
    vetoes.sort_by_key(|record| record.id);

    let is_empty_change_approved = || {
        let approved_changes = evidence.list_approved_changes(tree);
        approved_changes.iter().any(|approved| approved.change == Change { base: tree, tree })
    };
    let failed_reruns = requirements.list_failed_reruns();
    let conditions = [
        (Blocker::UnmetGates, !unmet_gates.is_empty() && waiver.is_none()),
        (Blocker::FailedRerun, !failed_reruns.is_empty()),
        (Blocker::ReviewGap, requirements.requires_review && chain.is_none()),
        (Blocker::EmptyTask, input.is_empty_task && !is_empty_change_approved()),
        (Blocker::Veto, !vetoes.is_empty()),
        (Blocker::Finding, requirements.has_blocking_finding),
        (Blocker::UnapprovedSecret, added_secrets.is_none() || !unapproved_secrets.is_empty()),
    ];
    Clearance {
        blockers: conditions
            .into_iter()
            .filter_map(|(blocker, applies)| applies.then_some(blocker))
            .collect(),
        is_published: input.is_published,
        unmet_gates,
        overrides,
        has_unaccepted_failures,
        failed_reruns,
        waiver,
        chain,
        vetoes,
        unapproved_secrets,
        missing_signatures: Vec::new(),
    }
}

/// Returns the overrides in `note`, the effective records of the tree to which `chain` leads.
fn collect_overrides(
    input: &ClearanceInput<'_>,
    evidence: &Evidence,
    note: &Records,
    chain: &[ApprovedChange],
) -> Overrides {
    let Requirements { rerun, requires_review, chain_roots, ancestor_trees, .. } =
        input.requirements;
    if let Some(rerun) = rerun {
        return rerun.before.overrides.clone();
    }
    // Without a review, nothing checks that an acceptance meets the `signing:` settings.
    if !requires_review {
        return Overrides::default();
    }
    let chain_bases = chain.iter().map(|approved| &approved.change.base);
    let earlier_trees = chain_bases.chain(ancestor_trees).filter(|tree| **tree != input.tree);
    let bases = earlier_trees.chain(chain_roots).copied().collect();
    Overrides::collect(note, bases, !evidence.verdict_scope.enforces_acceptance())
}

/// Returns the signatures that are still required for a tree that `unsigned` clears.
fn list_missing_signatures(
    input: &ClearanceInput<'_>,
    evidence: &Evidence,
    unsigned: &Clearance,
) -> Vec<MissingSignature> {
    let Requirements { signing, gates, .. } = input.requirements;
    let compliant =
        signing.filter_compliant(evidence).map(|compliant| evaluate_records(input, &compliant));
    let clearance = compliant.as_ref().unwrap_or(unsigned);
    let mut missing_signatures = match clearance.waiver {
        Some(_) => Vec::new(),
        None => signing.list_missing_ci_passes(evidence, input.tree, gates, &clearance.overrides),
    };
    if !clearance.is_cleared() {
        missing_signatures.extend(signing.violations.values().min().cloned());
    }
    missing_signatures
}
