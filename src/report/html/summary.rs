//! The parts of the page above the diff: the state, the checks and each task's rounds.

use crate::error::Result;
use crate::evaluation::claims::{Claim, ClaimState};
use crate::model::evidence::Outcome;
use crate::model::record::{Body, Record};
use crate::model::task::Task;
use crate::project::Project;
use crate::report::log::{RecordSummary, summarize_note};
use crate::report::overview::decisions::DecisionSummary;
use crate::report::overview::overrides::Override;
use crate::report::overview::{Overview, task_history};
use crate::report::sections::{Report, ReportSection};
use crate::text;

/// The maximum number of protected paths that the summary names.
const MAX_LISTED_PATHS: usize = 10;

/// A line of the page with its colour, which is a CSS class.
pub(super) struct Entry {
    pub tone: &'static str,
    pub label: String,
    /// The text on the same line.
    pub detail: String,
    /// The text below.
    pub text: String,
}

impl Entry {
    fn new(tone: &'static str, label: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { tone, label: label.into(), detail: detail.into(), text: String::new() }
    }
}

/// A task, or work outside any task.
pub(super) struct TaskView<'a> {
    pub section: &'a ReportSection,
    pub goal: Option<String>,
    pub rounds: Vec<Entry>,
}

/// Returns the state of `report`, and a sentence that explains it.
pub(super) fn describe_state(report: &Report) -> Entry {
    let (status, tree) = (&report.status, report.status.tree.short());
    let trunk = &status.trunk;
    let (tone, label, relation) = match &report.merged {
        Some(location) if location.is_same_patch() => {
            let reviewed = location.reviewed.tree.short();
            let detail =
                format!("The records below are for tree {reviewed}, and not for tree {tree}.");
            return Entry::new("warn", "Same patch on another base", detail);
        }
        Some(_) => ("neutral", "Merged", "on"),
        None if status.published => ("neutral", "No change", "on"),
        None if status.cleared && status.waivers.is_empty() => ("good", "Cleared", "cleared for"),
        None if status.cleared => ("warn", "Cleared with a waiver", "cleared for"),
        None => ("bad", "Not cleared", "not cleared for"),
    };
    Entry::new(tone, label, format!("Tree {tree} is {relation} {trunk}."))
}

/// Lists why the change in `overview` needs a person, and what an acceptance would override other
/// than findings.
pub(super) fn list_decision_items(overview: &Overview) -> Vec<String> {
    let reasons =
        overview.reasons.iter().map(ToString::to_string).reduce(|a, b| format!("{a}, and {b}"));
    let mut items =
        Vec::from_iter(reasons.map(|it| format!("An acceptance is needed because {it}.")));
    if !overview.protected_paths.is_empty() {
        items.push(format!(
            "Protected: {}",
            text::join_truncated(&overview.protected_paths, MAX_LISTED_PATHS)
        ));
    }
    items.extend(overview.overrides.iter().filter_map(|item| {
        Some(match item {
            Override::Secret(secret) => format!("A credential was added: {secret}"),
            Override::Veto(veto) => {
                let Entry { label, detail, text, .. } = describe_decision(veto)?;
                format!("{label} {detail}: {text}")
            }
            Override::Finding { .. } => return None,
            Override::BaseFailure { gate, test } => {
                format!("{gate}: {test} also fails on the base")
            }
            Override::Uncovered { path, ranges, .. } => {
                let count = ranges.iter().map(|range| range.clone().count()).sum();
                format!("{path} has {}.", text::format_count(count, "uncovered line"))
            }
            Override::Other { gate, location } => format!("{gate}: {location}"),
        })
    }));
    for relock in &overview.relocks {
        items.push(format!("The locked tests were changed at {}.", format_time(&relock.timestamp)));
    }
    for change in &overview.scope_changes {
        items.push(format!("The scope was changed at {}.", format_time(&change.timestamp)));
    }
    items
}

fn describe_check(state: ClaimState, details: String) -> Entry {
    let (tone, label) = match state {
        ClaimState::Fresh => ("good", "passed".into()),
        ClaimState::Failed | ClaimState::Error => ("bad", state.to_string()),
        ClaimState::Stale | ClaimState::Missing => ("warn", state.to_string()),
        ClaimState::Unmeasured => ("neutral", state.to_string()),
    };
    Entry::new(tone, label, details)
}

/// Returns the name and the result of each claim, then those of the other gates that the last
/// review saw.
pub(super) fn list_checks(project: &Project, report: &Report) -> Result<Vec<(String, Entry)>> {
    let claims = report.status.claims.iter().filter(|_| report.merged.is_none());
    let describe_claim =
        |claim: &Claim| (claim.name.clone(), describe_check(claim.state, claim.format_details()));
    let mut checks = Vec::from_iter(claims.clone().map(describe_claim));
    let Some(section) = report.sections.last().filter(|it| !it.decisions.is_empty()) else {
        return Ok(checks);
    };
    if report.merged.is_none() && section.tree != report.status.tree {
        return Ok(checks);
    }
    let mut position = claims.take_while(|claim| claim.is_gate()).count();
    for receipt in summarize_note(&project.store.read_note(section.tree)?) {
        if let Some(outcome) =
            receipt.outcome.filter(|_| receipt.trusted && !receipt.is_review_decision())
            && checks.iter().all(|(name, _)| *name != receipt.name)
        {
            let counts = receipt.test_counts.map_or_default(|counts| counts.to_string());
            checks.insert(position, (receipt.name, describe_check(outcome.into(), counts)));
            position += 1;
        }
    }
    Ok(checks)
}

fn format_time(timestamp: &str) -> String {
    timestamp
        .get(..16)
        .map_or(timestamp.into(), |minutes| format!("{} UTC", minutes.replace('T', " ")))
}

fn describe_record(record: &Record) -> Option<Entry> {
    let (tone, label) = match record.body() {
        Body::Task(_) => ("neutral", "Started"),
        Body::Lock(_) => ("neutral", "Tests locked"),
        Body::FailedRound(_) => ("warn", "Round failed"),
        Body::Verdict(verdict) if verdict.outcome == Outcome::Pass => ("good", "Review passed"),
        Body::Verdict(_) => ("bad", "Review failed"),
        Body::Acceptance(_) => ("good", "Accepted"),
        Body::Rejection(_) => ("bad", "Rejected"),
        Body::Waiver(_) => ("warn", "Waived"),
        _ => return None,
    };
    let author = record
        .tree()
        .map_or_default(|tree| format!("by {} on tree {}, ", record.format_author(), tree.short()));
    let carried = if record.statement.carried_from.is_some() { "carried over, " } else { "" };
    Some(Entry::new(
        tone,
        label,
        format!("{author}{carried}{}", format_time(&record.statement.timestamp)),
    ))
}

fn describe_decision(decision: &DecisionSummary) -> Option<Entry> {
    Some(Entry {
        text: decision.text.clone().unwrap_or_default(),
        ..describe_record(&decision.record)?
    })
}

/// Describes a decision that the records of its section's task do not include.
fn describe_other_decision(summary: &RecordSummary) -> Entry {
    let outcome = summary.outcome.map_or_default(|outcome| format!(": {outcome}"));
    let detail = format!("by {}, {}", summary.by, format_time(&summary.at));
    let label = match summary.task.as_ref().filter(|_| summary.ticket_of.is_some()) {
        _ if !summary.trusted => format!("An untrusted {}, which does not count,", summary.name),
        Some(ticket) => format!("Ticket {ticket}, {}{outcome}", summary.name),
        None => format!("Signed {}{outcome}", summary.name),
    };
    Entry { text: summary.text.clone().unwrap_or_default(), ..Entry::new("neutral", label, detail) }
}

/// Loads the goal and the rounds of the task of `section`.
pub(super) fn load_task_view<'a>(
    project: &Project,
    section: &'a ReportSection,
) -> Result<TaskView<'a>> {
    let id = section.task.as_ref().filter(|_| section.title.is_some());
    let task = id.map(|id| project.store.load_task(id)).transpose()?.flatten();
    let records = task.as_ref().map_or(&[][..], |task: &Task| &task.records);
    let mut rounds = Vec::new();
    for record in records.iter().filter(|record| describe_record(record).is_some()) {
        rounds.extend(describe_decision(&DecisionSummary::load(project, record)?));
    }
    let others =
        section.decisions.iter().filter(|it| records.iter().all(|record| record.id != it.id));
    rounds.extend(others.map(describe_other_decision));
    let goal = task.as_ref().and_then(|task| task_history::read_goal(project, task));
    Ok(TaskView { section, goal, rounds })
}
