//! Records a reviewer's verdict.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::findings::{ensure_no_blocking_finding, sign_verdict_replies};
use super::lenses::ensure_lenses_addressed;
use super::review_progress::ReviewProgress;
use crate::env;
use crate::error::{Error, Result};
use crate::evaluation::Evaluation;
use crate::evaluation::acceptance::list_acceptance_reasons;
use crate::gate::registry::list_gates;
use crate::model::clearing;
use crate::model::evidence::{AcceptanceReason, Outcome, Verdict};
use crate::model::ids::RecordId;
use crate::model::record::{self, Body, Record};
use crate::project::caller::identify_caller;
use crate::project::caller::review_session::{PendingVerdict, ReviewSession};
use crate::status::next_step::list_unmet_gates;
use crate::status::suggestion::suggest_next_command;
use crate::task::record::ensure_not_abandoned;
use crate::task::remark::{sign_with_remark, validate_review_message};
use crate::text;
use crate::workflow::transaction::record_failed_round;
use crate::workflow::transaction::store_records;

/// Records a verdict on the task's change. `expected_tree` is the id of the reviewed tree, or a
/// prefix of at least 7 digits. The verdict of the reviewer that `review` started is only validated
/// and deferred.
pub(crate) fn record_verdict(
    evaluation: &mut Evaluation<'_>,
    outcome: Outcome,
    message: &str,
    expected_tree: Option<&str>,
) -> Result<()> {
    let task = evaluation.get_required_task()?;
    ensure_not_abandoned(task)?;
    validate_review_message(message)?;
    let (change, session) = (evaluation.change(), ReviewSession::find_active());
    let session_tree = session.map(|session| session.spec.tree.to_string());
    let expected_tree = session_tree.as_deref().or(expected_tree);
    if let Some(expected_tree) = expected_tree.filter(|expected_tree| {
        expected_tree.len() < 7
            || !change.tree.to_string().starts_with(&expected_tree.to_lowercase())
    }) {
        return Err(Error::refused(format!(
            "the tree is {} now, not {}",
            change.tree,
            text::escape_line(expected_tree)
        ))
        .hint("run `git harmonia diff`, and review the change as it is now"));
    }
    if outcome == Outcome::Pass {
        evaluation.ensure_snapshot_complete()?;
        let unmet = list_unmet_gates(evaluation)?;
        if !unmet.is_empty() {
            return Err(Error::refused(format!(
                "a verdict cannot pass while {}",
                unmet.join(" and ")
            ))
            .hint(suggest_next_command(evaluation)?.to_string()));
        }
        ensure_no_blocking_finding(evaluation, "a verdict cannot pass", |_| true)?;
        ensure_lenses_addressed(evaluation, message)?;
    }
    let (caller, progress) =
        (identify_caller(evaluation.project), ReviewProgress::compute(evaluation)?);
    if outcome == Outcome::Pass && !is_ticket_script(evaluation) {
        progress.ensure_complete(evaluation)?;
    }
    if let Some(session) = session {
        let verdict = PendingVerdict { outcome, message: message.into(), given_by: caller };
        return defer_verdict(session, &verdict);
    }
    let note = evaluation.list_effective_records();
    let (gates, receipts) = collect_cited_evidence(evaluation)?;
    let mut acceptance_reasons = list_acceptance_reasons(evaluation)?;
    // A ticket's work is reviewed again as part of its parent.
    if !evaluation.is_ticket() {
        acceptance_reasons
            .extend((!caller.is_independent()).then_some(AcceptanceReason::SelfReview));
        acceptance_reasons
            .extend(progress.has_unreadable_file.then_some(AcceptanceReason::Unreadable));
    }
    let verdict = Verdict {
        outcome,
        change,
        task: task.id().clone(),
        scope: task.scope_digest(),
        receipts,
        gates,
        acceptance_reasons,
        given_by: Some(caller),
        is_partial: !progress.unread_paths.is_empty(),
        parent: task.parent().cloned(),
    };
    let is_superseded = |old: &&Rc<Record>| matches!(old.body(), Body::Verdict(old) if old.is_pass() && old.task == verdict.task && old.change == change);
    let superseded = record::collect_ids(note.iter().filter(is_superseded));
    let mut records =
        sign_with_remark(evaluation.project, Body::Verdict(verdict), superseded, message)?;
    records.extend(sign_verdict_replies(evaluation, &records[0])?);
    store_records(evaluation, &records)?;
    if outcome == Outcome::Pass { Ok(()) } else { record_failed_round(evaluation) }
}

/// Returns whether a script that `run` started, outside any host, reviews its ticket.
fn is_ticket_script(evaluation: &Evaluation<'_>) -> bool {
    let agent = evaluation.project.caller().as_agent();
    env::is_worker()
        && evaluation.is_ticket()
        && agent.is_some_and(|agent| agent.host.is_none() && !agent.is_separate)
}

/// Leaves `verdict` for `review` to record, so that a reviewer that then crashes or edits a file
/// passes nothing.
fn defer_verdict(session: &ReviewSession, verdict: &PendingVerdict) -> Result<()> {
    if session.read_verdict().is_some_and(|earlier| earlier.outcome > verdict.outcome) {
        return Err(Error::refused("this review has already failed the change").hint("stop here"));
    }
    session.write_verdict(verdict)
}

/// Returns what a verdict cites: the digest of each change gate, and the receipt ids of all gates.
pub(crate) fn collect_cited_evidence(
    evaluation: &Evaluation<'_>,
) -> Result<(BTreeMap<String, String>, Vec<RecordId>)> {
    let (note, mut digests, mut receipts) =
        (evaluation.list_effective_records(), BTreeMap::new(), Vec::new());
    for gate in list_gates(evaluation)? {
        let digest = gate.compute_digest(evaluation.change());
        receipts.extend(clearing::find_receipts(&note, &digest).map(|(_, record)| record.id));
        if gate.is_change_gate() {
            digests.insert(gate.name, digest);
        }
    }
    Ok((digests, receipts))
}
