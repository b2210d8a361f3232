//! Determines which change of a chain added each line of the chain's patch.

use bstr::BString;

use super::location::Provenance;
use super::patch::Patch;
use crate::error::Result;
use crate::git::{Entry, Repo, TreeDiffEntry, compute_hunks, find_old_index};
use crate::model::ids::{Change, TreeId};
use crate::model::record::Body;
use crate::project::Project;

/// The maximum number of changed files whose subsets are tried as a missing tree.
const MAX_SUBSET_FILES: usize = 10;
/// The maximum number of deleted files that are compared with an added file.
const MAX_RENAME_CANDIDATES: usize = 20;

/// For each added line of a patch, the index of the change that added it, if that is known.
type Owners = Vec<Option<usize>>;

/// Returns the deleted file among `differences` that has most of the lines of `new_text`, if it has
/// at least half.
fn find_rename_source<'d>(
    repo: &Repo,
    differences: &'d [TreeDiffEntry],
    new: &Entry,
    new_text: &[u8],
) -> Result<Option<&'d TreeDiffEntry>> {
    let deleted = differences.iter().filter(|difference| difference.new.is_none());
    let is_identical = |it: &&TreeDiffEntry| it.old.as_ref().is_some_and(|old| old.id == new.id);
    if let Some(identical) = deleted.clone().find(is_identical) {
        return Ok(Some(identical));
    }
    let (mut source, mut max_added_count) =
        (None, memchr::memchr_iter(b'\n', new_text).count() / 2);
    for candidate in deleted.take(MAX_RENAME_CANDIDATES) {
        let Some(old_text) = repo.read_diffable(candidate.old.as_ref())? else { continue };
        let added_count = compute_hunks(&old_text, new_text).iter().map(|it| it.new.len()).sum();
        if added_count <= max_added_count {
            (source, max_added_count) = (Some(candidate), added_count);
        }
    }
    Ok(source)
}

/// Follows each added line of `patch` back through `changes`, whose trees must be readable.
pub(super) fn trace_owners(repo: &Repo, patch: &Patch, changes: &[Change]) -> Result<Owners> {
    let diffs = changes.iter().map(|change| repo.diff_trees(change.base, change.tree));
    let diffs = diffs.collect::<Result<Vec<_>>>()?;
    let mut owners = Owners::new();
    for (path, added_lines) in &patch.files {
        let mut path: &BString = path;
        // The position in `owners` and the current index of each line that has no owner yet.
        let mut pending = Vec::from_iter((owners.len()..).zip(added_lines.iter().copied()));
        owners.resize(owners.len() + added_lines.len(), None);
        for (change_index, differences) in diffs.iter().enumerate().rev() {
            let Ok(index) = differences.binary_search_by(|it| it.path.cmp(path)) else { continue };
            let mut source = &differences[index];
            let Some(new) = source.new.as_ref().filter(|_| !pending.is_empty()) else { break };
            let Some(new_text) = repo.read_diffable(Some(new))? else { break };
            if source.old.is_none() {
                source = find_rename_source(repo, differences, new, &new_text)?.unwrap_or(source);
            }
            let Some(old_text) = repo.read_diffable(source.old.as_ref())? else { break };
            let hunks = compute_hunks(&old_text, &new_text);
            pending.retain_mut(|(position, line)| {
                let old_line = find_old_index(&hunks, *line);
                owners[*position] = old_line.is_none().then_some(change_index);
                old_line.map(|old_line| *line = old_line).is_some()
            });
            path = &source.path;
        }
    }
    Ok(owners)
}

/// Rebuilds the missing trees of `changes`, which lead across `span`, as far as the changes modify
/// different files. Returns whether all trees are then readable.
fn rebuild_trees(repo: &Repo, span: Change, changes: &[Change]) -> Result<bool> {
    let mut missing = Vec::from_iter(changes.iter().map(|change| change.tree));
    missing.retain(|tree| *tree != span.tree && !repo.has_tree(*tree));
    let differences = repo.diff_trees(span.base, span.tree)?;
    let subset_count =
        if differences.len() > MAX_SUBSET_FILES { 0 } else { 1 << differences.len() };
    for mask in 1..subset_count {
        if missing.is_empty() {
            break;
        }
        let subset = differences.iter().enumerate().filter(|(index, _)| mask >> index & 1 == 1);
        let subset = Vec::from_iter(subset.map(|(_, difference)| difference.clone()));
        let tree = repo.apply_differences(&subset, span.base, false)?;
        if let Some(index) = missing.iter().position(|it| Some(*it) == tree) {
            repo.apply_differences(&subset, span.base, true)?;
            missing.swap_remove(index);
        }
    }
    Ok(missing.is_empty())
}

/// Returns the owners that a patch record states for `patch`.
fn read_recorded_owners(
    project: &Project,
    provenance: &Provenance,
    patch: &Patch,
) -> Result<Option<Owners>> {
    let span = provenance.location.reviewed;
    let trees = Vec::from_iter(provenance.changes.iter().map(|it| it.change.tree));
    Ok(project.store.read_note(span.tree)?.iter().find_map(|record| {
        let Body::Patch(recorded) = record.body() else { return None };
        let line_count: usize = recorded.line_runs.iter().map(|(count, _)| *count as usize).sum();
        let is_applicable = (record.is_trusted() || !provenance.is_trusted())
            && (recorded.change, &recorded.parts) == (span, &trees)
            && recorded.digest == patch.digest.to_string()
            && line_count == patch.added_line_count();
        let expand_run = |&(count, owner): &(u32, Option<usize>)| {
            std::iter::repeat_n(owner.filter(|owner| *owner < trees.len()), count as usize)
        };
        is_applicable.then(|| recorded.line_runs.iter().flat_map(expand_run).collect())
    }))
}

/// The owner of each line that a chain of several changes added.
pub(super) struct LineOwners {
    /// The tree that the line indexes of `patch` refer to.
    tree: TreeId,
    patch: Patch,
    owners: Owners,
}

impl LineOwners {
    /// Returns `None` if the evidence does not determine the owners.
    pub(super) fn load(project: &Project, provenance: &Provenance) -> Result<Option<Self>> {
        let (repo, location) = (&*project.repo, &provenance.location);
        let (mut span, reviewed) = (location.local, location.reviewed);
        if let Some(shift) = location.base_shift {
            for tree in [span.base, span.tree] {
                repo.apply_differences(&repo.diff_trees(shift.tree, tree)?, shift.base, true)?;
            }
        }
        if repo.has_tree(reviewed.base) && repo.has_tree(reviewed.tree) {
            span = reviewed;
        }
        let Some(patch) = Patch::compute(repo, span)? else { return Ok(None) };
        let changes = Vec::from_iter(provenance.changes.iter().map(|it| it.change));
        let owners = match read_recorded_owners(project, provenance, &patch)? {
            Some(owners) => owners,
            None if span == reviewed && rebuild_trees(repo, span, &changes)? => {
                trace_owners(repo, &patch, &changes)?
            }
            None => return Ok(None),
        };
        Ok(Some(Self { tree: span.tree, patch, owners }))
    }

    /// Returns the owner of each of the 0-based `lines` of `path` in `tree`.
    pub(super) fn find_owners(
        &self,
        repo: &Repo,
        tree: TreeId,
        path: &[u8],
        lines: impl Iterator<Item = u32>,
    ) -> Result<Owners> {
        let read_text = |tree| repo.read_diffable(repo.find_entry(tree, path)?.as_ref());
        let texts = read_text(self.tree)?.zip(read_text(tree)?);
        let hunks = texts.map(|(old, new)| compute_hunks(&old, &new));
        let find_owner = |line| {
            let line = find_old_index(hunks.as_ref()?, line)?;
            self.owners[self.patch.find_line_position(path, line)?]
        };
        Ok(lines.map(find_owner).collect())
    }

    /// Returns the paths to which the change `owner` added a line.
    pub(super) fn list_owned_paths(&self, owner: usize) -> Vec<String> {
        let mut owners = self.owners.iter();
        let is_owned = |(_, lines): &&(BString, Vec<u32>)| {
            owners.by_ref().take(lines.len()).filter(|it| **it == Some(owner)).count() > 0
        };
        self.patch.files.iter().filter(is_owned).map(|(path, _)| path.to_string()).collect()
    }
}
