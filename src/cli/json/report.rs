//! The output of `report`, `log` and `stats`.

use std::collections::BTreeMap;

use serde::Serialize;

use super::finding::Finding;
use super::status::Status;
use super::{JsonOutput, SortedKeys, convert_all};
use crate::model::attribution::Attribution;
use crate::model::evidence::Outcome;
use crate::model::ids::{CommitId, RecordId, TaskId, TreeId};
use crate::model::task_record::Lane;
use crate::model::test_case::TestCounts;
use crate::provenance::Location;
use crate::report::{log, sections, stats};
use crate::task::audit::IncidentEntry;

/// The output of `report`.
#[derive(Serialize)]
pub(crate) struct Report<'a> {
    changes: SortedKeys<Vec<ReportSection<'a>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    closed_findings: Vec<Finding<'a>>,
    #[serde(rename = "match", skip_serializing_if = "Option::is_none")]
    match_kind: Option<MatchKind>,
    status: SortedKeys<Status<'a>>,
}

impl<'a> From<&'a sections::Report> for Report<'a> {
    fn from(report: &'a sections::Report) -> Self {
        Self {
            changes: SortedKeys(convert_all(&report.sections)),
            closed_findings: convert_all(&report.status.closed_findings),
            match_kind: report.merged.as_ref().map(MatchKind::from),
            status: SortedKeys((&report.status).into()),
        }
    }
}

/// How a commit corresponds to the change that was reviewed.
#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum MatchKind {
    Exact,
    SamePatch,
}

impl From<&Location> for MatchKind {
    fn from(location: &Location) -> Self {
        if location.is_same_patch() { Self::SamePatch } else { Self::Exact }
    }
}

impl JsonOutput for Report<'_> {}

#[derive(Serialize)]
struct ReportSection<'a> {
    tree: TreeId,
    task: Option<&'a TaskId>,
    title: Option<&'a str>,
    lane: Option<Lane>,
    scope: Option<&'a str>,
    judgements: Vec<Record<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    gates: Vec<Record<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    findings: Vec<Finding<'a>>,
}

impl<'a> From<&'a sections::ReportSection> for ReportSection<'a> {
    fn from(section: &'a sections::ReportSection) -> Self {
        Self {
            tree: section.tree,
            task: section.task.as_ref(),
            title: section.title.as_deref(),
            lane: section.lane,
            scope: section.scope.as_deref(),
            judgements: convert_all(&section.decisions),
            gates: convert_all(&section.gates),
            findings: convert_all(&section.findings),
        }
    }
}

/// An element of the output of `log`.
#[derive(Serialize)]
pub(crate) struct LogEntry<'a> {
    commit: CommitId,
    tree: TreeId,
    subject: &'a str,
    records: Vec<Record<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    findings: Vec<Finding<'a>>,
    #[serde(rename = "match", skip_serializing_if = "Option::is_none")]
    match_kind: Option<MatchKind>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    changes: Vec<LoggedChange<'a>>,
}

#[derive(Serialize)]
struct LoggedChange<'a> {
    task: Option<&'a TaskId>,
    tree: TreeId,
    trusted: bool,
    /// Omitted if they are the commit's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    records: Option<Vec<Record<'a>>>,
}

impl<'a> From<&'a log::LogEntry> for LogEntry<'a> {
    fn from(entry: &'a log::LogEntry) -> Self {
        let changes = entry.changes.iter().map(|(reviewed, records)| LoggedChange {
            task: reviewed.task.as_ref(),
            tree: reviewed.change.tree,
            trusted: reviewed.is_trusted,
            records: (reviewed.change.tree != entry.tree).then(|| convert_all(records)),
        });
        Self {
            commit: entry.commit,
            tree: entry.tree,
            subject: &entry.subject,
            records: convert_all(&entry.records),
            findings: convert_all(&entry.findings),
            match_kind: entry.location.as_ref().map(MatchKind::from),
            changes: changes.collect(),
        }
    }
}

impl JsonOutput for LogEntry<'_> {}

#[derive(Serialize)]
pub(super) struct Record<'a> {
    id: RecordId,
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    task: Option<&'a TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<&'a TaskId>,
    by: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    given_by: Option<&'a Attribution>,
    at: &'a str,
    trusted: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    carried: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    overrides: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    overridden_tests: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    overridden_findings: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    tests: Option<TestCounts>,
}

impl<'a> From<&'a log::RecordSummary> for Record<'a> {
    fn from(record: &'a log::RecordSummary) -> Self {
        Self {
            id: record.id,
            name: &record.name,
            outcome: record.outcome,
            task: record.task.as_ref(),
            parent: record.ticket_of.as_ref(),
            by: &record.by,
            given_by: record.given_by.as_ref(),
            at: &record.at,
            trusted: record.trusted,
            carried: record.carried,
            text: record.text.as_deref(),
            overrides: &record.overrides,
            overridden_tests: &record.overridden_tests,
            overridden_findings: &record.overridden_findings,
            tests: record.test_counts,
        }
    }
}

/// The output of `stats`.
#[derive(Serialize)]
pub(crate) struct Stats<'a> {
    gate_runs: usize,
    gates: BTreeMap<&'a str, GateRunCounts>,
    denials: usize,
    denied_by: &'a BTreeMap<String, usize>,
    asks: usize,
    refused_stops: usize,
    turns: usize,
    skips: usize,
    skip_reasons: &'a [String],
    incidents: usize,
    incident_log: Vec<Incident<'a>>,
    warnings: &'a [String],
}

impl<'a> From<&'a stats::Stats> for Stats<'a> {
    fn from(stats: &'a stats::Stats) -> Self {
        Self {
            gate_runs: stats.gate_runs,
            gates: stats
                .gates
                .iter()
                .map(|(name, counts)| (name.as_str(), counts.into()))
                .collect(),
            denials: stats.denials,
            denied_by: &stats.denied_by,
            asks: stats.asks,
            refused_stops: stats.refused_stops,
            turns: stats.turns,
            skips: stats.skips,
            skip_reasons: &stats.skip_reasons,
            incidents: stats.incidents,
            incident_log: convert_all(&stats.incident_log),
            warnings: &stats.warnings,
        }
    }
}

impl JsonOutput for Stats<'_> {}

#[derive(Serialize)]
struct GateRunCounts {
    pass: usize,
    fail: usize,
    error: usize,
}

impl From<&stats::GateRunCounts> for GateRunCounts {
    fn from(counts: &stats::GateRunCounts) -> Self {
        Self { pass: counts.pass, fail: counts.fail, error: counts.error }
    }
}

#[derive(Serialize)]
struct Incident<'a> {
    at: &'a str,
    task: Option<&'a TaskId>,
    source: &'a str,
    text: &'a str,
}

impl<'a> From<&'a IncidentEntry> for Incident<'a> {
    fn from(entry: &'a IncidentEntry) -> Self {
        Self {
            at: &entry.at,
            task: entry.incident.task.as_ref(),
            source: &entry.incident.source,
            text: &entry.incident.text,
        }
    }
}
