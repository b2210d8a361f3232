//! An index of the changes that the notes mention, for a lookup by base or by patch digest.
//!
//! Signatures are not verified, so an entry is only a hint to read the note.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::{MAX_RECORD_FILE_BYTES, Namespace, Store};
use crate::error::Result;
use crate::model::ids::{BlobId, Change, Oid, TreeId};
use crate::parallel;

/// The record kinds that are indexed, as they appear in a line.
const INDEXED_KINDS: [&str; 4] =
    [r#""kind":"verdict""#, r#""kind":"acceptance""#, r#""kind":"waiver""#, r#""kind":"patch""#];

#[derive(Deserialize)]
struct IndexedFields {
    base: TreeId,
    tree: TreeId,
    digest: Option<Oid>,
}

/// Sorted tables. Entries are only added.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ChangeIndex {
    /// The tree of each notes ref when it was last indexed.
    indexed_tips: BTreeMap<String, TreeId>,
    /// The base and the tree of each review decision.
    changes: Vec<(TreeId, TreeId)>,
    /// The tree of each review decision.
    trees: Vec<TreeId>,
    /// The digest, the base and the tree of each patch record.
    patches: Vec<(Oid, TreeId, TreeId)>,
}

fn sort_unique<T: Ord>(table: &mut Vec<T>) {
    table.sort_unstable();
    table.dedup();
}

impl ChangeIndex {
    pub(crate) fn entry_count(&self) -> usize {
        self.changes.len() + self.patches.len()
    }

    /// Returns whether a reviewed change ends at `tree`.
    pub(crate) fn has_change_to(&self, tree: TreeId) -> bool {
        self.trees.binary_search(&tree).is_ok()
    }

    /// Iterates over the trees at which the reviewed changes from `base` end.
    pub(crate) fn iter_trees_from(&self, base: TreeId) -> impl Iterator<Item = TreeId> {
        let start = self.changes.partition_point(|change| change.0 < base);
        self.changes[start..].iter().take_while(move |it| it.0 == base).map(|it| it.1)
    }

    /// Returns the changes whose patch has `digest`.
    pub(crate) fn list_patches(&self, digest: Oid) -> Vec<Change> {
        let start = self.patches.partition_point(|patch| patch.0 < digest);
        let patches = self.patches[start..].iter().take_while(|patch| patch.0 == digest);
        patches.map(|&(_, base, tree)| Change { base, tree }).collect()
    }
}

impl Store {
    /// Loads the index, and adds the notes that changed since it was stored.
    pub(crate) fn load_change_index(&self) -> Result<ChangeIndex> {
        let cache = self.repo.open_cache("changes", "");
        let mut index: ChangeIndex = cache.load_value().unwrap_or_default();
        let mut blobs = Vec::<BlobId>::new();
        for ref_tip in self.list_ref_tips(Namespace::Notes)? {
            let old_tree = index.indexed_tips.insert(ref_tip.name, ref_tip.tree);
            if old_tree == Some(ref_tip.tree) {
                continue;
            }
            let old_tree = old_tree.filter(|tree| self.repo.has_object(tree.0));
            let old_tree = old_tree.unwrap_or(self.repo.empty_tree());
            let files = self.repo.list_added_or_modified(old_tree, ref_tip.tree)?;
            blobs.extend(files.iter().filter_map(|file| file.new.as_ref()?.blob_id()));
        }
        if blobs.is_empty() {
            return Ok(index);
        }
        sort_unique(&mut blobs);
        let read_blob = self.repo.create_blob_reader();
        let parse_note = |blob: &BlobId| -> Result<Vec<IndexedFields>> {
            let note = read_blob(*blob, MAX_RECORD_FILE_BYTES)?.unwrap_or_default();
            let is_indexed = |line: &&[u8]| INDEXED_KINDS.iter().any(|it| line.contains_str(it));
            let lines = note.lines().filter(is_indexed);
            Ok(lines.filter_map(|line| serde_json::from_slice(line).ok()).collect())
        };
        for note in parallel::map(&blobs, 64, parse_note) {
            for IndexedFields { base, tree, digest } in note? {
                match digest {
                    _ if base == tree => {}
                    Some(digest) => index.patches.push((digest, base, tree)),
                    None => {
                        index.changes.push((base, tree));
                        index.trees.push(tree);
                    }
                }
            }
        }
        sort_unique(&mut index.changes);
        sort_unique(&mut index.trees);
        sort_unique(&mut index.patches);
        cache.save_value(&index);
        Ok(index)
    }
}
