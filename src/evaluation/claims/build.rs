//! Builds the claims from the receipts and from the review state that the clearing rule reports.

use std::rc::Rc;

use super::staleness::{
    build_stale_or_missing_claim, find_earlier_decision_tree, find_nearest_tree,
};
use super::{ACCEPTANCE, Claim, ClaimState, FINDINGS, SECRET_SCAN, VERDICT};
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::evaluation::acceptance::{
    list_acceptance_reasons, list_failure_reasons, list_overridable_locations,
};
use crate::evaluation::base_failures::{find_base_failure_names, list_base_failures};
use crate::evaluation::carried::trace_originals;
use crate::gate::registry::{list_gates, list_unconfigured_gates};
use crate::model::clearing;
use crate::model::clearing::review::{AcceptanceState, ReviewInput, VerdictState};
use crate::model::evidence::Outcome;
use crate::model::finding::FindingState;
use crate::model::gate::Gate;
use crate::model::ids::TaskId;
use crate::model::record::{self, Body, Record, Records};
use crate::model::task::Task;
use crate::text;

/// Returns the claims of `evaluation`: its gates, then the review decisions that it has or needs.
pub(crate) fn compute_claims(evaluation: &Evaluation<'_>) -> Result<Vec<Claim>> {
    let review = ReviewInput {
        change: evaluation.change(),
        task: evaluation.task.as_ref().map(Task::id),
        chain_roots: &evaluation.chain_roots(),
        evidence: evaluation.evidence(),
        clearance: evaluation.clearance(),
    };
    let (note, verdict) = (evaluation.list_effective_records(), review.find_verdict());
    let mut claims = Vec::new();
    for gate in list_gates(evaluation)? {
        let (digest, task) =
            (gate.compute_digest(review.change), review.task.filter(|_| gate.is_change_gate()));
        let claim = build_gate_claim(evaluation, &note, &gate.name, &digest, task)?;
        let is_base_failure = claim.is_overridable && !gate.is_change_gate();
        claims.push(if is_base_failure {
            build_base_failure_claim(evaluation, &gate, claim)
        } else {
            claim
        });
    }
    // Without a task, the change gates are those that the verdict cites.
    if let (Some((verdict, _)), None) = (verdict, review.task) {
        for (name, digest) in &verdict.gates {
            claims.push(build_gate_claim(evaluation, &note, name, digest, None)?);
        }
    }
    // An unconfigured gate has no receipt, but it must not appear to have passed.
    if review.task.is_some() || verdict.is_some() {
        let has_claim = |name: &str| claims.iter().any(|claim| claim.name == name);
        for (name, detail) in list_unconfigured_gates(&evaluation.policies.own, has_claim) {
            claims.push(Claim::new(name, ClaimState::Unmeasured, detail));
        }
    }
    claims.extend(build_finding_claim(evaluation)?);
    claims.extend(build_secret_claim(evaluation)?);
    claims.extend(build_verdict_claim(evaluation, &review)?);
    claims.extend(build_acceptance_claim(evaluation, &review)?);
    mark_carried_claims(&mut claims, evaluation);
    Ok(claims)
}

fn build_gate_claim(
    evaluation: &Evaluation<'_>,
    note: &Records,
    name: &str,
    digest: &str,
    task: Option<&TaskId>,
) -> Result<Claim> {
    if let Some(receipt) = clearing::find_worst_receipt(note, digest) {
        let detail = if receipt.outcome == Outcome::Pass { "" } else { &receipt.detail };
        let is_overridable = receipt.outcome == Outcome::Fail && !receipt.locations.is_empty();
        let claim = Claim::new(name, receipt.outcome.into(), detail);
        let mut findings = record::list_gate_findings(note, digest);
        for record in note {
            if let Body::Acceptance(acceptance) = record.body() {
                findings
                    .retain(|finding| !acceptance.overrides.contains(&finding.format_location()));
            }
        }
        return Ok(Claim {
            is_overridable,
            findings,
            test_counts: receipt.test_counts,
            mutant_counts: receipt.mutant_counts,
            ..claim
        });
    }
    let earlier_tree = find_nearest_tree(evaluation, |record| match record.body() {
        Body::Receipt(receipt) => receipt.gate == name && receipt.task.as_ref() == task,
        _ => false,
    })?;
    let detail = "its definition or its base changed";
    Ok(build_stale_or_missing_claim(evaluation, name, earlier_tree, detail))
}

/// Completes the `claim` of the tree gate `gate`, whose receipt says that its tests fail on a base.
fn build_base_failure_claim(evaluation: &Evaluation<'_>, gate: &Gate, claim: Claim) -> Claim {
    if list_base_failures(evaluation, gate).is_empty() {
        return Claim::new(
            &gate.name,
            ClaimState::Stale,
            "its failures were compared with another base",
        );
    }
    let names = find_base_failure_names(evaluation, gate);
    let names = names.map_or_default(|names| format!(": {}", text::join_truncated(&names, 3)));
    Claim { is_base_failure: true, detail: format!("also failing on the base{names}"), ..claim }
}

fn build_finding_claim(evaluation: &Evaluation<'_>) -> Result<Option<Claim>> {
    let recorded = evaluation.list_recorded_findings()?;
    let mut findings = evaluation.list_located_findings()?.to_vec();
    findings.retain(|finding| finding.is_unresolved());
    let blocking = || recorded.iter().filter(|it| it.finding.is_blocking());
    let count_state =
        |state| blocking().filter(|it| it.finding.state == state && !it.is_upheld).count();
    let counts = [
        (count_state(FindingState::Open), "open"),
        (count_state(FindingState::Disputed), "disputed"),
        (blocking().filter(|it| it.is_upheld).count(), "disputed and upheld"),
        (findings.iter().filter(|it| !it.is_blocking()).count(), "advisory"),
        (blocking().filter(|it| it.needs_run).count(), "to run on this tree"),
    ];
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    let detail = Vec::from_iter(counts.map(|(count, label)| format!("{count} {label}"))).join(", ");
    let state = match () {
        () if detail.is_empty() => return Ok(None),
        () if blocking().any(|it| it.needs_run) => ClaimState::Stale,
        () if findings.iter().any(|finding| finding.is_blocking()) => ClaimState::Failed,
        () => ClaimState::Fresh,
    };
    Ok(Some(Claim { findings, is_finding_list: true, ..Claim::new(FINDINGS, state, detail) }))
}

fn build_secret_claim(evaluation: &Evaluation<'_>) -> Result<Option<Claim>> {
    let clearance = evaluation.clearance();
    if !clearance.blockers().contains(&clearing::Blocker::UnapprovedSecret) {
        return Ok(None);
    }
    // A failed scan sets the same blocker.
    evaluation.list_added_secrets()?;
    let detail = clearing::format_secrets(&clearance.unapproved_secrets);
    Ok(Some(Claim::new(SECRET_SCAN, ClaimState::Failed, detail)))
}

fn build_verdict_claim(
    evaluation: &Evaluation<'_>,
    review: &ReviewInput<'_>,
) -> Result<Option<Claim>> {
    let state = review.compute_verdict_state();
    let record = match state {
        VerdictState::Failed(verdict) => Some(verdict),
        _ => review.find_verdict().map(|(_, record)| record),
    };
    let attributed_record = record.filter(|record| record.attribution().is_some()).cloned();
    let claim = match state {
        VerdictState::NotRequired => return Ok(None),
        VerdictState::Failed(verdict) => {
            Claim::new(VERDICT, ClaimState::Failed, summarize_remark(evaluation, verdict))
        }
        VerdictState::Passed => Claim::new(VERDICT, ClaimState::Fresh, ""),
        VerdictState::Overruled => Claim::new(VERDICT, ClaimState::Fresh, super::OVERRULED_DETAIL),
        VerdictState::Missing => {
            let earlier_tree =
                find_earlier_decision_tree(evaluation, |body| matches!(body, Body::Verdict(_)))?;
            let detail = "the scope or the base changed, or the task was abandoned";
            build_stale_or_missing_claim(evaluation, VERDICT, earlier_tree, detail)
        }
    };
    Ok(Some(Claim { attributed_record, ..claim }))
}

fn build_acceptance_claim(
    evaluation: &Evaluation<'_>,
    review: &ReviewInput<'_>,
) -> Result<Option<Claim>> {
    let locations = list_overridable_locations(evaluation)?;
    let failure_reasons =
        if locations.is_empty() { Vec::new() } else { list_failure_reasons(evaluation)? };
    let detail = match review.compute_acceptance_state(&locations, &failure_reasons) {
        AcceptanceState::NotRequired => return Ok(None),
        AcceptanceState::Given => return Ok(Some(Claim::new(ACCEPTANCE, ClaimState::Fresh, ""))),
        AcceptanceState::Rejected(rejection) => {
            let detail = format!("rejected: {}", summarize_remark(evaluation, rejection));
            return Ok(Some(Claim::new(ACCEPTANCE, ClaimState::Failed, detail)));
        }
        AcceptanceState::RequiredAfterRejection(rejection) => {
            format!("earlier work was rejected: {}", summarize_remark(evaluation, rejection))
        }
        AcceptanceState::Required(reason) => format!("needed because {reason}"),
        AcceptanceState::RequiredWithoutTask => {
            "for hand-written work, in place of a verdict".into()
        }
        AcceptanceState::Undetermined => match list_acceptance_reasons(evaluation)?.first() {
            Some(reason) => format!("needed because {reason}"),
            None => return Ok(None),
        },
    };
    let earlier_tree =
        find_earlier_decision_tree(evaluation, |body| matches!(body, Body::Acceptance(_)))?;
    let claim = build_stale_or_missing_claim(evaluation, ACCEPTANCE, earlier_tree, "");
    Ok(Some(Claim { detail, ..claim }))
}

/// Returns the first line of the remark on `decision`, truncated to 160 characters.
fn summarize_remark(evaluation: &Evaluation<'_>, decision: &Record) -> String {
    let note =
        decision.tree().into_iter().flat_map(|tree| evaluation.evidence().iter_records(tree));
    let text = record::find_remark(decision, note).unwrap_or("no reason was shared");
    text.lines().next().unwrap_or_default().chars().take(160).collect()
}

/// Sets `carried` on each fresh claim that is supported only by carried copies.
fn mark_carried_claims(claims: &mut [Claim], evaluation: &Evaluation<'_>) {
    for claim in claims.iter_mut().filter(|claim| claim.state == ClaimState::Fresh) {
        let supports_claim = |record: &&Rc<Record>| match record.body() {
            Body::Verdict(_) => claim.name == VERDICT,
            Body::Acceptance(_) => claim.name == ACCEPTANCE,
            _ => false,
        };
        let note = evaluation
            .evidence()
            .iter_records(evaluation.revision.tree)
            .filter(|record| record.is_trusted());
        let decisions: Vec<_> = note.filter(supports_claim).collect();
        let first_copy = decisions
            .first()
            .filter(|_| decisions.iter().all(|decision| decision.statement.carried_from.is_some()));
        let copy_chain =
            first_copy.and_then(|copy| trace_originals(evaluation.project, copy).ok()?);
        let Some((original, tree)) =
            copy_chain.iter().flatten().last().and_then(|last| Some((last, last.tree()?)))
        else {
            continue;
        };
        let author = original.format_author();
        let detail_suffix =
            if claim.detail.is_empty() { String::new() } else { format!("; {}", claim.detail) };
        claim.detail =
            format!("carried from tree {}, judged by {author}{detail_suffix}", tree.short());
        claim.carried = true;
    }
}
