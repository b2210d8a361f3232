//! The overrides and the advisory findings, each in its source context.

use anstyle::Style;

use super::canvas::Canvas;
use super::{DEFAULT_WIDTH, Limits};
use crate::model::finding::Finding;
use crate::model::record::Body;
use crate::report::overview::Overview;
use crate::report::overview::excerpt::SourceLine;
use crate::report::overview::overrides::Override;
use crate::report::style::{BOLD, DIM, ERROR, REMOVED, SUCCESS, WARNING};
use crate::text;

const PLAIN: Style = Style::new();
/// The indentation of the continuation lines of an entry.
const INDENT: usize = 4;

/// Formats each of `overrides` as plain text.
pub(crate) fn format_entries(overrides: &[Override], limits: Limits) -> Vec<String> {
    let format_entry = |item| {
        let mut canvas = Canvas::new(DEFAULT_WIDTH);
        draw_override(&mut canvas, item, limits);
        anstream::adapter::strip_str(&canvas.lines.join("\n")).to_string()
    };
    overrides.iter().map(format_entry).collect()
}

pub(super) fn draw_advisory_findings(canvas: &mut Canvas, overview: &Overview, limits: Limits) {
    let findings = &overview.findings;
    // They block nothing, so they get less space than the overrides.
    let limits = match limits.excerpt_lines {
        ..8 => Limits { excerpt_lines: 0, message_lines: 1, ..limits },
        _ => limits,
    };
    for (finding, excerpt) in findings.iter().take(limits.advisory_count) {
        draw_finding(canvas, (DIM, "advisory:  "), finding, excerpt, limits);
    }
    if let Some(count @ 1..) = findings.len().checked_sub(limits.advisory_count) {
        canvas.push_row("advisory:", DIM, &format!("{count} not shown"), 1);
        canvas.is_truncated = true;
    }
}

pub(super) fn draw_overrides(canvas: &mut Canvas, overview: &Overview, limits: Limits) {
    let overrides = overview.overrides.as_slice();
    if overrides.is_empty() {
        return;
    }
    canvas.lines.push(String::new());
    let counts = format!("{}:", format_counts(overrides));
    canvas.push_text((BOLD, "Signing overrides "), INDENT, (BOLD, &counts), usize::MAX);
    // Every secret is listed, since publishing one cannot be undone.
    let secret_count = overrides.iter().take_while(|it| matches!(it, Override::Secret(_))).count();
    let (listed, omitted) =
        overrides.split_at(limits.override_count.max(secret_count).min(overrides.len()));
    listed.iter().for_each(|item| draw_override(canvas, item, limits));
    if !omitted.is_empty() {
        canvas.push_text((WARNING, "not shown: "), INDENT, (WARNING, &format_counts(omitted)), 2);
        canvas.is_truncated = true;
    }
}

/// Formats the number of `overrides` of each kind. They must be sorted by kind.
fn format_counts(overrides: &[Override]) -> String {
    let count_item = |item: &Override| match item {
        Override::Secret(_) => ("possible secret", 1),
        Override::Veto(veto) if matches!(veto.record.body(), Body::Rejection(_)) => {
            ("rejection", 1)
        }
        Override::Veto(_) => ("failed verdict", 1),
        Override::Finding { .. } => ("finding", 1),
        Override::BaseFailure { .. } => ("failing test", 1),
        Override::Uncovered { ranges, .. } => {
            ("uncovered line", ranges.iter().map(|range| range.size_hint().0).sum::<usize>())
        }
        Override::Other { .. } => ("other result", 1),
    };
    let mut counts = Vec::<(&str, usize)>::new();
    for (noun, count) in overrides.iter().map(count_item) {
        match counts.iter_mut().find(|(other, _)| *other == noun) {
            Some((_, total)) => *total += count,
            None => counts.push((noun, count)),
        }
    }
    Vec::from_iter(counts.iter().map(|(noun, count)| text::format_count(*count, noun))).join(", ")
}

fn draw_override(canvas: &mut Canvas, item: &Override, limits: Limits) {
    let mut push_heading = |style, label: &str, text: &str, max_lines| {
        canvas.push_text((style, label), INDENT, (PLAIN, text), max_lines);
    };
    match item {
        Override::Secret(secret) => {
            let label = "publishes what looks like a secret: ";
            push_heading(ERROR, label, &secret.to_string(), usize::MAX);
        }
        Override::Veto(veto) => {
            let label = match veto.record.body() {
                Body::Rejection(_) => "lifts the rejection ",
                _ => "lifts the failed verdict ",
            };
            let author = text::escape_line(&veto.record.format_author());
            let remark = veto.text.as_deref().unwrap_or("no reason was shared");
            push_heading(ERROR, label, &format!("by {author}: {remark}"), limits.message_lines);
        }
        Override::Finding { finding, excerpt } => {
            let label = if finding.is_recorded() { "dismisses finding: " } else { "finding: " };
            draw_finding(canvas, (ERROR, label), finding, excerpt, limits);
        }
        Override::BaseFailure { gate, test } => {
            let label = format!("`{}` fails here and on the base: ", text::escape_line(gate));
            push_heading(ERROR, &label, test, limits.message_lines);
        }
        Override::Uncovered { path, ranges, excerpt } => {
            let ranges = ranges.iter().map(|range| match (range.start(), range.end()) {
                (first, last) if first == last => first.to_string(),
                (first, last) => format!("{first}-{last}"),
            });
            let location =
                format!("{}:{}", text::escape_line(path), Vec::from_iter(ranges).join(","));
            push_heading(WARNING, "uncovered: ", &location, limits.message_lines);
            draw_excerpt(canvas, excerpt, false, limits);
        }
        Override::Other { gate, location } => {
            let label = if gate == "coverage" { "uncovered" } else { gate };
            let label = format!("{}: ", text::escape_line(label));
            push_heading(WARNING, &label, location, limits.message_lines);
        }
    }
}

fn draw_finding(
    canvas: &mut Canvas,
    label: (Style, &str),
    finding: &Finding,
    excerpt: &[SourceLine],
    limits: Limits,
) {
    let message = Vec::from_iter(finding.message.split_whitespace()).join(" ");
    let heading = Finding { message, ..finding.clone() }.to_string();
    canvas.push_text(label, INDENT, (PLAIN, &heading), limits.message_lines);
    // The last reply is the one that is unanswered.
    let skipped_count = finding.replies.len().saturating_sub(limits.message_lines / 2);
    canvas.is_truncated |= skipped_count > 0;
    for reply in &finding.replies[skipped_count..] {
        canvas.push_text((DIM, "  ↳ "), INDENT, (PLAIN, &reply.to_string()), limits.message_lines);
    }
    draw_excerpt(canvas, excerpt, true, limits);
}

/// Draws `excerpt`. If it is too long, the context goes first, then lines outside the edit.
fn draw_excerpt(canvas: &mut Canvas, excerpt: &[SourceLine], is_diff: bool, limits: Limits) {
    let mut lines = Vec::from_iter(excerpt);
    if lines.len() > limits.excerpt_lines {
        canvas.is_truncated = true;
        lines.retain(|line| line.is_marked);
    }
    if lines.len() > limits.excerpt_lines && is_diff && lines.iter().any(|line| line.is_changed()) {
        lines.retain(|line| line.is_changed());
    }
    // A blank line at either end is no context.
    let is_content = |line: &&SourceLine| line.is_marked || !line.text.trim().is_empty();
    lines.truncate(lines.iter().rposition(is_content).map_or(0, |index| index + 1));
    let max_lines = if limits.excerpt_lines == usize::MAX { usize::MAX } else { 1 };
    for line in lines.into_iter().skip_while(|line| !is_content(line)).take(limits.excerpt_lines) {
        let (style, marker) = match (line.old_number, line.new_number) {
            (_, None) => (REMOVED, '-'),
            _ if !line.is_marked => (DIM, ' '),
            (None, _) if is_diff => (SUCCESS, '+'),
            _ => (PLAIN, '>'),
        };
        let number = line.new_number.or(line.old_number).unwrap_or_default();
        canvas.push_code(&format!("  {marker} {number:>4} | "), style, &line.text, max_lines);
    }
}
