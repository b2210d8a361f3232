//! Records: the immutable, signed JSON lines that store all state.

mod disclosure;
mod findings;
mod free_text;
mod kind;
mod recorded_finding;

use std::collections::BTreeMap;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

pub(crate) use disclosure::Visibility;
pub(crate) use findings::{describe_finding, list_gate_findings};
pub(crate) use kind::Namespace;
pub(crate) use recorded_finding::{RecordedFinding, format_finding_id, list_recorded_findings};
use serde::{Deserialize, Serialize};

use super::attribution::{Attribution, format_attribution};
use super::evidence::{Acceptance, Receipt, Rejection, Remark, Verdict, Waiver};
use super::finding_record::{Replied, Reported};
use super::gate::compute_test_location;
use super::ids::{Change, RecordId, TaskId, TreeId};
use super::learning::{Learning, Retraction};
use super::lock::{FailedCriteria, Lock};
use super::purge::Purge;
use super::ticket::{Opened, Promoted, Split};
use crate::model::task_record::{
    AcceptanceRequired, Artifact, FailedRound, Pushed, Started, Transition,
};

/// The version of the record format that this release reads and writes.
pub(crate) const FORMAT_VERSION: u32 = 1;

/// The payload of a record. The JSON field `kind` selects the variant.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub(crate) enum Body {
    /// A gate's outcome.
    Receipt(Receipt),
    /// A reviewer's decision.
    Verdict(Verdict),
    /// A person's approval.
    Acceptance(Acceptance),
    /// A person's rejection.
    Rejection(Rejection),
    /// A person's permission to push without evidence.
    Waiver(Waiver),
    /// The free text of a review decision.
    Remark(Remark),
    /// A reviewer's or a person's finding.
    Finding(Reported),
    /// A reply to a finding, or the result of its command.
    Reply(Replied),
    /// The digest of a pushed patch.
    Patch(super::patch::PatchRecord),
    /// The start of a task.
    Task(Started),
    /// A task was closed, abandoned or reopened.
    State(Transition),
    /// A task's work was passed to `git push`.
    Pushed(Pushed),
    /// A task now requires an acceptance.
    #[serde(rename = "demand")]
    AcceptanceRequired(AcceptanceRequired),
    /// A task's work failed a gate or a review.
    #[serde(rename = "round")]
    FailedRound(FailedRound),
    /// A ticket was added to a task.
    Split(Split),
    /// A ticket's worktree was created.
    Opened(Opened),
    /// A task's merged tickets were promoted to its own branch.
    Promoted(Promoted),
    /// A task's tests were locked.
    Lock(Lock),
    /// Some of a task's criteria failed.
    #[serde(rename = "red")]
    FailedCriteria(FailedCriteria),
    /// One version of a task's artifact.
    Artifact(Artifact),
    /// A violation that an agent hook could not prevent.
    Incident(super::incident::Incident),
    /// Where a task's work was.
    Checkpoint(super::task_record::Checkpoint),
    /// Permission for an agent to stop once while a step remains.
    Skip(super::incident::Skip),
    /// The state of an unattended mode.
    Mode(super::mode::ModeState),
    /// One version of a learning, a decision or a handoff.
    Learning(Learning),
    /// A learning is no longer valid.
    Retraction(Retraction),
    /// Purged content that must never be published again.
    Purge(Purge),
    /// An unknown kind written by a later release. It is preserved but ignored.
    #[serde(other)]
    Unknown,
}

/// The signed part of a record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Statement {
    /// The format version.
    pub v: u32,
    /// The payload.
    #[serde(flatten)]
    pub body: Body,
    /// The records that this one replaces.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub supersedes: Vec<RecordId>,
    /// For a review decision carried across a rebase or a merge, the original record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "carries")]
    pub carried_from: Option<Origin>,
    /// The author's git email address. It is unauthenticated; only the signature is verified.
    #[serde(rename = "by")]
    pub author: String,
    /// The time by the author's clock. It never decides which record is effective.
    #[serde(rename = "at")]
    pub timestamp: String,
}

/// The location of the original of a carried review decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// The tree whose note contains the original.
    pub tree: TreeId,
    /// The id of the original.
    pub record: RecordId,
}

/// The trust level of a record's signing key on this machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trust {
    /// This machine's own key.
    Own,
    /// The key is in the trunk's list of signers.
    Listed,
    /// The key is retired: only its records that restrict a push are trusted.
    Retired,
    /// The key is unknown, but this clone wrote the record, as it does before its key is replaced.
    /// Its tasks and vetoes are trusted, and nothing that approves a change.
    Former,
    /// The signature is valid, but the key is unknown.
    Unlisted,
}

/// A record with a valid signature.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    /// The SHA-256 of `line`.
    pub id: RecordId,
    /// The stored line, without the newline.
    pub line: String,
    /// The signed statement.
    pub statement: Statement,
    /// The key that signed it, as `TYPE BASE64`.
    pub key: String,
    /// The trust level of `key`.
    pub trust: Trust,
}

/// A list of records, reference-counted because notes and tasks share them.
pub(crate) type Records = Vec<Rc<Record>>;

impl Record {
    /// Returns the payload.
    pub(crate) fn body(&self) -> &Body {
        &self.statement.body
    }

    /// Returns whether the record is trusted, given its key's trust level and its kind.
    pub(crate) fn is_trusted(&self) -> bool {
        match self.trust {
            Trust::Own | Trust::Listed => true,
            Trust::Retired => self.body().kind().is_trusted_when_retired,
            Trust::Former => {
                let kind = self.body().kind();
                kind.is_trusted_when_retired
                    || kind.namespace == Some(Namespace::Tasks)
                    || matches!(self.body(), Body::Checkpoint(_))
            }
            Trust::Unlisted => false,
        }
    }

    /// Returns whether this machine's key signed the record, or an unlisted key that it replaced.
    pub(crate) fn is_written_here(&self) -> bool {
        matches!(self.trust, Trust::Own | Trust::Former)
    }

    /// Returns whether the record is a rejection or a failed verdict, which blocks a push until a
    /// person accepts.
    pub(crate) fn is_veto(&self) -> bool {
        match self.body() {
            Body::Rejection(_) => true,
            Body::Verdict(verdict) => !verdict.is_pass(),
            _ => false,
        }
    }

    /// Returns who wrote the record, if it says so.
    pub(crate) fn attribution(&self) -> Option<&Attribution> {
        match self.body() {
            Body::Verdict(verdict) => verdict.given_by.as_ref(),
            Body::Finding(Reported { given_by, .. }) | Body::Reply(Replied { given_by, .. }) => {
                Some(given_by)
            }
            _ => None,
        }
    }

    /// Formats who wrote the record, to follow "by".
    pub(crate) fn format_author(&self) -> String {
        format_attribution(self.attribution(), &self.statement.author)
    }

    /// Returns the tree whose note the record belongs in, if any.
    pub(crate) fn tree(&self) -> Option<TreeId> {
        match self.body() {
            Body::Receipt(Receipt { tree, .. }) | Body::Remark(Remark { tree, .. }) => Some(*tree),
            Body::Finding(Reported { tree, .. }) | Body::Reply(Replied { tree, .. }) => Some(*tree),
            Body::Patch(patch) => Some(patch.change.tree),
            _ => self.reviewed_change().map(|change| change.tree),
        }
    }

    /// Returns the reviewed change, if the record is a review decision.
    pub(crate) fn reviewed_change(&self) -> Option<Change> {
        match self.body() {
            Body::Verdict(Verdict { change, .. })
            | Body::Acceptance(Acceptance { change, .. })
            | Body::Rejection(Rejection { change, .. })
            | Body::Waiver(Waiver { change, .. }) => Some(*change),
            _ => None,
        }
    }

    /// Returns the task that the record belongs to, if any.
    pub(crate) fn task(&self) -> Option<&TaskId> {
        match self.body() {
            Body::Verdict(Verdict { task, .. })
            | Body::Task(Started { task, .. })
            | Body::State(Transition { task, .. })
            | Body::Pushed(Pushed { task, .. })
            | Body::AcceptanceRequired(AcceptanceRequired { task, .. })
            | Body::Split(Split { task, .. })
            | Body::Opened(Opened { task, .. })
            | Body::Promoted(Promoted { task, .. })
            | Body::FailedRound(FailedRound { task, .. })
            | Body::Lock(Lock { task, .. })
            | Body::FailedCriteria(FailedCriteria { task, .. })
            | Body::Artifact(Artifact { task, .. }) => Some(task),
            Body::Receipt(Receipt { task, .. })
            | Body::Acceptance(Acceptance { task, .. })
            | Body::Rejection(Rejection { task, .. })
            | Body::Waiver(Waiver { task, .. }) => task.as_ref(),
            _ => None,
        }
    }

    /// Returns whether this record is allowed to supersede `old`. Only an acceptance supersedes a
    /// veto.
    fn may_supersede(&self, old: &Record) -> bool {
        match (self.body(), old.body()) {
            // A carried acceptance can supersede only a veto that was also carried.
            (Body::Acceptance(_), _) if old.is_veto() => {
                self.statement.carried_from.is_none() || old.statement.carried_from.is_some()
            }
            _ if old.is_veto() => false,
            (Body::Receipt(new), Body::Receipt(old)) => new.digest == old.digest,
            (Body::Rejection(_), Body::Acceptance(_) | Body::Waiver(_))
            | (Body::Promoted(_), Body::Split(_))
            | (Body::State(_), Body::Pushed(_)) => true,
            (new, old) => std::mem::discriminant(new) == std::mem::discriminant(old),
        }
    }
}

/// Returns the trusted `records` that no other trusted record supersedes.
pub(crate) fn filter_effective<'a>(records: impl IntoIterator<Item = &'a Rc<Record>>) -> Records {
    let mut seen = HashSet::new();
    let (trusted, mut former): (Vec<_>, Vec<_>) = records
        .into_iter()
        .filter(|record| seen.insert(record.id))
        .partition(|record| record.is_trusted());
    // A replaced key's acceptance approves nothing, but vetoes by replaced keys stay superseded.
    former.retain(|record| record.trust == Trust::Former);
    let mut superseding_by_id = HashMap::<RecordId, Vec<&Record>>::new();
    for record in trusted.iter().chain(&former) {
        for old in &record.statement.supersedes {
            superseding_by_id.entry(*old).or_default().push(record);
        }
    }
    let is_superseded = |old: &Record| {
        superseding_by_id.get(&old.id).is_some_and(|new| {
            new.iter().any(|new| {
                (new.is_trusted() || old.trust == Trust::Former) && new.may_supersede(old)
            })
        })
    };
    trusted
        .iter()
        .filter(|record| !is_superseded(record))
        .map(|&record| Rc::clone(record))
        .collect()
}

/// Sorts `records` oldest first. Clocks differ and have one-second resolution, so a record is
/// always placed after those that it supersedes.
pub(crate) fn sort_causally(mut records: Records) -> Records {
    // A stable sort preserves write order within one second.
    records.sort_by(|a, b| a.statement.timestamp.cmp(&b.statement.timestamp));
    let mut unvisited: HashMap<_, _> = records.iter().map(|record| (record.id, record)).collect();
    let mut ordered = Vec::with_capacity(records.len());
    for record in &records {
        let mut stack = Vec::from_iter(unvisited.remove(&record.id));
        while let Some(&record) = stack.last() {
            match record.statement.supersedes.iter().find_map(|old| unvisited.remove(old)) {
                Some(old) => stack.push(old),
                None => ordered.extend(stack.pop().cloned()),
            }
        }
    }
    ordered
}

/// Returns the ids of `records`, for a `supersedes` list.
pub(crate) fn collect_ids<'a>(records: impl IntoIterator<Item = &'a Rc<Record>>) -> Vec<RecordId> {
    records.into_iter().map(|record| record.id).collect()
}

/// Returns the text of a trusted remark on `decision` in `note`. A retired key's remark applies
/// only to that key's own decisions.
pub(crate) fn find_remark<'a>(
    decision: &Record,
    note: impl IntoIterator<Item = &'a Rc<Record>>,
) -> Option<&'a str> {
    let text = find_remark_body(decision, note).map(|remark| remark.text.as_str());
    text.filter(|text| !text.is_empty())
}

fn find_remark_body<'a>(
    decision: &Record,
    note: impl IntoIterator<Item = &'a Rc<Record>>,
) -> Option<&'a Remark> {
    let is_applicable = |remark: &Record| {
        remark.is_trusted()
            && (!matches!(remark.trust, Trust::Retired | Trust::Former)
                || remark.key == decision.key)
    };
    note.into_iter().find_map(|record| match record.body() {
        Body::Remark(remark) if remark.subject == decision.id && is_applicable(record) => {
            Some(remark)
        }
        _ => None,
    })
}

/// Returns the names in the remarks on the receipts of `note`, by the location that stands for each.
pub(crate) fn list_overridable_tests(note: &[Rc<Record>]) -> BTreeMap<String, String> {
    let mut names = BTreeMap::new();
    for record in note {
        if let Body::Receipt(receipt @ Receipt { failure_base: Some(_), .. }) = record.body() {
            let lines = find_remark(record, note).unwrap_or_default().lines();
            names.extend(
                lines.map(|name| (compute_test_location(&receipt.gate, name), name.into())),
            );
        }
    }
    names
}
