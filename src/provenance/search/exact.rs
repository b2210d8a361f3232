//! Locates a commit between two commits that have exactly the trees of a reviewed chain.

use std::collections::{HashSet, VecDeque};

use super::History;
use crate::error::Result;
use crate::git::Commit;
use crate::model::ids::Change;
use crate::provenance::location::Location;

/// The maximum number of ancestors that are searched for the base of a chain.
const MAX_ANCESTORS: usize = 5000;
/// The maximum number of descendants that are searched for the end of a chain.
const MAX_DESCENDANTS: usize = 500;

impl History<'_> {
    /// Returns the range of commits that ends at `last` and starts at the base of a chain to its
    /// tree.
    fn find_range(&self, last: &Commit) -> Result<Option<Location>> {
        let (repo, mut base_commit) = (&self.project.repo, None);
        let chain = self.chains.find_chain(last.tree, |tree| {
            if tree != repo.empty_tree() && !repo.has_object(tree.0) {
                return Ok(false);
            }
            // Starting a history walk costs more than reading the parents.
            for &parent in &last.parents {
                if repo.read_tree_id(parent)? == tree {
                    base_commit = Some(parent);
                    return Ok(true);
                }
            }
            for ancestor in repo.walk_commits(&[last.id], &[])?.take(MAX_ANCESTORS) {
                let ancestor = ancestor?;
                if ancestor.tree == tree {
                    base_commit = Some(ancestor.id);
                    return Ok(true);
                }
            }
            Ok(tree == repo.empty_tree())
        })?;
        Ok(chain.map(|chain| {
            let local = Change { base: chain[0].change.base, tree: last.tree };
            Location { base_commit, last_commit: last.id, local, reviewed: local, base_shift: None }
        }))
    }

    /// Returns whether `commit` is in `range` and precedes the first commit with the reviewed tree.
    /// A revert also has that tree, and is no part of the change.
    fn is_in_range(&self, commit: &Commit, range: &Location) -> Result<bool> {
        let repo = &self.project.repo;
        if range.last_commit == commit.id && commit.parents == range.base_commit.as_slice() {
            return Ok(true);
        }
        let commits =
            repo.list_commits_topologically(&[range.last_commit], range.base_commit.as_slice())?;
        for other in commits.iter().filter(|it| it.tree == range.local.tree && it.id != commit.id) {
            let is_merged_tip = commit.id == range.last_commit
                && commit.parents.iter().skip(1).any(|parent| *parent == other.id);
            if !is_merged_tip && repo.has_ancestor(commit.id, other.id)? {
                return Ok(false);
            }
        }
        Ok(commits.iter().any(|other| other.id == commit.id))
    }

    /// Finds the chain that ends at the tree of `commit`.
    pub(super) fn locate_own_tree(&self, commit: &Commit) -> Result<Option<Location>> {
        let Some(range) = self.find_range(commit)? else { return Ok(None) };
        Ok(self.is_in_range(commit, &range)?.then_some(range))
    }

    /// Finds the nearest chain that ends at a descendant of `commit` and starts before `commit`.
    pub(super) fn locate_descendant_tree(&self, commit: &Commit) -> Result<Option<Location>> {
        let (index, mut descendants) = (self.load_index()?, self.descendants.borrow_mut());
        if index.entry_count() == 0 {
            return Ok(None);
        }
        let (mut queue, mut seen) = (VecDeque::from([commit.id]), HashSet::new());
        while let Some(id) = queue.pop_front().filter(|_| seen.len() < MAX_DESCENDANTS) {
            for child in descendants.list_children(id)? {
                if !seen.insert(child.id) {
                    continue;
                }
                let has_change = index.has_change_to(child.tree);
                match has_change.then(|| self.find_range(&child)).transpose()?.flatten() {
                    Some(range) if self.is_in_range(commit, &range)? => return Ok(Some(range)),
                    // Any later chain starts after `commit` too.
                    Some(_) => {}
                    None => queue.push_back(child.id),
                }
            }
        }
        Ok(None)
    }
}
