//! The output of `check`, `lock` and `coverage`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Serialize;

use super::finding::Finding;
use super::{JsonOutput, SortedKeys, convert_all};
use crate::coverage;
use crate::gate::progress;
use crate::gate::result::GateResult;
use crate::gate::test_suite::affected::AffectedTests;
use crate::model::evidence::Outcome;
use crate::model::ids::{RecordId, TreeId};
use crate::model::mutation::MutantCounts;
use crate::model::test_case::{TestCounts, TestResults};
use crate::workflow::affected::PlannedRun;
use crate::workflow::lock::LockSummary;

/// The output of `check`.
#[derive(Serialize)]
pub(crate) struct Check<'a> {
    gates: SortedKeys<Vec<GateRun<'a>>>,
    tree: TreeId,
}

impl<'a> Check<'a> {
    pub(crate) fn new(tree: TreeId, runs: &'a [progress::GateRun]) -> Self {
        Self { gates: SortedKeys(convert_all(runs)), tree }
    }

    /// Adds the selection of each gate, from the parallel list `plans`.
    pub(crate) fn with_selections(mut self, plans: &'a [PlannedRun]) -> Self {
        for (gate, plan) in self.gates.0.iter_mut().zip(plans) {
            gate.selection = Some((&plan.tests).into());
        }
        self
    }
}

impl JsonOutput for Check<'_> {}

#[derive(Serialize)]
pub(crate) struct GateRun<'a> {
    name: &'a str,
    outcome: Outcome,
    #[serde(skip_serializing_if = "str::is_empty")]
    detail: &'a str,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    gaps: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    cites: Option<RecordId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    log: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tests: Option<TestCounts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mutants: Option<MutantCounts>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    failed_tests: Vec<FailedTest<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    findings: Vec<Finding<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    selection: Option<Selection<'a>>,
}

/// The maximum number of failed tests listed for one gate.
const MAX_FAILED_TESTS: usize = 1000;

#[derive(Serialize)]
struct FailedTest<'a> {
    name: String,
    path: Option<&'a str>,
    line: Option<u32>,
    message: &'a str,
    fails_on_base: bool,
}

fn list_failed_tests(result: &GateResult) -> Vec<FailedTest<'_>> {
    let failures = result.tests.iter().flat_map(TestResults::iter_failures).take(MAX_FAILED_TESTS);
    Vec::from_iter(failures.map(|case| FailedTest {
        name: case.id.to_string(),
        path: case.file.as_deref(),
        line: case.line,
        message: &case.message,
        fails_on_base: result.base_failures.contains(&case.id),
    }))
}

/// The tests that `check --affected` selected.
#[derive(Serialize)]
struct Selection<'a> {
    all: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    files: Vec<SelectedFile<'a>>,
}

#[derive(Serialize)]
struct SelectedFile<'a> {
    path: &'a str,
    reason: &'a str,
}

impl<'a> From<&'a AffectedTests> for Selection<'a> {
    fn from(tests: &'a AffectedTests) -> Self {
        match tests {
            AffectedTests::All(reason) => {
                Self { all: true, reason: Some(reason), files: Vec::new() }
            }
            AffectedTests::Files(files) => {
                let files = files.iter().map(|(path, reason)| SelectedFile { path, reason });
                Self { all: false, reason: None, files: files.collect() }
            }
        }
    }
}

impl<'a> From<&'a progress::GateRun> for GateRun<'a> {
    fn from(run: &'a progress::GateRun) -> Self {
        Self {
            name: &run.name,
            outcome: run.result.outcome,
            detail: &run.result.detail,
            gaps: &run.result.locations,
            cites: run.result.reused_receipt,
            log: run.log.as_ref().map(|path| path.to_string_lossy()),
            tests: run.result.test_counts,
            mutants: run.result.mutant_counts,
            failed_tests: list_failed_tests(&run.result),
            findings: convert_all(&run.result.findings),
            selection: None,
        }
    }
}

/// The output of `lock`.
#[derive(Serialize)]
pub(crate) struct Lock<'a> {
    changed: Vec<&'a str>,
    criteria: Vec<Criterion<'a>>,
    relock: bool,
    tree: TreeId,
}

impl<'a> Lock<'a> {
    pub(crate) fn new(tree: TreeId, summary: &'a LockSummary) -> Self {
        let criteria =
            summary.criteria.iter().map(|(run, outcome)| Criterion { outcome: *outcome, run });
        Self {
            changed: summary.edits.iter().map(|edit| edit.path.as_str()).collect(),
            criteria: criteria.collect(),
            relock: summary.is_relock,
            tree,
        }
    }
}

impl JsonOutput for Lock<'_> {}

#[derive(Serialize)]
struct Criterion<'a> {
    outcome: Outcome,
    run: &'a str,
}

define_wire_enum!(CoverageStatus from coverage::Status { Pass, Unmeasured, Fail });

/// The output of `coverage`.
#[derive(Serialize)]
pub(crate) struct Coverage<'a> {
    status: CoverageStatus,
    uncovered: &'a BTreeMap<String, Vec<u32>>,
    partial_branches: &'a BTreeMap<String, Vec<u32>>,
    absent: &'a [String],
    unmeasured: &'a [String],
    exemptions: Vec<Exemption<'a>>,
    covered: usize,
}

impl<'a> From<&'a coverage::Outcome> for Coverage<'a> {
    fn from(outcome: &'a coverage::Outcome) -> Self {
        Self {
            status: outcome.status.into(),
            uncovered: &outcome.uncovered,
            partial_branches: &outcome.partial_branches,
            absent: &outcome.absent,
            unmeasured: &outcome.unmeasured,
            exemptions: convert_all(&outcome.exemptions),
            covered: outcome.count_covered_lines(),
        }
    }
}

impl JsonOutput for Coverage<'_> {}

#[derive(Serialize)]
struct Exemption<'a> {
    path: &'a str,
    line: u32,
    reason: &'a str,
}

impl<'a> From<&'a coverage::Exemption> for Exemption<'a> {
    fn from(exemption: &'a coverage::Exemption) -> Self {
        Self { path: &exemption.path, line: exemption.line, reason: &exemption.reason }
    }
}
