//! Collects the content of a report: the status of a revision, and a section for each change.

use std::rc::Rc;

use super::fetch::fetch_missing_evidence;
use super::log::{RecordSummary, summarize_note};
use super::overview::Overview;
use super::why::list_change_findings;
use super::why::list_receipt_findings;
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::model::finding::Finding;
use crate::model::ids::Change;
use crate::model::ids::{CommitId, TaskId, TreeId};
use crate::model::record::{Body, Records};
use crate::model::task::Task;
use crate::model::task_record::Lane;
use crate::project::Project;
use crate::project::revision::Selector;
use crate::project::trunk::Trunk;
use crate::provenance::{History, Location, Provenance};
use crate::status::summary::Status;
use crate::task::artifact::{SCOPE, read_artifact};
use crate::task::current::load_current_task;
use crate::task::lookup::find_task;

/// The maximum number of trunk commits that are searched for a task's merged work.
const MAX_SEARCHED_COMMITS: usize = 1000;

/// The report section for one change in the revision's history.
#[derive(Debug)]
pub(crate) struct ReportSection {
    /// The tree that the change ends at.
    pub tree: TreeId,
    /// The change's task, or `None` for work outside a task.
    pub task: Option<TaskId>,
    /// The task's title, if published.
    pub title: Option<String>,
    /// The task's lane, if published.
    pub lane: Option<Lane>,
    /// The task's scope, if published.
    pub scope: Option<String>,
    /// The verdicts of the task's tickets, then the effective review decisions on the tree. Only a
    /// merged change has untrusted ones.
    pub decisions: Vec<RecordSummary>,
    /// For a merged change, the receipts on the tree.
    pub gates: Vec<RecordSummary>,
    /// For a merged change, the findings.
    pub findings: Vec<Finding>,
}

/// The evidence for a revision.
pub(crate) struct Report {
    pub status: Status,
    pub sections: Vec<ReportSection>,
    /// Set if `sections` describe an earlier review of the commit, rather than its clearance.
    pub merged: Option<Location>,
    /// The whole change that `sections` cover.
    pub change: Change,
    /// The findings on the revision, in every state.
    pub findings: Vec<Finding>,
    /// What a person would decide by, if it was requested.
    pub overview: Option<Overview>,
}

impl Report {
    /// Builds the report on the clearance of `evaluation`, without an overview.
    pub(crate) fn new(
        evaluation: &Evaluation<'_>,
        status: Status,
        sections: Vec<ReportSection>,
    ) -> Result<Self> {
        let change = Change { base: evaluation.commit_range.merge_base_tree, tree: status.tree };
        let mut findings = evaluation.list_findings()?;
        // The claims omit accepted findings and, outside its task, the change gates of a cleared change.
        let approved = evaluation.clearance().chain.iter().flatten().last();
        if let Some(approved) = approved {
            let note = evaluation.project.store.read_note(change.tree)?;
            let mut omitted = list_receipt_findings(&note, approved.change.base);
            omitted.retain(|finding| findings.iter().all(|other| other.id != finding.id));
            findings.extend(omitted);
        }
        Ok(Self { status, sections, merged: None, change, findings, overview: None })
    }

    /// Builds the report on the clearance of `evaluation`, with an overview.
    pub(crate) fn load_with_overview(evaluation: &Evaluation<'_>) -> Result<Self> {
        let report = Self::new(
            evaluation,
            Status::compute(evaluation)?,
            build_report_sections(evaluation)?,
        )?;
        Ok(Self { overview: Some(Overview::load(evaluation)?), ..report })
    }
}

/// Returns the last verdict of each ticket of `task` that this clone has.
fn list_ticket_verdicts(project: &Project, task: &Task) -> Result<Vec<RecordSummary>> {
    let mut verdicts = Vec::new();
    for record in &task.records {
        if let Body::Split(split) = record.body()
            && let Some(ticket) = project.store.load_task(&split.ticket)?
            && let Some(verdict) = ticket.last_verdict()
            && let Some(tree) = verdict.tree()
        {
            let summaries = summarize_note(&project.store.read_note(tree)?);
            verdicts.extend(summaries.into_iter().filter(|summary| summary.id == verdict.id));
        }
    }
    Ok(verdicts)
}

fn build_section(
    project: &Project,
    tree: TreeId,
    note: &Records,
    id: Option<&TaskId>,
) -> Result<ReportSection> {
    let task = id.map(|id| project.store.load_task(id)).transpose()?.flatten();
    // The scope may have been purged; the rest of the section is still shown.
    let read_scope = |task: &Task| read_artifact(project, task, SCOPE).ok().flatten();
    let mut decisions = task
        .as_ref()
        .map(|task| list_ticket_verdicts(project, task))
        .transpose()?
        .unwrap_or_default();
    for summary in summarize_note(note) {
        if summary.trusted
            && summary.is_review_decision()
            && decisions.iter().all(|other| other.id != summary.id)
        {
            decisions.push(summary);
        }
    }
    Ok(ReportSection {
        tree,
        task: id.cloned(),
        title: task.as_ref().map(|task| task.started.title.clone()),
        lane: task.as_ref().map(|task| task.started.lane),
        scope: task.as_ref().and_then(read_scope),
        decisions,
        gates: Vec::new(),
        findings: Vec::new(),
    })
}

/// Returns a section for each approved change that leads to the revision, then one for the change
/// in progress.
pub(crate) fn build_report_sections(evaluation: &Evaluation<'_>) -> Result<Vec<ReportSection>> {
    let clearance = evaluation.clearance();
    let chain_to_base = || {
        evaluation.evidence().find_chain(&evaluation.chain_roots(), evaluation.base.tree, |_| true)
    };
    let build_tree_section = |tree, id| {
        let note = evaluation.evidence().iter_records(tree).cloned().collect();
        build_section(evaluation.project, tree, &note, id)
    };
    let chain = clearance.chain.clone().or_else(chain_to_base).unwrap_or_default();
    let mut sections = Vec::new();
    let (tree, note) = (evaluation.revision.tree, evaluation.list_effective_records());
    for approved in &chain {
        sections.push(build_tree_section(approved.change.tree, approved.task())?);
    }
    let id = evaluation
        .task
        .as_ref()
        .map(Task::id)
        .or_else(|| note.iter().find_map(|record| record.task()));
    let is_listed = clearance.chain.is_some()
        && (evaluation.task.is_none() || chain.iter().any(|approved| approved.task() == id));
    if !is_listed && (id.is_some() || note.iter().any(|record| record.reviewed_change().is_some()))
    {
        sections.push(build_tree_section(tree, id)?);
    }
    Ok(sections)
}

/// Returns a section for each change of `provenance`.
fn build_merged_sections(project: &Project, provenance: &Provenance) -> Result<Vec<ReportSection>> {
    let (mut sections, indexed_findings) = (Vec::new(), project.store.list_indexed_findings()?);
    for reviewed in &provenance.changes {
        let (tree, note) = (reviewed.change.tree, project.store.read_note(reviewed.change.tree)?);
        let trusted_task = reviewed.task.as_ref().filter(|_| reviewed.is_trusted);
        let mut section = build_section(project, tree, &note, trusted_task)?;
        section.task.clone_from(&reviewed.task);
        section.findings = list_change_findings(project, &indexed_findings, &note, reviewed)?;
        for summary in summarize_note(&note) {
            if !summary.is_review_decision() {
                section.gates.push(summary);
            } else if !summary.trusted {
                section.decisions.push(summary);
            }
        }
        sections.push(section);
    }
    Ok(sections)
}

/// Returns the last commit of the work of `task` on the trunk.
fn find_merged_commit(project: &Project, task: &Task) -> Result<Option<CommitId>> {
    let (repo, history) = (&project.repo, History::new(project, &[])?);
    let base = task.started.base.filter(|base| repo.has_object(base.0));
    let commits =
        repo.list_commits_topologically(project.trunk()?.tip.as_slice(), base.as_slice())?;
    for commit in commits.iter().rev().take(MAX_SEARCHED_COMMITS) {
        if let Some(provenance) = history.attribute_commit(commit.id)?
            && provenance.iter_tasks().any(|id| id == task.id())
        {
            return Ok(Some(provenance.location.last_commit));
        }
    }
    Ok(None)
}

/// Builds the report for `selector`. A task that is no longer current is reported as of its last
/// push or, if this clone lacks that commit, as it was merged.
pub(crate) fn build_report(
    project: &Project,
    selector: &Selector,
    needs_overview: bool,
) -> Result<Report> {
    fetch_missing_evidence(project)?;
    let (repo, mut selector, mut historical_project) = (&project.repo, selector.clone(), None);
    if let (Some(id), None) = (&selector.task, &selector.rev)
        && let task = find_task(project, id)?
        && load_current_task(project).is_ok_and(|it| it.is_none_or(|it| it.id() != task.id()))
    {
        let pushed = task.records.iter().rev().find_map(|record| match record.body() {
            Body::Pushed(pushed) if repo.has_object(pushed.commit.0) => Some(pushed.commit),
            _ => None,
        });
        if let Some(commit) = pushed {
            selector.rev = Some(commit.to_string());
            let trunk = project.trunk()?;
            if trunk.tip.map_or(Ok(false), |tip| repo.has_ancestor(tip, commit))? {
                let historical_trunk = Trunk {
                    tip: task.started.base.filter(|base| repo.has_object(base.0)),
                    ..trunk.clone()
                };
                historical_project =
                    Some(Project::with_trunk(Rc::clone(repo), Ok(historical_trunk))?);
            }
        } else if let Some(commit) = find_merged_commit(project, &task)? {
            let rev = Some(commit.to_string());
            selector = Selector { rev, ignore_current_task: true, ..Selector::default() };
        }
    }
    let evaluation =
        Evaluation::load_selected(historical_project.as_ref().unwrap_or(project), &selector)?;
    let (mut status, sections) =
        (Status::compute(&evaluation)?, build_report_sections(&evaluation)?);
    // The working tree differs from HEAD unless it is on the trunk.
    let is_commit = selector.rev.is_some() || evaluation.is_on_trunk();
    let has_no_evidence = !status.cleared && sections.iter().all(|it| it.decisions.is_empty());
    let is_past_work =
        selector.task.is_none() && selector.rev.is_some() && evaluation.is_on_trunk();
    if (status.published || is_past_work || is_commit && has_no_evidence && status.task.is_none())
        && let [commit] = evaluation.revision.heads[..]
        && let Some(provenance) = History::new(project, &[commit])?.attribute_commit(commit)?
        && (evaluation.is_on_trunk() || provenance.location.is_same_patch())
    {
        status.published |= evaluation.is_on_trunk();
        status.cleared &= !provenance.location.is_same_patch();
        let sections = build_merged_sections(project, &provenance)?;
        let findings = sections.iter().flat_map(|section| section.findings.clone()).collect();
        let (change, merged) = (provenance.location.local, Some(provenance.location));
        return Ok(Report { status, sections, merged, change, findings, overview: None });
    }
    let overview =
        (needs_overview && !status.cleared).then(|| Overview::load(&evaluation)).transpose()?;
    Ok(Report { overview, ..Report::new(&evaluation, status, sections)? })
}
