//! A diff, reduced to a digest and the positions of its added lines.

use bstr::{BString, ByteSlice};
use sha2::{Digest, Sha256};

use crate::error::Result;
use crate::git::{Repo, compute_hunks};
use crate::model::ids::{Change, Oid};

/// The number of unchanged lines on each side of a hunk that the digest covers.
const CONTEXT_LINES: u32 = 3;
/// The maximum number of files in a patch.
const MAX_FILES: usize = 2000;

/// The diff between two trees.
pub(super) struct Patch {
    /// Covers the paths, the modes and the hunks with their context, but no line number.
    pub digest: Oid,
    /// Each changed path, in order, with the 0-based indexes of its added lines.
    pub files: Vec<(BString, Vec<u32>)>,
}

impl Patch {
    /// Computes the patch of `change`. Returns `None` if it has more than `MAX_FILES` files.
    pub(super) fn compute(repo: &Repo, change: Change) -> Result<Option<Self>> {
        let differences = repo.diff_trees(change.base, change.tree)?;
        if differences.len() > MAX_FILES {
            return Ok(None);
        }
        let (mut hasher, mut files) = (Sha256::new(), Vec::new());
        let mut hash_field = |field: &[u8]| {
            hasher.update((field.len() as u64).to_le_bytes());
            hasher.update(field);
        };
        for difference in differences {
            let entries = [difference.old.as_ref(), difference.new.as_ref()];
            hash_field(&difference.path);
            hash_field(&entries.map(|entry| entry.map_or(u8::MAX, |entry| entry.mode as u8)));
            let mut added_lines = Vec::new();
            match repo.read_diffable(entries[0])?.zip(repo.read_diffable(entries[1])?) {
                Some((old, new)) => {
                    let lines = [&old, &new].map(|it| Vec::from_iter(it.lines_with_terminator()));
                    for hunk in compute_hunks(&old, &new) {
                        for (lines, range) in lines.iter().zip([&hunk.old, &hunk.new]) {
                            let start = range.start.saturating_sub(CONTEXT_LINES) as usize;
                            let end = lines.len().min((range.end + CONTEXT_LINES) as usize);
                            hash_field(&lines[start..end].concat());
                        }
                        hash_field(&(hunk.new.len() as u64).to_le_bytes());
                        added_lines.extend(hunk.new);
                    }
                }
                None => entries.iter().flatten().for_each(|entry| hash_field(entry.id.as_bytes())),
            }
            files.push((difference.path, added_lines));
        }
        Ok(Some(Self { digest: Oid::new(&hasher.finalize()), files }))
    }

    /// Returns the position of line `index` of `path` among all added lines.
    pub(super) fn find_line_position(&self, path: &[u8], index: u32) -> Option<usize> {
        let file_index = self.files.iter().position(|(name, _)| name == path)?;
        let offset: usize = self.files[..file_index].iter().map(|(_, lines)| lines.len()).sum();
        Some(offset + self.files[file_index].1.binary_search(&index).ok()?)
    }

    pub(super) fn added_line_count(&self) -> usize {
        self.files.iter().map(|(_, lines)| lines.len()).sum()
    }
}
