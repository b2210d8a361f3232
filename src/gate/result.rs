//! The result of running a gate.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use tempfile::TempDir;

use crate::model::evidence::Outcome;
use crate::model::finding::Finding;
use crate::model::ids::{RecordId, TreeId};
use crate::model::mutation::MutantCounts;
use crate::model::test_case::{TestCounts, TestId, TestResults};
use crate::process::{self, ExitReason};
use crate::text;

/// The detail of the error of a gate during whose run the tree changed.
pub(crate) const TREE_CHANGED_DETAIL: &str = "the tree changed while it ran";

/// The result of running a gate.
#[derive(Clone, Debug)]
pub(crate) struct GateResult {
    /// The gate's outcome.
    pub outcome: Outcome,
    /// A short summary for the receipt. It is published, so it must not quote output or name files
    /// outside the tree.
    pub detail: String,
    /// For an overridable failure, the `path:lines` locations that a person must see to override
    /// it.
    pub locations: Vec<String>,
    /// The full output, for the local log.
    pub output: String,
    /// The part of `output` to display, with a hint.
    pub excerpt: String,
    /// The id of the cached passing receipt that this result reuses.
    pub reused_receipt: Option<RecordId>,
    /// Each criterion that ran, with its outcome.
    pub criteria: Vec<(String, Outcome)>,
    /// The text of the gate's section in the gate report, if only a run can produce it.
    pub report: Option<String>,
    /// The `$HARMONIA_OUT` of a tree gate that ran. It is deleted with the last clone of the result.
    pub output_directory: Option<Arc<TempDir>>,
    /// Whether the run of a tree gate, or the run that it reuses, left a coverage report.
    pub has_coverage: bool,
    /// The root of the checkout in which the gate's commands ran.
    pub checkout_root: Option<PathBuf>,
    /// The findings, blocking ones first. `locations` stands for the blocking ones.
    pub findings: Vec<Finding>,
    /// The results of a test gate that ran.
    pub tests: Option<TestResults>,
    /// The counts of `tests`, or of the run that this result stands for.
    pub test_counts: Option<TestCounts>,
    /// The counts of the mutation gate.
    pub mutant_counts: Option<MutantCounts>,
    /// The failed tests that also fail on the base.
    pub base_failures: BTreeSet<TestId>,
    /// For an overridable failure of a tree gate, the base on which all its failed tests fail too.
    pub failure_base: Option<TreeId>,
}

/// The size limits of the excerpt of a failed command's output.
const MAX_EXCERPT_LINES: usize = 40;
const MAX_EXCERPT_WIDTH: usize = 400;

impl GateResult {
    /// Creates a result with no output.
    pub(crate) fn new(outcome: Outcome, detail: impl Into<String>) -> Self {
        Self {
            outcome,
            detail: detail.into(),
            locations: Vec::new(),
            output: String::new(),
            excerpt: String::new(),
            reused_receipt: None,
            criteria: Vec::new(),
            report: None,
            output_directory: None,
            has_coverage: false,
            checkout_root: None,
            findings: Vec::new(),
            tests: None,
            test_counts: None,
            mutant_counts: None,
            base_failures: BTreeSet::new(),
            failure_base: None,
        }
    }

    /// Returns whether the result blocks the change in a way that no acceptance can override.
    pub(crate) fn is_blocking(&self) -> bool {
        !self.outcome.is_non_blocking() && self.locations.is_empty()
    }

    /// Creates a failure that concerns `paths`. `detail` names the first few, and the log lists all
    /// of them.
    pub(crate) fn from_failing_paths(detail: String, paths: &[String], hint: &str) -> Self {
        let output = paths.iter().map(|path| format!("{}\n", text::escape_line(path))).collect();
        Self { output, excerpt: format!("{hint}\n"), ..Self::new(Outcome::Fail, detail) }
    }

    /// Creates a result from the exit status and output of `finished`.
    pub(crate) fn from_process(finished: &process::SupervisedOutput) -> Self {
        let result = match &finished.exit_reason {
            ExitReason::Exited(0) => Self::new(Outcome::Pass, ""),
            ExitReason::Exited(code) => Self::new(Outcome::Fail, format!("exit code {code}")),
            ExitReason::Aborted(reason) => Self::new(Outcome::Error, reason),
        };
        let excerpt = if result.outcome == Outcome::Pass {
            String::new()
        } else {
            extract_excerpt(&finished.output)
        };
        Self { output: finished.output.clone(), excerpt, ..result }
    }
}

/// Returns the first error and the tail of `output`: compilers report the cause first, and test
/// runners summarize last.
pub(super) fn extract_excerpt(output: &str) -> String {
    // A progress bar redraws its line, and only its last state matters.
    let lines: Vec<_> =
        output.trim_end().lines().filter_map(|line| line.trim_end().rsplit('\r').next()).collect();
    let tail_start = lines.len().saturating_sub(MAX_EXCERPT_LINES);
    let is_error_line = |line: &&str| {
        ["error", "Error", "FAIL", "panicked"].iter().any(|marker| line.contains(marker))
    };
    let first_error = lines[..tail_start]
        .iter()
        .position(is_error_line)
        .map_or(&[][..], |index| &lines[index..tail_start.min(index + 12)]);
    let excerpt_lines =
        first_error.iter().chain((tail_start > 0).then_some(&"...")).chain(&lines[tail_start..]);
    excerpt_lines
        .map(|line| line.chars().take(MAX_EXCERPT_WIDTH).chain(['\n']).collect::<String>())
        .collect()
}
