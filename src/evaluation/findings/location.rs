//! Follows a line from one tree to another.

use std::collections::HashMap;

use bstr::BString;

use crate::error::Result;
use crate::gate::source_files::{detect_renames, read_source};
use crate::git::map_line;
use crate::model::ids::{Change, TreeId};
use crate::project::Project;

/// A path and a line in the target tree.
pub(crate) struct Location {
    pub path: String,
    pub line: Option<u32>,
    /// Whether the line or, without one, the file is the same in both trees.
    pub is_unchanged: bool,
}

/// Maps locations in other trees to one target tree.
pub(crate) struct LineTracker<'p> {
    project: &'p Project,
    target: TreeId,
    /// For each source tree, the old path of each renamed file by its new path.
    renames_by_tree: HashMap<TreeId, HashMap<BString, BString>>,
}

impl<'p> LineTracker<'p> {
    pub(crate) fn new(project: &'p Project, target: TreeId) -> Self {
        Self { project, target, renames_by_tree: HashMap::new() }
    }

    /// Returns where `line` of `path` in `source` is in the target. The location stays as it is if
    /// the file was deleted, or if this clone lacks `source`.
    pub(crate) fn track_line(&mut self, source: TreeId, path: &str, line: Option<u32>) -> Location {
        let is_unchanged = source == self.target;
        let location = (!is_unchanged && !path.is_empty())
            .then(|| self.find_location(source, path, line).ok().flatten());
        location.flatten().unwrap_or_else(|| Location { path: path.into(), line, is_unchanged })
    }

    fn find_location(
        &mut self,
        source: TreeId,
        path: &str,
        line: Option<u32>,
    ) -> Result<Option<Location>> {
        let repo = &*self.project.repo;
        let Some(old) = repo.find_entry(source, path)? else { return Ok(None) };
        let new_path = match repo.find_entry(self.target, path)? {
            Some(_) => Some(path.to_owned()),
            None => self.find_renamed_path(source, path)?,
        };
        let Some(path) = new_path else { return Ok(None) };
        let new = repo.find_entry(self.target, &path)?;
        let is_unchanged = new.as_ref().is_some_and(|new| new.id == old.id);
        let Some(line) = line.filter(|_| !is_unchanged) else {
            return Ok(Some(Location { path, line, is_unchanged }));
        };
        let old = read_source(repo, &path, Some(old))?.unwrap_or_default();
        let new = read_source(repo, &path, new)?.unwrap_or_default();
        let (line, is_unchanged) = map_line(&old, &new, line);
        Ok(Some(Location { path, line: Some(line), is_unchanged }))
    }

    fn find_renamed_path(&mut self, source: TreeId, old_path: &str) -> Result<Option<String>> {
        if !self.renames_by_tree.contains_key(&source) {
            let differences = self.project.repo.diff_trees(source, self.target)?;
            let change = Change { base: source, tree: self.target };
            self.project.repo.persist_snapshot(source)?;
            self.renames_by_tree
                .insert(source, detect_renames(self.project, change, &differences)?);
        }
        let mut renames = self.renames_by_tree[&source].iter();
        Ok(renames.find(|(_, old)| *old == old_path).map(|(new, _)| new.to_string()))
    }
}
