//! Derives the inputs of the lifecycle state machine from a task's records and claims.

use super::findings::apply_findings;
use super::gate_errors::find_repeated_error;
use super::size::find_design_reason;
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::evaluation::claims::{ACCEPTANCE, Claim, ClaimState, VERDICT};
use crate::gate::kind::FailureHandling;
use crate::gate::registry::{get_gate_kind, list_gates};
use crate::model::evidence::AcceptanceReason;
use crate::model::finding::Finding;
use crate::model::gate::Gate;
use crate::model::ids::TreeId;
use crate::model::lifecycle::TicketState;
use crate::model::lifecycle::{GateSummary, ReviewState, TaskProgress};
use crate::model::mutation::SKIPPED_RULE;
use crate::model::record::Body;
use crate::model::task::Task;
use crate::model::task_record::Lane;
use crate::model::ticket::Branch;
use crate::task::artifact::{DESIGN, DIFF_SUMMARY, find_summary_id};
use crate::task::consent::list_untrusted_commands;
use crate::task::context::ChangeContext;
use crate::task::mode::load_active_mode_state;
use crate::task::rounds::count_failed_rounds;
use crate::task::scope_history::ScopeHistory;
use crate::task::tickets::list_unmerged_tickets;

/// Returns the progress of `task`, the task of `evaluation`.
pub(crate) fn collect_task_progress(
    evaluation: &Evaluation<'_>,
    task: &Task,
) -> Result<TaskProgress> {
    let ChangeContext { project, revision, base, .. } = evaluation.context();
    let claims = evaluation.claims()?;
    let claim_state =
        |name: &str| claims.iter().find(|claim| claim.name == name).map(|claim| claim.state);
    let review_state = |name| match claim_state(name) {
        None | Some(ClaimState::Fresh) => ReviewState::Satisfied,
        Some(ClaimState::Failed) => ReviewState::Rejected,
        Some(_) => ReviewState::Pending,
    };
    let verdict = review_state(VERDICT);

    let mut required_gates = list_gates(evaluation)?;
    required_gates.retain(|gate| verdict == ReviewState::Satisfied || !gate.is_final());
    let any_required_claim = |predicate: &dyn Fn(&Claim) -> bool| {
        claims.iter().any(|claim| {
            predicate(claim) && required_gates.iter().any(|gate| gate.name == claim.name)
        })
    };
    let is_hard_failure = |claim: &Claim| claim.state == ClaimState::Failed && claim.is_blocking();
    let requires_relock = |claim: &Claim| {
        required_gates.iter().any(|gate| {
            gate.name == claim.name
                && get_gate_kind(gate).failure_handling() == FailureHandling::RequiresRelock
        })
    };
    let reports_findings = |claim: &Claim| {
        required_gates.iter().any(|gate| {
            gate.name == claim.name
                && get_gate_kind(gate).failure_handling()
                    == FailureHandling::Overridable(AcceptanceReason::Findings)
        })
    };
    let criteria_gate = required_gates.iter().find(|gate| gate.runs_scope_commands());
    let has_failed = |gate: &Gate| {
        !gate.is_change_gate()
            && claims.iter().any(|claim| claim.name == gate.name && is_hard_failure(claim))
    };
    let has_failed_tree_gate = required_gates.iter().any(has_failed);
    let (mut has_pending_gates, mut has_repeated_error) = (false, false);
    for gate in &required_gates {
        let Some(claim) = claims.iter().find(|claim| {
            claim.name == gate.name && claim.is_blocking() && claim.state != ClaimState::Failed
        }) else {
            continue;
        };
        // `check` skips a gate while one of its missing inputs fails.
        let is_skipped = has_failed_tree_gate
            && get_gate_kind(gate).list_missing_inputs(evaluation)?.iter().any(has_failed);
        has_pending_gates |= !is_skipped;
        has_repeated_error |= find_repeated_error(evaluation, task, claim)?.is_some();
    }
    let gates = GateSummary {
        needs_run: has_pending_gates,
        untrusted: has_pending_gates
            && !list_untrusted_commands(evaluation, &required_gates)?.is_empty(),
        has_repeated_error,
        failed: any_required_claim(&|claim| is_hard_failure(claim) && !requires_relock(claim)),
        lock_broken: any_required_claim(&|claim| is_hard_failure(claim) && requires_relock(claim)),
        uncovered: any_required_claim(&|claim| {
            claim.is_overridable && claim.needs_fix() && !reports_findings(claim)
        }),
        has_new_findings: any_required_claim(&|claim| has_new_findings(task, claim)),
        has_new_survivors: any_required_claim(&|claim| {
            has_new_survivors(task, revision.tree, claim)
        }),
        criteria_checked: criteria_gate
            .and_then(|gate| claim_state(&gate.name))
            .is_some_and(|claim_state| claim_state != ClaimState::Missing),
    };

    let has_artifact = |name| !task.list_artifact_versions(name).is_empty();
    let scopes = ScopeHistory::load(project, task);
    let failed_rounds = count_failed_rounds(task, &scopes);
    let has_new_edits = revision.tree != task.started.tree
        && task.locks().all(|(lock, _)| lock.change.tree != revision.tree);
    let is_committed = evaluation.is_committed()?;
    let has_criteria = criteria_gate.is_some_and(|gate| !gate.commands().is_empty());
    let locked = task.locks().any(|(lock, _)| scopes.contains(lock.scope.as_ref()));
    let implementation_started = has_artifact(DIFF_SUMMARY) || failed_rounds > 0 || has_new_edits;
    // Measuring the scope lists the base's files, so it is done only if it can decide the step.
    let is_before_design = task.started.lane == Lane::Full
        && has_criteria
        && !(has_artifact(DESIGN) || locked || implementation_started);
    let mut progress = TaskProgress {
        ticket_state: compute_ticket_state(evaluation, task, is_committed)?,
        lane: task.started.lane,
        has_ideas: has_artifact("ideas"),
        has_criteria,
        has_design: has_artifact(DESIGN),
        is_small_scope: is_before_design && find_design_reason(evaluation, task)?.is_none(),
        design_outdated: scopes.is_artifact_outdated(task, DESIGN),
        needs_plan_approval: load_active_mode_state(project, task.id())?
            .is_some_and(|mode_state| !mode_state.approved),
        locked,
        changed: revision.tree != base.tree,
        implementation_started,
        gates,
        failed_rounds,
        verdict,
        acceptance: review_state(ACCEPTANCE),
        has_setbacks: has_setbacks(task),
        curated: has_artifact("lessons"),
        committed: is_committed,
        awaits_decision: false,
    };
    apply_findings(evaluation, &mut progress)?;
    Ok(progress)
}

/// Returns whether `task` had a failed verdict, a rejection, or more than one failed round.
fn has_setbacks(task: &Task) -> bool {
    let is_round = |body: &&Body| matches!(body, Body::FailedRound(_));
    task.records.iter().any(|record| record.is_veto())
        || task.records.iter().map(|record| record.body()).filter(is_round).count() > 1
}

/// Returns whether `claim` has a blocking finding that no earlier check reported, and that is newer
/// than the author's summary of the change.
fn has_new_findings(task: &Task, claim: &Claim) -> bool {
    let mut blocking = claim.findings.iter().filter(|finding| finding.is_blocking());
    blocking.any(|finding| !finding.is_repeated && finding.known_summary == find_summary_id(task))
}

/// Returns whether `claim` has surviving mutants for the test engineer of `task`, who gets them once
/// and answers by locking the tests again.
fn has_new_survivors(task: &Task, tree: TreeId, claim: &Claim) -> bool {
    let locks = task.records.iter().filter(|record| matches!(record.body(), Body::Lock(_)));
    let is_relocked = locks.count() > 1;
    let is_new =
        |finding: &Finding| finding.rule != SKIPPED_RULE && !(finding.is_repeated && is_relocked);
    claim.mutant_counts.is_some()
        && task.started.lane == Lane::Full
        && task.parent().is_none()
        && task.locks().all(|(lock, _)| lock.change.tree != tree)
        && claim.findings.iter().any(is_new)
}

/// Returns the state of `task` as a ticket or as a parent of tickets. `is_committed` is whether
/// HEAD has the revision's tree.
fn compute_ticket_state(
    evaluation: &Evaluation<'_>,
    task: &Task,
    is_committed: bool,
) -> Result<TicketState> {
    let ChangeContext { project, revision, .. } = evaluation.context();
    let Some(parent) = task.parent() else {
        return Ok(match task.splits().next() {
            None => TicketState::Standalone,
            Some(_) if list_unmerged_tickets(project, task)?.is_empty() => TicketState::Integrated,
            Some(_) => TicketState::Split,
        });
    };
    let repo = &project.repo;
    let is_checked_out =
        repo.read_current_branch()? == Some(Branch::Ticket(task.id().clone()).name());
    if task.find_opening_base().is_none() || !is_checked_out {
        return Ok(TicketState::Unopened);
    }
    let has_conflicts =
        match repo.find_ref_target(&Branch::Integration(parent.clone()).full_name())? {
            Some(tip) if is_committed && evaluation.base.commit != Some(tip) => {
                !repo.merge_commits(tip, revision.heads[0])?.conflicts.is_empty()
            }
            _ => revision.heads.len() > 1,
        };
    Ok(if has_conflicts { TicketState::Conflicting } else { TicketState::Ticket })
}
