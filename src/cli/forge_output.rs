//! Reports the result of `verify` in the formats that GitHub Actions and GitLab display.

use serde_json::json;

use super::ui::Ui;
use crate::error::{Error, Result};
use crate::gate::coverage::line_states::{LineCoverage, load_line_coverage};
use crate::model::finding::{Finding, Severity};
use crate::project::Project;
use crate::report::markdown::render_report_markdown;
use crate::report::sections::Report;
use crate::{env, files, text};

/// The file that `--format gitlab` writes, for `artifacts:reports:codequality`.
const CODE_QUALITY_PATH: &str = "gl-code-quality-report.json";

/// Returns the unresolved findings of `report`, blocking ones first, and one for each run of
/// uncovered lines.
fn list_annotations(project: &Project, report: &Report) -> Result<Vec<Finding>> {
    let mut findings = report.findings.clone();
    findings.retain(Finding::is_unresolved);
    let severity = if report.status.cleared { Severity::Advisory } else { Severity::Blocking };
    for (path, lines) in load_line_coverage(project, report.status.tree)? {
        let uncovered = lines.into_iter().filter(|(_, state)| *state == LineCoverage::Uncovered);
        for run in Vec::from_iter(uncovered.map(|(line, _)| line)).chunk_by(|a, b| a + 1 == *b) {
            findings.push(Finding {
                id: text::sha256_hex(format!("{path}:{}", run[0])),
                source: "coverage".into(),
                rule: "uncovered".into(),
                severity,
                path: path.clone(),
                line: Some(run[0]),
                message: format!(
                    "the tests do not fully run {}",
                    text::format_count(run.len(), "changed line")
                ),
                ..Finding::default()
            });
        }
    }
    for finding in findings.iter_mut().filter(|finding| finding.message.is_empty()) {
        finding.message = "its text was not shared".into();
    }
    findings.sort_by_key(|finding| finding.severity);
    Ok(findings)
}

fn print_annotation(ui: &mut Ui, level: &str, title: &str, message: &str) {
    ui.print_line(text::format_workflow_command(level, &[("title", title)], message));
}

/// Prints the annotation for a `verify` that ended in `error`.
pub(super) fn print_github_error(ui: &mut Ui, error: &Error) {
    let message = format!("{}\n{}", error.message, error.hint.as_deref().unwrap_or(""));
    print_annotation(ui, "error", "Could not verify", &message);
}

/// Prints annotations, and writes the job summary. `label` says why no review was required.
pub(super) fn write_github_output(
    ui: &mut Ui,
    project: &Project,
    report: &Report,
    label: Option<&str>,
) -> Result<()> {
    let status = &report.status;
    if !status.cleared {
        for claim in status.claims.iter().filter(|claim| claim.is_blocking()) {
            print_annotation(ui, "error", "Evidence is lacking", &claim.to_string());
        }
        let message = format!(
            "tree {} is not cleared for {}: {}",
            status.tree.short(),
            status.trunk,
            status.next
        );
        print_annotation(ui, "error", "Not cleared", &message);
    }
    for waiver in &status.waivers {
        print_annotation(ui, "warning", "Waived", &format!("by {}: {}", waiver.by, waiver.reason));
    }
    status
        .warnings
        .iter()
        .for_each(|warning| print_annotation(ui, "warning", "git-harmonia", warning));
    match label {
        Some(label) => print_annotation(ui, "warning", "Not reviewed here", label),
        None if status.cleared => {
            print_annotation(ui, "notice", "Cleared", &format!("tree {}", status.tree.short()))
        }
        None => {}
    }
    let summary = render_report_markdown(status, &report.sections, label);
    env::var("GITHUB_STEP_SUMMARY")
        .map(|path| files::append_lines(path.as_ref(), summary))
        .transpose()?;
    for finding in list_annotations(project, report)? {
        let level = if finding.is_blocking() { "error" } else { "warning" };
        let line = finding.line.map_or_default(|line| line.to_string());
        let title = format!("{} ({})", finding.source, finding.rule);
        let properties = [("file", &*finding.path), ("line", &line), ("title", &title)];
        ui.print_line(text::format_workflow_command(level, &properties, &finding.message));
    }
    Ok(())
}

/// Writes the findings as a Code Quality report.
pub(super) fn write_gitlab_output(project: &Project, report: &Report) -> Result<()> {
    let issues = list_annotations(project, report)?.into_iter().map(|finding| {
        let path = if finding.path.is_empty() { "." } else { &finding.path };
        json!({
            "description": finding.message,
            "check_name": format!("{}/{}", finding.source, finding.rule),
            "fingerprint": finding.id,
            "severity": if finding.is_blocking() { "blocker" } else { "minor" },
            "location": { "path": path, "lines": { "begin": finding.line.unwrap_or(1) } },
        })
    });
    files::replace_atomic(
        CODE_QUALITY_PATH.as_ref(),
        serde_json::Value::from_iter(issues).to_string(),
    )
}
