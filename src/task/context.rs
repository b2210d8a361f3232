//! The inputs of one change: its revision, task, base and policies.

use super::completion::resolve_task_state;
use super::current::build_no_task_error;
use crate::error::{Error, Result};
use crate::model::ids::Change;
use crate::model::ids::{CommitId, TreeId};
use crate::model::record::{self, Records};
use crate::model::task::Task;
use crate::model::task_record::State;
use crate::project::Project;
use crate::project::commit_range::CommitRange;
use crate::project::policies::Policies;
use crate::project::revision::Revision;

/// The base of a change.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ChangeBase {
    /// The base commit, or `None` for the empty tree.
    pub commit: Option<CommitId>,
    /// The base tree.
    pub tree: TreeId,
}

impl ChangeBase {
    /// Reads the tree of `commit`.
    pub(crate) fn read(project: &Project, commit: Option<CommitId>) -> Result<Self> {
        Ok(Self { commit, tree: project.repo.read_tree_id(commit)? })
    }

    /// Returns the merge base of `commit_range`.
    pub(crate) fn from_merge_base(commit_range: &CommitRange) -> Self {
        Self { commit: commit_range.merge_base, tree: commit_range.merge_base_tree }
    }
}

/// Everything that a gate needs to know about a change. It contains no evidence.
pub(crate) struct ChangeContext<'p> {
    /// The project.
    pub project: &'p Project,
    /// The working tree or commit.
    pub revision: Revision,
    /// The revision's task, if any.
    pub task: Option<Task>,
    /// The commits between the trunk and the revision.
    pub commit_range: CommitRange,
    /// The policies that apply to the revision.
    pub policies: Policies,
    /// The base of the change.
    pub base: ChangeBase,
}

impl ChangeContext<'_> {
    /// Returns the change from the base to the revision.
    pub(crate) fn change(&self) -> Change {
        Change { base: self.base.tree, tree: self.revision.tree }
    }

    /// Returns whether the revision has the same tree as its base.
    pub(crate) fn is_empty(&self) -> bool {
        self.base.tree == self.revision.tree
    }

    /// Reads the effective records on the revision's tree.
    pub(crate) fn read_effective_note(&self) -> Result<Records> {
        Ok(record::filter_effective(&self.project.store.read_note(self.revision.tree)?))
    }

    /// Returns the paths that the change touches.
    pub(crate) fn list_changed_paths(&self) -> Result<Vec<String>> {
        self.project.repo.list_changed_paths(self.base.tree, self.revision.tree)
    }

    /// Returns the base to display. For a fully approved revision without a task, whose `base` is
    /// its own tip, this is the merge base.
    pub(crate) fn display_base(&self) -> ChangeBase {
        if self.task.is_none() && self.is_empty() {
            ChangeBase::from_merge_base(&self.commit_range)
        } else {
            self.base
        }
    }

    /// Returns the task, or an error if there is none.
    pub(crate) fn get_required_task(&self) -> Result<&Task> {
        self.task.as_ref().ok_or_else(build_no_task_error)
    }

    /// Returns the task, unless it is closed or its work has been pushed.
    pub(crate) fn find_open_task(&self) -> Result<Option<&Task>> {
        let Some(task) = &self.task else { return Ok(None) };
        Ok((resolve_task_state(self.project, task)? == State::Open).then_some(task))
    }

    /// Returns whether the task is a ticket.
    pub(crate) fn is_ticket(&self) -> bool {
        self.task.as_ref().is_some_and(|task| task.parent().is_some())
    }

    /// Returns whether the revision is a commit on the trunk, with no further changes.
    pub(crate) fn is_on_trunk(&self) -> bool {
        self.commit_range.merge_base.is_some()
            && self.commit_range.commits.is_empty()
            && self.revision.tree == self.commit_range.merge_base_tree
    }

    /// Returns whether a commit has the revision's tree, and no merge is in progress.
    pub(crate) fn is_committed(&self) -> Result<bool> {
        let Revision { heads, tree, .. } = &self.revision;
        Ok(heads.len() == 1 && self.project.repo.read_tree_id(heads[0])? == *tree)
    }

    /// Fails if the working tree has changes that its tree id does not cover, such as a dirty
    /// submodule.
    pub(crate) fn ensure_snapshot_complete(&self) -> Result<()> {
        let Some(snapshot) = &self.revision.snapshot else { return Ok(()) };
        match self.project.repo.find_unhashed_changes(snapshot)?.into_iter().next() {
            Some((cause, hint)) => {
                Err(Error::indeterminate(format!("{cause}, which the tree id does not cover"))
                    .hint(hint))
            }
            None => Ok(()),
        }
    }
}
