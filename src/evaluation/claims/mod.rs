//! The claims about a revision: its gates, verdict and acceptance, as people and agents see them.

mod build;
mod staleness;

pub(super) use build::compute_claims;

use std::fmt;
use std::rc::Rc;

use crate::model::evidence::Outcome;
use crate::model::finding::Finding;
use crate::model::mutation::MutantCounts;
use crate::model::record::Record;
use crate::model::test_case::TestCounts;
use crate::text;

/// The name of the verdict claim.
pub(crate) const VERDICT: &str = "verdict";
/// The name of the acceptance claim.
pub(crate) const ACCEPTANCE: &str = "acceptance";
/// The name of the claim that lists unapproved credentials. A policy may have a gate `secrets`.
pub(crate) const SECRET_SCAN: &str = "secret scan";

/// The name of the claim that lists recorded findings, and of the run of their commands.
pub(crate) const FINDINGS: &str = "findings";

/// The detail of the claim of a failed verdict that an acceptance superseded.
pub(crate) const OVERRULED_DETAIL: &str = "it failed, and a person overruled it";

/// The state of a claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ClaimState {
    /// The claim is satisfied for this tree.
    Fresh,
    /// The claim was recorded for another tree, base or definition.
    Stale,
    /// The claim failed for this tree.
    Failed,
    /// The outcome for this tree is indeterminate.
    Error,
    /// The claim was never recorded.
    Missing,
    /// Coverage could not be measured.
    Unmeasured,
}

impl From<Outcome> for ClaimState {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Pass => Self::Fresh,
            Outcome::Unmeasured => Self::Unmeasured,
            Outcome::Error => Self::Error,
            Outcome::Fail => Self::Failed,
        }
    }
}

impl fmt::Display for ClaimState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A gate, the verdict or the acceptance.
#[derive(Clone, Debug)]
pub(crate) struct Claim {
    /// The gate's name, `verdict` or `acceptance`.
    pub name: String,
    /// The claim's state.
    pub state: ClaimState,
    /// For a stale claim, the paths that differ from the tree it was recorded for.
    pub changed: Option<Vec<String>>,
    /// Additional detail for display.
    pub detail: String,
    /// Whether this is a failure that an acceptance can override.
    pub is_overridable: bool,
    /// Whether this is a test gate whose failed tests all fail on the base too.
    pub is_base_failure: bool,
    /// For a test gate, the number of tests with each outcome.
    pub test_counts: Option<TestCounts>,
    /// The counts of the mutation gate.
    pub mutant_counts: Option<MutantCounts>,
    /// The gate's findings that no acceptance overrides, or the unresolved recorded ones.
    pub findings: Vec<Finding>,
    /// Whether this is the claim `FINDINGS`, and not a gate of that name.
    pub is_finding_list: bool,
    /// Whether this is a review decision carried over a rebase or a merge.
    pub carried: bool,
    /// The verdict record that the claim reports, if it says who gave it.
    pub attributed_record: Option<Rc<Record>>,
}

impl Claim {
    pub(crate) fn new(name: &str, state: ClaimState, detail: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            state,
            changed: None,
            detail: detail.into(),
            is_overridable: false,
            is_base_failure: false,
            test_counts: None,
            mutant_counts: None,
            findings: Vec::new(),
            is_finding_list: false,
            carried: false,
            attributed_record: None,
        }
    }

    /// Returns whether this claim blocks the change.
    pub(crate) fn is_blocking(&self) -> bool {
        !matches!(self.state, ClaimState::Fresh | ClaimState::Unmeasured) && !self.is_overridable
    }

    /// Returns whether this claim is a gate rather than a review decision or the secret scan.
    pub(crate) fn is_gate(&self) -> bool {
        ![VERDICT, ACCEPTANCE, SECRET_SCAN].contains(&self.name.as_str()) && !self.is_finding_list
    }

    /// Returns whether this is a failure with a finding whose text this clone lacks.
    pub(crate) fn has_unshared_finding(&self) -> bool {
        self.findings.iter().any(|finding| finding.message.is_empty())
    }

    /// Returns whether this claim failed for a reason that the change's author can fix.
    pub(crate) fn needs_fix(&self) -> bool {
        self.state == ClaimState::Failed && !self.is_base_failure
    }

    /// Formats `changed`, the counts, `detail` and who gave a verdict on one line.
    pub(crate) fn format_details(&self) -> String {
        let changed = self.changed.as_deref().filter(|paths| !paths.is_empty());
        let changed = changed.map(|paths| format!("changed: {}", text::join_truncated(paths, 5)));
        let detail = (!self.detail.is_empty()).then(|| text::escape_line(&self.detail));
        let counts = self.test_counts.map(|counts| counts.to_string());
        let counts = counts.or(self.mutant_counts.map(|counts| counts.to_string()));
        // The `detail` of a carried claim already names the author.
        let record = self.attributed_record.as_ref().filter(|_| !self.carried);
        let author = record.map(|record| format!("by {}", record.format_author()));
        changed.into_iter().chain(counts).chain(detail).chain(author).collect::<Vec<_>>().join("; ")
    }
}

impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = match self.state {
            ClaimState::Failed => "failed".into(),
            ClaimState::Error => "ended in an error".into(),
            state => format!("is {state}"),
        };
        match self.format_details() {
            details if details.is_empty() => write!(f, "`{}` {state}", self.name),
            details => write!(f, "`{}` {state} ({details})", self.name),
        }
    }
}
