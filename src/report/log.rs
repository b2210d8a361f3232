//! Lists commits with their evidence.

use std::collections::BTreeMap;

use crate::error::{Context, Result};
use crate::model::attribution::{Attribution, format_attribution};
use crate::model::finding::Finding;
use crate::model::finding_record::to_task_digest;
use crate::model::gate::TEST_LOCATION_PREFIX;
use crate::model::ids::{CommitId, RecordId, TaskId, TreeId};
use crate::model::record::{self, Body, Record, Records};
use crate::model::test_case::TestCounts;
use crate::project::Project;
use crate::provenance::{History, Location, ReviewedChange};
use crate::store::IndexedFinding;

/// A commit and the records on its tree.
#[derive(Debug)]
pub(crate) struct LogEntry {
    /// The commit.
    pub commit: CommitId,
    /// The commit's tree.
    pub tree: TreeId,
    /// The first line of the commit message.
    pub subject: String,
    /// The effective records on the tree, then the untrusted ones.
    pub records: Vec<RecordSummary>,
    /// The recorded findings on the tree, and those of the tasks that were decided there.
    pub findings: Vec<Finding>,
    /// How the commit corresponds to `changes`, if there are any.
    pub location: Option<Location>,
    /// The reviewed changes that the commit is part of, oldest first, with the records on each tree.
    pub changes: Vec<(ReviewedChange, Vec<RecordSummary>)>,
}

/// A record summarized for display.
#[derive(Debug)]
pub(crate) struct RecordSummary {
    /// The record's id.
    pub id: RecordId,
    /// A gate's name, `verdict`, `acceptance`, `rejection` or `waiver`.
    pub name: String,
    /// `pass`, `fail`, `error` or `unmeasured`, for a gate or a verdict.
    pub outcome: Option<crate::model::evidence::Outcome>,
    /// The record's task.
    pub task: Option<TaskId>,
    /// For a ticket's verdict, the parent task.
    pub ticket_of: Option<TaskId>,
    /// The record's author.
    pub by: String,
    /// Who gave a verdict, if it says so.
    pub given_by: Option<Attribution>,
    /// The record's timestamp, from the author's clock.
    pub at: String,
    /// Whether this clone trusts the record.
    pub trusted: bool,
    /// Whether the record was carried over a rebase or a merge.
    pub carried: bool,
    /// The record's remark. Omitted for untrusted records.
    pub text: Option<String>,
    /// The uncovered locations that an acceptance overrides.
    pub overrides: Vec<String>,
    /// The failed tests that an acceptance overrides: their names, if those were shared.
    pub overridden_tests: Vec<String>,
    /// The findings that an acceptance overrides.
    pub overridden_findings: Vec<String>,
    /// For a test gate, the number of tests with each outcome.
    pub test_counts: Option<TestCounts>,
}

impl RecordSummary {
    /// Formats who wrote the record, to follow "by".
    pub(crate) fn format_author(&self) -> String {
        format_attribution(self.given_by.as_ref(), &self.by)
    }

    /// Returns whether the record is a verdict, an acceptance, a rejection or a waiver.
    pub(crate) fn is_review_decision(&self) -> bool {
        self.outcome.is_none() || self.name == "verdict"
    }
}

/// Returns the newest `limit` commits from `tip` that modify `pathspecs`, or any commits if there
/// are none, with their evidence.
pub(crate) fn load_commit_log(
    project: &Project,
    tip: CommitId,
    pathspecs: &[String],
    limit: usize,
) -> Result<Vec<LogEntry>> {
    let (repo, history) = (&project.repo, History::new(project, &[tip])?);
    let commits: Result<Vec<_>> = if pathspecs.is_empty() {
        repo.walk_commits(&[tip], &[])?.take(limit).collect()
    } else {
        let directory = std::env::current_dir().context("find the working directory")?;
        let ids = repo.list_modifying_commits(tip, &directory, pathspecs, limit)?;
        ids.into_iter().map(|id| repo.read_commit(id)).collect()
    };
    let summarize_tree = |tree| project.store.read_note(tree).map(|note| summarize_note(&note));
    let (mut entries, mut indexed) = (Vec::new(), project.store.list_indexed_findings()?);
    for commit in commits? {
        let provenance = history.attribute_commit(commit.id)?;
        let (location, mut changes) = (provenance.as_ref().map(|it| it.location), Vec::new());
        for reviewed in provenance.into_iter().flat_map(|provenance| provenance.changes) {
            let records = summarize_tree(reviewed.change.tree)?;
            changes.push((reviewed, records));
        }
        let (records, subject) = (summarize_tree(commit.tree)?, commit.subject);
        let tasks = records.iter().filter_map(|record| record.task.as_ref());
        let trusted_changes = changes.iter().filter(|(reviewed, _)| reviewed.is_trusted);
        let tasks = tasks.chain(trusted_changes.filter_map(|(reviewed, _)| reviewed.task.as_ref()));
        let findings = take_findings(project, &mut indexed, commit.tree, tasks)?;
        entries.push(LogEntry {
            commit: commit.id,
            tree: commit.tree,
            subject,
            findings,
            records,
            location,
            changes,
        });
    }
    Ok(entries)
}

/// Removes from `indexed` the findings on `tree` and those of `tasks`, and returns them. Each finding
/// is therefore listed once, at its newest commit.
fn take_findings<'a>(
    project: &Project,
    indexed: &mut Vec<IndexedFinding>,
    tree: TreeId,
    tasks: impl Iterator<Item = &'a TaskId>,
) -> Result<Vec<Finding>> {
    let tasks = Vec::from_iter(tasks.map(to_task_digest));
    let is_related = |it: &mut IndexedFinding| {
        it.tree == tree && tree != it.merge_base_tree
            || it.task_digests.iter().any(|task| tasks.contains(task))
    };
    read_findings(project, &Vec::from_iter(indexed.extract_if(.., is_related)), tree)
}

/// Reads the `indexed` findings, with their states on `tree`.
pub(super) fn read_findings<'a>(
    project: &Project,
    indexed: impl IntoIterator<Item = &'a IndexedFinding>,
    tree: TreeId,
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for related in indexed {
        let mut recorded =
            record::list_recorded_findings(&project.store.read_note(related.tree)?, tree);
        recorded.retain(|it| it.record_id == related.record_id && !it.is_verdict_message());
        findings.extend(recorded.into_iter().map(|recorded| recorded.finding));
    }
    Ok(findings)
}

/// Summarizes the effective records of `note`, receipts first, then its untrusted records.
pub(crate) fn summarize_note(note: &Records) -> Vec<RecordSummary> {
    let effective = record::filter_effective(note);
    let displayed = effective.iter().chain(note.iter().filter(|record| !record.is_trusted()));
    let mut summaries: Vec<_> = displayed
        .filter_map(|record| {
            Some((record.reviewed_change().is_some(), summarize_record(record, note)?))
        })
        .collect();
    summaries.sort_by_key(|(is_decision, summary)| (!summary.trusted, *is_decision));
    summaries.into_iter().map(|(_, summary)| summary).collect()
}

fn summarize_record(record: &Record, note: &Records) -> Option<RecordSummary> {
    let (name, outcome, overrides) = match record.body() {
        Body::Receipt(receipt) => (receipt.gate.as_str(), Some(receipt.outcome), &[][..]),
        Body::Verdict(verdict) => ("verdict", Some(verdict.outcome), &[][..]),
        Body::Acceptance(acceptance) => ("acceptance", None, &acceptance.overrides[..]),
        Body::Rejection(_) => ("rejection", None, &[][..]),
        Body::Waiver(_) => ("waiver", None, &[][..]),
        _ => return None,
    };
    let (tests, overrides): (Vec<_>, Vec<_>) =
        overrides.iter().cloned().partition(|location| location.starts_with(TEST_LOCATION_PREFIX));
    let mut names =
        if tests.is_empty() { BTreeMap::new() } else { record::list_overridable_tests(note) };
    let (finding_locations, overrides): (Vec<_>, Vec<_>) =
        overrides.into_iter().partition(|location| Finding::from_location("", location).is_some());
    let format_finding = |location: String| record::describe_finding(note, &location);
    let test_counts = match record.body() {
        Body::Receipt(receipt) => receipt.test_counts,
        _ => None,
    };
    Some(RecordSummary {
        overridden_tests: tests
            .into_iter()
            .map(|test| names.remove(&test).unwrap_or(test))
            .collect(),
        overridden_findings: finding_locations.into_iter().map(format_finding).collect(),
        test_counts,
        id: record.id,
        name: name.into(),
        outcome,
        task: record.task().cloned(),
        ticket_of: match record.body() {
            Body::Verdict(verdict) => verdict.parent.clone(),
            _ => None,
        },
        by: record.statement.author.clone(),
        given_by: record.attribution().cloned(),
        at: record.statement.timestamp.clone(),
        trusted: record.is_trusted(),
        carried: record.statement.carried_from.is_some(),
        text: record::find_remark(record, note).filter(|_| record.is_trusted()).map(Into::into),
        overrides,
    })
}
