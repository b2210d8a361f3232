//! Removes the files that a run of tests has left in the checkout.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::files::{list_directory, read_modified_time};
use crate::mutation::executor::interface::Workspace;

/// Caches that are keyed by content, and expensive to fill again.
const KEPT_NAMES: [&str; 4] = ["__pycache__", "node_modules", ".venv", "target"];

/// The entries that the directories of tracked files had before any test ran.
#[derive(Default)]
pub(super) struct DirectorySnapshot {
    /// Each directory, with its modification time at the last cleanup.
    directories: Vec<(PathBuf, Option<SystemTime>)>,
    entries: BTreeSet<PathBuf>,
}

impl DirectorySnapshot {
    pub(super) fn take(workspace: &Workspace) -> Self {
        let parents = workspace.paths.iter().flat_map(|path| Path::new(path).ancestors().skip(1));
        let mut snapshot = Self::default();
        for parent in BTreeSet::from_iter(parents) {
            let directory = workspace.root.join(parent);
            snapshot.entries.extend(list_directory(&directory));
            let modified_time = read_modified_time(&directory);
            snapshot.directories.push((directory, modified_time));
        }
        snapshot
    }

    /// Removes the entries that the snapshot lacks.
    pub(super) fn remove_new_entries(&mut self) {
        for (directory, last_time) in &mut self.directories {
            // A timestamp can stay equal if two changes are within one clock tick.
            let is_recent =
                last_time.is_some_and(|time| time.elapsed().is_ok_and(|age| age.as_secs() < 2));
            if read_modified_time(directory) == *last_time && !is_recent || directory.is_symlink() {
                continue;
            }
            for path in list_directory(directory) {
                if !self.entries.contains(&path)
                    && !KEPT_NAMES.iter().any(|name| path.ends_with(name))
                {
                    let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
                }
            }
            *last_time = read_modified_time(directory);
        }
    }
}
