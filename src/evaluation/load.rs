//! The constructors of `Evaluation`.

use std::cell::OnceCell;

use super::base::{find_base, find_range_start};
use super::evidence::load_change_evidence;
use super::{Evaluation, ResultCache, Target};
use crate::error::{Error, Result};
use crate::model::ids::{Change, CommitId};
use crate::model::policy;
use crate::model::task::Task;
use crate::model::ticket::Branch;
use crate::project::Project;
use crate::project::commit_range::CommitRange;
use crate::project::policies::Policies;
use crate::project::revision::{Revision, Selector};
use crate::task::context::{ChangeBase, ChangeContext};
use crate::task::current::find_revision_task;
use crate::task::lookup::find_task;

impl<'p> Evaluation<'p> {
    /// Loads the evaluation of the revision, task and base that `selector` selects.
    pub(crate) fn load_selected(project: &'p Project, selector: &Selector) -> Result<Self> {
        let selector = &selector.with_review_defaults();
        let mut revision = Revision::resolve(project, selector.rev.as_deref())?;
        let task = match &selector.task {
            Some(id) => Some(find_task(project, id)?),
            None if selector.ignore_current_task => None,
            None => find_revision_task(project, &revision)?,
        };
        // From another worktree, a ticket's revision is its branch tip.
        if let Some(ticket) =
            task.as_ref().filter(|task| task.parent().is_some() && selector.rev.is_none())
        {
            let branch = Branch::Ticket(ticket.id().clone());
            if project.repo.read_current_branch()? != Some(branch.name())
                && let Some(tip) = project.repo.find_ref_target(&branch.full_name())?
            {
                revision = Revision::from_commit(project, tip, &branch.name())?;
            }
        }
        let mut evaluation = Self::load(project, revision, task)?;
        if let Some(rev) = &selector.base {
            let commit = project.repo.resolve_revision(rev)?;
            evaluation.set_base(ChangeBase::read(project, Some(commit))?);
        }
        Ok(evaluation)
    }

    /// Loads the evaluation of `revision`, as part of `task` if given. The target is the trunk or,
    /// for a ticket, its parent's integration branch.
    pub(crate) fn load(
        project: &'p Project,
        revision: Revision,
        task: Option<Task>,
    ) -> Result<Self> {
        let start = find_range_start(project, &revision, task.as_ref())?;
        let policies = load_required_policies(project, &revision, start.trunk_tip)?;
        let commit_range = CommitRange::compute(&project.repo, &revision.heads, start.target_tip)?;
        let base = ChangeBase::from_merge_base(&commit_range);
        // The caller's copy of the task may predate its own writes.
        let task = task.map(|task| project.store.load_task(task.id())).transpose()?.flatten();
        let context = ChangeContext { project, revision, task, commit_range, policies, base };
        let mut evaluation = Self::from_context(context)?;
        evaluation.set_base(find_base(&evaluation, start.task_base)?);
        Ok(evaluation)
    }

    /// Loads the same revision as part of its task. Returns `None` if it has no task or loading
    /// fails.
    pub(crate) fn load_with_task(&self) -> Option<Self> {
        let task = find_revision_task(self.project, &self.revision).ok()??;
        Self::load(self.project, self.revision.clone(), Some(task)).ok()
    }

    /// Loads the evaluation of one `change` in the revision's history, to run its gates. In the
    /// middle of a stack, its trees may belong to no commit.
    ///
    /// Its commit range is empty and starts at `change.base`, so that its cost does not depend on the
    /// length of the history. Its clearance therefore says nothing about a push.
    pub(crate) fn load_for_change(&self, change: Change, task: Option<Task>) -> Result<Self> {
        let ChangeContext { project, revision, commit_range, .. } = self.context();
        let find_commit_by_tree = |tree| {
            commit_range.commits.iter().find(|commit| commit.tree == tree).map(|commit| commit.id)
        };
        let revision = match find_commit_by_tree(change.tree) {
            _ if change.tree == revision.tree => revision.clone(),
            Some(commit) => Revision::from_commit(project, commit, &commit.short())?,
            None => Revision {
                tree: change.tree,
                snapshot: None,
                rev: Some("HEAD".into()),
                heads: revision.heads.clone(),
            },
        };
        let commit = if change.base == commit_range.merge_base_tree {
            commit_range.merge_base
        } else {
            find_commit_by_tree(change.base)
        };
        // The task affects which policy applies only if the trunk has no remote.
        let has_remote = project.trunk()?.remote.is_some();
        let start = find_range_start(project, &revision, task.as_ref().filter(|_| !has_remote))?;
        let policies = load_required_policies(project, &revision, start.trunk_tip)?;
        let commit_range = CommitRange {
            trunk: commit_range.trunk,
            merge_base: commit,
            merge_base_tree: change.base,
            commits: Vec::new(),
        };
        let base = ChangeBase::from_merge_base(&commit_range);
        let context = ChangeContext { project, revision, task, commit_range, policies, base };
        Ok(Self { is_partial: true, ..Self::from_context(context)? })
    }

    fn from_context(context: ChangeContext<'p>) -> Result<Self> {
        let target = match context.task.as_ref().filter(|task| task.parent().is_some()) {
            Some(ticket) => Target::Integration { ticket: ticket.id().clone() },
            None => Target::Trunk,
        };
        let evidence = load_change_evidence(&context, target.verdict_scope())?;
        Ok(Self {
            context,
            target,
            evidence,
            is_partial: false,
            cache: ResultCache::default(),
            added_secrets: OnceCell::new(),
        })
    }
}

fn load_required_policies(
    project: &Project,
    revision: &Revision,
    trunk_tip: Option<CommitId>,
) -> Result<Policies> {
    project.load_policies(revision.tree, trunk_tip)?.ok_or_else(|| {
        Error::indeterminate(format!("there is no {} here or on the trunk", policy::PATH))
            .hint("run `git harmonia init`")
    })
}
