//! Tasks, and the state derived from their records.

use std::rc::Rc;

use super::evidence::AcceptanceReason;
use super::ids::{CommitId, TaskId, TreeId};
use super::lock::Lock;
use super::record::{Body, Record, Records, filter_effective, sort_causally};
use super::task_record::{Artifact, Lane, Pushed, Started, State};
use super::ticket::Split;
use crate::text;

/// A unit of work and its records.
#[derive(Clone, Debug)]
pub(crate) struct Task {
    /// The payload of the start record.
    pub started: Started,
    /// The start record.
    pub start_record: Rc<Record>,
    /// The task's trusted records, including copies of its review decisions, oldest first.
    pub records: Records,
    effective_records: Records,
}

impl Task {
    /// Builds the task `id` from `records`. Returns `None` if there is no trusted start record.
    pub(crate) fn from_records(id: &TaskId, mut records: Records) -> Option<Self> {
        records.retain(|record| record.is_trusted() && record.task() == Some(id));
        let records = sort_causally(records);
        let start_records = records.iter().filter_map(|record| match record.body() {
            Body::Task(started) => Some((started, record)),
            _ => None,
        });
        let (started, start_record) = start_records
            .min_by_key(|(started, record)| (started.lane == Lane::Quick, record.id))?;
        Some(Self {
            started: started.clone(),
            start_record: Rc::clone(start_record),
            effective_records: filter_effective(&records),
            records,
        })
    }

    /// Returns the task's id.
    pub(crate) fn id(&self) -> &TaskId {
        &self.started.task
    }

    /// Returns the task's records that are not superseded.
    pub(crate) fn effective_records(&self) -> impl Iterator<Item = &Rc<Record>> {
        self.effective_records.iter()
    }

    /// Returns the state derived from the effective records.
    pub(crate) fn state(&self) -> State {
        let states = self.effective_records().filter_map(|record| match record.body() {
            Body::State(transition) => Some(transition.state),
            _ => None,
        });
        states.max().unwrap_or(State::Open)
    }

    /// Returns the task's pushes since it was last opened.
    pub(crate) fn pushes(&self) -> impl Iterator<Item = &Pushed> {
        self.effective_records().filter_map(|record| match record.body() {
            Body::Pushed(pushed) => Some(pushed),
            _ => None,
        })
    }

    /// Returns the current version of each artifact. Concurrent edits produce several.
    pub(crate) fn list_artifacts(&self) -> Vec<(&Artifact, &Rc<Record>)> {
        let mut artifacts: Vec<_> = self
            .effective_records()
            .filter_map(|record| match record.body() {
                Body::Artifact(artifact) => Some((artifact, record)),
                _ => None,
            })
            .collect();
        artifacts.sort_by_key(|(artifact, record)| (&artifact.name, &artifact.sha256, record.id));
        artifacts.dedup_by_key(|(artifact, _)| (&artifact.name, &artifact.sha256));
        artifacts
    }

    /// Returns the current versions of the artifact `name`.
    pub(crate) fn list_artifact_versions(&self, name: &str) -> Vec<(&Artifact, &Rc<Record>)> {
        self.list_artifacts().into_iter().filter(|(artifact, _)| artifact.name == name).collect()
    }

    /// Returns the digest that a verdict must record to match the current scope.
    pub(crate) fn scope_digest(&self) -> Option<String> {
        let digests: Vec<_> = self
            .list_artifact_versions("scope")
            .iter()
            .map(|(scope, _)| scope.sha256.as_str())
            .collect();
        (!digests.is_empty()).then(|| digests.join("+"))
    }

    /// Returns the reasons to require an acceptance that are independent of the task's change.
    pub(crate) fn list_acceptance_reasons(&self) -> Vec<AcceptanceReason> {
        let recorded = self.records.iter().filter_map(|record| match record.body() {
            Body::AcceptanceRequired(requirement) => Some(requirement.reason),
            _ => None,
        });
        (self.started.lane == Lane::Full)
            .then_some(AcceptanceReason::FullLane)
            .into_iter()
            .chain(recorded)
            .collect()
    }

    /// Returns whether `review` started the task, for commits that had none.
    pub(crate) fn is_started_by_review(&self) -> bool {
        self.list_acceptance_reasons().contains(&AcceptanceReason::Untasked)
    }

    /// Returns whether the task or its latest verdict requires an acceptance, given or not.
    pub(crate) fn needs_acceptance(&self) -> bool {
        !self.list_acceptance_reasons().is_empty() || self.last_verdict().is_some_and(|record| {
matches!(record.body(), Body::Verdict(verdict) if !verdict.acceptance_reasons.is_empty())
})
    }

    /// Returns the accepted tree, if the latest review decision is an acceptance.
    pub(crate) fn find_accepted_tree(&self) -> Option<TreeId> {
        let decision = self.records.iter().rfind(|record| record.reviewed_change().is_some())?;
        decision.tree().filter(|_| matches!(decision.body(), Body::Acceptance(_)))
    }

    /// Returns the latest verdict.
    pub(crate) fn last_verdict(&self) -> Option<&Rc<Record>> {
        self.records.iter().rfind(|record| matches!(record.body(), Body::Verdict(_)))
    }
}

fn as_lock(record: &Rc<Record>) -> Option<(&Lock, &Rc<Record>)> {
    match record.body() {
        Body::Lock(lock) => Some((lock, record)),
        _ => None,
    }
}

impl Task {
    /// Returns the effective locks. Concurrent locking produces several.
    pub(crate) fn locks(&self) -> impl Iterator<Item = (&Lock, &Rc<Record>)> {
        self.effective_records().filter_map(as_lock)
    }

    /// Returns all locks of the task, including superseded ones, oldest first.
    pub(crate) fn lock_history(&self) -> impl Iterator<Item = (&Lock, &Rc<Record>)> {
        self.records.iter().filter_map(as_lock)
    }

    /// Returns whether `criterion` has ever failed in this task.
    pub(crate) fn has_criterion_failed(&self, criterion: &str) -> bool {
        let digest = text::sha256_hex(criterion);
        let contains_digest = |body: &Body| matches!(body, Body::FailedCriteria(red) if red.criteria.contains(&digest));
        self.records.iter().any(|record| contains_digest(record.body()))
    }
}

impl Task {
    /// Returns the parent task, if this task is a ticket.
    pub(crate) fn parent(&self) -> Option<&TaskId> {
        self.started.ticket.as_ref().map(|ticket| &ticket.parent)
    }

    /// Returns the tickets added since the task was last promoted.
    pub(crate) fn splits(&self) -> impl Iterator<Item = &Split> {
        self.effective_records().filter_map(|record| match record.body() {
            Body::Split(split) => Some(split),
            _ => None,
        })
    }

    /// Returns the commit that the ticket was opened from, if it has been opened.
    pub(crate) fn find_opening_base(&self) -> Option<CommitId> {
        self.effective_records().find_map(|record| match record.body() {
            Body::Opened(opened) => Some(opened.base),
            _ => None,
        })
    }
}
