//! Running gates and recording their receipts.

mod receipts;
mod scheduler;

pub(crate) use receipts::record_receipt;
pub(crate) use scheduler::CheckRequest;

use receipts::get_recorded_result;
use scheduler::{Check, needs_run};

use super::findings::{list_due_findings, run_finding_commands};
use super::format::{get_formatter_command, run_formatter};
use super::gate_report::write_gate_report;
use crate::error::{Error, Result};
use crate::evaluation::Evaluation;
use crate::evaluation::claims::{FINDINGS, VERDICT};
use crate::gate::checkout::{CheckoutPool, GateRunner};
use crate::gate::concurrent::ConcurrentRuns;
use crate::gate::progress::{GateRun, Observer, Progress};
use crate::gate::registry::{
    get_gate_kind, list_gate_kinds, list_gates, list_unconfigured_gates, run_gate,
};
use crate::gate::result::GateResult;
use crate::gate::test_suite::discard_base_results;
use crate::model::evidence::Outcome;
use crate::model::gate::{Gate, is_test_gate_name};
use crate::task::consent::{ensure_findings_trusted, ensure_gates_trusted};
use crate::workflow::transaction::record_failed_round;
use crate::{process, text};

/// Runs the requested gates that lack a fresh pass. The formatter may reload `evaluation` for a new
/// tree.
pub(crate) fn run_gates(
    evaluation: &mut Evaluation<'_>,
    request: &CheckRequest,
    observer: Observer<'_>,
) -> Result<Vec<GateRun>> {
    evaluation.ensure_snapshot_complete()?;
    let mut gates = select_gates(evaluation, request)?;
    let runs_findings =
        request.gates.is_empty() || request.gates.iter().any(|name| name == FINDINGS);
    if runs_findings {
        ensure_findings_trusted(evaluation, &list_due_findings(evaluation, request.force)?)?;
    }
    if request.format && gates.iter().any(|gate| needs_run(evaluation, gate, request)) {
        // Check consent for all commands at once, so that the user is prompted only once.
        let pending: Vec<_> =
            gates.iter().filter(|gate| needs_run(evaluation, gate, request)).cloned().collect();
        ensure_gates_trusted(evaluation, &pending, get_formatter_command(evaluation).as_slice())?;
        if run_formatter(evaluation, observer)? {
            gates = select_gates(evaluation, request)?;
        }
    }
    let pending: Vec<_> =
        gates.iter().filter(|gate| needs_run(evaluation, gate, request)).cloned().collect();
    if !pending.is_empty() {
        ensure_gates_trusted(evaluation, &pending, &[])?;
        for kind in list_gate_kinds(&evaluation.policies.own) {
            kind.check_preconditions(evaluation)?;
        }
        // Persist the snapshot, so that files that a gate modifies can be diffed against it.
        evaluation.project.repo.persist_snapshot(evaluation.revision.tree)?;
    }
    if request.force {
        discard_base_results(evaluation, &gates)?;
    }
    let concurrent_runs = ConcurrentRuns::default();
    let runner: GateRunner<'_> = &|context, gate, checkout, observer| {
        concurrent_runs.run_gate(context, gate, checkout, observer)
    };
    let checkouts = CheckoutPool::new(runner);
    let mut check = Check { concurrent_runs: &concurrent_runs, checkouts, runs: Vec::new() };
    let is_test_retried = pending.iter().any(|gate| {
        let result = get_recorded_result(evaluation, gate);
        result.outcome == Outcome::Fail
            && (result.test_counts.is_some() || is_test_gate_name(&gate.name))
    });
    gates.retain(|gate| !gate.is_change_gate());
    for batch in gates.chunk_by(|left, right| left.is_parallel && right.is_parallel) {
        check.run_batch(evaluation, batch, request, observer)?;
    }
    // A tree gate that leaves a coverage report defines the coverage gate.
    let gates = select_gates(evaluation, request)?;
    for gate in gates.iter().filter(|gate| gate.is_change_gate()) {
        if request.force {
            get_gate_kind(gate).discard_cache(evaluation);
        }
        let force = request.force || is_test_retried && get_gate_kind(gate).reads_earlier_runs();
        let request = &CheckRequest { force, ..request.clone() };
        if !needs_run(evaluation, gate, request)
            || check.run_missing_inputs(evaluation, gate, observer)?
        {
            check.run_batch(evaluation, std::slice::from_ref(gate), request, observer)?;
        }
    }
    let is_aborted = check.checkouts.is_modified() || process::is_interrupted();
    let mut runs = check.runs;
    if runs_findings && !is_aborted {
        runs.extend(run_finding_commands(evaluation, request.force, observer)?);
    }
    let is_own_failure =
        |result: &GateResult| result.outcome == Outcome::Fail && result.failure_base.is_none();
    if runs.iter().any(|run| run.duration.is_some() && is_own_failure(&run.result)) {
        record_failed_round(evaluation)?;
    }
    if runs.iter().any(|run| run.duration.is_some()) {
        write_gate_report(evaluation, &runs)?;
    }
    let is_defined = |name: &str| gates.iter().any(|gate| gate.name == name);
    let mut unconfigured_gates = list_unconfigured_gates(&evaluation.policies.own, is_defined);
    unconfigured_gates.retain(|(name, _)| request.gates.iter().any(|requested| requested == name));
    for (name, detail) in unconfigured_gates {
        let result = GateResult::new(Outcome::Unmeasured, detail);
        let run = GateRun { name: name.into(), result, duration: None, log: None };
        observer(Progress::Finished(&run));
        runs.push(run);
    }
    Ok(runs)
}

/// Runs `gate` without recording a receipt. Fails if the gate modifies the tree.
pub(crate) fn dry_run_gate(
    evaluation: &Evaluation<'_>,
    gate: &Gate,
    observer: Observer<'_>,
) -> Result<GateResult> {
    ensure_gates_trusted(evaluation, std::slice::from_ref(gate), &[])?;
    evaluation.project.repo.persist_snapshot(evaluation.revision.tree)?;
    let mut checkouts = CheckoutPool::new(&run_gate);
    let result = checkouts.run_gate(evaluation, gate, observer)?;
    if checkouts.is_modified() || process::is_interrupted() {
        let message = format!("`{}` ended in an error: {}", gate.name, result.detail);
        return Err(
            Error::indeterminate(message).hint(text::escape_controls(result.excerpt.trim_end()))
        );
    }
    Ok(result)
}

fn select_gates(evaluation: &Evaluation<'_>, request: &CheckRequest) -> Result<Vec<Gate>> {
    let mut gates = list_gates(evaluation)?;
    let names: Vec<_> = gates.iter().map(|gate| gate.name.clone()).collect();
    let unconfigured_gates = list_unconfigured_gates(&evaluation.policies.own, |_| false);
    let is_known = |name: &&String| {
        names.contains(name)
            || *name == FINDINGS
            || unconfigured_gates.iter().any(|(other, _)| other == name)
    };
    if let Some(unknown) = request.gates.iter().find(|name| !is_known(name)) {
        let known_names = if names.is_empty() { "none".into() } else { names.join(", ") };
        return Err(Error::usage(format!(
            "there is no gate `{}` here",
            text::escape_line(unknown)
        ))
        .hint(format!("the gates are: {known_names}")));
    }
    if !request.gates.is_empty() {
        gates.retain(|gate| request.gates.contains(&gate.name));
    } else if evaluation.task.is_some() && gates.iter().any(Gate::is_final) {
        let claims = evaluation.claims()?;
        let has_verdict = claims.iter().any(|claim| claim.name == VERDICT && !claim.is_blocking());
        gates.retain(|gate| has_verdict || !gate.is_final());
    }
    Ok(gates)
}
