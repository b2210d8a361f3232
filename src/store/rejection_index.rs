//! Finds fetched rejections by their change, without reading every note each time.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::{Namespace, RefTip, Store};
use crate::error::Result;
use crate::files;
use crate::model::ids::{Change, RecordId, TreeId};
use crate::model::record::{Body, Records};

const REJECTION_INDEX_FILE: &str = "cache/rejections";

/// A cache that is rebuilt if it is missing or corrupt. It also lists untrusted records, so it does
/// not depend on the signers.
#[derive(Default, Serialize, Deserialize)]
struct RejectionIndex {
    /// The indexed tree of each fetched notes ref.
    tree_by_ref: BTreeMap<String, TreeId>,
    /// The id and the change of each rejection.
    rejections: Vec<(RecordId, Change)>,
    /// The id of each record that an acceptance supersedes, and the tree of that acceptance.
    supersessions: BTreeSet<(RecordId, TreeId)>,
}

/// Returns whether the record `line` may belong in the index. Other lines are not verified.
fn is_index_candidate(line: &[u8]) -> bool {
    line.contains_str("\"rejection\"")
        || line.contains_str("\"acceptance\"") && line.contains_str("\"supersedes\"")
}

impl Store {
    /// Returns the fetched rejections whose change satisfies `predicate`, and the acceptances that
    /// supersede them. The result includes untrusted records.
    pub(crate) fn find_fetched_rejections(
        &self,
        predicate: impl Fn(Change) -> bool,
    ) -> Result<Records> {
        let index = self.update_rejection_index()?;
        let mut records = Records::new();
        for &(id, change) in &index.rejections {
            if !predicate(change) {
                continue;
            }
            let note = self.read_note(change.tree)?;
            records.extend(note.into_iter().filter(|record| record.id == id));
            for (_, tree) in index.supersessions.iter().filter(|entry| entry.0 == id) {
                records.extend(self.read_note(*tree)?.into_iter().filter(|record| {
                    matches!(record.body(), Body::Acceptance(_))
                        && record.statement.supersedes.contains(&id)
                }));
            }
        }
        Ok(records)
    }

    fn update_rejection_index(&self) -> Result<RejectionIndex> {
        let path = self.repo.shared_file_path(REJECTION_INDEX_FILE);
        let mut index: RejectionIndex = files::read_cache(&path);
        let local_ref = Namespace::Notes.local_ref();
        let mut tips = self.list_ref_tips(Namespace::Notes)?;
        tips.retain(|tip| {
            tip.name != local_ref && index.tree_by_ref.get(&tip.name) != Some(&tip.tree)
        });
        for tip in &tips {
            self.index_rejections(&mut index, tip)?;
        }
        if !tips.is_empty() {
            files::write_cache(&path, &index);
        }
        Ok(index)
    }

    /// Adds to `index` the notes of `tip` that changed since that ref was last indexed.
    fn index_rejections(&self, index: &mut RejectionIndex, tip: &RefTip) -> Result<()> {
        let old_tree = index.tree_by_ref.insert(tip.name.clone(), tip.tree);
        for (tree, note) in self.read_added_notes(old_tree, tip.tree)? {
            let path = tree.to_string();
            for line in note.lines().filter(|line| is_index_candidate(line)).map(<[u8]>::to_vec) {
                let Some(record) = self.verify_line(line, &path) else { continue };
                if let Body::Rejection(rejection) = record.body() {
                    let entry = (record.id, rejection.change);
                    if !index.rejections.contains(&entry) {
                        index.rejections.push(entry);
                    }
                } else {
                    let superseded_ids = record.statement.supersedes.iter();
                    index.supersessions.extend(superseded_ids.map(|id| (*id, tree)));
                }
            }
        }
        Ok(())
    }
}
