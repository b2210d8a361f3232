//! The publishing allowlist: what each field of each record kind discloses.
//!
//! Every pattern in `Statement::classify` is exhaustive, so a new kind or field does not compile
//! until it is classified. `_` marks a field without free text: an object id, a digest, an enum or
//! a value that the program generates.

use serde_json::Value;

use super::{Body, Record, Statement};
use crate::model::evidence::{Acceptance, Receipt, Rejection, Remark, Verdict, Waiver};
use crate::model::finding_record::{Replied, Reported};
use crate::model::ids::TaskId;
use crate::model::learning::{Learning, Retraction};
use crate::model::lock::{FailedCriteria, Lock};
use crate::model::patch::PatchRecord;
use crate::model::purge::Purge;
use crate::model::task_record::{
    AcceptanceRequired, Artifact, FailedRound, GATE_REPORT, Pushed, REQUEST_ARTIFACT, Started,
    Transition,
};
use crate::model::ticket::{Opened, Promoted, Split, Ticket};

/// The condition under which a record may be published, from the weakest to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Visibility {
    /// Published under every `share:` policy.
    Published,
    /// Published only if the policy allows free text.
    PublishedWithText,
    /// Published only by `sync --task`.
    HandoverOnly,
    /// Never published.
    Local,
}

/// What publishing a record would disclose.
#[derive(Debug)]
pub(crate) struct Disclosure<'a> {
    /// The visibility of the record's strictest field.
    pub visibility: Visibility,
    /// The tasks that the record names. A task id contains words of the task's title.
    pub tasks: Vec<&'a TaskId>,
}

impl Statement {
    /// Classifies every field of the statement.
    #[deny(clippy::wildcard_enum_match_arm)]
    pub(crate) fn classify(&self) -> Disclosure<'_> {
        use Visibility::{HandoverOnly, Local, Published, PublishedWithText};
        let Self { v: _, body, supersedes: _, carried_from: _, author: _, timestamp: _ } = self;
        let local_if = |is_local: bool, otherwise| if is_local { Local } else { otherwise };
        let (visibility, tasks) = match body {
            Body::Receipt(Receipt {
                gate: _,
                outcome,
                tree: _,
                base,
                task,
                digest: _,
                detail,
                locations,
                reused_receipt: _,
                has_coverage: _,
                test_counts: _,
                mutant_counts: _,
                failure_base: _,
            }) => {
                // `locations` are digests, or paths of the receipt's own tree. The `detail` of a failed change
                // gate can name paths of another tree, such as a locked test that was deleted.
                let has_diagnostic = base.is_some()
                    && !outcome.is_non_blocking()
                    && locations.is_empty()
                    && !detail.is_empty();
                (local_if(has_diagnostic, Published), Vec::from_iter(task))
            }
            Body::Verdict(Verdict {
                outcome: _,
                change: _,
                task,
                scope: _,
                gates: _,
                receipts: _,
                acceptance_reasons: _,
                parent,
                given_by: _,
                is_partial: _,
            }) => (Published, [task].into_iter().chain(parent).collect()),
            Body::Acceptance(Acceptance {
                change: _,
                task,
                overrides: _,
                secret_digests: _,
                witness: _,
            })
            | Body::Waiver(Waiver { change: _, task, secret_digests: _, witness: _ }) => {
                (Published, Vec::from_iter(task))
            }
            Body::Rejection(Rejection {
                change: _,
                task,
                branch_digest: _,
                legacy_branch,
                witness: _,
            }) => (local_if(legacy_branch.is_some(), Published), Vec::from_iter(task)),
            Body::Remark(Remark {
                tree: _,
                subject: _,
                text: _free_text,
                findings: _more_text,
            }) => (PublishedWithText, Vec::new()),
            Body::Finding(Reported {
                tree: _,
                reviewed_tree: _,
                base: _,
                merge_base_tree: _,
                branch_digest: _,
                task_digest: _,
                given_by: _,
                source: _,
                rule: _,
                severity: _,
                has_command: _,
                verdict: _,
                nonce: _,
            })
            | Body::Reply(Replied {
                tree: _,
                finding: _,
                action: _,
                given_by: _,
                reviewed_tree: _,
                base: _,
                task_digest: _,
                witness: _,
            }) => (Published, Vec::new()),
            Body::Patch(PatchRecord { change: _, digest: _, parts: _, line_runs: _ }) => {
                (Published, Vec::new())
            }
            Body::Task(Started {
                task,
                title: _free_text,
                lane: _,
                base: _,
                is_base_pinned: _,
                target_branch: _remote_branch,
                head: _,
                tree: _,
                ticket,
            }) => {
                let related_tasks = ticket.iter().flat_map(|Ticket { parent, dependencies }| {
                    dependencies.iter().chain([parent])
                });
                (PublishedWithText, related_tasks.chain([task]).collect())
            }
            Body::State(Transition { task, state: _, witness: _ })
            | Body::AcceptanceRequired(AcceptanceRequired { task, reason: _ })
            | Body::FailedRound(FailedRound { task, requirements_digest: _, tree_digest: _ })
            | Body::Opened(Opened { task, base: _ })
            | Body::Promoted(Promoted { task, commit: _ })
            | Body::FailedCriteria(FailedCriteria { task, criteria: _ }) => {
                (PublishedWithText, vec![task])
            }
            Body::Pushed(Pushed { task, commit: _, branch: _remote_branch }) => {
                (PublishedWithText, vec![task])
            }
            Body::Split(Split { task, ticket, original_branch: _free_text }) => {
                (PublishedWithText, vec![task, ticket])
            }
            Body::Lock(Lock {
                task,
                change: _,
                tests: _free_text,
                digest: _,
                scope: _,
                ignored_config_digests: _,
            }) => (PublishedWithText, vec![task]),
            Body::Artifact(Artifact { task, name, blob: _, sha256: _ }) => {
                let visibility = match name.as_str() {
                    // A gate report quotes command output, and a request quotes the user.
                    GATE_REPORT => Local,
                    REQUEST_ARTIFACT => HandoverOnly,
                    _ => PublishedWithText,
                };
                (visibility, vec![task])
            }
            Body::Learning(Learning {
                id: _,
                content: _free_text,
                learned_at: _,
                task,
                tree: _,
                is_local,
            }) => (local_if(*is_local, PublishedWithText), Vec::from_iter(task)),
            Body::Retraction(Retraction { id: _, is_local }) => {
                (local_if(*is_local, PublishedWithText), Vec::new())
            }
            Body::Purge(Purge { learnings: _, records: _, texts: _, artifacts: _ }) => {
                (Published, Vec::new())
            }
            Body::Checkpoint(_)
            | Body::Incident(_)
            | Body::Skip(_)
            | Body::Mode(_)
            | Body::Unknown => (Local, Vec::new()),
        };
        Disclosure { visibility, tasks }
    }
}

impl Record {
    /// Returns whether the stored line has a non-empty field that this release does not parse, and
    /// therefore cannot classify.
    pub(crate) fn has_unknown_fields(&self) -> bool {
        let (Ok(Value::Object(stored)), Ok(Value::Object(parsed))) =
            (serde_json::from_str(&self.line), serde_json::to_value(&self.statement))
        else {
            return true;
        };
        stored.iter().any(|(name, value)| {
            let is_empty = value.is_null() || value.as_array().is_some_and(Vec::is_empty);
            name != "sig" && !is_empty && !parsed.contains_key(name)
        })
    }
}

impl Body {
    /// Returns the same receipt or review decision without free text, with each task id mapped by
    /// `map_task`. Returns `None` for any other kind.
    pub(crate) fn redact(&self, map_task: impl Fn(&TaskId) -> TaskId) -> Option<Self> {
        let mut body = self.clone();
        let optional_task = match &mut body {
            Self::Receipt(receipt) => {
                receipt.detail.clear();
                &mut receipt.task
            }
            Self::Verdict(verdict) => {
                verdict.task = map_task(&verdict.task);
                &mut verdict.parent
            }
            Self::Rejection(rejection) => {
                rejection.legacy_branch = None;
                &mut rejection.task
            }
            Self::Acceptance(Acceptance { task, .. }) | Self::Waiver(Waiver { task, .. }) => task,
            _ => return None,
        };
        *optional_task = optional_task.as_ref().map(&map_task);
        Some(body)
    }
}
