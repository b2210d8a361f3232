//! Renders a coverage result as annotated source lines or as GitHub Actions annotations.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::ops::RangeInclusive;

use super::{ChangedFile, Outcome, Status};
use crate::text::{escape_line, format_count, format_workflow_command, join_truncated};

const CONTEXT_LINES: u32 = 2;
/// The maximum number of characters shown per line, which limits the output for minified code.
const MAX_LINE_CHARS: usize = 160;

#[derive(Clone, Copy, PartialEq, Eq)]
enum GapKind {
    Uncovered,
    Partial,
    Absent,
    Hidden,
    NoReason,
}

impl GapKind {
    fn label(self) -> &'static str {
        match self {
            Self::Uncovered => "never ran",
            Self::Partial => "ran only in part",
            Self::Absent => "not in the report",
            Self::Hidden => "hidden by a pragma",
            Self::NoReason => "exempt with no reason",
        }
    }
}

impl Outcome {
    fn collect_gaps(&self) -> BTreeMap<&str, BTreeMap<u32, GapKind>> {
        let mut gaps: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
        for (files, gap) in [
            (&self.uncovered, GapKind::Uncovered),
            (&self.partial_branches, GapKind::Partial),
            (&self.absent_lines, GapKind::Absent),
            (&self.hidden, GapKind::Hidden),
        ] {
            for (path, lines) in files {
                gaps.entry(path.as_str())
                    .or_default()
                    .extend(lines.iter().map(|&line| (line, gap)));
            }
        }
        for exemption in self.exemptions.iter().filter(|exemption| exemption.reason.is_empty()) {
            gaps.entry(&exemption.path).or_default().insert(exemption.line, GapKind::NoReason);
        }
        gaps
    }

    /// Formats each file with uncovered lines as `path:3-5,9`.
    pub(crate) fn format_locations(&self) -> Vec<String> {
        let format_location = |(path, lines): (&&str, &BTreeMap<u32, GapKind>)| {
            let format_range = |(first, last, _)| match first == last {
                true => format!("{first}"),
                false => format!("{first}-{last}"),
            };
            format!(
                "{path}:{}",
                group_into_ranges(lines)
                    .into_iter()
                    .map(format_range)
                    .collect::<Vec<_>>()
                    .join(",")
            )
        };
        self.collect_gaps().iter().map(format_location).collect()
    }

    /// Formats a one-line summary, which contains paths and counts but no source code.
    pub(crate) fn format_summary(&self) -> String {
        let mut summary = match self.status {
            Status::Fail => {
                let gaps = self.collect_gaps();
                let lines = format_count(gaps.values().map(BTreeMap::len).sum(), "changed line");
                let paths: Vec<_> = gaps.into_keys().collect();
                format!("{lines} not covered in {}", join_truncated(&paths, 5))
            }
            Status::Unmeasured => {
                format!("no report covers {}", join_truncated(&self.unmeasured, 5))
            }
            Status::Pass if self.covered.is_empty() => "no changed line needs a test".to_owned(),
            Status::Pass => {
                format!("{} covered", format_count(self.count_covered_lines(), "changed line"))
            }
        };
        if !self.exemptions.is_empty() {
            let _ = write!(summary, "; {}", format_count(self.exemptions.len(), "exemption"));
        }
        summary
    }

    /// Formats each uncovered line with its context, followed by the exemptions and the unmeasured
    /// files.
    pub(crate) fn format_with_context(&self, changed_files: &[ChangedFile]) -> String {
        let mut text = String::new();
        let gaps = self.collect_gaps();
        for (file, gaps) in
            changed_files.iter().filter_map(|file| Some((file, gaps.get(&*file.path)?)))
        {
            let context_range =
                |&line: &u32| line.saturating_sub(CONTEXT_LINES)..=line + CONTEXT_LINES;
            let visible_lines: BTreeSet<_> = gaps.keys().flat_map(context_range).collect();
            let width = gaps.values().map(|gap| gap.label().len()).max().unwrap_or(0);
            for (line_number, line) in
                (1..).zip(file.source.lines()).filter(|(n, _)| visible_lines.contains(n))
            {
                if line_number == 1 || !visible_lines.contains(&(line_number - 1)) {
                    let first =
                        gaps.range(line_number..).next().map_or(line_number, |(&line, _)| line);
                    let gap = if text.is_empty() { "" } else { "\n" };
                    let _ = writeln!(text, "{gap}{}:{first}", escape_line(&file.path));
                }
                let label = gaps.get(&line_number).map_or("", |gap| gap.label());
                let _ =
                    writeln!(text, "  {label:width$} {}", format_numbered_line(line_number, line));
            }
        }
        let valid_exemptions =
            self.exemptions.iter().filter(|exemption| !exemption.reason.is_empty());
        let exempt = valid_exemptions.map(|exemption| {
            format!("exempt: {}:{}: {}", exemption.path, exemption.line, exemption.reason)
        });
        let unmeasured = self.unmeasured.iter().map(|path| format!("unmeasured: {path}"));
        for (index, note) in exempt.chain(unmeasured).enumerate() {
            let gap = if index == 0 && !text.is_empty() { "\n" } else { "" };
            let _ = writeln!(text, "{gap}{}", escape_line(&note));
        }
        text
    }

    /// Formats the workflow commands that GitHub Actions displays as annotations on a pull request.
    pub(crate) fn format_annotations(&self) -> String {
        let mut text = String::new();
        let mut annotate = |level, path: &str, (first, last): (u32, u32), message: &str| {
            let [first, last] = [first, last].map(|line| line.to_string());
            let properties =
                [("file", path), ("line", &first), ("endLine", &last), ("title", "Coverage")];
            let _ = writeln!(text, "{}", format_workflow_command(level, &properties, message));
        };
        for (path, gaps) in self.collect_gaps() {
            for (first, last, gap) in group_into_ranges(&gaps) {
                annotate("error", path, (first, last), &format!("Changed code: {}", gap.label()));
            }
        }
        for path in &self.unmeasured {
            annotate("warning", path, (1, 1), "No report covers this file");
        }
        for exempt in self.exemptions.iter().filter(|exemption| !exemption.reason.is_empty()) {
            let message = format!("Exempt: {}", exempt.reason);
            annotate("notice", &exempt.path, (exempt.line, exempt.line), &message);
        }
        text
    }
}

/// Groups consecutive lines of the same kind into `(first_line, last_line, kind)` ranges.
fn group_into_ranges(gaps: &BTreeMap<u32, GapKind>) -> Vec<(u32, u32, GapKind)> {
    let mut ranges: Vec<(u32, u32, GapKind)> = Vec::new();
    for (&line, &gap) in gaps {
        match ranges.last_mut() {
            Some((_, last, previous_gap)) if *last + 1 == line && *previous_gap == gap => {
                *last = line
            }
            _ => ranges.push((line, line, gap)),
        }
    }
    ranges
}

/// Parses a list of lines such as `3-5,9`, and skips malformed entries.
pub(crate) fn parse_line_ranges(lines: &str) -> Vec<RangeInclusive<u32>> {
    let parse_range = |range_text: &str| {
        let (first, last) = range_text.split_once('-').unwrap_or((range_text, range_text));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    lines.split(',').filter_map(parse_range).collect()
}

/// Formats the lines of `source` that the list `lines`, such as `3-5,9`, selects, each with its
/// number.
pub(crate) fn format_source_lines(source: &str, lines: &str) -> Vec<String> {
    let ranges = parse_line_ranges(lines);
    let is_selected =
        |(line_number, _): &(u32, &str)| ranges.iter().any(|range| range.contains(line_number));
    (1..)
        .zip(source.lines())
        .filter(is_selected)
        .map(|(n, line)| format_numbered_line(n, line))
        .collect()
}

fn format_numbered_line(line_number: u32, line: &str) -> String {
    let line: String = line.chars().take(MAX_LINE_CHARS).collect();
    escape_line(format!("{line_number:>4} | {}", line.replace('\t', "    ")).trim_end())
}
