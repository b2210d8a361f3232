//! Signs the records of findings and of replies.

use std::rc::Rc;

use super::legacy_veto::{sign_legacy_releases, sign_legacy_vetoes};
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::evaluation::findings::get_finding_branch;
use crate::model::attribution::Attribution;
use crate::model::evidence::{Witness, compute_branch_digest};
use crate::model::finding::{Finding, PERSON_SOURCE, REVIEW_RULE, ReplyAction};
use crate::model::finding_record::{Replied, Reported, to_task_digest};
use crate::model::ids::{RecordId, TreeId};
use crate::model::record::{self, Body, Record, RecordedFinding, Records};
use crate::project::caller::identify_caller;

/// Returns the record of `draft`, whose path and line refer to `tree`, before it is signed.
pub(super) fn build_reported(
    evaluation: &Evaluation<'_>,
    draft: &Finding,
    tree: TreeId,
) -> Result<Reported> {
    let merge_base_tree = evaluation.commit_range.merge_base_tree;
    let base = Some(evaluation.base.tree).filter(|base| *base != tree);
    Ok(Reported {
        tree,
        reviewed_tree: evaluation.revision.tree,
        base: base.unwrap_or(merge_base_tree),
        merge_base_tree,
        branch_digest: get_finding_branch(evaluation)?.map(|it| compute_branch_digest(tree, &it)),
        task_digest: evaluation.task.as_ref().map(|task| to_task_digest(task.id())),
        // In a hook, a person's slash command runs in the agent's environment.
        given_by: match (draft.source.as_str(), draft.rule.as_str()) {
            (PERSON_SOURCE, REVIEW_RULE) => Attribution::Person,
            _ => identify_caller(evaluation.project),
        },
        source: draft.source.clone(),
        rule: draft.rule.clone(),
        severity: draft.severity,
        has_command: draft.run.is_some(),
        verdict: None,
        nonce: fastrand::u32(..),
    })
}

/// Signs a reply to the finding `record_id`, which is in the note of `tree`.
pub(super) fn sign_reply_record(
    evaluation: &Evaluation<'_>,
    (record_id, tree): (RecordId, TreeId),
    (action, witness): (ReplyAction, Option<Witness>),
    supersedes: Vec<RecordId>,
) -> Result<Rc<Record>> {
    let reply = Replied {
        tree,
        finding: record_id,
        action,
        given_by: match witness {
            Some(_) => Attribution::Person,
            None => identify_caller(evaluation.project),
        },
        reviewed_tree: evaluation.revision.tree,
        base: evaluation.base.tree,
        task_digest: evaluation.task.as_ref().map(|task| to_task_digest(task.id())),
        witness,
    };
    evaluation.project.store.sign_record(Body::Reply(reply), supersedes)
}

/// Signs a reply to `recorded`, followed by the records that tell release 0.1.0 of its effect.
pub(super) fn sign_reply(
    evaluation: &Evaluation<'_>,
    recorded: &RecordedFinding,
    action: ReplyAction,
    witness: Option<Witness>,
) -> Result<Records> {
    let tree = evaluation.revision.tree;
    let results = if action.is_result() { recorded.list_results(tree) } else { Vec::new() };
    let mut supersedes = record::collect_ids(results.iter().chain(recorded.reply_records.last()));
    supersedes.dedup();
    let subject = (recorded.record_id, recorded.reported.tree);
    let mut records = vec![sign_reply_record(evaluation, subject, (action, witness), supersedes)?];
    let finding = &recorded.finding;
    match action {
        _ if !finding.is_blocking() || recorded.is_verdict_message() => {}
        ReplyAction::Failed => records.extend(sign_legacy_vetoes(evaluation, finding, &[tree])?),
        ReplyAction::Resolved | ReplyAction::Dismissed | ReplyAction::Passed => {
            records.extend(sign_legacy_releases(evaluation, finding)?);
        }
        ReplyAction::Disputed | ReplyAction::Upheld | ReplyAction::Commented => {}
    }
    Ok(records)
}
