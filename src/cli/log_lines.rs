//! Formats receipts and review decisions for `log` and `why`.

use super::report::select_state_label;
use super::ui::{DIM, ERROR, SUCCESS, WARNING, paint};
use crate::model::evidence::Outcome;
use crate::report::log::RecordSummary;
use crate::text;

/// The label of a commit whose patch was reviewed on another base.
pub(super) const SAME_PATCH_LABEL: &str = "same patch on another base";

/// Formats the name and the outcome of `record`.
pub(super) fn format_headline(record: &RecordSummary) -> String {
    let (style, symbol) = match (record.outcome, record.name.as_str()) {
        _ if !record.trusted => (DIM, '?'),
        (Some(Outcome::Pass), _) | (None, "acceptance") => (SUCCESS, '✓'),
        (Some(Outcome::Unmeasured), _) | (None, "waiver") => (WARNING, '!'),
        _ => (ERROR, '✗'),
    };
    let outcome = record.outcome.map_or_default(|outcome| {
        format!(" {}", select_state_label(&record.name, &outcome.to_string(), ""))
    });
    let counts = record.test_counts.map_or_default(|counts| format!(" ({counts})"));
    paint(
        style,
        format!(
            "{symbol} {}{outcome}{counts}{}",
            text::escape_line(&record.name),
            match (record.trusted, record.carried) {
                (false, _) => " (untrusted)",
                (true, true) => " (carried)",
                (true, false) => "",
            }
        ),
    )
}

/// Formats `gates` on one line. Returns `None` if there are none.
pub(super) fn format_gates<'a>(
    gates: impl IntoIterator<Item = &'a RecordSummary>,
) -> Option<String> {
    let headlines = Vec::from_iter(gates.into_iter().map(format_headline));
    (!headlines.is_empty()).then(|| headlines.join("  "))
}

/// Formats the review `decision` and what it overrides. `suffix` follows its author.
pub(super) fn format_decision_lines(decision: &RecordSummary, suffix: &str) -> Vec<String> {
    let message = decision
        .text
        .as_deref()
        .and_then(|text| text.lines().next())
        .map(|text| format!(": {}", text::escape_line(text)));
    let author = paint(DIM, format!("by {}{suffix}", decision.format_author()));
    let mut lines =
        vec![format!("{} {author}{}", format_headline(decision), message.unwrap_or_default())];
    lines.extend((!decision.overridden_tests.is_empty()).then(|| {
        format!("  overrides failing {}", text::join_truncated(&decision.overridden_tests, 10))
    }));
    lines.extend(
        decision.overridden_findings.iter().map(|finding| format!("  overrides finding {finding}")),
    );
    lines.extend((!decision.overrides.is_empty()).then(|| {
        format!("  overrides uncovered {}", text::join_truncated(&decision.overrides, 10))
    }));
    lines
}

/// Returns ` in TASK` or ` in ticket TASK` for `decision`, or an empty string.
pub(super) fn format_task_suffix(decision: &RecordSummary) -> String {
    let label = if decision.ticket_of.is_some() { "ticket " } else { "" };
    decision.task.as_ref().map_or_default(|task| format!(" in {label}{task}"))
}
