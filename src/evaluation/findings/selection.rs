//! Selects the recorded findings that apply to a change.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashSet};

use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::evaluation::acceptance::get_revision_branch;
use crate::evaluation::overlap::EditSet;
use crate::model::evidence::compute_branch_digest;
use crate::model::finding::FindingState;
use crate::model::finding_record::to_task_digest;
use crate::model::ids::{Change, TaskId, TreeId};
use crate::model::record::{Body, RecordedFinding, list_recorded_findings};
use crate::project::caller::review_session::ReviewSession;
use crate::store::IndexedFinding;
use crate::task::current::list_parent_branches;

/// Returns the name of the revision's branch without its remote, or `None` if HEAD is detached.
pub(crate) fn get_finding_branch(evaluation: &Evaluation<'_>) -> Result<Option<String>> {
    let (repo, branch) = (&evaluation.project.repo, get_revision_branch(evaluation)?);
    let strip_remote = |name: &str| {
        let name = name.trim_prefix("refs/remotes/");
        let mut remotes = repo.list_remotes().into_iter();
        remotes.find_map(|remote| Some(name.strip_prefix(&remote)?.strip_prefix('/')?.to_owned()))
    };
    let branch = evaluation.revision.rev.as_deref().and_then(strip_remote).unwrap_or(branch);
    Ok((branch != "HEAD").then_some(branch))
}

/// The identities of a change that a finding can share.
struct Selection<'a> {
    evaluation: &'a Evaluation<'a>,
    /// The trees of the revision and of its history since the trunk.
    trees: HashSet<TreeId>,
    task_digests: HashSet<TaskId>,
    /// The branch and its former names.
    branches: Vec<String>,
    parent_branches: OnceCell<Vec<String>>,
    /// The change since the merge base.
    change: Change,
    edits: OnceCell<Option<EditSet<'a>>>,
}

impl<'a> Selection<'a> {
    fn load(evaluation: &'a Evaluation<'a>) -> Result<Self> {
        let (evidence, range) = (evaluation.evidence(), &evaluation.commit_range);
        let change = Change { base: range.merge_base_tree, tree: evaluation.revision.tree };
        let mut trees = HashSet::from_iter(range.list_trees());
        trees.insert(change.tree);
        // After a squash, the chain runs through trees that no commit has.
        for tree in [change.tree, evaluation.base.tree] {
            let chain = evidence.find_chain(&evaluation.chain_roots(), tree, |_| true);
            trees.extend(chain.iter().flatten().map(|approved| approved.change.tree));
        }
        trees.remove(&change.base);
        let records = trees.iter().flat_map(|tree| evidence.iter_records(*tree));
        let decisions = records.filter(|it| it.is_trusted() && it.reviewed_change().is_some());
        let tasks = decisions.filter_map(|record| record.task());
        let task_digests =
            tasks.chain(evaluation.task.as_ref().map(|it| it.id())).map(to_task_digest).collect();
        let mut branches = Vec::from_iter(get_finding_branch(evaluation)?);
        if let Some(branch) = branches.first().cloned() {
            branches.extend(evaluation.project.repo.list_former_branch_names(&branch));
        }
        let (parent_branches, edits) = (OnceCell::new(), OnceCell::new());
        Ok(Self { evaluation, trees, task_digests, branches, parent_branches, change, edits })
    }

    fn includes(&self, finding: &IndexedFinding) -> bool {
        let Self { evaluation, change, .. } = *self;
        // The approved commit below a change can be pushed without it.
        if evaluation.task.is_none()
            && evaluation.revision.rev.is_some()
            && change.tree == finding.base
            && change.tree != finding.tree
        {
            return false;
        }
        if self.trees.contains(&finding.tree)
            || finding.task_digests.iter().any(|task| self.task_digests.contains(task))
        {
            return true;
        }
        if finding.is_pending {
            return is_on_any_branch(finding, &self.branches)
                || !evaluation.is_ticket() && self.includes_work_of(finding);
        }
        // Any other finding is dropped once its work is on the trunk. A rebase moves the merge base
        // too, and keeps the edits. The trunk's own branch has too many findings to compare.
        is_on_any_branch(finding, &self.branches)
            && (finding.merge_base_tree == change.base
                || evaluation.project.trunk().is_ok_and(|it| !self.branches.contains(&it.branch))
                    && self.includes_edits(Change {
                        base: finding.merge_base_tree,
                        tree: finding.tree,
                    }))
    }

    fn includes_edits(&self, source: Change) -> bool {
        let edits = self
            .edits
            .get_or_init(|| EditSet::load(&self.evaluation.project.repo, self.change).ok());
        edits.as_ref().is_some_and(|edits| edits.includes(source, None).unwrap_or(false))
    }

    /// Returns whether a new branch, a cherry-pick or a squash took the work of `finding` here.
    fn includes_work_of(&self, finding: &IndexedFinding) -> bool {
        let repo = &*self.evaluation.project.repo;
        let source = Change { base: finding.base, tree: finding.tree };
        if self.includes_edits(source) {
            return true;
        }
        let parent_branches = self.parent_branches.get_or_init(|| {
            self.branches.first().map_or_default(|it| list_parent_branches(repo, it).collect())
        });
        let list_paths = |it: Change| repo.list_changed_paths(it.base, it.tree).unwrap_or_default();
        is_on_any_branch(finding, parent_branches) && {
            let paths = list_paths(self.change);
            list_paths(source).iter().any(|path| paths.contains(path))
        }
    }
}

fn is_on_any_branch(finding: &IndexedFinding, branches: &[String]) -> bool {
    let mut digests = branches.iter().map(|branch| compute_branch_digest(finding.tree, branch));
    digests.any(|digest| finding.branch_digest.as_ref() == Some(&digest))
}

/// Loads the recorded findings of `evaluation` in every state, blocking ones first.
pub(crate) fn load_recorded_findings(evaluation: &Evaluation<'_>) -> Result<Vec<RecordedFinding>> {
    let (store, tree) = (&evaluation.project.store, evaluation.revision.tree);
    let mut indexed = store.list_indexed_findings()?;
    if indexed.is_empty() {
        return Ok(Vec::new());
    }
    let selection = Selection::load(evaluation)?;
    indexed.retain(|finding| selection.includes(finding));
    let ids: HashSet<_> = indexed.iter().map(|finding| finding.record_id).collect();
    let mut findings = Vec::new();
    for located_tree in BTreeSet::from_iter(indexed.iter().map(|finding| finding.tree)) {
        findings.extend(list_recorded_findings(&store.read_note(located_tree)?, tree));
    }
    findings.retain(|recorded| ids.contains(&recorded.record_id));
    let evidence = evaluation.evidence();
    let is_failed = |body: &Body| matches!(body, Body::Verdict(verdict) if !verdict.is_pass());
    if !evidence.list_approved_changes(tree).is_empty()
        && !evaluation.list_effective_records().iter().any(|record| is_failed(record.body()))
    {
        for recorded in &mut findings {
            if recorded.is_verdict_message() && recorded.finding.is_unresolved() {
                recorded.finding.state = FindingState::Resolved;
            }
        }
    }
    // The reviewer that `review` started sees its own deferred resolutions.
    if let Some(session) = ReviewSession::find_active() {
        let resolutions = session.read_resolutions();
        for recorded in findings.iter_mut().filter(|it| resolutions.contains_key(&it.finding.id)) {
            recorded.finding.state = FindingState::Resolved;
        }
    }
    findings.sort_by_cached_key(|RecordedFinding { finding, .. }| {
        (finding.severity, finding.path.clone(), finding.line, finding.message.clone())
    });
    Ok(findings)
}
