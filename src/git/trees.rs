//! Tree listing, lookup, diffing and editing.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};

use bstr::{BString, ByteSlice};
use gix::objs::Kind;

use super::{Repo, from_gix_oid};
use crate::error::{Context, Result};
use crate::files;
use crate::model::ids::{BlobId, Oid, TreeId};

/// A tree with at least this many entries, such as a month with many tasks, is indexed after
/// `LOOKUPS_BEFORE_INDEXING` lookups.
const MIN_LARGE_TREE_ENTRIES: usize = 256;
const LOOKUPS_BEFORE_INDEXING: usize = 8;

/// The lookup count and the lazily built name index of a large tree.
#[derive(Clone, Default)]
pub(super) struct LargeTreeIndex {
    lookup_count: usize,
    entries_by_name: HashMap<BString, Entry>,
}

/// The file mode of a tree entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// A regular file.
    File,
    /// An executable file.
    Executable,
    /// A symbolic link.
    Symlink,
    /// A submodule's commit.
    Submodule,
    /// A directory.
    Tree,
}

/// A path, and the mode and object that it gets. `None` removes the path.
pub(super) type EntryEdit<'a> = (&'a str, Option<(Mode, Oid)>);

/// A tree entry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    /// The entry's name, or its full path if the function that returned it says so.
    pub name: BString,
    /// The file mode.
    pub mode: Mode,
    /// The object id.
    pub id: Oid,
}

impl Entry {
    /// Returns the blob id if the entry is a regular or executable file.
    pub(crate) fn blob_id(&self) -> Option<BlobId> {
        matches!(self.mode, Mode::File | Mode::Executable).then_some(BlobId(self.id))
    }

    /// Returns the tree id if the entry is a directory.
    pub(crate) fn tree_id(&self) -> Option<TreeId> {
        (self.mode == Mode::Tree).then_some(TreeId(self.id))
    }
}

/// A file, symlink or submodule that differs between two trees.
#[derive(Clone, Debug)]
pub(crate) struct TreeDiffEntry {
    /// The path relative to the root tree.
    pub path: BString,
    /// The entry in the old tree.
    pub old: Option<Entry>,
    /// The entry in the new tree.
    pub new: Option<Entry>,
}

/// Serializes `entries` as a tree object.
pub(super) fn encode_tree(mut entries: Vec<Entry>) -> Vec<u8> {
    // Git sorts a directory as if its name ended in a slash.
    fn sort_key(entry: &Entry) -> impl Iterator<Item = u8> + '_ {
        entry.name.iter().copied().chain((entry.mode == Mode::Tree).then_some(b'/'))
    }
    entries.sort_by(|a, b| sort_key(a).cmp(sort_key(b)));
    let mut bytes = Vec::new();
    for entry in entries {
        let mode = match entry.mode {
            Mode::File => "100644 ",
            Mode::Executable => "100755 ",
            Mode::Symlink => "120000 ",
            Mode::Submodule => "160000 ",
            Mode::Tree => "40000 ",
        };
        for part in [mode.as_bytes(), &entry.name, b"\0", entry.id.as_bytes()] {
            bytes.extend(part);
        }
    }
    bytes
}

pub(super) fn join_path(directory: &[u8], name: &[u8]) -> BString {
    if directory.is_empty() { name.into() } else { [directory, name].join(&b'/').into() }
}

impl Repo {
    /// Returns the direct entries of `tree`.
    pub(crate) fn list_entries(&self, tree: TreeId) -> Result<Vec<Entry>> {
        self.list_entries_matching(tree, |_| true)
    }

    /// Returns the direct entries of `tree` whose names satisfy `predicate`.
    pub(crate) fn list_entries_matching(
        &self,
        tree: TreeId,
        predicate: impl Fn(&[u8]) -> bool,
    ) -> Result<Vec<Entry>> {
        use gix::objs::tree::EntryKind;
        if tree == self.empty_tree() {
            return Ok(Vec::new());
        }
        let data = self.read_object(tree.0, Kind::Tree)?;
        let mut entries = Vec::new();
        for entry in gix::objs::TreeRefIter::from_bytes(&data, self.gix.object_hash()) {
            let entry = entry.context(format_args!("read tree {tree}"))?;
            if predicate(entry.filename) {
                let mode = match entry.mode.kind() {
                    EntryKind::Blob => Mode::File,
                    EntryKind::BlobExecutable => Mode::Executable,
                    EntryKind::Link => Mode::Symlink,
                    EntryKind::Commit => Mode::Submodule,
                    EntryKind::Tree => Mode::Tree,
                };
                entries.push(Entry {
                    name: entry.filename.into(),
                    mode,
                    id: from_gix_oid(entry.oid),
                });
            }
        }
        Ok(entries)
    }

    /// Returns the entry at `path` in `tree`.
    pub(crate) fn find_entry(&self, tree: TreeId, path: impl AsRef<[u8]>) -> Result<Option<Entry>> {
        let path = path.as_ref();
        let (name, subpath) =
            path.split_once_str("/").map_or((path, None), |(name, subpath)| (name, Some(subpath)));
        let entry = self.find_entry_by_name(tree, name)?;
        match (subpath, entry.as_ref().and_then(Entry::tree_id)) {
            (None, _) => Ok(entry),
            (Some(subpath), Some(directory)) => self.find_entry(directory, subpath),
            (Some(_), None) => Ok(None),
        }
    }

    fn find_entry_by_name(&self, tree: TreeId, name: &[u8]) -> Result<Option<Entry>> {
        let mut indexes = self.large_tree_indexes.borrow_mut();
        if let Some(tree_index) = indexes
            .get_mut(&tree)
            .filter(|tree_index| tree_index.lookup_count >= LOOKUPS_BEFORE_INDEXING)
        {
            if tree_index.entries_by_name.is_empty() {
                let entries = self.list_entries(tree)?.into_iter();
                tree_index.entries_by_name =
                    entries.map(|entry| (entry.name.clone(), entry)).collect();
            }
            return Ok(tree_index.entries_by_name.get(name.as_bstr()).cloned());
        }
        let entry_count = Cell::new(0);
        let mut matches = self.list_entries_matching(tree, |candidate| {
            entry_count.update(|entry_count| entry_count + 1);
            candidate == name
        })?;
        if entry_count.get() >= MIN_LARGE_TREE_ENTRIES {
            indexes.entry(tree).or_default().lookup_count += 1;
        }
        Ok(matches.pop())
    }

    /// Reads the file at `path` in `tree`. Fails if it exceeds the file size limit.
    pub(crate) fn read_file(
        &self,
        tree: TreeId,
        path: impl AsRef<[u8]>,
    ) -> Result<Option<Vec<u8>>> {
        let size_error = || files::size_limit_error(path.as_ref().as_bstr(), files::MAX_FILE_SIZE);
        let blob = self.find_entry(tree, &path)?.and_then(|entry| entry.blob_id());
        blob.map(|blob| {
            self.read_blob_with_limit(blob, files::MAX_FILE_SIZE)?.ok_or_else(size_error)
        })
        .transpose()
    }

    /// Lists every file, symlink and submodule in `tree` recursively. Each entry's `name` is its
    /// full path.
    pub(crate) fn list_files(&self, tree: TreeId) -> Result<Vec<Entry>> {
        let mut files = Vec::new();
        let mut pending_directories = vec![(BString::default(), tree)];
        while let Some((directory, tree)) = pending_directories.pop() {
            for entry in self.list_entries(tree)? {
                let name = join_path(&directory, &entry.name);
                match entry.tree_id() {
                    Some(tree) => pending_directories.push((name, tree)),
                    None => files.push(Entry { name, ..entry }),
                }
            }
        }
        files.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(files)
    }

    /// Returns the differences between `old` and `new` in path order. A rename appears as a
    /// deletion and an addition.
    pub(crate) fn diff_trees(&self, old: TreeId, new: TreeId) -> Result<Vec<TreeDiffEntry>> {
        self.diff_trees_matching(old, new, |_| true)
    }

    /// Returns the entries that `new` adds or modifies. Directories that exist only in `old` are
    /// not read.
    pub(crate) fn list_added_or_modified(
        &self,
        old: TreeId,
        new: TreeId,
    ) -> Result<Vec<TreeDiffEntry>> {
        self.diff_trees_matching(old, new, Option::is_some)
    }

    fn diff_trees_matching(
        &self,
        old: TreeId,
        new: TreeId,
        predicate: fn(&Option<Entry>) -> bool,
    ) -> Result<Vec<TreeDiffEntry>> {
        let mut differences = Vec::new();
        let mut pending_directories = vec![(BString::default(), old, new)];
        while let Some((directory, old, new)) =
            pending_directories.pop().filter(|(_, old, new)| old != new)
        {
            let mut pairs = BTreeMap::<BString, [Option<Entry>; 2]>::new();
            for (side, tree) in [old, new].into_iter().enumerate() {
                for entry in self.list_entries(tree)? {
                    let pair = pairs.entry(entry.name.clone()).or_default();
                    pair[side] = Some(entry);
                }
            }
            for (name, pair) in
                pairs.into_iter().filter(|(_, [old, new])| old != new && predicate(new))
            {
                let path = join_path(&directory, &name);
                let [old, new] = pair.each_ref().map(|side| {
                    side.as_ref().and_then(Entry::tree_id).unwrap_or(self.empty_tree())
                });
                if old != new {
                    pending_directories.push((path.clone(), old, new));
                }
                let [old, new] = pair.map(|side| side.filter(|entry| entry.mode != Mode::Tree));
                if old != new && predicate(&new) {
                    differences.push(TreeDiffEntry { path, old, new });
                }
            }
        }
        differences.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(differences)
    }

    /// Returns the paths that differ between `old` and `new`.
    pub(crate) fn list_changed_paths(&self, old: TreeId, new: TreeId) -> Result<Vec<String>> {
        Ok(self
            .diff_trees(old, new)?
            .iter()
            .map(|difference| difference.path.to_string())
            .collect())
    }

    /// Writes a copy of `tree` with `edits` applied; a `None` blob removes the path. Directories
    /// are created and removed as needed.
    pub(crate) fn edit_tree(
        &self,
        tree: TreeId,
        edits: &[(&str, Option<BlobId>)],
    ) -> Result<TreeId> {
        let to_edit =
            |&(path, blob): &(_, Option<BlobId>)| (path, blob.map(|id| (Mode::File, id.0)));
        self.edit_entries(tree, &Vec::from_iter(edits.iter().map(to_edit)), Self::write_object)
    }

    /// Like `edit_tree`, for entries of any mode. It writes to the private object store.
    pub(crate) fn edit_private_tree(
        &self,
        tree: TreeId,
        edits: &[EntryEdit<'_>],
    ) -> Result<TreeId> {
        self.edit_entries(tree, edits, Self::write_private_object)
    }

    pub(super) fn edit_entries(
        &self,
        tree: TreeId,
        edits: &[EntryEdit<'_>],
        write_object: fn(&Self, Kind, &[u8]) -> Result<Oid>,
    ) -> Result<TreeId> {
        let mut entries: BTreeMap<_, _> =
            self.list_entries(tree)?.into_iter().map(|e| (e.name.clone(), e)).collect();
        let mut edits_by_directory = BTreeMap::<&str, Vec<_>>::new();
        for &(path, entry) in edits {
            match (path.split_once('/'), entry) {
                (Some((directory, subpath)), _) => {
                    edits_by_directory.entry(directory).or_default().push((subpath, entry))
                }
                (None, Some((mode, id))) => {
                    entries.insert(path.into(), Entry { name: path.into(), mode, id });
                }
                (None, None) => drop(entries.remove(path.as_bytes())),
            }
        }
        for (name, edits) in edits_by_directory {
            let old =
                entries.get(name.as_bytes()).and_then(Entry::tree_id).unwrap_or(self.empty_tree());
            match self.edit_entries(old, &edits, write_object)? {
                new if new == old => {}
                new if new == self.empty_tree() => drop(entries.remove(name.as_bytes())),
                TreeId(id) => drop(
                    entries.insert(name.into(), Entry { name: name.into(), mode: Mode::Tree, id }),
                ),
            }
        }
        let bytes = encode_tree(entries.into_values().collect());
        if self.hash_object(Kind::Tree, &bytes)? == tree.0 {
            Ok(tree)
        } else {
            write_object(self, Kind::Tree, &bytes).map(TreeId)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::process;

    #[test]
    fn every_entry_of_large_directory_is_found() {
        let directory = tempfile::tempdir().unwrap();
        let run_git = |arguments: &[&str]| {
            let mut git = process::build_git_command(directory.path());
            process::read_stdout(git.args(arguments), b"", "run git").unwrap()
        };
        std::fs::create_dir(directory.path().join("wide")).unwrap();
        for n in 0..300 {
            std::fs::write(directory.path().join(format!("wide/{n}")), n.to_string()).unwrap();
        }
        run_git(&["init"]);
        run_git(&["add", "--force", "wide"]);
        let tree: TreeId = run_git(&["write-tree"]).to_str().unwrap().trim().parse().unwrap();
        let repo = Repo::open(directory.path()).unwrap();
        for n in 280..320 {
            let content = repo.read_file(tree, format!("wide/{n}")).unwrap();
            assert_eq!(content, (n < 300).then(|| n.to_string().into_bytes()));
        }
    }
}
