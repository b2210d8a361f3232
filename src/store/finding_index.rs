//! Finds recorded findings by their branch or task, without reading every note each time.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::{Namespace, Store};
use crate::error::Result;
use crate::model::ids::{RecordId, TaskId, TreeId};
use crate::model::record::{Body, list_recorded_findings};

/// The fields of a finding that decide which changes it applies to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct IndexedFinding {
    pub record_id: RecordId,
    pub tree: TreeId,
    pub base: TreeId,
    pub merge_base_tree: TreeId,
    pub branch_digest: Option<String>,
    /// The tasks in which the finding was added or answered.
    pub task_digests: Vec<TaskId>,
    pub has_command: bool,
    /// Whether it was blocking and unresolved when its note last changed.
    pub is_pending: bool,
}

/// A cache that is rebuilt if it is missing or corrupt. It also lists untrusted findings, so a new
/// signer's are not missed.
#[derive(Default, Serialize, Deserialize)]
struct FindingIndex {
    /// The indexed tree of each notes ref.
    tree_by_ref: BTreeMap<String, TreeId>,
    findings_by_tree: BTreeMap<TreeId, Vec<IndexedFinding>>,
}

/// Returns whether `line` may be a finding or a reply to one.
fn is_finding_line(line: &[u8]) -> bool {
    line.contains_str("\"finding\"")
}

impl Store {
    /// Returns every finding in the local and fetched notes, including untrusted ones.
    pub(crate) fn list_indexed_findings(&self) -> Result<Vec<IndexedFinding>> {
        let cache = self.repo.open_cache("findings", "");
        let mut index: FindingIndex = cache.load_value().unwrap_or_default();
        let mut tips = self.list_ref_tips(Namespace::Notes)?;
        tips.retain(|tip| index.tree_by_ref.get(&tip.name) != Some(&tip.tree));
        for tip in &tips {
            let old_tree = index.tree_by_ref.insert(tip.name.clone(), tip.tree);
            for (tree, note) in self.read_added_notes(old_tree, tip.tree)? {
                if note.lines().any(is_finding_line) {
                    index.findings_by_tree.insert(tree, self.index_note(tree)?);
                }
            }
        }
        if !tips.is_empty() {
            cache.save_value(&index);
        }
        Ok(index.findings_by_tree.into_values().flatten().collect())
    }

    fn index_note(&self, tree: TreeId) -> Result<Vec<IndexedFinding>> {
        let note = self.read_note(tree)?;
        let trusted = list_recorded_findings(&note, tree);
        let indexed = note.iter().filter_map(|record| {
            let Body::Finding(reported) = record.body() else { return None };
            let recorded = trusted.iter().find(|recorded| recorded.record_id == record.id);
            let replies = recorded.iter().flat_map(|recorded| &recorded.reply_records);
            let mut task_digests = Vec::from_iter(reported.task_digest.clone());
            task_digests.extend(replies.filter_map(|it| it.as_reply()?.task_digest.clone()));
            task_digests.dedup();
            Some(IndexedFinding {
                record_id: record.id,
                tree,
                base: reported.base,
                merge_base_tree: reported.merge_base_tree,
                branch_digest: reported.branch_digest.clone(),
                task_digests,
                has_command: reported.has_command,
                is_pending: recorded.is_none_or(|recorded| recorded.is_pending()),
            })
        });
        Ok(indexed.collect())
    }

    /// Returns whether the note of `tree` has a finding or a reply in the local ref that
    /// the notes tree `remote` lacks. Verifies no signature.
    pub(crate) fn has_unpublished_finding(&self, remote: TreeId, tree: TreeId) -> Result<bool> {
        let read_lines = |notes| self.read_lines(Namespace::Notes, &[notes], &tree.to_string());
        let local = self.find_ref_tip(Namespace::Notes, &Namespace::Notes.local_ref())?;
        let Some(local) = local else { return Ok(false) };
        let published = read_lines(remote)?;
        Ok(read_lines(local.tree)?
            .iter()
            .any(|line| is_finding_line(line) && !published.contains(line)))
    }
}
