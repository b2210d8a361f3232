//! Classifies the changed lines of one file, using its source and its coverage data.

use std::collections::BTreeSet;

use super::ChangedFile;
use super::hits::{FileCoverage, LineCoverage};
use super::markers::{self, Exclusion};
use crate::syntax::runnable::{CoverageFallback, Line, LineKind, SourceAnalysis};

/// The classification of the changed lines of one file.
#[derive(Default)]
pub(crate) struct FileFindings {
    pub uncovered: Vec<u32>,
    pub partial: Vec<u32>,
    /// Lines with an exemption, and its reason, which may be empty.
    pub exempt: Vec<(u32, String)>,
    /// The uncovered and partial lines that a pragma excludes from the report.
    pub hidden: Vec<u32>,
    pub covered: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum LineState {
    Covered,
    Partial,
    Uncovered,
}

/// Classifies the changed lines of `file`. If `coverage` is `None`, every line of code is
/// uncovered.
pub(crate) fn classify_changed_lines(
    file: &ChangedFile,
    coverage: Option<&FileCoverage>,
) -> FileFindings {
    let source_lines: Vec<_> = file.source.lines().collect();
    let line_count = source_lines.len();
    let runnable = SourceAnalysis::analyze(&file.path, &file.source);
    let line_coverage = coverage
        .map(|coverage| coverage.aggregate_by_line(line_count))
        .filter(|line_coverage| line_coverage.iter().any(is_listed));
    // Tools that list every file report all lines of an unloaded module, including its imports.
    let is_loaded = line_coverage.iter().flatten().any(|line| line.executed == Some(true));
    let line_coverage = line_coverage.filter(|_| is_loaded || !runnable.is_declaration_module());
    let hidden = markers::compute_exclusions(&runnable, line_count);
    let reason = |line_number| markers::parse_exemption(&runnable.line(line_number)?.comment);
    let has_reason = |line_number| reason(line_number).is_some_and(|reason| !reason.is_empty());
    let mut findings = FileFindings::default();
    let mut exemption_lines = BTreeSet::new();
    for &line_number in &file.lines {
        let Some(line) = runnable.line(line_number) else { continue };
        exemption_lines.extend(reason(line_number).map(|_| line_number));
        let reported_state = match &line_coverage {
            Some(line_coverage) => compute_line_state(line_number, line, &runnable, line_coverage),
            // A file that contains only declarations may have an empty record.
            None => runnable
                .statement(line)
                .filter(|statement| {
                    coverage.is_none() || statement.fallback != CoverageFallback::LoadTime
                })
                .filter(|_| line.kind == LineKind::Executable)
                .map(|_| LineState::Uncovered),
        };
        let hidden = if line.kind == LineKind::Executable {
            hidden[line_number as usize]
        } else {
            Exclusion::Nothing
        };
        let target_lines = match (reported_state, hidden) {
            (Some(LineState::Uncovered), _) | (_, Exclusion::Line) => &mut findings.uncovered,
            (Some(LineState::Partial), _) | (_, Exclusion::Branches) => &mut findings.partial,
            (state, Exclusion::Nothing) => {
                findings.covered.extend(state.map(|_| line_number));
                continue;
            }
        };
        match list_exemption_candidates(line_number, &runnable, &source_lines)
            .find(|&line_number| has_reason(line_number))
        {
            Some(exemption_line) => drop(exemption_lines.insert(exemption_line)),
            None => {
                target_lines.push(line_number);
                findings.hidden.extend((hidden != Exclusion::Nothing).then_some(line_number));
            }
        }
    }
    findings.exempt =
        exemption_lines.into_iter().filter_map(|n| Some((n, reason(n)?.to_owned()))).collect();
    findings
}

fn is_listed(line_coverage: &LineCoverage) -> bool {
    line_coverage.executed.is_some() || line_coverage.is_partial()
}

/// Returns the lines whose exemption applies to `line_number`: the line itself, the first line of
/// its statement and, for a closing bracket, the preceding line of code.
fn list_exemption_candidates(
    line_number: u32,
    runnable: &SourceAnalysis,
    source_lines: &[&str],
) -> impl Iterator<Item = u32> {
    let is_bracket = |&line_number: &u32| {
        runnable.line(line_number).is_some_and(|line| line.kind == LineKind::Structural)
            && source_lines[line_number as usize - 1].trim_start().starts_with(['}', ')', ']'])
    };
    let code_line = (1..=line_number).rev().find(|line_number| !is_bracket(line_number));
    let statement_start =
        code_line.and_then(|code_line| runnable.line(code_line)?.anchors.first().copied());
    [Some(line_number), code_line, statement_start].into_iter().flatten()
}

/// Returns the reported state of `line`, or `None` if it does not require coverage.
fn compute_line_state(
    line_number: u32,
    line: &Line,
    runnable: &SourceAnalysis,
    line_coverage: &[LineCoverage],
) -> Option<LineState> {
    let own_coverage = line_coverage[line_number as usize];
    let ran = |line_number: u32| line_coverage.get(line_number as usize)?.executed;
    let (ran, is_partial) = match (line.kind, own_coverage.executed) {
        (LineKind::NonExecutable, _) => return None,
        (_, Some(ran)) => (ran, own_coverage.is_partial()),
        (LineKind::Structural, None) if own_coverage.is_partial() => {
            (!own_coverage.has_missed_function, true)
        }
        (LineKind::Structural, None) => return None,
        (LineKind::Executable, None) => {
            let statement = runnable.statement(line)?;
            let find_listed_result =
                || line.anchors.iter().rev().chain(&statement.lines).find_map(|&n| ran(n));
            let ran = find_listed_result().unwrap_or_else(|| match &statement.fallback {
                CoverageFallback::Uncovered => false,
                CoverageFallback::LoadTime => true,
                CoverageFallback::InferFromAdjacent(block) => {
                    let last = (*block.end()).min(line_coverage.len() as u32);
                    let neighbours =
                        (line_number..=last).chain((*block.start()..line_number).rev());
                    neighbours.filter_map(ran).next().unwrap_or(false)
                }
            });
            // Tools attribute every arm of an expression to its first line.
            let mut related_lines = line.anchors.iter().chain([&line_number]);
            (
                ran,
                related_lines.any(|&line_number| line_coverage[line_number as usize].is_partial()),
            )
        }
    };
    Some(match (ran, is_partial) {
        (false, _) => LineState::Uncovered,
        (true, true) => LineState::Partial,
        (true, false) => LineState::Covered,
    })
}
