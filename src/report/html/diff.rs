//! Builds the diff of each file, with coverage and findings at their lines.

use std::collections::{BTreeMap, HashMap};

use super::code::{HighlightedSource, Span};
use crate::gate::coverage::line_states::{CoverageByPath, LineCoverage};
use crate::git::Repo;
use crate::model::finding::Finding;
use crate::model::ids::Change;
use crate::parallel;
use crate::project::diff::FileStat;
use crate::report::overview::excerpt::{
    SourceLine, find_finding_index, merge_versions, read_text, redact_credentials,
};

const CONTEXT_LINES: usize = 3;
/// The maximum number of rows of one file, other than those around findings and uncovered lines.
const MAX_FILE_ROWS: usize = 5000;
/// The maximum number of such rows on the page.
const MAX_PAGE_ROWS: usize = 100_000;
/// The number of rows after which a file starts collapsed, unless it has a finding.
const MAX_EXPANDED_ROWS: usize = 500;

/// One line of a diff.
pub(super) struct Row {
    /// The number of lines that are left out before this one.
    pub skipped_count: usize,
    pub old_number: Option<u32>,
    pub new_number: Option<u32>,
    pub spans: Vec<Span>,
    pub coverage: Option<LineCoverage>,
    /// The indexes of the findings at this line.
    pub findings: Vec<usize>,
}

impl Row {
    pub(super) fn get_class(&self) -> &'static str {
        match (self.old_number, self.new_number) {
            (None, _) => "added",
            (_, None) => "removed",
            _ => "",
        }
    }
}

/// The diff of one file.
pub(super) struct FileDiff<'a> {
    pub stat: &'a FileStat,
    pub rows: Vec<Row>,
    /// The indexes of the findings that have no row.
    pub unplaced_findings: Vec<usize>,
    pub finding_count: usize,
    /// Why the rows are not the whole change to the file.
    pub notice: Option<String>,
    pub is_expanded: bool,
}

/// What the diff of one file is built from.
struct FileInput<'a> {
    stat: &'a FileStat,
    /// The old and the new text. One is `None` if the file is absent there or is not text.
    versions: [Option<String>; 2],
    findings: Vec<(usize, &'a Finding)>,
    coverage: Option<&'a BTreeMap<u32, LineCoverage>>,
    row_limit: usize,
}

/// Builds the diff of each of `files`, which `change` modifies or `findings` name.
pub(super) fn build_file_diffs<'a>(
    repo: &Repo,
    change: Change,
    files: &'a [FileStat],
    findings: &'a [Finding],
    coverage: &'a CoverageByPath,
) -> Vec<FileDiff<'a>> {
    let mut findings_by_path = HashMap::<_, Vec<_>>::new();
    for (index, finding) in findings.iter().enumerate() {
        findings_by_path.entry(&finding.path).or_default().push((index, finding));
    }
    let mut remaining_rows = MAX_PAGE_ROWS;
    let inputs = files.iter().map(|stat| {
        let old_path = stat.old_path.as_ref().unwrap_or(&stat.path);
        let row_limit = remaining_rows.min(MAX_FILE_ROWS);
        remaining_rows -=
            stat.line_counts.map_or(0, |(added, removed)| added + removed).min(row_limit);
        FileInput {
            stat,
            versions: [
                read_text(repo, change.base, old_path),
                read_text(repo, change.tree, &stat.path),
            ],
            findings: findings_by_path.remove(&stat.path).unwrap_or_default(),
            coverage: coverage.get(&stat.path),
            row_limit,
        }
    });
    parallel::map(&Vec::from_iter(inputs), 2, build_file_diff)
}

fn build_file_diff<'a>(input: &FileInput<'a>) -> FileDiff<'a> {
    let path = &input.stat.path;
    let [old, new] =
        input.versions.each_ref().map(|it| it.as_deref().map_or_default(redact_credentials));
    let lines = merge_versions(&old, &new);
    let get_coverage = |line: &SourceLine| input.coverage?.get(&line.new_number?).copied();

    let (mut findings_by_index, mut unplaced_findings) = (HashMap::<_, Vec<_>>::new(), Vec::new());
    for &(finding_index, finding) in &input.findings {
        match find_finding_index(&lines, finding) {
            Some(index) => findings_by_index.entry(index).or_default().push(finding_index),
            None => unplaced_findings.push(finding_index),
        }
    }
    let (mut is_shown, mut changed_count, mut omitted_count) = (vec![false; lines.len()], 0, 0);
    let mut has_gap = false;
    for (index, line) in lines.iter().enumerate() {
        changed_count += usize::from(line.is_changed());
        let is_uncovered = get_coverage(line) == Some(LineCoverage::Uncovered);
        has_gap |= is_uncovered;
        if line.is_changed() && changed_count <= input.row_limit
            || is_uncovered
            || findings_by_index.contains_key(&index)
        {
            let end = lines.len().min(index + CONTEXT_LINES + 1);
            is_shown[index.saturating_sub(CONTEXT_LINES)..end].fill(true);
        }
    }
    let indexes = Vec::from_iter((0..lines.len()).filter(|index| {
        omitted_count += usize::from(!is_shown[*index] && lines[*index].is_changed());
        is_shown[*index]
    }));

    // A context line is taken from the new version, so the old one is parsed only for removals.
    let shown_lines = || indexes.iter().map(|index| &lines[*index]);
    let last_removed =
        shown_lines().filter(|it| it.new_number.is_none()).filter_map(|it| it.old_number).max();
    let last_new = shown_lines().filter_map(|it| it.new_number).max();
    let [old_source, new_source] = [(&old, last_removed), (&new, last_new)]
        .map(|(source, count)| HighlightedSource::new(path, source, count.unwrap_or(0) as usize));
    let counterparts = pair_replaced_lines(&lines);
    let mut next_index = 0;
    let rows = indexes.iter().map(|&index| {
        let line = &lines[index];
        let other_version = counterparts.get(&index).map(|other| lines[*other].text.as_str());
        let (source, number) = match line.new_number {
            Some(number) => (&new_source, Some(number)),
            None => (&old_source, line.old_number),
        };
        Row {
            skipped_count: index - std::mem::replace(&mut next_index, index + 1),
            old_number: line.old_number,
            new_number: line.new_number,
            spans: number.map_or_default(|number| source.split_line(number, other_version)),
            coverage: get_coverage(line),
            findings: findings_by_index.remove(&index).unwrap_or_default(),
        }
    });
    let rows = Vec::from_iter(rows);
    let notice = match input.stat.line_counts {
        _ if omitted_count > 0 => {
            Some(format!("{omitted_count} more changed lines are not shown."))
        }
        _ if !rows.is_empty() => None,
        Some((0, 0)) => Some("No line changed.".into()),
        _ => Some(
            "The content is not shown: it is binary, a submodule, too large or a credential."
                .into(),
        ),
    };
    let is_expanded = rows.len() <= MAX_EXPANDED_ROWS || has_gap || !input.findings.is_empty();
    let finding_count = input.findings.iter().filter(|(_, it)| it.is_unresolved()).count();
    FileDiff { stat: input.stat, rows, unplaced_findings, finding_count, notice, is_expanded }
}

/// Maps the index of each line to that of its other version, in hunks that replace line for line.
fn pair_replaced_lines(lines: &[SourceLine]) -> HashMap<usize, usize> {
    let (mut counterparts, mut start) = (HashMap::new(), 0);
    for hunk in lines.chunk_by(|a, b| a.is_changed() == b.is_changed()) {
        let removed_count = hunk.iter().filter(|line| line.new_number.is_none()).count();
        if 2 * removed_count == hunk.len() {
            for index in start..start + removed_count {
                counterparts
                    .extend([(index, index + removed_count), (index + removed_count, index)]);
            }
        }
        start += hunk.len();
    }
    counterparts
}
