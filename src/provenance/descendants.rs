//! The children of commits, which git does not store.

use std::collections::{BinaryHeap, HashMap, HashSet};

use crate::error::Result;
use crate::git::{Commit, Repo};
use crate::model::ids::CommitId;

/// The history of a set of tips, read newest first and only as far as it is queried.
pub(super) struct Descendants<'r> {
    repo: &'r Repo,
    unread_tips: Vec<CommitId>,
    commits: HashMap<CommitId, Commit>,
    children: HashMap<CommitId, Vec<CommitId>>,
    /// Ordered by commit time, then by insertion, so that a tie continues along the same branch.
    queue: BinaryHeap<(i64, usize, CommitId)>,
    visited: HashSet<CommitId>,
}

impl<'r> Descendants<'r> {
    pub(super) fn new(repo: &'r Repo, tips: Vec<CommitId>) -> Self {
        let (commits, children, queue, visited) = Default::default();
        Self { repo, unread_tips: tips, commits, children, queue, visited }
    }

    fn enqueue_commit(&mut self, id: CommitId) -> Result<()> {
        // A shallow clone lacks the parents of its boundary.
        if !self.commits.contains_key(&id) && self.repo.has_object(id.0) {
            let commit = self.repo.read_commit(id)?;
            self.queue.push((commit.commit_time, self.commits.len(), id));
            self.commits.insert(id, commit);
        }
        Ok(())
    }

    /// Returns the children of `id` that the tips reach.
    pub(super) fn list_children(&mut self, id: CommitId) -> Result<Vec<Commit>> {
        while let Some(tip) = self.unread_tips.pop() {
            self.enqueue_commit(tip)?;
        }
        while !self.visited.contains(&id)
            && let Some((_, _, next)) = self.queue.pop()
        {
            self.visited.insert(next);
            for parent in self.commits[&next].parents.clone() {
                self.children.entry(parent).or_default().push(next);
                self.enqueue_commit(parent)?;
            }
        }
        let children = self.children.get(&id).into_iter().flatten();
        Ok(children.map(|child| self.commits[child].clone()).collect())
    }
}
