//! The coverage result of a whole change.

use std::collections::BTreeMap;

use super::ChangedFile;
use super::classify::FileFindings;
use crate::model::evidence;

/// Line numbers by path.
pub(crate) type LinesByPath = BTreeMap<String, Vec<u32>>;

/// The overall coverage status of a change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    /// Every executable changed line was executed, including all its branches.
    #[default]
    Pass,
    /// Nothing is known to be uncovered, but no report covers some of the changed code.
    Unmeasured,
    /// Some changed code did not run, or an exemption gives no reason.
    Fail,
}

impl From<Status> for evidence::Outcome {
    fn from(status: Status) -> Self {
        match status {
            Status::Pass => Self::Pass,
            Status::Unmeasured => Self::Unmeasured,
            Status::Fail => Self::Fail,
        }
    }
}

/// A `harmonia:exempt` comment on, or for, a changed line.
#[derive(Debug)]
pub(crate) struct Exemption {
    /// The file.
    pub path: String,
    /// The line of the comment.
    pub line: u32,
    /// Empty if none is given, which fails the gate.
    pub reason: String,
}

/// The coverage of a change. It serialises as the output of `coverage --json`.
#[derive(Debug, Default)]
pub(crate) struct Outcome {
    /// The overall status.
    pub status: Status,
    /// Changed lines that never ran.
    pub uncovered: LinesByPath,
    /// Changed lines that were executed but contain a branch, region or function that was not.
    pub partial_branches: LinesByPath,
    /// Files with changed code and no record, in a language that the reports cover.
    pub absent: Vec<String>,
    /// Files with changed code in a language that no report covers, and auxiliary or generated files.
    pub unmeasured: Vec<String>,
    /// The exemptions, for the reviewer.
    pub exemptions: Vec<Exemption>,
    /// Changed lines that ran in full.
    pub covered: LinesByPath,

    /// The changed code in the absent files.
    pub(super) absent_lines: LinesByPath,
    /// The uncovered and partial lines that another tool's pragma excludes.
    pub(super) hidden: LinesByPath,
}

impl Outcome {
    pub(crate) fn count_covered_lines(&self) -> usize {
        self.covered.values().map(Vec::len).sum()
    }

    pub(super) fn add_file(
        &mut self,
        file: &ChangedFile,
        findings: FileFindings,
        has_record: bool,
        is_measured: bool,
    ) {
        let path = &file.path;
        let insert_lines = |lines: &mut LinesByPath, line_numbers: Vec<u32>| {
            lines.extend((!line_numbers.is_empty()).then(|| (path.clone(), line_numbers)));
        };
        let has_uncovered_lines = !findings.uncovered.is_empty() || !findings.partial.is_empty();
        let mut status = if has_uncovered_lines { Status::Fail } else { Status::Pass };
        if has_record {
            insert_lines(&mut self.uncovered, findings.uncovered);
            insert_lines(&mut self.partial_branches, findings.partial);
            insert_lines(&mut self.hidden, findings.hidden);
        } else if has_uncovered_lines && is_measured {
            self.absent.push(path.clone());
            insert_lines(&mut self.absent_lines, findings.uncovered);
        } else if has_uncovered_lines {
            self.unmeasured.push(path.clone());
            status = Status::Unmeasured;
        }
        for (line, reason) in findings.exempt {
            status = if reason.is_empty() { Status::Fail } else { status };
            self.exemptions.push(Exemption { path: path.clone(), line, reason });
        }
        insert_lines(&mut self.covered, findings.covered);
        self.status = self.status.max(status);
    }
}
