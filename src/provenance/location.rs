//! The result of attributing a commit.

use serde::{Deserialize, Serialize};

use super::chain::ReviewedChange;
use crate::model::ids::{Change, CommitId, TaskId};

/// A range of commits, and the reviewed trees that it corresponds to.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Location {
    /// The commit before the range, or `None` if the range starts at a root commit.
    pub base_commit: Option<CommitId>,
    /// The last commit of the range.
    pub last_commit: CommitId,
    /// The trees of `base_commit` and `last_commit`.
    pub local: Change,
    /// The trees that were reviewed. This clone may lack them.
    pub reviewed: Change,
    /// The change from the reviewed base to the base on which the commits are. If it is set, the
    /// reviewed trees can be rebuilt from the local ones.
    pub(super) base_shift: Option<Change>,
}

impl Location {
    /// Returns whether the commits have the reviewed patch on a base that was not reviewed.
    pub(crate) fn is_same_patch(&self) -> bool {
        self.local != self.reviewed
    }
}

/// The reviewed changes that a commit is part of.
#[derive(Clone, Debug)]
pub(crate) struct Provenance {
    pub location: Location,
    /// The changes from the reviewed base to the reviewed tree, oldest first.
    pub changes: Vec<ReviewedChange>,
}

impl Provenance {
    /// Returns whether every change has a trusted record.
    pub(crate) fn is_trusted(&self) -> bool {
        self.changes.iter().all(|change| change.is_trusted)
    }

    /// Iterates over the tasks of `changes`, oldest first.
    pub(crate) fn iter_tasks(&self) -> impl DoubleEndedIterator<Item = &TaskId> {
        self.changes.iter().filter_map(|change| change.task.as_ref())
    }
}
