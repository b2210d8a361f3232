//! Applies the allowlist to notes.
//!
//! A signed record cannot be edited. If one may not be published but affects verification, a
//! text-free *equivalent* is signed and published in its place.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use super::pushed_work::PushedWork;
use crate::error::Result;
use crate::model::evidence::Remark;
use crate::model::ids::{Change, RecordId, TaskId, TreeId};
use crate::model::record::{Body, Record, Statement, Trust, Visibility};
use crate::store::{Edits, Namespace, Store};

/// The inputs that decide which note records one destination receives.
#[derive(Clone, Copy)]
pub(super) struct NoteRules<'a> {
    pub store: &'a Store,
    pub work: &'a PushedWork,
    pub handed_over_tasks: &'a BTreeSet<TaskId>,
    /// Whether the policy allows free text.
    pub include_text: bool,
    /// The tree of the destination's notes ref.
    pub remote_notes: TreeId,
}

struct NoteFilter<'a> {
    rules: NoteRules<'a>,
    /// The trusted local records of the selected trees.
    local_records: HashMap<RecordId, Rc<Record>>,
    published_ids: HashSet<RecordId>,
    purged_ids: Vec<RecordId>,
    /// The digests of the receipts that the verdicts on pushed changes require.
    required_digests: HashSet<String>,
    /// The tasks whose id cannot be replaced, because another key signed an approval that names it.
    pinned_tasks: HashSet<TaskId>,
    equivalents: HashMap<RecordId, Option<Rc<Record>>>,
}

/// Returns the edits that publish the local notes of `rules.work`.
pub(super) fn build_note_edits(rules: NoteRules<'_>) -> Result<Edits> {
    let (store, work, remote_notes) = (rules.store, rules.work, rules.remote_notes);
    let mut filter = NoteFilter {
        rules,
        local_records: HashMap::new(),
        published_ids: HashSet::new(),
        purged_ids: store.load_trusted_purges()?.records,
        required_digests: HashSet::new(),
        pinned_tasks: work.disclosed_tasks.clone(),
        equivalents: HashMap::new(),
    };
    let mut notes = Vec::new();
    for &tree in &work.trees {
        let path = tree.to_string();
        let mut records = store.read_local_records(Namespace::Notes, &path)?;
        records.retain(|record| record.is_trusted() && record.tree() == Some(tree));
        // `add_finding_edits` decides on these, and on their remarks.
        records.retain(|record| !matches!(record.body(), Body::Finding(_) | Body::Reply(_)));
        if records.is_empty() {
            continue;
        }
        let published = store.read_records_in_trees(Namespace::Notes, &[remote_notes], &path)?;
        filter.published_ids.extend(published.iter().map(|record| record.id));
        filter.local_records.extend(records.iter().map(|record| (record.id, Rc::clone(record))));
        for record in store.read_note(tree)?.iter().filter(|record| record.is_trusted()) {
            if let Body::Verdict(verdict) = record.body()
                && work.changes.contains(&verdict.change)
            {
                filter.required_digests.extend(verdict.gates.values().cloned());
            }
            if record.trust != Trust::Own && !record.is_veto() {
                filter.pinned_tasks.extend(record.task().cloned());
            }
        }
        notes.push((path, records));
    }
    let mut edits = Edits::default();
    for (path, records) in notes {
        let mut selected = Vec::new();
        for record in &records {
            selected.extend(filter.is_publishable(record).then(|| Rc::clone(record)));
            selected.extend(filter.find_equivalent(record.id)?);
        }
        edits.add_records(path, &selected);
    }
    Ok(edits)
}

impl NoteFilter<'_> {
    fn is_pushed_work(&self, record: &Record) -> bool {
        record.statement.classify().tasks.iter().all(|task| self.rules.work.tasks.contains(*task))
    }

    fn is_task_id_publishable(&self, task: &TaskId) -> bool {
        self.rules.work.tasks.contains(task)
            && (self.rules.include_text || task.is_opaque() || self.pinned_tasks.contains(task))
    }

    /// Returns whether `record` may be published as it was signed.
    fn is_publishable(&self, record: &Record) -> bool {
        if self.published_ids.contains(&record.id) {
            return true;
        }
        let disclosure = record.statement.classify();
        let is_allowed = match record.body() {
            Body::Remark(remark) => self
                .find_publishable_subject(remark)
                .is_some_and(|subject| self.is_publishable(subject)),
            _ => disclosure.visibility == Visibility::Published,
        };
        is_allowed
            && disclosure.tasks.iter().all(|task| self.is_task_id_publishable(task))
            && !record.has_unknown_fields()
    }

    /// Returns the record that `remark` is about, if the text about that record may be published.
    fn find_publishable_subject(&self, remark: &Remark) -> Option<&Rc<Record>> {
        let subject = self.local_records.get(&remark.subject)?;
        let change = match subject.body() {
            Body::Receipt(receipt) => {
                Change { base: receipt.failure_base.or(receipt.base)?, tree: receipt.tree }
            }
            _ => subject.reviewed_change()?,
        };
        let is_about_pushed_change = if subject.is_veto() {
            !self.rules.work.private_vetoes.contains(&subject.id)
        } else {
            self.rules.work.changes.contains(&change)
                || subject.task().map_or(change.base == change.tree, |task| {
                    self.rules.handed_over_tasks.contains(task)
                })
        };
        // A clone can carry a decision before it fetches the purge of the original's remark.
        let mut origins = std::iter::successors(subject.statement.carried_from, |origin| {
            self.local_records.get(&origin.record)?.statement.carried_from
        });
        let is_purged = origins.any(|origin| self.purged_ids.contains(&origin.record));
        (self.rules.include_text
            && self.is_pushed_work(subject)
            && is_about_pushed_change
            && !is_purged)
            .then_some(subject)
    }

    /// Returns whether a verifier could reach a different result without `record`.
    fn affects_verification(&self, record: &Record) -> bool {
        let supersedes_published =
            record.statement.supersedes.iter().any(|id| self.published_ids.contains(id));
        let is_required = match record.body() {
            Body::Receipt(receipt) => self.required_digests.contains(&receipt.digest),
            Body::Waiver(_) => true,
            _ => record.is_veto(),
        };
        is_required || supersedes_published || self.is_pushed_work(record)
    }

    /// Returns the equivalent of the local record `id`, if it needs one.
    fn find_equivalent(&mut self, id: RecordId) -> Result<Option<Rc<Record>>> {
        if let Some(equivalent) = self.equivalents.get(&id) {
            return Ok(equivalent.clone());
        }
        let Some(record) = self.local_records.get(&id).cloned() else { return Ok(None) };
        let statement = self.build_equivalent(&record)?;
        let equivalent =
            statement.map(|statement| self.rules.store.sign_statement(statement)).transpose()?;
        self.equivalents.insert(id, equivalent.clone());
        Ok(equivalent)
    }

    /// Signatures are deterministic and the statement keeps its timestamp, so each publication
    /// produces the same line.
    fn build_equivalent(&mut self, record: &Record) -> Result<Option<Statement>> {
        let mut statement = record.statement.clone();
        if let Body::Remark(remark) = &mut statement.body {
            let Some(subject) = self.find_publishable_subject(remark).map(|subject| subject.id)
            else {
                return Ok(None);
            };
            let equivalent = self.find_equivalent(subject)?;
            let Some(subject) = equivalent.filter(|_| !self.is_publishable(record)) else {
                return Ok(None);
            };
            remark.subject = subject.id;
            return Ok(Some(statement));
        }
        // This machine's key must not restate an approval that another key signed.
        if record.trust != Trust::Own && record.reviewed_change().is_some() && !record.is_veto() {
            return Ok(None);
        }
        let mut refers_to_equivalent = false;
        for &id in &record.statement.supersedes {
            if let Some(equivalent) = self.find_equivalent(id)?
                && !statement.supersedes.contains(&equivalent.id)
            {
                statement.supersedes.push(equivalent.id);
                refers_to_equivalent = true;
            }
        }
        if let Some(origin) = &mut statement.carried_from
            && let Some(equivalent) = self.find_equivalent(origin.record)?
        {
            origin.record = equivalent.id;
        }
        let is_needed = refers_to_equivalent
            || !self.is_publishable(record) && self.affects_verification(record);
        let map_task = |task: &TaskId| {
            if self.is_task_id_publishable(task) {
                task.clone()
            } else if self.rules.work.tasks.contains(task) {
                TaskId::from_digest(task.as_str())
            } else {
                // With a distinct id in each record, an acceptance cannot complete the verdict of
                // an abandoned task.
                TaskId::from_digest(&record.line)
            }
        };
        let body = record.body().redact(map_task).filter(|_| is_needed);
        Ok(body.map(|body| Statement { body, ..statement }))
    }
}
