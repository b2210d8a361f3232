//! The effects of a verdict on the findings.

use super::signing::{build_reported, sign_reply};
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::model::finding::{Finding, FindingState, ReplyAction, VERDICT_RULE, select_source};
use crate::model::finding_record::Reported;
use crate::model::record::{Body, Record, Records};
use crate::project::caller::identify_caller;

/// Signs what the record `verdict` means for the findings.
///
/// A pass resolves the messages of earlier failed verdicts, unless it may be the author's. A failure
/// upholds each dispute and, if no finding of this round gives its reason, makes its message a
/// finding.
pub(crate) fn sign_verdict_replies(
    evaluation: &Evaluation<'_>,
    verdict: &Record,
) -> Result<Records> {
    let (tree, is_failed) = (evaluation.revision.tree, verdict.is_veto());
    let caller = identify_caller(evaluation.project);
    // A ticket's work is reviewed again as part of its parent.
    let may_resolve = caller.is_independent() || evaluation.is_ticket();
    let (mut records, mut has_reason) = (Records::new(), false);
    for recorded in evaluation.list_recorded_findings()? {
        let finding = &recorded.finding;
        if !finding.is_blocking() || !finding.is_unresolved() {
            continue;
        }
        let is_disputed = finding.state == FindingState::Disputed;
        has_reason |= is_disputed
            || !recorded.is_verdict_message() && recorded.reported.reviewed_tree == tree;
        if !is_failed && may_resolve && recorded.is_verdict_message() {
            records.extend(sign_reply(evaluation, recorded, ReplyAction::Resolved, None)?);
        } else if is_failed && is_disputed && !recorded.is_upheld {
            records.extend(sign_reply(evaluation, recorded, ReplyAction::Upheld, None)?);
        }
    }
    if is_failed && !has_reason {
        let source = select_source(&caller).into();
        let draft = Finding { source, rule: VERDICT_RULE.into(), ..Finding::default() };
        let reported =
            Reported { verdict: Some(verdict.id), ..build_reported(evaluation, &draft, tree)? };
        records.push(evaluation.project.store.sign_record(Body::Finding(reported), Vec::new())?);
    }
    Ok(records)
}
