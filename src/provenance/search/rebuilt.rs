//! Locates a squashed or rebased commit by applying its patch to each base that was reviewed.
//!
//! If the result has the id of a reviewed tree, the patch is the reviewed one. This needs neither
//! the original commits nor a patch record.

use std::cell::OnceCell;
use std::collections::HashSet;

use super::History;
use crate::error::Result;
use crate::git::Commit;
use crate::model::ids::{Change, TreeId};
use crate::provenance::location::Location;

/// The maximum number of ancestors that are searched for reviewed bases.
const MAX_ANCESTORS: usize = 5000;
/// The maximum number of bases to which the commit's own patch is applied.
const MAX_BASES: usize = 500;
/// The maximum number of times that the patch of several commits is applied.
const MAX_RANGE_ATTEMPTS: usize = 2000;
/// The maximum number of commits on each side that count as part of the same rebase.
const MAX_REBASED_NEIGHBORS: usize = 30;
/// The maximum difference between the commit times of neighbors in one rebase.
const MAX_REBASE_GAP_SECONDS: u64 = 60;

impl History<'_> {
    /// Returns the commits that one rebase may have written together with `commit`, oldest first,
    /// and the index of `commit` among them.
    fn list_rebased_commits(&self, commit: &Commit) -> Result<(Vec<Commit>, usize)> {
        let (repo, index) = (&self.project.repo, self.load_index()?);
        let is_same_rebase = |neighbor: &Commit, member: &Commit| {
            (neighbor.parents.len(), member.parents.len()) == (1, 1)
                && neighbor.committer == member.committer
                && neighbor.commit_time.abs_diff(member.commit_time) <= MAX_REBASE_GAP_SECONDS
                && !index.has_change_to(neighbor.tree)
                && !self.is_shallow_boundary(neighbor.id)
        };
        let mut commits = vec![commit.clone()];
        while commits.len() <= MAX_REBASED_NEIGHBORS {
            let parent = repo.read_commit(commits[0].parents[0])?;
            if !is_same_rebase(&parent, &commits[0]) {
                break;
            }
            commits.insert(0, parent);
        }
        let position = commits.len() - 1;
        while commits.len() <= position + MAX_REBASED_NEIGHBORS {
            let last = &commits[commits.len() - 1];
            let children = self.descendants.borrow_mut().list_children(last.id)?;
            let Some(child) = children.into_iter().find(|it| is_same_rebase(it, last)) else {
                break;
            };
            commits.push(child);
        }
        Ok((commits, position))
    }

    /// Finds the reviewed changes whose patch is that of `commit`, or of a range that contains it.
    pub(super) fn locate_rebuilt_tree(&self, commit: &Commit) -> Result<Option<Location>> {
        let (repo, index) = (&self.project.repo, self.load_index()?);
        let Some(&parent) = commit.parents.first().filter(|_| index.entry_count() > 0) else {
            return Ok(None);
        };
        let (commits, position) = self.list_rebased_commits(commit)?;
        // `trees[n]` is the tree before `commits[n]`, and `trees[n + 1]` its own.
        let mut trees = vec![repo.read_tree_id(commits[0].parents[0])?];
        trees.extend(commits.iter().map(|commit| commit.tree));
        let ends = position + 1..trees.len();
        let ranges = (0..=position).flat_map(|start| ends.clone().map(move |end| (start, end)));
        let mut ranges = Vec::from_iter(ranges.map(|(start, end)| (start, end, OnceCell::new())));
        ranges.sort_by_key(|(start, end, _)| end - start);

        let (mut seen_trees, mut base_count, mut range_attempts) = (HashSet::new(), 0, 0);
        for ancestor in repo.walk_commits(&[parent], &[])?.take(MAX_ANCESTORS) {
            let base = ancestor?.tree;
            // A change that ends at a later ancestor was merged as it is.
            if !seen_trees.insert(base)
                || index.iter_trees_from(base).all(|tree| seen_trees.contains(&tree))
            {
                continue;
            }
            for (start, end, differences) in &ranges {
                if trees[*start..*end].contains(&base) {
                    continue;
                }
                range_attempts += usize::from(end - start > 1);
                if end - start > 1 && range_attempts > MAX_RANGE_ATTEMPTS {
                    break;
                }
                let differences =
                    differences.get_or_init(|| repo.diff_trees(trees[*start], trees[*end]));
                let differences = differences.as_ref().map_err(Clone::clone)?;
                let tree = repo.apply_differences(differences, base, false)?;
                if let Some(tree) = tree.filter(|tree| *tree != base && index.has_change_to(*tree))
                    && let Some(location) = self.narrow_range(
                        &commits[*start..*end],
                        position - start,
                        Change { base, tree },
                    )?
                {
                    return Ok(Some(location));
                }
            }
            base_count += 1;
            if base_count == MAX_BASES {
                break;
            }
        }
        Ok(None)
    }

    /// Returns the shortest part of `commits`, whose patch is that of `span`, that contains the
    /// commit at `position` and has the patch of whole reviewed changes.
    fn narrow_range(
        &self,
        commits: &[Commit],
        position: usize,
        span: Change,
    ) -> Result<Option<Location>> {
        let repo = &self.project.repo;
        let Some(chain) = self.chains.find_span_chain(span)? else { return Ok(None) };
        let mut chain_trees = vec![span.base];
        chain_trees.extend(chain.iter().map(|reviewed| reviewed.change.tree));
        let first_tree = repo.read_tree_id(commits[0].parents[0])?;
        // For a local tree, the index in `chain_trees` of its counterpart on the reviewed base.
        let find_chain_index = |tree: TreeId| -> Result<_> {
            let rebuilt =
                repo.apply_differences(&repo.diff_trees(first_tree, tree)?, span.base, false)?;
            Ok(chain_trees.iter().position(|tree| Some(*tree) == rebuilt))
        };
        let (mut base_commit, mut base_tree, mut base_index) =
            (commits[0].parents[0], first_tree, 0);
        for (index, commit) in commits.iter().enumerate() {
            let Some(chain_index) = find_chain_index(commit.tree)? else { continue };
            if index < position {
                (base_commit, base_tree, base_index) = (commit.id, commit.tree, chain_index);
                continue;
            }
            return Ok((base_index < chain_index).then(|| Location {
                base_commit: Some(base_commit),
                last_commit: commit.id,
                local: Change { base: base_tree, tree: commit.tree },
                reviewed: Change { base: chain_trees[base_index], tree: chain_trees[chain_index] },
                base_shift: Some(Change { base: span.base, tree: first_tree }),
            }));
        }
        Ok(None)
    }
}
