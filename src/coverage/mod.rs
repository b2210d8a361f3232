//! Diff coverage: parses reports, resolves their paths, and classifies each changed line.
//!
//! This module does not depend on git. The caller supplies the tracked paths and the changed files.

mod auxiliary;
mod branch_targets;
mod classify;
mod contexts;
mod hits;
pub(crate) mod markers;
mod matching;
mod outcome;
mod render;
mod report;
mod runnable_lines;
mod staleness;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::io::BufRead;

use crate::error::{Error, Result};
use crate::syntax::runnable::detect_language_family;
use crate::text::{escape_line, join_truncated};
pub(crate) use auxiliary::list_auxiliary_paths;
pub(crate) use contexts::read_test_contexts;
use hits::FileCoverage;

use matching::{Matcher, TrackedPaths};
pub(crate) use outcome::{Exemption, LinesByPath, Outcome, Status};
pub(crate) use render::{format_source_lines, parse_line_ranges};
pub(crate) use report::detection::{DETECTION_BYTES, is_coverage_report};
pub(crate) use runnable_lines::has_runnable_line;

/// The repository data that is needed to resolve a report's paths.
#[derive(Debug, Default)]
pub(crate) struct Repository {
    /// The absolute path of the checkout.
    pub root: String,
    /// Every path in the tree.
    pub paths: Vec<String>,
    /// Each Go module's path and its directory, which ends in a slash or is empty for the root.
    pub go_modules: Vec<(String, String)>,
    /// The paths of JVM source files, each with its `/`-separated package.
    pub jvm_packages: Vec<(String, String)>,
    /// The examples, benchmarks and tool configuration files that product code does not import.
    pub auxiliary_paths: BTreeSet<String>,
}

/// A file, other than a test, in which the change adds or alters lines.
#[derive(Debug)]
pub(crate) struct ChangedFile {
    /// Its path in the repository.
    pub path: String,
    /// Its text after the change.
    pub source: String,
    /// The 1-based numbers of its changed lines, in ascending order.
    pub lines: Vec<u32>,
    /// Whether the base declares it generated, vendored or otherwise unmeasured.
    pub is_generated: bool,
}

/// A report to read.
pub(crate) struct Report<R> {
    /// The absolute path, which is used in messages and to infer the tool's working directory.
    pub path: String,
    /// Its content.
    pub content: R,
    /// The start time of the run that should have written the report, in seconds since the Unix
    /// epoch.
    pub start_time: Option<u64>,
}

/// Computes the coverage of `changed_files` from `reports`.
///
/// Fails if a report is malformed, matches no tracked file, or is stale or ambiguous for a changed
/// file.
pub(crate) fn measure_coverage(
    repository: &Repository,
    changed_files: &[ChangedFile],
    reports: Vec<Report<impl BufRead>>,
) -> Result<Outcome> {
    let tracked = TrackedPaths::new(&repository.paths);
    let sources: BTreeMap<_, _> =
        changed_files.iter().map(|file| (file.path.as_str(), file.source.as_str())).collect();
    let changed_paths = sources.keys().copied().collect();
    let mut outcome = Outcome::default();
    let mut records: BTreeMap<&str, FileCoverage> = BTreeMap::new();
    let (mut families, mut ambiguous) = (BTreeSet::new(), BTreeMap::new());
    for Report { path, content, start_time } in reports {
        let report_error = |reason: String| {
            Error::indeterminate(format!("the report {} {reason}", escape_line(&path)))
        };
        let rerun_hint =
            "run the coverage tool again, to its end, and name the report that it writes";
        let mut matcher = Matcher::new(repository, &tracked, &changed_paths, &path);
        report::parse_report(content, &mut matcher, start_time)
            .map_err(|error| report_error(error.to_string()).hint(rerun_hint).with_source(error))?;
        if matcher.is_empty() {
            return Err(report_error("lists no files".into()).hint(rerun_hint));
        }
        let matched = matcher.finish();
        if matched.record_count == 0 {
            let reason =
                format!("matches no tracked file: it lists {}", escape_line(&matched.example_name));
            return Err(report_error(reason)
                .hint("measure the sources here, not a built or installed copy"));
        }

        families.extend(matched.families);
        ambiguous.extend(matched.ambiguous);
        for (path, mut hits) in matched.hits {
            branch_targets::relocate_branches(&mut hits, sources.get(path).unwrap_or(&""));
            match records.get_mut(path) {
                Some(record) => record.merge(hits),
                None => drop(records.insert(path, hits)),
            }
        }
    }
    let is_source_file = |file: &&ChangedFile| {
        records.contains_key(&*file.path)
            || detect_language_family(&file.path, &file.source).is_some()
    };
    let source_files: Vec<_> = changed_files.iter().filter(is_source_file).collect();
    // Parsing the sources takes longer than reading most reports.
    let all_findings = crate::parallel::map(&source_files, 2, |file| {
        let hits = records.get(&*file.path);
        // A generator's line directives can make a tool report the lines of its input.
        let mismatch = hits
            .filter(|_| !file.is_generated)
            .and_then(|hits| staleness::find_source_mismatch(&file.path, &file.source, hits));
        (classify::classify_changed_lines(file, hits), mismatch)
    });
    for (file, (findings, mismatch)) in source_files.iter().zip(all_findings) {
        let (path, hits) = (escape_line(&file.path), records.get(&*file.path));
        if let Some(reason) = mismatch {
            return Err(Error::indeterminate(format!(
                "the report is of another version of {path}: {reason}"
            ))
            .hint("delete the tool's old data and measure again"));
        }
        let has_uncovered_lines = !findings.uncovered.is_empty() || !findings.partial.is_empty();
        if let Some((name, paths)) =
            ambiguous.get(&*file.path).filter(|_| has_uncovered_lines && !file.is_generated)
        {
            let untracked_suffix = if paths.len() == 1 { " or an untracked file" } else { "" };
            let (name, paths) = (escape_line(name), join_truncated(paths, 5));
            let message =
                format!("the report is ambiguous: {name} may mean {paths}{untracked_suffix}");
            return Err(Error::indeterminate(message).hint(
                "have the tool write paths that are absolute or start at the top of the repository",
            ));
        }
        let is_measured =
            detect_language_family(&file.path, &file.source).is_some_and(|f| families.contains(f));
        let is_auxiliary = repository.auxiliary_paths.contains(&file.path)
            || auxiliary::is_ignored_go_file(&file.path, &file.source);
        // A tool that is configured to list every file also lists those that were never loaded.
        let is_excluded = file.is_generated
            || is_auxiliary && !hits.is_some_and(|hits| has_executed_line(file, hits));
        let has_record = hits.is_some() && !is_excluded;
        outcome.add_file(file, findings, has_record, is_measured && !is_excluded);
    }
    Ok(outcome)
}

fn has_executed_line(file: &ChangedFile, hits: &FileCoverage) -> bool {
    hits.aggregate_by_line(file.source.lines().count())
        .iter()
        .any(|line| line.executed == Some(true))
}
