//! Applies a change to another tree in memory, without a subprocess.

use bstr::ByteSlice;
use gix::objs::Kind;

use super::hunks::apply_diff;
use super::{Entry, Repo, TreeDiffEntry};
use crate::error::Result;
use crate::model::ids::TreeId;

/// The size above which a file is compared only by its id.
const MAX_DIFFED_BYTES: u64 = 2 << 20;

impl Repo {
    /// Returns the content of `entry`, which is empty for `None`. Returns `None` if it is not a
    /// file or is too large to diff.
    pub(crate) fn read_diffable(&self, entry: Option<&Entry>) -> Result<Option<Vec<u8>>> {
        match entry.map(Entry::blob_id) {
            None => Ok(Some(Vec::new())),
            Some(None) => Ok(None),
            Some(Some(blob)) => self.read_blob_with_limit(blob, MAX_DIFFED_BYTES),
        }
    }

    /// Returns the tree that results from applying `differences` to `target`, or `None` if one of
    /// them does not apply. The tree is readable, in this process, only if `keep_trees` is set.
    pub(crate) fn apply_differences(
        &self,
        differences: &[TreeDiffEntry],
        target: TreeId,
        keep_trees: bool,
    ) -> Result<Option<TreeId>> {
        let mut edits = Vec::new();
        for TreeDiffEntry { path, old, new } in differences {
            let Ok(path) = path.to_str() else { return Ok(None) };
            let current = self.find_entry(target, path)?.filter(|it| it.tree_id().is_none());
            if current == *old {
                edits.push((path, new.as_ref().map(|entry| (entry.mode, entry.id))));
                continue;
            }
            let (Some(old), Some(new), Some(current)) = (old, new, &current) else {
                return Ok(None);
            };
            let [old_text, new_text, current_text] =
                [old, new, current].map(|entry| self.read_diffable(Some(entry)));
            let texts = old_text?.zip(new_text?).zip(current_text?);
            let Some(text) =
                texts.and_then(|((old, new), current)| apply_diff(&old, &new, &current))
            else {
                return Ok(None);
            };
            let mode = if old.mode == new.mode { current.mode } else { new.mode };
            let id = if keep_trees {
                self.store_in_memory(Kind::Blob, text)?
            } else {
                self.hash_object(Kind::Blob, &text)?
            };
            edits.push((path, Some((mode, id))));
        }
        let tree = if keep_trees {
            self.edit_entries(target, &edits, |repo, kind, data| {
                repo.store_in_memory(kind, data.to_vec())
            })
        } else {
            self.edit_entries(target, &edits, Self::hash_object)
        };
        tree.map(Some)
    }
}
