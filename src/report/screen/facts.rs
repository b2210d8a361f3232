//! The labelled rows at the top of the screen.

use anstyle::Style;

use super::Limits;
use super::canvas::{Canvas, LABEL_WIDTH, measure_width};
use crate::evaluation::claims::{Claim, ClaimState};
use crate::model::record::Body;
use crate::project::diff::FileStat;
use crate::report::overview::Overview;
use crate::report::overview::decisions::PreviousDecision;
use crate::report::overview::task_history::{Relock, ScopeChange};
use crate::report::style::{BOLD, DIM, ERROR, REMOVED, SUCCESS, WARNING, get_state_symbol, paint};
use crate::text;

const PLAIN: Style = Style::new();
/// The maximum width of the histogram bar of a file.
const MAX_BAR_WIDTH: usize = 12;
/// The maximum number of paths in a row that is not shown in full.
const MAX_PATH_COUNT: usize = 20;

pub(super) fn draw_facts(canvas: &mut Canvas, overview: &Overview, limits: Limits) {
    let max_lines = limits.fact_lines;
    if let Some((id, title)) = &overview.task {
        let title = Vec::from_iter(title.split_whitespace()).join(" ");
        canvas.push_row("task", BOLD, &format!("{title} ({id})"), max_lines);
    }
    if let Some(goal) = &overview.goal {
        canvas.push_row("goal", PLAIN, goal, max_lines);
    }
    draw_files(canvas, overview, limits);
    if let Some(previous) = &overview.previous_decision {
        canvas.push_row("since", PLAIN, &format_previous_decision(previous), max_lines);
    }
    draw_gates(canvas, &overview.gates);
    if let Some(verdict) = &overview.verdict {
        let (style, outcome) =
            if verdict.record.is_veto() { (ERROR, "failed") } else { (PLAIN, "passed") };
        let author = text::escape_line(&verdict.record.format_author());
        let remark = verdict.text.as_ref().map_or_default(|text| format!(": {text}"));
        let max_lines = max_lines.max(2);
        canvas.push_row("verdict", style, &format!("{outcome} by {author}{remark}"), max_lines);
    }
    if !overview.relocks.is_empty() {
        canvas.push_row("relocked", WARNING, &format_relocks(&overview.relocks), max_lines);
    }
    if !overview.scope_changes.is_empty() {
        let changes = format_scope_changes(&overview.scope_changes);
        canvas.push_row("scope", WARNING, &changes, max_lines.max(2));
    }
    if !overview.protected_paths.is_empty() {
        let paths = Vec::from_iter(overview.protected_paths.iter().map(|it| text::escape_line(it)));
        canvas.push_row("protected", WARNING, &paths.join(", "), max_lines.max(2));
    }
    canvas.push_row("acceptance", PLAIN, &format_reasons(overview), usize::MAX);
}

fn format_reasons(overview: &Overview) -> String {
    let mut reasons = Vec::from_iter(overview.reasons.iter().map(ToString::to_string));
    match &overview.verdict {
        None => reasons.insert(0, "no reviewer has passed the change".into()),
        Some(verdict) if verdict.record.is_veto() => reasons.insert(0, "the verdict failed".into()),
        Some(_) if reasons.is_empty() && !overview.overrides.is_empty() => {
            reasons.push("only a person can override what follows".into());
        }
        Some(_) => {}
    }
    let reasons = (!reasons.is_empty()).then(|| format!("needed because {}", reasons.join("; ")));
    let signatures = overview.missing_signatures.iter().map(ToString::to_string);
    let parts = Vec::from_iter(reasons.into_iter().chain(signatures));
    if parts.is_empty() { "optional for this change".into() } else { parts.join("; ") }
}

/// Formats the number of `files` and of their added and removed lines.
fn format_totals(files: &[FileStat]) -> String {
    let counts = files.iter().filter_map(|file| file.line_counts);
    let (added, removed) = counts.fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
    format!("{}, +{added} -{removed}", text::format_count(files.len(), "file"))
}

fn join_paths(files: &[FileStat]) -> String {
    text::join_truncated(&Vec::from_iter(files.iter().map(|file| &file.path)), MAX_PATH_COUNT)
}

fn draw_files(canvas: &mut Canvas, overview: &Overview, limits: Limits) {
    let (files, tree) = (&overview.files, overview.change.tree.short());
    let base = overview.base_commit.map_or("the empty tree".into(), |commit| commit.short());
    let summary = format!("{} from {base} to tree {tree}", format_totals(files));
    canvas.is_truncated |= files.len() > limits.file_count;
    if limits.file_count == 0 && !files.is_empty() {
        return canvas.push_row("change", PLAIN, &format!("{summary}: {}", join_paths(files)), 1);
    }
    canvas.push_row("change", PLAIN, &summary, usize::MAX);
    let (listed, omitted) = files.split_at(files.len().min(limits.file_count));
    let names = Vec::from_iter(listed.iter().map(|file| {
        let old_path = file.old_path.as_ref().map_or_default(|path| format!("{path} => "));
        text::escape_line(&format!("{old_path}{}", file.path))
    }));
    let get_size = |file: &FileStat| file.line_counts.map_or(0, |(added, removed)| added + removed);
    let max_size = listed.iter().map(get_size).max().unwrap_or(0);
    let count_width = max_size.to_string().len();
    let available_width =
        canvas.width.saturating_sub(LABEL_WIDTH + count_width + MAX_BAR_WIDTH + 5);
    let widths = names.iter().map(|name| measure_width(name));
    let name_width = widths.filter(|width| *width <= available_width).max().unwrap_or(0);
    for (file, name) in listed.iter().zip(&names) {
        let count = file.line_counts.map_or("Bin".into(), |_| get_size(file).to_string());
        let Some(padding) = name_width.checked_sub(measure_width(name)) else {
            canvas.push_row("", PLAIN, &format!("{name} | {count}"), limits.fact_lines);
            continue;
        };
        let scale = |count: usize| (count * MAX_BAR_WIDTH).div_ceil(max_size.max(MAX_BAR_WIDTH));
        let (added, removed) = file.line_counts.unwrap_or_default();
        let bar =
            paint(SUCCESS, "+".repeat(scale(added))) + &paint(REMOVED, "-".repeat(scale(removed)));
        canvas.lines.push(format!(
            "{:LABEL_WIDTH$}{name}{:padding$} | {count:>count_width$} {bar}",
            "", ""
        ));
    }
    if !omitted.is_empty() {
        canvas.push_row("", DIM, &format!("{} more: {}", omitted.len(), join_paths(omitted)), 1);
    }
}

fn format_previous_decision(previous: &PreviousDecision) -> String {
    let record = &previous.decision.record;
    let kind = match record.body() {
        Body::Rejection(_) => "rejection",
        Body::Waiver(_) => "waiver",
        _ => "acceptance",
    };
    let date = record.statement.timestamp.split('T').next().unwrap_or_default();
    let change = match (previous.change, previous.files.as_slice()) {
        (None, _) => "its tree is not in this clone".into(),
        (_, []) => "no file changed".into(),
        (_, files) => format!("{}: {}", format_totals(files), join_paths(files)),
    };
    format!("your {kind} on {date}: {change}")
}

/// Draws every gate, several to a line.
fn draw_gates(canvas: &mut Canvas, gates: &[Claim]) {
    let mut used_width = None::<usize>;
    for gate in gates {
        let details = match gate.state {
            ClaimState::Fresh => gate.format_details(),
            state => {
                gate.test_counts.map_or_else(|| state.to_string(), |counts| counts.to_string())
            }
        };
        let details = if details.is_empty() { details } else { format!(" ({details})") };
        let ((style, symbol), name) = (get_state_symbol(gate.state), text::escape_line(&gate.name));
        let width = measure_width(&name) + measure_width(&details) + 2;
        let item = format!("{} {name}{details}", paint(style, symbol));
        let label = if used_width.is_none() { "gates" } else { "" };
        used_width = Some(match (used_width, canvas.lines.last_mut()) {
            (Some(used_width), Some(line)) if used_width + 2 + width <= canvas.width => {
                *line += &format!("  {item}");
                used_width + 2 + width
            }
            _ if LABEL_WIDTH + width > canvas.width => {
                canvas.push_row(label, style, &format!("{symbol} {name}{details}"), usize::MAX);
                canvas.width
            }
            _ => {
                canvas.lines.push(paint(DIM, format!("{label:LABEL_WIDTH$}")) + &item);
                LABEL_WIDTH + width
            }
        });
    }
}

fn format_relocks(relocks: &[Relock]) -> String {
    let mut items = Vec::new();
    for relock in relocks {
        let ignored = relock.has_ignored_config_edit.then(|| "ignored test configuration".into());
        let edits = match &relock.edits {
            Some(edits) => edits.iter().map(ToString::to_string).collect(),
            None => vec!["edits whose snapshots are not in this clone".to_owned()],
        };
        for item in ignored.into_iter().chain(edits) {
            if !items.contains(&item) {
                items.push(item);
            }
        }
    }
    format!("{}: {}", text::format_count(relocks.len(), "time"), items.join(", "))
}

/// Formats `changes`, with those that can weaken the scope first.
fn format_scope_changes(changes: &[ScopeChange]) -> String {
    let format_list = |label: &str, select: fn(&ScopeChange) -> &Vec<String>| {
        let items =
            changes.iter().flat_map(select).map(|it| format!("`{}`", text::escape_line(it)));
        let items = Vec::from_iter(items);
        (!items.is_empty()).then(|| format!("{label} {}", items.join(", ")))
    };
    let parts = [
        changes.iter().any(|change| change.is_goal_changed).then(|| "goal edited".into()),
        format_list("criteria lost", |change| &change.removed.criteria),
        format_list("boundary gained", |change| &change.added.boundary),
        format_list("boundary lost", |change| &change.removed.boundary),
        format_list("criteria gained", |change| &change.added.criteria),
    ];
    let parts = Vec::from_iter(parts.into_iter().flatten());
    let summary = if parts.is_empty() { "prose only".into() } else { parts.join("; ") };
    format!("{}: {summary}", text::format_count(changes.len(), "revision"))
}
