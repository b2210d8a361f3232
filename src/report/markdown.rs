//! Renders a revision's evidence as Markdown for a pull request.
//!
//! User-written text goes into code spans and fences, so that forges do not interpret markup or
//! mentions in it.

use super::log::RecordSummary;
use super::sections::{Report, ReportSection};
use crate::evaluation::claims::ClaimState;
use crate::model::finding::{Finding, VERDICT_RULE};
use crate::model::ids::TaskId;
use crate::provenance::Location;
use crate::status::summary::Status;
use crate::text;

/// The maximum number of characters quoted from one text. GitHub limits a pull request description
/// to 65,536.
const MAX_QUOTE_CHARS: usize = 16_000;

fn format_code_span(text: &str) -> String {
    text::format_code_span(&text::escape_line(text))
}

fn format_code_block(text: &str) -> String {
    let mut text = text::escape_controls(text.trim_end());
    if let Some((end, _)) = text.char_indices().nth(MAX_QUOTE_CHARS) {
        text.replace_range(end.., &format!("\n[cut at {MAX_QUOTE_CHARS} characters]"));
    }
    let delimiter = text::build_backtick_fence(&text, 3);
    format!("{delimiter}text\n{text}\n{delimiter}")
}

fn format_decision(summary: &RecordSummary) -> Vec<String> {
    let outcome = summary.outcome.map_or_default(|outcome| format!(": {outcome}"));
    let attribution = if summary.carried { "carried over a rebase or merge by" } else { "by" };
    let (initial, rest) = summary.name.split_at(1);
    let ticket = summary.task.as_ref().filter(|_| summary.ticket_of.is_some());
    let ticket =
        ticket.map_or_default(|id| format!(" on ticket {}", format_code_span(id.as_str())));
    let author = text::format_code_span(&summary.format_author());
    if !summary.trusted {
        return vec![format!("An untrusted {} names {author}, and does not count.", summary.name)];
    }
    let mut blocks = vec![format!(
        "**{}{rest}{ticket}{outcome}**, {attribution} {author}",
        initial.to_uppercase()
    )];
    blocks.extend(summary.text.as_deref().map(format_code_block));
    if !summary.overridden_tests.is_empty() {
        blocks.extend([
            "It overrides these tests, which also fail on the base:".into(),
            format_code_block(&summary.overridden_tests.join("\n")),
        ]);
    }
    if !summary.overridden_findings.is_empty() {
        blocks.extend([
            "It overrides these findings:".into(),
            format_code_block(&summary.overridden_findings.join("\n")),
        ]);
    }
    if !summary.overrides.is_empty() {
        blocks.extend([
            "It overrides these uncovered lines:".into(),
            format_code_block(&summary.overrides.join("\n")),
        ]);
    }
    blocks
}

fn format_finding(finding: &Finding) -> String {
    let label = if finding.is_blocking() { "**blocking**" } else { "advisory" };
    format!("- {label}: {}", text::format_code_span(&finding.to_string()))
}

fn format_section(section: &ReportSection) -> Vec<String> {
    let id = section.task.as_ref().map(TaskId::as_str);
    let heading =
        section.title.as_deref().or(id).map_or("Outside any task".into(), format_code_span);
    let mut blocks = vec![format!("### {heading}")];
    blocks.extend(
        id.zip(section.lane)
            .map(|(id, lane)| format!("Task {}, in the {lane} lane.", format_code_span(id))),
    );
    let gates = section.gates.iter().map(|gate| {
        let outcome = gate.outcome.map_or_default(|outcome| outcome.to_string());
        let counts = gate.test_counts.map_or_default(|counts| format!(" ({counts})"));
        let trust = if gate.trusted { "" } else { " (untrusted)" };
        format!("- {}: {outcome}{counts}{trust}", format_code_span(&gate.name))
    });
    let items = Vec::from_iter(gates.chain(section.findings.iter().map(format_finding)));
    blocks.extend((!items.is_empty()).then(|| items.join("\n")));
    blocks.extend(
        section.scope.iter().flat_map(|scope| ["**Scope**".into(), format_code_block(scope)]),
    );
    blocks.extend(section.decisions.iter().flat_map(format_decision));
    blocks
}

/// Renders the evidence of a commit that was reviewed at `location`.
fn render_merged_markdown(report: &Report, location: &Location) -> String {
    let (tree, trunk) = (report.status.tree.short(), format_code_span(&report.status.trunk));
    let (commit, reviewed) = (location.last_commit.short(), location.reviewed.tree.short());
    let state = if report.status.published { "on" } else { "not cleared for" };
    let mut blocks = if location.is_same_patch() {
        vec![
            "## Evidence: same patch on another base".into(),
            format!(
                "Tree `{tree}` is {state} {trunk}. The change up to commit `{commit}` has the same patch as one that ended \
                 at tree `{reviewed}`, on another base. The records below are for that tree, and not for this one."
            ),
        ]
    } else {
        vec![
            "## Evidence: merged".into(),
            format!(
                "Tree `{tree}` is on {trunk}. The records below are for the change up to commit `{commit}`."
            ),
        ]
    };
    blocks.extend(report.sections.iter().flat_map(format_section));
    blocks.join("\n\n") + "\n"
}

/// Renders `report`.
pub(crate) fn render_report(report: &Report) -> String {
    match &report.merged {
        Some(location) => render_merged_markdown(report, location),
        None => render_report_markdown(&report.status, &report.sections, None),
    }
}

/// Renders the clearance in `status`. `label` states any additional assumption that the result depends on.
pub(crate) fn render_report_markdown(
    status: &Status,
    sections: &[ReportSection],
    label: Option<&str>,
) -> String {
    let clearance_label = if status.cleared { "cleared" } else { "not cleared" };
    let (tree, trunk) = (status.tree.short(), format_code_span(&status.trunk));
    if status.published {
        return format!("Tree `{tree}` is on {trunk}, so there is no change to report on.\n");
    }
    let mut blocks = vec![
        format!("## Evidence: {clearance_label}"),
        format!("Tree `{tree}` is {clearance_label} for {trunk}."),
    ];
    blocks.extend(label.map(format_code_span));
    let claims = status.claims.iter().map(|claim| {
        let details = Some(claim.format_details()).filter(|details| !details.is_empty());
        let details =
            details.map_or_default(|details| format!(" ({})", format_code_span(&details)));
        let symbol = match claim.state {
            ClaimState::Fresh | ClaimState::Unmeasured => '✓',
            _ => '✗',
        };
        let findings: String =
            claim.findings.iter().map(|it| format!("\n  {}", format_finding(it))).collect();
        format!("- {symbol} {}: {}{details}{findings}", format_code_span(&claim.name), claim.state)
    });
    let waivers = status.waivers.iter().map(|waiver| {
        format!(
            "- ! **waived** on tree `{}` by {}",
            waiver.tree.short(),
            format_code_span(&waiver.by)
        )
    });
    blocks.push(claims.chain(waivers).collect::<Vec<_>>().join("\n"));
    let closed_findings =
        status.closed_findings.iter().filter(|it| it.rule != VERDICT_RULE).map(|finding| {
            let reply =
                finding.replies.last().map(|it| format!(": {}", format_code_span(&it.to_string())));
            format!("- {}{}", format_code_span(&finding.to_string()), reply.unwrap_or_default())
        });
    let closed_findings = Vec::from_iter(closed_findings).join("\n");
    blocks.extend(
        (!closed_findings.is_empty()).then(|| format!("**Closed findings**\n\n{closed_findings}")),
    );
    blocks.extend(sections.iter().flat_map(format_section));
    blocks.extend(
        status.warnings.iter().map(|warning| format!("Warning: {}", format_code_span(warning))),
    );
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}
