//! Finds coverage exemptions that have no real reason, or that excuse most of a change.

use std::collections::{BTreeMap, BTreeSet};

use super::source::FileVersions;
use crate::coverage::markers::{Exclusion, compute_exclusions, parse_exemption};
use crate::model::integrity_rule::{Rule, Violation};
use crate::parallel;
use crate::syntax::runnable::{LineKind, SourceAnalysis, detect_language_family};
use crate::syntax::shell::is_one_of;

/// Every marker contains one of these, in lower case.
const KEYWORDS: &str = "harmonia:exempt|no cover|nocover|no branch|c8 ignore|v8 ignore|istanbul ignore|\
    coverage ignore|coverage-ignore|coverage:ignore|coverage disable|_excl_|codecoverageignore|\
    coverage(off)|tarpaulin_include";

/// The words of the markers themselves, and words that explain nothing.
const FILLER_WORDS: &str = "pragma no cover nocover branch c8 v8 istanbul node ignore ignored next \
    start file if else disable lcov gcov gcovr grcov excl br line lines codecoverageignore preserve \
    codecoverageignorestart coverage covered uncovered exempt exempted exemption harmonia noqa type \
    a an the this it is be to of for by in not now yet will add too very just test tests tested \
    testing untested untestable todo fixme tbd wip later skip skipped needed need necessary required \
    reason because ok fine trivial simple obvious hard difficult cannot can works code here gate \
    pass temporary temp new time xxx foo none worth write writing";

/// Code that projects exclude by convention, because its reason is evident.
const CONVENTIONAL_CODE: &str = "TYPE_CHECKING|__main__|ImportError|ModuleNotFoundError|NotImplemented|\
    abstract|overload|Protocol|assert_never|unreachable|AssertionError|version_info|platform|os.name|\
    runtime.GOOS|__repr__|require.main|import.meta.main|fn main(|func main(";

/// The minimum number of excused lines that can be most of a change.
const MIN_EXCUSED_LINES: usize = 2;

/// The exemptions in one file.
#[derive(Default)]
struct FileExemptions {
    executable_count: usize,
    markers: Vec<Marker>,
}

struct Marker {
    line: u32,
    has_reason: bool,
    /// The added executable lines that the marker excuses.
    excused_lines: Vec<u32>,
}

pub(super) fn find_unjustified_exemptions(files: &[&FileVersions<'_>]) -> Vec<Violation> {
    let is_measured = |file: &&FileVersions<'_>| {
        !file.new.is_test && detect_language_family(file.new.path, file.new.text).is_some()
    };
    let files: Vec<_> = files.iter().copied().filter(is_measured).collect();
    if !files.iter().any(|file| file.change.find_added_line(has_exemption_keyword).is_some()) {
        return Vec::new();
    }
    // The markers that the change removes may have been moved or reformatted.
    let mut moved_counts = BTreeMap::<String, isize>::new();
    for file in &files {
        let kept_lines = (1..)
            .zip(file.new.text.lines())
            .filter(|(n, _)| !file.change.adds_any_line(&(*n..=*n)));
        let counted_lines = file
            .old
            .text
            .lines()
            .map(|line| (line, 1))
            .chain(kept_lines.map(|(_, line)| (line, -1)));
        for (line, count) in counted_lines.filter(|(line, _)| has_exemption_keyword(line)) {
            *moved_counts.entry(extract_marker_text(line)).or_default() += count;
        }
    }
    let (mut violations, mut excused, mut executable_count) = (Vec::new(), BTreeSet::new(), 0);
    for (index, exemptions) in
        parallel::map(&files, 2, |file| list_exemptions(file)).into_iter().enumerate()
    {
        let file = files[index];
        executable_count += exemptions.executable_count;
        let mut unexplained_lines = Vec::new();
        for marker in exemptions.markers {
            let text = file.new.text.lines().nth(marker.line as usize - 1).unwrap_or_default();
            let moved_count = moved_counts.entry(extract_marker_text(text)).or_default();
            *moved_count -= 1;
            if *moved_count < 0 {
                unexplained_lines.extend((!marker.has_reason).then_some(marker.line));
                excused.extend(marker.excused_lines.into_iter().map(|line| (index, line)));
            }
        }
        if let Some(line) = unexplained_lines.first() {
            let count = crate::text::format_count(unexplained_lines.len(), "coverage exemption");
            let message = format!("the change adds {count} without a real reason");
            violations.push(file.change.build_violation(
                Rule::CoverageExemption,
                Some(*line),
                message,
            ));
        }
    }
    if let Some((index, line)) = excused.first()
        && excused.len() >= MIN_EXCUSED_LINES
        && excused.len() * 2 > executable_count
    {
        let message = format!(
            "coverage exemptions excuse {} of the {executable_count} added lines of code",
            excused.len()
        );
        violations.push(files[*index].change.build_violation(
            Rule::CoverageExemption,
            Some(*line),
            message,
        ));
    }
    violations
}

/// Returns whether `text` may contain a marker that excludes lines from coverage.
pub(crate) fn has_exemption_keyword(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    KEYWORDS.split('|').any(|keyword| text.contains(keyword))
}

/// Returns `line` from its marker on, in lower case.
fn extract_marker_text(line: &str) -> String {
    let line = line.trim().to_ascii_lowercase();
    line[KEYWORDS.split('|').filter_map(|keyword| line.find(keyword)).min().unwrap_or(0)..]
        .to_owned()
}

fn has_real_reason(comment: &str) -> bool {
    let comment = comment.to_lowercase();
    let mut words = comment.split(|c: char| !c.is_alphabetic());
    words.any(|word| word.len() > 2 && !is_one_of(word, FILLER_WORDS))
}

fn list_exemptions(file: &FileVersions<'_>) -> FileExemptions {
    let lines: Vec<_> = file.new.text.lines().collect();
    let analysis = SourceAnalysis::analyze(file.new.path, file.new.text);
    let exclusions = compute_exclusions(&analysis, lines.len());
    let get_text = |number: u32| lines.get(number as usize - 1).copied().unwrap_or_default();
    let get_kind = |number| analysis.line(number).map_or(LineKind::NonExecutable, |line| line.kind);
    let is_excluded =
        |number: &u32| exclusions.get(*number as usize).is_some_and(|e| *e != Exclusion::Nothing);
    let is_added_code = |number: &u32| {
        get_kind(*number) == LineKind::Executable && file.change.adds_any_line(&(*number..=*number))
    };
    let parse_marker = |&number: &u32| {
        let (text, comment) = (get_text(number), &analysis.line(number)?.comment);
        let is_attribute = text.trim_start().starts_with("#[") && file.new.path.ends_with(".rs");
        let is_marker = has_exemption_keyword(text)
            && (is_attribute || has_exemption_keyword(comment) && !comment.contains('`'));
        let exemption = parse_exemption(comment);
        let is_region_end = exemption.is_none()
            && comment
                .to_ascii_lowercase()
                .split([' ', '_', '*'])
                .any(|word| is_one_of(word, "stop end"));
        if !is_marker && exemption.is_none() || is_region_end {
            return None;
        }
        let code_line = (number..=lines.len() as u32).find(|n| {
            get_kind(*n) != LineKind::NonExecutable && !get_text(*n).trim_start().starts_with("#[")
        })?;
        let indentation = measure_indentation(get_text(code_line));
        let is_nested = |n: &u32| {
            get_text(*n).trim().is_empty() || measure_indentation(get_text(*n)) > indentation
        };
        let is_continuation =
            |n: &u32| analysis.line(*n).is_some_and(|line| line.anchors.first() == Some(&number));
        let following = code_line + 1..=lines.len() as u32;
        let covered: Vec<_> = match exemption {
            Some(_) if code_line != number => Vec::new(),
            Some(_) => {
                std::iter::once(number).chain(following.take_while(is_continuation)).collect()
            }
            // A pragma on the header of a block excludes the block.
            None => std::iter::once(code_line)
                .chain(following.take_while(|n| is_nested(n) || is_excluded(n)))
                .collect(),
        };
        let header =
            (1..code_line).rev().find(|n| !get_text(*n).trim().is_empty()).map_or("", get_text);
        let is_import =
            matches!(get_text(code_line).split_whitespace().next(), Some("import" | "from"));
        let is_conventional = is_import && covered.len() == 1
            || covered.len() < 12
                && [get_text(code_line), header]
                    .iter()
                    .any(|text| CONVENTIONAL_CODE.split('|').any(|code| text.contains(code)));
        let has_comment_above = number > 1
            && get_kind(number - 1) == LineKind::NonExecutable
            && analysis.line(number - 1).is_some_and(|line| has_real_reason(&line.comment));
        let excused_lines: Vec<_> =
            covered.into_iter().filter(|n| !is_conventional && is_added_code(n)).collect();
        let has_reason = match exemption {
            Some(reason) => has_real_reason(reason),
            None => is_conventional || has_real_reason(comment) || has_comment_above,
        };
        Some(Marker { line: number, has_reason, excused_lines })
    };
    let added_lines = &file.change.added_lines;
    FileExemptions {
        executable_count: added_lines.iter().filter(|number| is_added_code(number)).count(),
        markers: added_lines.iter().filter_map(parse_marker).collect(),
    }
}

fn measure_indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}
