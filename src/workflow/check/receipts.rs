//! Reads and writes the receipt and the log of one gate.

use std::path::PathBuf;

use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::files;
use crate::gate::progress::get_gate_log_path;
use crate::gate::result::GateResult;
use crate::model::clearing;
use crate::model::evidence::{Outcome, Receipt};
use crate::model::gate::Gate;
use crate::model::ids::RecordId;
use crate::model::locations::abbreviate_locations;
use crate::model::record::{self, Body};
use crate::model::test_case::TestId;
use crate::task::remark::{attach_details, attach_remark, validate_review_message};
use crate::workflow::transaction::store_records;

/// Returns the result in the receipts of `gate`, or an `Error` outcome if there is no receipt.
pub(super) fn get_recorded_result(evaluation: &Evaluation<'_>, gate: &Gate) -> GateResult {
    let note = evaluation.list_effective_records();
    let digest = gate.compute_digest(evaluation.change());
    match clearing::find_worst_receipt(&note, &digest) {
        Some(receipt) => GateResult {
            locations: receipt.locations.clone(),
            findings: record::list_gate_findings(&note, &digest),
            test_counts: receipt.test_counts,
            mutant_counts: receipt.mutant_counts,
            failure_base: receipt.failure_base,
            ..GateResult::new(receipt.outcome, &receipt.detail)
        },
        None => GateResult::new(Outcome::Error, "has not run"),
    }
}

/// Records a receipt for `gate` that supersedes the receipts loaded before the gate started, and
/// returns its id.
pub(crate) fn record_receipt(
    evaluation: &mut Evaluation<'_>,
    gate: &Gate,
    result: &GateResult,
) -> Result<RecordId> {
    let change = evaluation.change();
    let digest = gate.compute_digest(change);
    let superseded = record::collect_ids(
        clearing::find_receipts(&evaluation.list_effective_records(), &digest)
            .map(|(_, record)| record),
    );
    let receipt = Receipt {
        gate: gate.name.clone(),
        outcome: result.outcome,
        tree: change.tree,
        base: gate.is_change_gate().then_some(change.base),
        task: evaluation
            .task
            .as_ref()
            .filter(|_| gate.is_change_gate())
            .map(|task| task.id().clone()),
        digest,
        detail: result.detail.clone(),
        locations: abbreviate_locations(&result.locations),
        reused_receipt: result.reused_receipt,
        has_coverage: result.has_coverage,
        test_counts: result.test_counts,
        mutant_counts: result.mutant_counts,
        failure_base: result.failure_base,
    };
    let receipt = evaluation.project.store.sign_record(Body::Receipt(receipt), superseded)?;
    let receipt_id = receipt.id;
    let names = result.base_failures.iter().map(TestId::format_line).collect::<Vec<_>>().join("\n");
    let records = if result.failure_base.is_some() && validate_review_message(&names).is_ok() {
        attach_remark(evaluation.project, receipt, &names)?
    } else if result.findings.is_empty() {
        vec![receipt]
    } else {
        attach_details(evaluation.project, receipt, "", result.findings.clone())?
    };
    store_records(evaluation, &records)?;
    Ok(receipt_id)
}

/// Overwrites the gate's per-worktree log and returns its path, or `None` if the write fails.
pub(super) fn write_gate_log(
    evaluation: &Evaluation<'_>,
    gate: &Gate,
    result: &GateResult,
) -> Option<PathBuf> {
    let path = get_gate_log_path(evaluation, &gate.name);
    files::write_atomic(&path, &result.output).ok().map(|()| path)
}
