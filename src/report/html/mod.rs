//! Renders a report as one HTML page that has no script and loads nothing.

mod code;
mod diff;
mod summary;

use std::collections::HashSet;

use askama::Template;

use super::sections::Report;
use crate::error::{Context, Result};
use crate::gate::coverage::line_states::{LineCoverage, load_line_coverage};
use crate::model::finding::Finding;
use crate::project::Project;
use crate::project::diff::{FileStat, list_file_stats};
use crate::{env, files, text};
use diff::FileDiff;
use summary::{Entry, TaskView};

#[derive(Template)]
#[template(path = "page.html", whitespace = "suppress")]
struct Page<'a> {
    title: String,
    state: Entry,
    /// What the result assumes, and the warnings.
    notices: Vec<&'a str>,
    /// The command that comes next, and its purpose.
    next_step: Option<(String, &'a str)>,
    decision_items: Vec<String>,
    tasks: Vec<TaskView<'a>>,
    checks: Vec<(String, Entry)>,
    findings: &'a [Finding],
    /// The paths that have a section in `files`.
    shown_paths: HashSet<&'a str>,
    files: Vec<FileDiff<'a>>,
    changed_file_count: usize,
    /// The numbers of added and of removed lines.
    line_counts: (usize, usize),
    has_coverage: bool,
}

/// Returns the CSS class for the colour of `finding`.
fn select_tone(finding: &Finding) -> &'static str {
    match (finding.is_unresolved(), finding.is_blocking()) {
        (true, true) => "bad",
        (true, false) => "warn",
        (false, _) => "neutral",
    }
}

fn format_location(finding: &Finding) -> String {
    finding.path.clone() + &finding.line.map_or_default(|line| format!(":{line}"))
}

/// Renders `report`. `label` states any additional assumption that the result depends on.
pub(crate) fn render_page(
    project: &Project,
    report: &Report,
    label: Option<&str>,
) -> Result<String> {
    let (status, change) = (&report.status, report.change);
    let mut findings = report.findings.clone();
    findings.sort_by_key(|finding| (!finding.is_unresolved(), finding.severity));
    let mut stats = list_file_stats(project, change)?;
    let changed_file_count = stats.len();
    // The lines of another tree would mark the wrong code.
    let is_same_patch = report.merged.as_ref().is_some_and(|location| location.is_same_patch());
    let placed_findings = if is_same_patch { &[][..] } else { &findings };
    let mut paths: HashSet<_> = stats.iter().map(|stat| stat.path.clone()).collect();
    for finding in placed_findings.iter().filter(|finding| finding.line.is_some()) {
        if paths.insert(finding.path.clone()) {
            stats.push(FileStat {
                path: finding.path.clone(),
                old_path: None,
                line_counts: Some((0, 0)),
            });
        }
    }
    let coverage = load_line_coverage(project, change.tree)?;
    let is_pending = report.merged.is_none() && !status.cleared && !status.published;
    let titles = Vec::from_iter(report.sections.iter().filter_map(|it| it.title.as_deref()));
    let counts = stats.iter().filter_map(|stat| stat.line_counts);
    let page = Page {
        title: match titles[..] {
            [] => format!("Tree {}", status.tree.short()),
            _ => text::join_truncated(&titles, 3),
        },
        state: summary::describe_state(report),
        notices: label.into_iter().chain(status.warnings.iter().map(String::as_str)).collect(),
        next_step: is_pending
            .then(|| (status.next.command.to_string(), status.next.reason.as_str())),
        decision_items: report
            .overview
            .as_ref()
            .filter(|_| is_pending)
            .map_or_default(summary::list_decision_items),
        tasks: report
            .sections
            .iter()
            .map(|it| summary::load_task_view(project, it))
            .collect::<Result<_>>()?,
        checks: summary::list_checks(project, report)?,
        findings: &findings,
        shown_paths: stats
            .iter()
            .filter(|_| !is_same_patch)
            .map(|stat| stat.path.as_str())
            .collect(),
        files: diff::build_file_diffs(&project.repo, change, &stats, placed_findings, &coverage),
        changed_file_count,
        line_counts: counts.fold((0, 0), |sum, counts| (sum.0 + counts.0, sum.1 + counts.1)),
        has_coverage: !coverage.is_empty(),
    };
    // Bidirectional controls could reorder the code that a reader sees.
    Ok(text::escape_controls(&page.render().context("render the page")?))
}

/// Writes the page of `report` below the git directory, and opens it with `BROWSER` or the default
/// browser. Returns a line that says where it is.
pub(crate) fn open_page(project: &Project, report: &Report) -> Result<String> {
    let path = project.repo.worktree_file_path("report.html");
    files::write_atomic(&path, render_page(project, report, None)?)?;
    let result = match env::var("BROWSER") {
        Some(browser) => open::with_detached(&path, browser.to_string_lossy()),
        None => open::that_detached(&path),
    };
    let outcome = if result.is_ok() { "opening" } else { "no browser started; the page is" };
    Ok(format!("{outcome} {}", text::escape_line(&path.to_string_lossy())))
}
