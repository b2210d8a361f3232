//! Loads both versions of each changed file.

use std::collections::HashSet;

use crate::error::Result;
use crate::gate::source_files::{detect_renames, read_source};
use crate::git::{self, Entry};
use crate::integrity::ChangedFile;
use crate::project::test_files::TestFiles;
use crate::task::context::ChangeContext;

/// Returns the files that the change adds, modifies, renames or deletes.
pub(super) fn load_changed_files(
    context: &ChangeContext<'_>,
    test_files: &TestFiles<'_>,
) -> Result<Vec<ChangedFile>> {
    let (repo, change) = (&*context.project.repo, context.change());
    let differences = repo.diff_trees(change.base, change.tree)?;
    let renames = detect_renames(context.project, change, &differences)?;
    let renamed_paths: HashSet<_> = renames.values().collect();
    let read_text = |path: &str, entry: Option<Entry>| -> Result<Option<String>> {
        entry.map(|entry| Ok(read_source(repo, path, Some(entry))?.unwrap_or_default())).transpose()
    };
    let mut files = Vec::new();
    for difference in differences {
        if difference.new.is_none() && renamed_paths.contains(&difference.path) {
            continue;
        }
        let path = difference.path.to_string();
        let old_path = renames.get(&difference.path).map(ToString::to_string);
        let old_entry = match &old_path {
            Some(old_path) => repo.find_entry(change.base, old_path)?,
            None => difference.old,
        };
        let tree = if difference.new.is_some() { change.tree } else { change.base };
        let (old_text, new_text) =
            (read_text(&path, old_entry)?, read_text(&path, difference.new)?);
        let [old, new] = [&old_text, &new_text].map(|text| text.as_deref().unwrap_or_default());
        let (added_lines, is_test) =
            (git::compute_added_lines(old, new), test_files.is_test(tree, &path)?);
        files.push(ChangedFile { path, old_path, old_text, new_text, added_lines, is_test });
    }
    Ok(files)
}
