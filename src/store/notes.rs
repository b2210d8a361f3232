//! Per-tree notes, in the layout that `git notes` reads.

use std::collections::BTreeSet;
use std::rc::Rc;

use bstr::ByteSlice;

use super::note_paths::find_note_blobs;
use super::{Edits, MAX_RECORD_FILE_BYTES, Namespace, Store};
use crate::error::Result;
use crate::git::TreeDiffEntry;
use crate::model::ids::TreeId;
use crate::model::record::{Record, Records};

impl Store {
    /// Returns the records about `tree`, including untrusted records.
    pub(crate) fn read_note(&self, tree: TreeId) -> Result<Records> {
        let mut records = self.read_unfiltered_note(tree)?;
        records.retain(|record| !record.is_legacy_veto());
        Ok(records)
    }

    /// Like `read_note`, and includes the records that only release 0.1.0 acts on.
    pub(crate) fn read_unfiltered_note(&self, tree: TreeId) -> Result<Records> {
        let mut records = self.read_records(Namespace::Notes, &tree.to_string())?;
        records.retain(|record| record.tree() == Some(tree));
        Ok(records)
    }

    /// Adds each of `records` to the note of the tree that it references.
    pub(crate) fn add_notes(&self, records: &[Rc<Record>]) -> Result<()> {
        let mut edits = Edits::default();
        for record in records {
            edits.add_records(
                record.tree().expect("only records about a tree go in notes").to_string(),
                [record],
            );
        }
        self.commit_edits(Namespace::Notes, &edits, "Record evidence")?;
        self.rebuild_notes_view();
        Ok(())
    }

    /// Returns whether `notes_tree` contains a note for `tree`.
    pub(crate) fn has_note(&self, notes_tree: TreeId, tree: TreeId) -> Result<bool> {
        Ok(!find_note_blobs(&self.repo, notes_tree, &tree.to_string())?.is_empty())
    }

    /// Returns whether the notes tree `new` adds or modifies the note for `tree` relative to `old`.
    pub(crate) fn has_added_note(&self, old: TreeId, new: TreeId, tree: TreeId) -> Result<bool> {
        let [old, new] =
            [old, new].map(|notes| find_note_blobs(&self.repo, notes, &tree.to_string()));
        let old = old?;
        Ok(new?.iter().any(|blob| !old.contains(blob)))
    }

    /// Returns the trees whose notes differ between the notes trees `old` and `new`.
    pub(crate) fn list_trees_with_changed_notes(
        &self,
        old: TreeId,
        new: TreeId,
    ) -> Result<BTreeSet<TreeId>> {
        Ok(parse_annotated_tree_ids(&self.repo.diff_trees(old, new)?))
    }

    /// Returns the content of each note that the notes tree `new` adds or modifies relative to `old`,
    /// or of all its notes if `old` is `None` or was pruned. Verifies no signature.
    pub(super) fn read_added_notes(
        &self,
        old: Option<TreeId>,
        new: TreeId,
    ) -> Result<impl Iterator<Item = (TreeId, Vec<u8>)>> {
        let empty_tree = self.repo.empty_tree();
        let files = (self.repo.list_added_or_modified(old.unwrap_or(empty_tree), new))
            .or_else(|_| self.repo.list_added_or_modified(empty_tree, new))?;
        // An unreadable note fails only the commands that evaluate its tree.
        Ok(files.into_iter().filter_map(|file| {
            let blob = file.new.as_ref()?.blob_id()?;
            let bytes = self.repo.read_blob_with_limit(blob, MAX_RECORD_FILE_BYTES).ok()??;
            Some((parse_annotated_tree_id(&file)?, bytes))
        }))
    }

    /// Returns the trees whose notes `new` adds or modifies relative to `old`.
    pub(crate) fn list_trees_with_added_notes(
        &self,
        old: TreeId,
        new: TreeId,
    ) -> Result<BTreeSet<TreeId>> {
        Ok(parse_annotated_tree_ids(&self.repo.list_added_or_modified(old, new)?))
    }
}

fn parse_annotated_tree_ids(files: &[TreeDiffEntry]) -> BTreeSet<TreeId> {
    files.iter().filter_map(parse_annotated_tree_id).collect()
}

fn parse_annotated_tree_id(file: &TreeDiffEntry) -> Option<TreeId> {
    file.path.replace("/", "").to_str().ok()?.parse().ok()
}
