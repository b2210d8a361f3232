//! What the gates that report findings share.

use super::test_suite::list_test_gates;
use crate::error::Result;
use crate::model::clearing;
use crate::model::evidence::Receipt;
use crate::model::gate::Gate;
use crate::model::record::{self, Body};
use crate::model::task::Task;
use crate::project::recent_trees::list_recent_trees;
use crate::task::context::ChangeContext;
use crate::{env, secrets, text};

const MAX_MESSAGE_CHARS: usize = 1000;
/// The length from which the value of an environment variable is removed from messages.
const MIN_REDACTED_BYTES: usize = 8;

pub(super) fn compute_finding_id(key: &str) -> String {
    text::sha256_hex(key)[..8].to_owned()
}

/// Returns `message` without what must not be published. It may quote a test's output, and with it
/// this machine's paths and environment.
pub(super) fn redact_message(message: &str) -> String {
    let mut variables: Vec<_> = env::list_variables()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .filter(|(_, value)| value.len() >= MIN_REDACTED_BYTES && message.contains(value))
        .collect();
    variables.sort_by_key(|(name, value)| (std::cmp::Reverse(value.len()), name.clone()));
    let mut redacted = message.to_owned();
    for (name, value) in variables {
        redacted = redacted.replace(&value, &format!("${name}"));
    }
    redacted.truncate(
        redacted.char_indices().nth(MAX_MESSAGE_CHARS).map_or(usize::MAX, |(end, _)| end),
    );
    // The first sentence says what is wrong, and the others quote the test.
    let candidates = [redacted.as_str(), redacted.split(". ").next().unwrap_or_default()];
    let safe = candidates.into_iter().find(|text| secrets::scan_text(text).is_none());
    safe.unwrap_or("its description is withheld, since it looks like a secret").into()
}

/// Returns the earlier receipts of the gate `source` for the task.
pub(super) fn list_earlier_receipts(
    context: &ChangeContext<'_>,
    source: &str,
) -> Result<Vec<Receipt>> {
    let mut receipts = Vec::new();
    for tree in list_recent_trees(context.project).into_iter().chain([context.revision.tree]) {
        for record in context.project.store.read_note(tree)? {
            if let Body::Receipt(receipt) = record.body()
                && (receipt.gate.as_str(), receipt.task.as_ref())
                    == (source, context.task.as_ref().map(Task::id))
            {
                receipts.push(receipt.clone());
            }
        }
    }
    Ok(receipts)
}

/// Describes the finding that each of `locations` stands for.
pub(super) fn format_finding_locations(
    context: &ChangeContext<'_>,
    locations: &[String],
) -> Result<Vec<String>> {
    let note = context.read_effective_note()?;
    let format_line =
        |location: &String| format!("finding: {}", record::describe_finding(&note, location));
    Ok(locations.iter().map(format_line).collect())
}

/// Returns the test gates that run before the review.
pub(super) fn list_early_test_gates(context: &ChangeContext<'_>) -> Result<Vec<Gate>> {
    let mut gates = list_test_gates(context)?;
    gates.retain(|gate| !gate.is_final());
    Ok(gates)
}

/// Returns those of [`list_early_test_gates`] that have not run on the revision, or that block it.
pub(super) fn list_missing_test_gates(context: &ChangeContext<'_>) -> Result<Vec<Gate>> {
    let (note, mut gates) = (context.read_effective_note()?, list_early_test_gates(context)?);
    gates.retain(|gate| {
        clearing::find_worst_receipt(&note, &gate.compute_digest(context.change()))
            .is_none_or(|receipt| receipt.is_blocking())
    });
    Ok(gates)
}
