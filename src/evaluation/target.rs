//! What a change is evaluated for, and the requirements that follow from that.

use std::collections::HashSet;

use super::Evaluation;
use super::signing::load_signing_requirements;
use crate::model::clearing::{AddedSecret, Requirements, Rerun, SigningRequirements, VerdictScope};
use crate::model::ids::{TaskId, TreeId};

/// The destination of a change.
#[derive(Clone, Debug)]
pub(crate) enum Target {
    /// A push to the trunk.
    Trunk,
    /// A push to another branch.
    Branch {
        /// The trees of published commits, at which the review chain may also start.
        published_trees: HashSet<TreeId>,
    },
    /// The merge of `ticket` into its parent's integration branch.
    Integration { ticket: TaskId },
    /// A merge into the trunk, as `verify` evaluates it.
    Verification {
        gates: GateEvidence,
        /// `false` if the forge's own review decides the change.
        requires_review: bool,
    },
}

/// How `verify` determines the outcome of the gates.
#[derive(Clone, Debug)]
pub(crate) enum GateEvidence {
    /// From the recorded receipts.
    Receipts,
    /// Not at all: they have not been rerun yet, or are not required.
    None,
    /// By rerunning them, which makes CI signatures unnecessary.
    Rerun(Box<Rerun>),
}

impl Target {
    /// Returns which verdicts can approve a change for this target.
    pub(super) fn verdict_scope(&self) -> VerdictScope {
        match self {
            Self::Integration { ticket } => VerdictScope::Ticket(ticket.clone()),
            Self::Trunk | Self::Branch { .. } | Self::Verification { .. } => VerdictScope::Push,
        }
    }

    /// Returns the added credentials that need a person's approval for this target, or `None` if
    /// the scan failed.
    fn list_secrets_to_approve(&self, evaluation: &Evaluation<'_>) -> Option<Vec<AddedSecret>> {
        // A ticket's commits are scanned with its parent's, and a forge's review is a person's.
        if matches!(
            self,
            Self::Integration { .. } | Self::Verification { requires_review: false, .. }
        ) {
            return Some(Vec::new());
        }
        let mut secrets = evaluation.list_added_secrets().ok()?.to_vec();
        if let Self::Branch { published_trees } = self {
            secrets.retain(|secret| !published_trees.contains(&secret.tree));
        }
        Some(secrets)
    }

    /// Returns the inputs of the clearing rule that depend on the target.
    pub(super) fn resolve(&self, evaluation: &Evaluation<'_>) -> Requirements {
        let mut requirements = Requirements {
            gates: evaluation.policies.own.list_gates(),
            rerun: None,
            requires_review: true,
            chain_roots: evaluation.chain_roots(),
            ancestor_trees: evaluation.commit_range.list_trees(),
            added_secrets: self.list_secrets_to_approve(evaluation),
            has_blocking_finding: (evaluation.list_recorded_findings())
                .map_or(true, |findings| findings.iter().any(|it| it.blocks_push())),
            signing: SigningRequirements::default(),
        };
        match self {
            Self::Trunk => requirements.signing = load_signing_requirements(evaluation),
            // CI and a second person can sign only after the work has reached a branch.
            Self::Branch { published_trees } => requirements.chain_roots.extend(published_trees),
            // Final gates and the rejections of earlier commits apply to the parent task.
            Self::Integration { .. } => {
                requirements.gates.retain(|gate| !gate.is_final());
                requirements.ancestor_trees.clear();
            }
            Self::Verification { gates, requires_review } => {
                requirements.requires_review = *requires_review;
                if *requires_review {
                    requirements.signing = load_signing_requirements(evaluation);
                }
                match gates {
                    GateEvidence::Receipts => {}
                    GateEvidence::None => requirements.gates.clear(),
                    GateEvidence::Rerun(rerun) => {
                        requirements.rerun = Some(Rerun::clone(rerun));
                        requirements.signing.ci_records = None;
                    }
                }
            }
        }
        requirements
    }
}
