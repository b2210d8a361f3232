//! Derives the state of a recorded finding from its replies.

use std::rc::Rc;

use super::{Body, Record, Records, Trust, find_remark, sort_causally};
use crate::model::evidence::Remark;
use crate::model::finding::{Finding, FindingState, Reply, ReplyAction};
use crate::model::finding_record::{LEGACY_VETO_GATE, LEGACY_VETO_WITNESS, Replied, Reported};
use crate::model::ids::{RecordId, TreeId};

/// The number of digits of a record's id that identify its finding.
const ID_LENGTH: usize = 8;

/// A reviewer's or a person's finding, as of one tree.
#[derive(Clone, Debug)]
pub(crate) struct RecordedFinding {
    /// The id of the record that created it.
    pub record_id: RecordId,
    pub reported: Reported,
    /// Its path and line refer to `reported.tree`.
    pub finding: Finding,
    /// Its trusted replies, oldest first.
    pub reply_records: Records,
    /// The `origin` of the finding and of each imported reply.
    pub origins: Vec<String>,
    /// Whether another machine wrote it, so that its command needs consent.
    pub is_foreign: bool,
    /// Whether it has a command that has not run on the tree.
    pub needs_run: bool,
    /// Whether its command passed on the tree.
    pub has_passed: bool,
    /// Whether a reviewer upheld it on the tree, against a dispute.
    pub is_upheld: bool,
}

/// Returns the id of the finding that `record` created.
pub(crate) fn format_finding_id(record: RecordId) -> String {
    record.to_string()[..ID_LENGTH].into()
}

impl Record {
    /// Returns the payload if the record is a reply to a finding.
    pub(crate) fn as_reply(&self) -> Option<&Replied> {
        if let Body::Reply(reply) = self.body() { Some(reply) } else { None }
    }

    /// Returns whether the record exists only so that release 0.1.0, which ignores findings, refuses
    /// the tree of a blocking one.
    pub(crate) fn is_legacy_veto(&self) -> bool {
        match self.body() {
            Body::Receipt(receipt) => receipt.gate == LEGACY_VETO_GATE,
            Body::Rejection(rejection) => rejection.witness.0 == LEGACY_VETO_WITNESS,
            _ => false,
        }
    }
}

/// Returns the remark that the signer of `subject` attached to it. Another key's remark must not
/// change a command.
fn find_own_remark<'a>(subject: &Record, note: &'a [Rc<Record>]) -> Option<&'a Remark> {
    note.iter().find_map(|record| match record.body() {
        Body::Remark(remark) if remark.subject == subject.id && record.key == subject.key => {
            Some(remark)
        }
        _ => None,
    })
}

/// Returns the free text of the finding `record`, or defaults if this clone lacks it.
fn read_text(record: &Record, reported: &Reported, note: &[Rc<Record>]) -> Finding {
    let verdict = note.iter().find(|other| Some(other.id) == reported.verdict);
    if let Some(message) = verdict.and_then(|verdict| find_remark(verdict, note)) {
        return Finding { message: message.into(), ..Finding::default() };
    }
    find_own_remark(record, note).and_then(|it| it.findings.first().cloned()).unwrap_or_default()
}

/// Returns the trusted findings in `note`, oldest first, with their states on `tree`.
pub(crate) fn list_recorded_findings(note: &[Rc<Record>], tree: TreeId) -> Vec<RecordedFinding> {
    let trusted = note.iter().filter(|record| record.is_trusted());
    let build = |record: &Rc<Record>| match record.body() {
        Body::Finding(reported) => Some(RecordedFinding::build(record, reported, note, tree)),
        _ => None,
    };
    trusted.filter_map(build).collect()
}

impl RecordedFinding {
    fn build(record: &Record, reported: &Reported, note: &[Rc<Record>], tree: TreeId) -> Self {
        let is_reply = |other: &&Rc<Record>| {
            other.is_trusted() && other.as_reply().is_some_and(|reply| reply.finding == record.id)
        };
        let text = read_text(record, reported, note);
        let select_author = |login: &str, record: &Record| {
            if login.is_empty() { record.format_author() } else { login.into() }
        };
        let mut recorded = Self {
            record_id: record.id,
            reported: reported.clone(),
            origins: vec![text.origin.clone()],
            finding: Finding {
                id: format_finding_id(record.id),
                source: reported.source.clone(),
                rule: reported.rule.clone(),
                severity: reported.severity,
                author: select_author(&text.author, record),
                run: text.run.clone().filter(|_| reported.has_command),
                ..text
            },
            reply_records: sort_causally(note.iter().filter(is_reply).cloned().collect()),
            is_foreign: record.trust != Trust::Own,
            needs_run: false,
            has_passed: false,
            is_upheld: false,
        };
        for record in &recorded.reply_records {
            let Some(&Replied { action, .. }) = record.as_reply() else { continue };
            let remark = find_own_remark(record, note);
            let imported = remark.and_then(|remark| remark.findings.first());
            recorded.origins.extend(imported.map(|imported| imported.origin.clone()));
            // A command passes again on every tree, and only the changes are of interest.
            let replies = &mut recorded.finding.replies;
            if remark.is_some() || replies.last().is_none_or(|last| last.action != action) {
                let author = select_author(imported.map_or("", |it| &it.author), record);
                let message = remark.map_or_default(|remark| remark.text.clone());
                replies.push(Reply { action, author, message });
            }
        }
        recorded.compute_state(tree);
        recorded
    }

    /// Returns the results of the finding's command on `tree` that no later run there supersedes.
    pub(crate) fn list_results(&self, tree: TreeId) -> Records {
        let mut results = self.reply_records.clone();
        results.retain(|record| {
            record.as_reply().is_some_and(|it| it.action.is_result() && it.reviewed_tree == tree)
        });
        super::filter_effective(&results)
    }

    fn compute_state(&mut self, tree: TreeId) {
        let Reported { tree: located_tree, reviewed_tree, has_command, .. } = self.reported;
        let replies = Vec::from_iter(self.reply_records.iter().filter_map(|it| it.as_reply()));
        // A fix does not apply to the trees that lack it: those with the problem, and its own base.
        let is_resolution = |reply: &&Replied| {
            let faulty_trees = [located_tree, reviewed_tree];
            reply.action == ReplyAction::Resolved
                && (reply.reviewed_tree == tree
                    || faulty_trees.contains(&reply.reviewed_tree)
                    || !faulty_trees.contains(&tree) && reply.base != tree)
        };
        let results = self.list_results(tree);
        let is_pass = |reply: &Replied| reply.action == ReplyAction::Passed;
        let has_result = !results.is_empty() || tree == reviewed_tree;
        self.has_passed =
            !results.is_empty() && results.iter().filter_map(|it| it.as_reply()).all(is_pass);
        let is_resolved = match (has_command, has_result) {
            (false, _) => replies.iter().any(is_resolution),
            (true, true) => self.has_passed,
            (true, false) => {
                replies.iter().rfind(|it| it.action.is_result()).is_some_and(|it| is_pass(it))
            }
        };
        // A dispute ends when the finding is closed, and does not return if it reopens.
        let last_closing =
            replies.iter().rposition(|it| is_pass(it) || it.action == ReplyAction::Resolved);
        let recent_replies = &replies[last_closing.unwrap_or(0)..];
        self.finding.state = if replies.iter().any(|it| it.action == ReplyAction::Dismissed) {
            FindingState::Dismissed
        } else if is_resolved {
            FindingState::Resolved
        } else if recent_replies.iter().any(|it| it.action == ReplyAction::Disputed) {
            FindingState::Disputed
        } else {
            FindingState::Open
        };
        self.needs_run = self.get_command().is_some() && !has_result;
        self.is_upheld = self.finding.state == FindingState::Disputed
            && recent_replies
                .iter()
                .any(|it| it.action == ReplyAction::Upheld && it.reviewed_tree == tree);
    }

    /// Returns the command that `check` runs for the finding.
    pub(crate) fn get_command(&self) -> Option<&str> {
        self.finding.run.as_deref().filter(|_| self.finding.state != FindingState::Dismissed)
    }

    /// Returns whether the finding is the message of a failed verdict, which any later approval
    /// answers.
    pub(crate) fn is_verdict_message(&self) -> bool {
        self.reported.verdict.is_some()
    }

    /// Returns whether the finding is blocking, and is unresolved or has a command that has not run.
    pub(crate) fn is_outstanding(&self) -> bool {
        self.finding.is_blocking() && (self.finding.is_unresolved() || self.needs_run)
    }

    /// Returns whether the finding stops a passing verdict and a push.
    pub(crate) fn blocks_push(&self) -> bool {
        self.is_outstanding() && !self.is_verdict_message()
    }

    /// Returns whether the finding is blocking and unresolved on the tree of its latest reply.
    pub(crate) fn is_pending(&self) -> bool {
        let last_result = self.finding.replies.iter().rfind(|reply| reply.action.is_result());
        self.finding.is_blocking()
            && last_result.is_none_or(|reply| reply.action == ReplyAction::Failed)
            && !self
                .finding
                .replies
                .iter()
                .any(|reply| matches!(reply.action, ReplyAction::Resolved | ReplyAction::Dismissed))
    }
}
