//! The target of a command: the working tree or a commit.

use super::Project;
use super::caller::review_session::ReviewSession;
use crate::error::Result;
use crate::git::Snapshot;
use crate::model::ids::{CommitId, TreeId};

/// The user's selection of a task, revision and base.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selector {
    /// A task other than the current one.
    pub task: Option<String>,
    /// A commit instead of the working tree.
    pub rev: Option<String>,
    /// Whether to evaluate without the current task (`--mine`).
    pub ignore_current_task: bool,
    /// A base that overrides the computed one.
    pub base: Option<String>,
}

impl Selector {
    /// Returns this selector, or for the reviewer that `review` started, the reviewed task and
    /// revision in place of the current ones.
    pub(crate) fn with_review_defaults(&self) -> Self {
        let mut selector = self.clone();
        if let Some(ReviewSession { spec, .. }) = ReviewSession::find_active() {
            selector.task.get_or_insert_with(|| spec.task.to_string());
            selector.rev = selector.rev.or_else(|| spec.rev.clone());
        }
        selector
    }
}

/// The working tree or a commit.
#[derive(Clone, Debug)]
pub(crate) struct Revision {
    /// The revision's tree id.
    pub tree: TreeId,
    /// The commit itself, or the parents of the working tree.
    pub heads: Vec<CommitId>,
    /// The snapshot, if this is the working tree.
    pub snapshot: Option<Snapshot>,
    /// The user's name for the commit, if this is a commit.
    pub rev: Option<String>,
}

impl Revision {
    /// Snapshots the working tree.
    pub(crate) fn snapshot_worktree(project: &Project) -> Result<Self> {
        let snapshot = project.repo.take_snapshot()?;
        Ok(Self {
            tree: snapshot.tree,
            heads: project.repo.list_heads()?,
            snapshot: Some(snapshot),
            rev: None,
        })
    }

    /// Resolves `rev` to a commit, or snapshots the working tree if `rev` is `None`.
    pub(crate) fn resolve(project: &Project, rev: Option<&str>) -> Result<Self> {
        match rev {
            Some(rev) => Self::from_commit(project, project.repo.resolve_revision(rev)?, rev),
            None => Self::snapshot_worktree(project),
        }
    }

    /// Creates the revision for `commit`, displayed as `name`.
    pub(crate) fn from_commit(project: &Project, commit: CommitId, name: &str) -> Result<Self> {
        Ok(Self {
            tree: project.repo.read_tree_id(commit)?,
            heads: vec![commit],
            snapshot: None,
            rev: Some(name.into()),
        })
    }
}
