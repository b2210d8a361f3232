//! Attributes the lines of a file.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use bstr::BString;

use super::location::Provenance;
use super::owners::LineOwners;
use super::search::History;
use crate::error::Result;
use crate::git::{BlameHunk, Commit};
use crate::model::ids::CommitId;

/// What is known about the origin of a line.
#[derive(Clone, Debug)]
pub(crate) enum LineOrigin {
    /// The line is not committed.
    Uncommitted,
    /// The line is at least as old as the boundary of this shallow clone.
    ShallowBoundary,
    /// The commit matches no reviewed change.
    Unreviewed,
    /// The commit has several changes, and the evidence does not say which added the line.
    Ambiguous(Provenance),
    /// The change with this index added the line.
    Change(Provenance, usize),
}

/// The lines of a file that have one commit and one origin.
#[derive(Clone, Debug)]
pub(crate) struct LineGroup {
    /// The commit, or `None` for uncommitted lines.
    pub commit: Option<Commit>,
    /// The path of the file in `commit`.
    pub original_path: BString,
    /// The 1-based line numbers, in ascending order.
    pub lines: Vec<u32>,
    pub origin: LineOrigin,
}

impl LineGroup {
    /// Returns the first and the last line of each run of consecutive lines.
    pub(crate) fn list_ranges(&self) -> Vec<(u32, u32)> {
        let runs = self.lines.chunk_by(|line, next| line + 1 == *next);
        runs.map(|run| (run[0], run[run.len() - 1])).collect()
    }

    /// Returns whether the lines were reviewed on another base.
    pub(crate) fn is_same_patch(&self) -> bool {
        matches!(&self.origin, LineOrigin::Change(it, _) if it.location.is_same_patch())
    }
}

impl History<'_> {
    /// Groups `ranges` of `path`, at `commit` or in the work tree, by origin, newest first.
    pub(crate) fn attribute_lines(
        &self,
        path: &str,
        ranges: &[RangeInclusive<u32>],
        commit: Option<CommitId>,
    ) -> Result<Vec<LineGroup>> {
        let (mut commit_hunks, mut positions) = (Vec::<Vec<BlameHunk>>::new(), HashMap::new());
        for hunk in self.project.repo.blame_file(path, ranges, commit)? {
            let key = (hunk.commit, hunk.original_path.clone());
            let position = *positions.entry(key).or_insert(commit_hunks.len());
            commit_hunks.resize_with(commit_hunks.len().max(position + 1), Vec::new);
            commit_hunks[position].push(hunk);
        }
        let mut groups = Vec::new();
        for mut hunks in commit_hunks {
            hunks.sort_by_key(|hunk| hunk.lines.start);
            groups.extend(self.attribute_hunks(&hunks)?);
        }
        Ok(groups)
    }

    /// Groups `hunks`, which have the same commit and original path, by origin.
    fn attribute_hunks(&self, hunks: &[BlameHunk]) -> Result<Vec<LineGroup>> {
        let (repo, path) = (&self.project.repo, &hunks[0].original_path);
        let commit = hunks[0].commit.map(|id| repo.read_commit(id)).transpose()?;
        let lines = Vec::from_iter(hunks.iter().flat_map(|hunk| hunk.lines.clone()));
        let build_group = |lines, origin| LineGroup {
            commit: commit.clone(),
            original_path: path.clone(),
            lines,
            origin,
        };
        let Some(commit) = &commit else {
            return Ok(vec![build_group(lines, LineOrigin::Uncommitted)]);
        };
        let provenance = match self.attribute_commit(commit.id)? {
            Some(provenance) => provenance,
            None if self.is_shallow_boundary(commit.id) => {
                return Ok(vec![build_group(lines, LineOrigin::ShallowBoundary)]);
            }
            None => return Ok(vec![build_group(lines, LineOrigin::Unreviewed)]),
        };
        if provenance.changes.len() == 1 {
            return Ok(vec![build_group(lines, LineOrigin::Change(provenance, 0))]);
        }
        let original_lines =
            hunks.iter().flat_map(|hunk| (hunk.original_start - 1..).take(hunk.lines.len()));
        let owners = match LineOwners::load(self.project, &provenance)? {
            Some(owners) => owners.find_owners(repo, commit.tree, path, original_lines)?,
            None => vec![None; lines.len()],
        };
        let newest_first = (0..provenance.changes.len()).rev().map(Some).chain([None]);
        let build_owner_group = |owner: Option<usize>| {
            let owned = lines.iter().zip(&owners).filter(|(_, it)| **it == owner);
            let owned = Vec::from_iter(owned.map(|(line, _)| *line));
            let build_origin = || match owner {
                Some(index) => LineOrigin::Change(provenance.clone(), index),
                None => LineOrigin::Ambiguous(provenance.clone()),
            };
            (!owned.is_empty()).then(|| build_group(owned, build_origin()))
        };
        Ok(newest_first.filter_map(build_owner_group).collect())
    }

    /// Returns the files that the change `index` of `provenance` is known to add or modify.
    pub(crate) fn list_changed_paths(
        &self,
        provenance: &Provenance,
        index: usize,
    ) -> Result<Vec<String>> {
        if provenance.changes.len() > 1 {
            let owners = LineOwners::load(self.project, provenance)?;
            return Ok(owners.map_or_default(|owners| owners.list_owned_paths(index)));
        }
        let local = provenance.location.local;
        let files = self.project.repo.list_added_or_modified(local.base, local.tree)?;
        Ok(files.iter().map(|file| file.path.to_string()).collect())
    }
}
