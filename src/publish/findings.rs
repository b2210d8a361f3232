//! Applies the allowlist to recorded findings, whose trees are often never pushed.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use super::notes::NoteRules;
use crate::error::Result;
use crate::model::finding::ReplyAction;
use crate::model::finding_record::{Reported, to_task_digest};
use crate::model::ids::{RecordId, TaskId};
use crate::model::record::{Body, Record};
use crate::store::{Edits, Namespace};

/// Adds to `edits` the local findings about pushed work, and the local replies to those and to the
/// findings that the destination has.
pub(super) fn add_finding_edits(rules: &NoteRules<'_>, edits: &mut Edits) -> Result<()> {
    let NoteRules { store, work, remote_notes, .. } = *rules;
    let indexed = store.list_indexed_findings()?;
    if indexed.is_empty() {
        return Ok(());
    }
    let pushed_tasks: HashSet<_> = work.tasks.iter().map(to_task_digest).collect();
    let mut is_pushed_by_tree = BTreeMap::<_, bool>::new();
    for finding in &indexed {
        *is_pushed_by_tree.entry(finding.tree).or_default() |= work.trees.contains(&finding.tree)
            || finding.task_digests.iter().any(|task| pushed_tasks.contains(task));
    }
    for (tree, is_pushed) in is_pushed_by_tree {
        if !is_pushed
            && !(store.has_note(remote_notes, tree)?
                && store.has_unpublished_finding(remote_notes, tree)?)
        {
            continue;
        }
        let path = tree.to_string();
        let published = store.read_records_in_trees(Namespace::Notes, &[remote_notes], &path)?;
        let filter = FindingFilter {
            rules,
            pushed_tasks: &pushed_tasks,
            note: &store.read_note(tree)?,
            published: &published,
        };
        let mut records = store.read_local_records(Namespace::Notes, &path)?;
        records.retain(|it| it.is_trusted() && !it.has_unknown_fields() && filter.allows(it));
        if !records.is_empty() {
            edits.add_records(path, &records);
        }
    }
    Ok(())
}

/// Decides which records of one note are published.
struct FindingFilter<'a> {
    rules: &'a NoteRules<'a>,
    pushed_tasks: &'a HashSet<TaskId>,
    note: &'a [Rc<Record>],
    /// The records that the destination has.
    published: &'a [Rc<Record>],
}

impl FindingFilter<'_> {
    fn find_body(&self, id: RecordId) -> Option<&Body> {
        self.note.iter().find(|record| record.id == id).map(|record| record.body())
    }

    fn is_task_pushed(&self, task: Option<&TaskId>) -> bool {
        task.is_some_and(|task| self.pushed_tasks.contains(task))
    }

    /// Returns whether the destination has the code of the finding. The trunk's own tree says
    /// nothing about the work that was in progress on it.
    fn is_tree_pushed(&self, reported: &Reported) -> bool {
        self.rules.work.trees.contains(&reported.tree) && reported.tree != reported.merge_base_tree
    }

    fn allows_finding(&self, id: RecordId) -> bool {
        let Some(Body::Finding(reported)) = self.find_body(id) else { return false };
        // The text of a failed verdict stays with that verdict's tree.
        self.published.iter().any(|record| record.id == id)
            || self.is_tree_pushed(reported)
            || reported.verdict.is_none() && self.is_task_pushed(reported.task_digest.as_ref())
    }

    /// Returns whether the text of the finding or the reply `id` may be published.
    fn allows_text(&self, id: RecordId) -> bool {
        match self.find_body(id) {
            Some(Body::Finding(reported)) => {
                let is_remark = |body: &Body| matches!(body, Body::Remark(it) if it.subject == id);
                self.published.iter().any(|record| is_remark(record.body()))
                    || !self.rules.work.private_vetoes.contains(&id)
                        && match &reported.task_digest {
                            Some(task) => self.pushed_tasks.contains(task),
                            None => self.is_tree_pushed(reported),
                        }
            }
            // A resolution describes a fix, which may not be pushed yet.
            Some(Body::Reply(reply)) => {
                self.allows_text(reply.finding)
                    && (reply.action != ReplyAction::Resolved
                        || self.is_task_pushed(reply.task_digest.as_ref())
                        || self.rules.work.trees.contains(&reply.reviewed_tree))
            }
            _ => false,
        }
    }

    fn allows(&self, record: &Record) -> bool {
        let allows_record = |id, body: &Body| match body {
            Body::Finding(_) => self.allows_finding(id),
            Body::Reply(reply) => self.allows_finding(reply.finding),
            _ => false,
        };
        let Body::Remark(remark) = record.body() else {
            return allows_record(record.id, record.body());
        };
        self.rules.include_text
            && self.find_body(remark.subject).is_some_and(|it| allows_record(remark.subject, it))
            && self.allows_text(remark.subject)
    }
}
