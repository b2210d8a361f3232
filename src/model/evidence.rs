//! The record types stored in a tree's note.
//!
//! Only `Remark` contains free text, so a project can publish the others without it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::attribution::Attribution;
use super::finding::Finding;
use super::ids::{Change, RecordId, TaskId, TreeId};
use super::mutation::MutantCounts;
use super::test_case::TestCounts;

/// The outcome of a gate or a review, ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outcome {
    /// The gate or review passed.
    Pass,
    /// Coverage could not be measured. This is reported but does not block.
    Unmeasured,
    /// The result could not be determined.
    Error,
    /// The gate or review failed.
    Fail,
}

impl Outcome {
    /// Returns whether the outcome is `Pass` or `Unmeasured`.
    pub(crate) fn is_non_blocking(self) -> bool {
        self <= Self::Unmeasured
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pass => "pass",
            Self::Unmeasured => "unmeasured",
            Self::Error => "error",
            Self::Fail => "fail",
        })
    }
}

/// The recorded result of a gate.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Receipt {
    /// The gate's name.
    pub gate: String,
    /// The gate's outcome.
    pub outcome: Outcome,
    /// The tree that it ran on.
    pub tree: TreeId,
    /// For a change gate, the base's tree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<TreeId>,
    /// For a change gate, the task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskId>,
    /// Binds the receipt to the tree, the gate definition and the base.
    pub digest: String,
    /// A short generated summary of the result. Never contains the gate's output.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// For an overridable failure, the `path:lines` locations that a person must be shown to
    /// override it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "gaps")]
    pub locations: Vec<String>,
    /// The passing receipt that was reused, if the gate was skipped because its inputs were
    /// unchanged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "cites")]
    pub reused_receipt: Option<RecordId>,
    /// For a tree gate, whether its run left a coverage report.
    #[serde(default, skip_serializing_if = "std::ops::Not::not", rename = "coverage")]
    pub has_coverage: bool,
    /// For a test gate, the number of tests with each outcome.
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "tests")]
    pub test_counts: Option<TestCounts>,
    /// For the mutation gate, the number of mutants with each result.
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "mutants")]
    pub mutant_counts: Option<MutantCounts>,
    /// For a tree gate, the base on which each failed test fails too. `locations` then has a digest
    /// of each test's name.
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "fails_on")]
    pub failure_base: Option<TreeId>,
}

impl Receipt {
    /// Returns whether the receipt blocks the change in a way that no acceptance can override.
    pub(crate) fn is_blocking(&self) -> bool {
        !self.outcome.is_non_blocking() && self.locations.is_empty()
    }
}

/// A reviewer's decision on a task's change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Verdict {
    /// `pass` or `fail`.
    pub outcome: Outcome,
    /// The reviewed change.
    #[serde(flatten)]
    pub change: Change,
    /// The task.
    pub task: TaskId,
    /// The SHA-256 of the scope that the change was reviewed against.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    /// The task's change gates, each with the digest that its receipt must have.
    pub gates: BTreeMap<String, String>,
    /// The receipts that were available to the reviewer.
    pub receipts: Vec<RecordId>,
    /// The reasons why the change requires an acceptance; empty if it requires none.
    #[serde(rename = "needs_acceptance")]
    pub acceptance_reasons: Vec<AcceptanceReason>,
    /// For a ticket, the task that it may be merged into. A ticket's verdict never approves a push.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<TaskId>,
    /// Who gave the verdict. Release 0.1.0 did not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub given_by: Option<Attribution>,
    /// Whether an agent gave the verdict without having been given every changed file.
    #[serde(default, skip_serializing_if = "std::ops::Not::not", rename = "partial")]
    pub is_partial: bool,
}

impl Verdict {
    /// Returns whether `outcome` is `Pass`.
    pub(crate) fn is_pass(&self) -> bool {
        self.outcome == Outcome::Pass
    }
}

/// A reason why a change needs a person's acceptance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum AcceptanceReason {
    /// The task is in the full lane.
    FullLane,
    /// The policy says `acceptance: always`.
    Policy,
    /// A person rejected the task, or work on its branch.
    Rejected,
    /// The task replaced, or includes work of, another task that still required an acceptance.
    Inherited,
    /// The change has uncovered lines.
    Uncovered,
    /// Tests fail that also fail on the base.
    BaseFailure,
    /// A gate has blocking findings.
    Findings,
    /// The change modifies a protected path.
    Protected,
    /// The change modifies code, and the policy has no test gate.
    Untested,
    /// An agent gave the verdict, and nothing shows that it is not the author.
    SelfReview,
    /// An agent gave the verdict, and a file's change is too large for it, or is code in a binary
    /// file.
    Unreadable,
    /// `review` started the task for commits that had none.
    Untasked,
    /// An unknown reason written by a later release.
    #[serde(other)]
    Other,
}

impl fmt::Display for AcceptanceReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::FullLane => "the task is in the full lane",
            Self::Policy => "the policy asks for one on every change",
            Self::Rejected => "a person rejected earlier work",
            Self::Inherited => "a task that it suspended or took over still needed one",
            Self::Uncovered => "changed lines are uncovered",
            Self::BaseFailure => "tests fail that also fail on the base",
            Self::Findings => "there are blocking findings",
            Self::Protected => "the change touches a protected path",
            Self::Untested => "the change touches code, and the policy has no test gate",
            Self::SelfReview => "the agent that gave the verdict may be the author",
            Self::Unreadable => "a changed file could not be given to the reviewer",
            Self::Untasked => "the work was done outside any task of a listed key",
            Self::Other => "the verdict asks for one",
        })
    }
}

/// The channel that confirmed a user action: `terminal`, or the name of the host that reported the
/// input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Witness(pub String);

/// A person's approval of a change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Acceptance {
    /// The accepted change.
    #[serde(flatten)]
    pub change: Change,
    /// The task whose verdict this completes. If `None`, the acceptance approves the change by
    /// itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskId>,
    /// The locations of overridable gate failures that the person was shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<String>,
    /// The digests of the added credentials that the person was shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty", rename = "secrets")]
    pub secret_digests: Vec<String>,
    /// The channel that confirmed the user action.
    pub witness: Witness,
}

/// A person's rejection of a change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Rejection {
    /// The rejected change.
    #[serde(flatten)]
    pub change: Change,
    /// Its task, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskId>,
    /// A digest of the name of the branch on which the rejection was recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch_digest: Option<String>,
    /// The name of that branch, in a record written by release 0.1.0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "branch")]
    pub legacy_branch: Option<String>,
    /// The channel that confirmed the user action.
    pub witness: Witness,
}

impl Rejection {
    /// Creates the rejection of `change` on `branch`, whose name is stored only as a digest.
    pub(crate) fn new(
        change: Change,
        task: Option<TaskId>,
        branch: &str,
        witness: Witness,
    ) -> Self {
        let branch_digest = Some(compute_branch_digest(change.tree, branch));
        Self { change, task, branch_digest, legacy_branch: None, witness }
    }

    /// Returns whether the rejection was recorded on `branch`.
    pub(crate) fn is_on_branch(&self, branch: &str) -> bool {
        self.legacy_branch.as_deref() == Some(branch)
            || self.branch_digest == Some(compute_branch_digest(self.change.tree, branch))
    }
}

/// Returns the digest that stands for the name of `branch` in a record about `tree`.
pub(crate) fn compute_branch_digest(tree: TreeId, branch: &str) -> String {
    crate::text::sha256_hex(format!("{tree}\n{branch}"))
}

/// A person's permission to push a change without its gates or review.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Waiver {
    /// The waived change.
    #[serde(flatten)]
    pub change: Change,
    /// Its task, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskId>,
    /// The digests of the added credentials that the person was shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty", rename = "secrets")]
    pub secret_digests: Vec<String>,
    /// The channel that confirmed the user action.
    pub witness: Witness,
}

/// The free text attached to a verdict, a rejection or a waiver, or the names of a receipt's
/// overridable tests.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Remark {
    /// The tree whose note contains both the remark and `subject`.
    pub tree: TreeId,
    /// The record that the remark is attached to.
    #[serde(rename = "about")]
    pub subject: RecordId,
    /// The text of the remark.
    pub text: String,
    /// The findings of the receipt `subject`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
}
