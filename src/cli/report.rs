//! Formatting of claims, statuses and next steps, shared by the commands.

use std::io::IsTerminal;

use super::ui::{BOLD, DIM, HIGHLIGHT, SUCCESS, Ui, WARNING, paint};
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::evaluation::claims::ClaimState;
use crate::evaluation::claims::{ACCEPTANCE, OVERRULED_DETAIL, VERDICT};
use crate::model::finding::Finding;
use crate::project::Project;
use crate::report::style::get_state_symbol;
use crate::status::command::Suggestion;
use crate::status::suggestion::suggest_next_command;
use crate::status::summary::Status;
use crate::text;

const MAX_FINDING_CHARS: usize = 200;

/// Returns the word that stdout shows for the `state_label` of the claim or record `name`.
pub(super) fn select_state_label<'a>(name: &str, state_label: &'a str, details: &str) -> &'a str {
    // Scripts read the piped labels, which are the values of the JSON output.
    match (name, state_label) {
        _ if !std::io::stdout().is_terminal() => state_label,
        (ACCEPTANCE, "fresh") => "accepted",
        (VERDICT, "fresh") if details.contains(OVERRULED_DETAIL) => "overruled",
        (_, "fresh" | "pass") => "passed",
        (_, "fail") => "failed",
        _ => state_label,
    }
}

/// Formats one claim or gate as a table row.
pub(crate) fn format_row(
    state: ClaimState,
    name: &str,
    state_label: &str,
    details: &str,
) -> String {
    let (style, symbol) = get_state_symbol(state);
    let state_label = select_state_label(name, state_label, details);
    let prefix = format!("  {} {:11} ", paint(style, symbol), text::escape_line(name));
    match details {
        "" => format!("{prefix}{}", paint(style, state_label)),
        _ => {
            format!("{prefix}{} {}", paint(style, format!("{state_label:8}")), paint(DIM, details))
        }
    }
}

/// Formats `finding` on one line. A recorded one's message is cut, since `finding list` has it.
pub(crate) fn format_finding(finding: &Finding) -> String {
    let mut finding = finding.clone();
    let line_end = finding.message.find('\n');
    let length_end = finding.message.char_indices().nth(MAX_FINDING_CHARS).map(|(end, _)| end);
    if let Some(end) =
        line_end.into_iter().chain(length_end).min().filter(|_| finding.is_recorded())
    {
        finding.message.replace_range(end.., " …");
    }
    format!("{}{finding}", if finding.is_blocking() { "" } else { "advisory: " })
}

/// Formats the claims, findings and waivers of `status`, one per line.
pub(crate) fn format_claims(status: &Status) -> Vec<String> {
    let claims = status.claims.iter().flat_map(|claim| {
        let row =
            format_row(claim.state, &claim.name, &claim.state.to_string(), &claim.format_details());
        let findings = claim.findings.iter().map(|finding| match finding.is_blocking() {
            true => format!("    {}", format_finding(finding)),
            false => paint(DIM, format!("    {}", format_finding(finding))),
        });
        [row].into_iter().chain(findings)
    });
    let waivers = status.waivers.iter().map(|waiver| {
        let description = text::escape_line(&format!(
            "tree {}, by {}: {}",
            waiver.tree.short(),
            waiver.by,
            waiver.reason
        ));
        format!("  {} {:11} {description}", paint(WARNING, '!'), "waiver")
    });
    claims.chain(waivers).collect()
}

fn format_suggestion(suggestion: &Suggestion) -> String {
    format!(
        "{} {} {}",
        paint(BOLD, "next:"),
        paint(HIGHLIGHT, format!("`{}`", suggestion.command)),
        paint(DIM, text::escape_line(&suggestion.reason))
    )
}

/// Prints the full report for `status`.
pub(crate) fn print_status(ui: &mut Ui, status: &Status) {
    let mut lines = Vec::new();
    if let Some(task) = &status.task {
        lines.push(format!(
            "{} {}",
            paint(BOLD, text::escape_line(&task.title)),
            paint(DIM, format!("({})", task.id))
        ));
        lines.push(format!("{} lane, {} stage", task.lane, task.stage));
    }
    let (tree, trunk) = (status.tree.short(), text::escape_line(&status.trunk));
    if status.published {
        lines.push(format!("tree {tree} is on {trunk}; there is nothing to clear"));
    } else {
        let trunk = if status.mergeable.is_some() { "its parent" } else { &trunk };
        let clearance_label = if status.mergeable.unwrap_or(status.cleared) {
            paint(SUCCESS.bold(), "cleared")
        } else {
            paint(WARNING.bold(), "not cleared")
        };
        let base_label = status.base.map_or("the empty tree".into(), |base| base.short());
        lines.push(format!(
            "tree {tree} is {clearance_label} for {trunk}: {} changed since {base_label}",
            text::format_count(status.files, "file")
        ));
        lines.push(String::new());
        lines.extend(format_claims(status));
    }
    lines.extend([String::new(), format_suggestion(&status.next)]);
    lines.extend(status.warnings.iter().map(|warning| {
        format!("{} {}", paint(WARNING, "warning:"), text::escape_controls(warning))
    }));
    ui.print_line(lines.join("\n"));
}

/// Prints the suggested next command for `context` to stderr.
pub(crate) fn print_next_step(ui: &Ui, context: &Evaluation<'_>) -> Result<()> {
    ui.print_note(format_suggestion(&suggest_next_command(context)?));
    Ok(())
}

/// Warns if a veto on the tree of `evaluation` outlasts a passing verdict. Returns whether one does.
pub(crate) fn warn_about_earlier_veto(ui: &Ui, evaluation: &Evaluation<'_>) -> bool {
    let is_vetoed = evaluation.list_effective_records().iter().any(|record| record.is_veto());
    if is_vetoed {
        ui.print_warning("an earlier rejection or failed verdict on this tree still applies; only a change, or a person's acceptance, overrides it");
    }
    is_vetoed
}

/// Records that output of `size` gave the calling agent the patches `keys`, and tells a reviewer if
/// that does not count.
pub(crate) fn record_read(ui: &Ui, project: &Project, keys: Vec<String>, size: usize) {
    let caller = project.caller();
    if !keys.is_empty()
        && !caller.record_read(project, keys, size)
        && caller.attribution.is_independent()
    {
        ui.print_warning("this output is filtered or too long to reach you whole, so it does not count towards a pass; `git harmonia brief reviewer` gives the change in pages");
    }
}
