//! The output of `status`, `statusline` and `verify`.

use serde::Serialize;

use super::finding::Finding;
use super::gate::GateRun;
use super::{JsonOutput, convert_all};
use crate::evaluation::claims;
use crate::model::attribution::Attribution;
use crate::model::ids::{CommitId, TaskId, TreeId};
use crate::model::mutation::MutantCounts;
use crate::model::task_record::Lane;
use crate::model::test_case::TestCounts;
use crate::status::{command, summary};
use crate::verify;

/// The output of `status`.
#[derive(Serialize)]
pub(crate) struct Status<'a> {
    tree: TreeId,
    cleared: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    mergeable: Option<bool>,
    published: bool,
    trunk: &'a str,
    base: Option<CommitId>,
    files: usize,
    task: Option<Task<'a>>,
    claims: Vec<Claim<'a>>,
    findings: Vec<Finding<'a>>,
    waivers: Vec<Waiver<'a>>,
    next: Suggestion<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    enforced: Option<bool>,
    warnings: &'a [String],
}

impl<'a> From<&'a summary::Status> for Status<'a> {
    fn from(status: &'a summary::Status) -> Self {
        Self {
            tree: status.tree,
            cleared: status.cleared,
            mergeable: status.mergeable,
            published: status.published,
            trunk: &status.trunk,
            base: status.base,
            files: status.files,
            task: status.task.as_ref().map(Task::from),
            claims: convert_all(&status.claims),
            findings: status
                .claims
                .iter()
                .flat_map(|claim| &claim.findings)
                .map(Into::into)
                .collect(),
            waivers: convert_all(&status.waivers),
            next: (&status.next).into(),
            enforced: status.enforced,
            warnings: &status.warnings,
        }
    }
}

impl JsonOutput for Status<'_> {}

#[derive(Serialize)]
struct Task<'a> {
    id: &'a TaskId,
    title: &'a str,
    lane: Lane,
    stage: &'a str,
}

impl<'a> From<&'a summary::TaskSummary> for Task<'a> {
    fn from(task: &'a summary::TaskSummary) -> Self {
        Self { id: &task.id, title: &task.title, lane: task.lane, stage: &task.stage }
    }
}

define_wire_enum!(ClaimState from claims::ClaimState { Fresh, Stale, Failed, Error, Missing, Unmeasured });

#[derive(Serialize)]
struct Claim<'a> {
    name: &'a str,
    state: ClaimState,
    #[serde(skip_serializing_if = "Option::is_none")]
    changed: Option<&'a [String]>,
    #[serde(skip_serializing_if = "str::is_empty")]
    detail: &'a str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    soft: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    carried: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    tests: Option<TestCounts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mutants: Option<MutantCounts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    given_by: Option<&'a Attribution>,
}

impl<'a> From<&'a claims::Claim> for Claim<'a> {
    fn from(claim: &'a claims::Claim) -> Self {
        Self {
            name: &claim.name,
            state: claim.state.into(),
            changed: claim.changed.as_deref(),
            detail: &claim.detail,
            soft: claim.is_overridable,
            carried: claim.carried,
            tests: claim.test_counts,
            mutants: claim.mutant_counts,
            given_by: claim.attributed_record.as_ref().and_then(|record| record.attribution()),
        }
    }
}

#[derive(Serialize)]
struct Waiver<'a> {
    tree: TreeId,
    by: &'a str,
    reason: &'a str,
}

impl<'a> From<&'a summary::WaiverSummary> for Waiver<'a> {
    fn from(waiver: &'a summary::WaiverSummary) -> Self {
        Self { tree: waiver.tree, by: &waiver.by, reason: &waiver.reason }
    }
}

#[derive(Serialize)]
struct Suggestion<'a> {
    command: String,
    why: &'a str,
}

impl<'a> From<&'a command::Suggestion> for Suggestion<'a> {
    fn from(suggestion: &'a command::Suggestion) -> Self {
        Self { command: suggestion.command.to_string(), why: &suggestion.reason }
    }
}

/// The output of `statusline`.
#[derive(Serialize)]
pub(crate) struct StatusLine<'a> {
    pub line: Option<&'a str>,
}

impl JsonOutput for StatusLine<'_> {}

/// The output of `verify`.
#[derive(Serialize)]
pub(crate) struct Verification<'a> {
    commit: CommitId,
    #[serde(flatten)]
    status: Status<'a>,
    #[serde(flatten)]
    basis: Basis<'a>,
    rerun: Vec<GateRun<'a>>,
}

impl<'a> From<&'a verify::VerifyResult> for Verification<'a> {
    fn from(result: &'a verify::VerifyResult) -> Self {
        Self {
            commit: result.commit,
            status: (&result.report.status).into(),
            basis: (&result.basis).into(),
            rerun: convert_all(&result.rerun),
        }
    }
}

impl JsonOutput for Verification<'_> {}

#[derive(Serialize)]
#[serde(tag = "basis", rename_all = "kebab-case")]
enum Basis<'a> {
    Evidence,
    FirstAdoption,
    NewSigner,
    Exempt { login: &'a str },
}

impl<'a> From<&'a verify::VerificationBasis> for Basis<'a> {
    fn from(basis: &'a verify::VerificationBasis) -> Self {
        match basis {
            verify::VerificationBasis::Evidence => Self::Evidence,
            verify::VerificationBasis::FirstAdoption => Self::FirstAdoption,
            verify::VerificationBasis::NewSigner => Self::NewSigner,
            verify::VerificationBasis::Exempt { login } => Self::Exempt { login },
        }
    }
}
