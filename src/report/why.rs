//! Explains lines by the tasks that produced them.

use std::ops::RangeInclusive;
use std::rc::Rc;

use time::format_description::well_known::Rfc3339;
use time::{Duration, OffsetDateTime};

use super::log::{RecordSummary, read_findings, summarize_note};
use crate::error::Result;
use crate::learning::{LearningEntry, LearningStore, Query};
use crate::model::finding::Finding;
use crate::model::finding_record::to_task_digest;
use crate::model::ids::{Change, CommitId, TaskId, TreeId};
use crate::model::learning::{Tier, Timestamp};
use crate::model::rationale::{Rationale, extract_goal};
use crate::model::record::{self, Body, Records};
use crate::model::scope::Scope;
use crate::model::task::Task;
use crate::model::task_record::Lane;
use crate::model::test_paths::TestPaths;
use crate::project::Project;
use crate::provenance::{History, LineGroup, LineOrigin, Provenance, ReviewedChange};
use crate::store::IndexedFinding;
use crate::task::artifact::{DESIGN, SCOPE, read_artifact, read_untrusted_artifact};

/// The maximum number of listed learnings about the file itself.
const MAX_FILE_LEARNINGS: usize = 5;
/// The time after a task's last record during which a learning may still name the task.
const MAX_LEARNING_DELAY: Duration = Duration::days(30);

/// The lines to explain.
pub(crate) struct WhyRequest {
    /// The file, relative to the repository root.
    pub path: String,
    /// The 1-based lines, or `None` for all.
    pub lines: Option<RangeInclusive<u32>>,
    /// The commit to start from, or `None` for the work tree.
    pub commit: Option<CommitId>,
    /// Whether to read text that an unlisted key signed.
    pub include_untrusted: bool,
}

/// What the records say about one reviewed change. Text that was not published is empty.
#[derive(Default)]
pub(crate) struct ChangeDetails {
    pub task: Option<TaskId>,
    /// Whether this clone trusts the record that attributes the change.
    pub is_trusted: bool,
    pub title: Option<String>,
    pub lane: Option<Lane>,
    pub goal: Option<String>,
    pub rationale: Rationale,
    /// The commands of the scope's success criteria.
    pub criteria: Vec<String>,
    /// The test files that the change added or modified.
    pub test_files: Vec<String>,
    /// The receipts on the reviewed tree.
    pub gates: Vec<RecordSummary>,
    /// The review decisions on the reviewed tree.
    pub decisions: Vec<RecordSummary>,
    /// The task's review decisions on other trees.
    pub other_decisions: Vec<(TreeId, RecordSummary)>,
    pub findings: Vec<Finding>,
    pub learnings: Vec<LearningEntry>,
    /// The times of the task's first and last records.
    period: Option<(OffsetDateTime, OffsetDateTime)>,
}

/// The explanation of some lines of a file.
pub(crate) struct Explanation {
    /// The groups of lines, newest first, each with its index in `changes`.
    pub groups: Vec<(LineGroup, Option<usize>)>,
    pub changes: Vec<ChangeDetails>,
    /// The learnings that name the file.
    pub file_learnings: Vec<LearningEntry>,
}

struct DetailsLoader<'a, 'p> {
    project: &'a Project,
    history: &'a History<'p>,
    indexed_findings: Vec<IndexedFinding>,
    test_paths: TestPaths,
    include_untrusted: bool,
}

fn parse_time(record: &Rc<record::Record>) -> Option<OffsetDateTime> {
    OffsetDateTime::parse(&record.statement.timestamp, &Rfc3339).ok()
}

impl DetailsLoader<'_, '_> {
    fn load_details(&self, provenance: &Provenance, index: usize) -> Result<ChangeDetails> {
        let reviewed = &provenance.changes[index];
        let note = self.project.store.read_note(reviewed.change.tree)?;
        let (mut decisions, mut gates): (Vec<_>, Vec<_>) =
            summarize_note(&note).into_iter().partition(RecordSummary::is_review_decision);
        let is_relevant = |summary: &RecordSummary| {
            summary.task.is_none() || [&summary.task, &summary.ticket_of].contains(&&reviewed.task)
        };
        decisions.retain(is_relevant);
        gates.retain(|gate| gate.task.is_none() || gate.task == reviewed.task);
        let mut test_files = self.history.list_changed_paths(provenance, index)?;
        test_files.retain(|path| self.test_paths.contains(path));
        let mut details = ChangeDetails {
            task: reviewed.task.clone(),
            is_trusted: reviewed.is_trusted,
            findings: list_change_findings(self.project, &self.indexed_findings, &note, reviewed)?,
            test_files,
            gates,
            decisions,
            ..ChangeDetails::default()
        };
        let Some(id) = &reviewed.task else { return Ok(details) };
        // An unlisted key can name any task, so its claim does not vouch for that task's text.
        let task = self.history.load_task(id)?.filter(|_| reviewed.is_trusted);
        self.add_task_text(id, task.as_deref(), &mut details)?;
        if let Some(task) = &task {
            let times = || task.records.iter().filter_map(parse_time);
            details.period = times().min().zip(times().max());
            self.add_other_decisions(task, reviewed.change, &note, &mut details)?;
        }
        Ok(details)
    }

    fn add_task_text(
        &self,
        id: &TaskId,
        task: Option<&Task>,
        details: &mut ChangeDetails,
    ) -> Result<()> {
        let started = match task {
            Some(task) => Some(task.started.clone()),
            None if self.include_untrusted => {
                self.project.store.read_task_records(id)?.iter().find_map(|it| match it.body() {
                    Body::Task(started) => Some(started.clone()),
                    _ => None,
                })
            }
            None => return Ok(()),
        };
        (details.title, details.lane) = started.map(|it| (it.title, it.lane)).unzip();
        // Purged or missing text leaves the rest of the explanation intact.
        let [scope, design] = [SCOPE, DESIGN].map(|name| {
            let text = match task {
                Some(task) => read_artifact(self.project, task, name),
                None => read_untrusted_artifact(self.project, id, name),
            };
            text.ok().flatten().unwrap_or_default()
        });
        details.goal = extract_goal(&scope);
        details.criteria = Scope::parse(&scope).map_or_default(|scope| scope.criteria);
        details.rationale = Rationale::parse(&design);
        Ok(())
    }

    /// Adds the decisions of the task's other rounds, and the originals of carried ones.
    fn add_other_decisions(
        &self,
        task: &Task,
        change: Change,
        note: &Records,
        details: &mut ChangeDetails,
    ) -> Result<()> {
        let list_origins = |note: &Records| {
            Vec::from_iter(note.iter().filter_map(|it| Some(it.statement.carried_from?.tree)))
        };
        let mut trees = vec![change.tree];
        trees.extend(task.records.iter().filter_map(|record| record.tree()));
        trees.extend(list_origins(note));
        // Only the author's clone has the task's copies of its decisions.
        let has_failed_round =
            task.records.iter().any(|it| matches!(it.body(), Body::FailedRound(_)));
        let is_accepted = details.decisions.iter().any(|decision| decision.name == "acceptance");
        if has_failed_round || task.needs_acceptance() && !is_accepted {
            trees.extend(self.history.load_index()?.iter_trees_from(change.base));
        }
        let mut index = 0;
        while let Some(&tree) = trees.get(index) {
            if index > 0 && !trees[..index].contains(&tree) {
                let note = self.project.store.read_note(tree)?;
                trees.extend(list_origins(&note));
                let decisions = summarize_note(&note).into_iter().filter(|summary| {
                    summary.is_review_decision() && summary.task.as_ref() == Some(task.id())
                });
                details.other_decisions.extend(decisions.map(|decision| (tree, decision)));
            }
            index += 1;
        }
        details.other_decisions.sort_by(|(_, a), (_, b)| a.at.cmp(&b.at));
        Ok(())
    }
}

/// Returns the findings of the gates that ran on `reviewed`, whose tree has `note`, then those of its
/// task among `indexed`.
pub(super) fn list_change_findings(
    project: &Project,
    indexed: &[IndexedFinding],
    note: &Records,
    reviewed: &ReviewedChange,
) -> Result<Vec<Finding>> {
    let mut findings = list_receipt_findings(note, reviewed.change.base);
    if let Some(task) = reviewed.task.as_ref().filter(|_| reviewed.is_trusted).map(to_task_digest) {
        let related = indexed.iter().filter(|finding| finding.task_digests.contains(&task));
        findings.extend(read_findings(project, related, reviewed.change.tree)?);
    }
    Ok(findings)
}

/// Adds to each of `changes` the learnings that were recorded in its task.
fn add_task_learnings(store: &LearningStore<'_>, changes: &mut [ChangeDetails]) -> Result<()> {
    let periods = || changes.iter().filter_map(|details| details.period);
    let Some((start, end)) = periods().map(|it| it.0).min().zip(periods().map(|it| it.1).max())
    else {
        return Ok(());
    };
    let query = Query {
        tier: Some(Tier::Project),
        since: Some(Timestamp::from_datetime(start)),
        before: Some(Timestamp::from_datetime(end.saturating_add(MAX_LEARNING_DELAY))),
        ..Query::default()
    };
    for learning in store.recall(&query)?.entries {
        let Some(task) = &learning.entry.learning.task else { continue };
        for details in
            changes.iter_mut().filter(|it| it.is_trusted && it.task.as_ref() == Some(task))
        {
            details.learnings.push(learning.clone());
        }
    }
    Ok(())
}

/// Explains the lines of `request`.
pub(crate) fn explain_lines(project: &Project, request: &WhyRequest) -> Result<Explanation> {
    let history = History::new(project, request.commit.as_slice())?;
    let policy = project.load_worktree_policy().ok().flatten().unwrap_or_default();
    let loader = DetailsLoader {
        project,
        history: &history,
        indexed_findings: project.store.list_indexed_findings()?,
        test_paths: TestPaths::new(&policy.tests.0)?,
        include_untrusted: request.include_untrusted,
    };
    let (mut groups, mut changes, mut loaded_changes) = (Vec::new(), Vec::new(), Vec::new());
    for group in history.attribute_lines(&request.path, request.lines.as_slice(), request.commit)? {
        let mut details_index = None;
        if let LineOrigin::Change(provenance, index) = &group.origin {
            let change = provenance.changes[*index].change;
            details_index = loaded_changes.iter().position(|loaded| *loaded == change);
            if details_index.is_none() {
                details_index = Some(changes.len());
                changes.push(loader.load_details(provenance, *index)?);
                loaded_changes.push(change);
            }
        }
        groups.push((group, details_index));
    }
    let learning_store = LearningStore::new(Some(project));
    let query = Query {
        tier: Some(Tier::Project),
        paths: Some(vec![request.path.clone()]),
        limit: Some(MAX_FILE_LEARNINGS),
        ..Query::default()
    };
    let file_learnings = add_task_learnings(&learning_store, &mut changes)
        .and_then(|()| Ok(learning_store.recall(&query)?.entries))
        .unwrap_or_else(|error| {
            project.store.add_warning(format!("left out the learnings: {error}"));
            Vec::new()
        });
    Ok(Explanation { groups, changes, file_learnings })
}

/// Returns the findings of the receipts in `note` for the change from `base`.
pub(super) fn list_receipt_findings(
    note: &Records,
    base: crate::model::ids::TreeId,
) -> Vec<Finding> {
    let (note, mut findings) = (record::filter_effective(note), Vec::<Finding>::new());
    let is_overridden = |finding: &Finding| {
        let location = finding.format_location();
        note.iter()
            .any(|it| matches!(it.body(), Body::Acceptance(it) if it.overrides.contains(&location)))
    };
    for record in &note {
        if let Body::Receipt(receipt) = record.body()
            && receipt.base == Some(base)
        {
            let mut added = record::list_gate_findings(&note, &receipt.digest);
            added.retain(|finding| findings.iter().all(|other| other.id != finding.id));
            findings.extend(added);
        }
    }
    for finding in findings.iter_mut().filter(|finding| is_overridden(finding)) {
        finding.state = crate::model::finding::FindingState::Dismissed;
    }
    findings
}
