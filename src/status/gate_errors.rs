//! Detects a gate that repeatedly gives `error`, which running it again will not resolve.

use crate::error::Result;
use crate::evaluation::claims::{Claim, ClaimState};
use crate::gate::result::TREE_CHANGED_DETAIL;
use crate::model::evidence::Outcome;
use crate::model::record::{Body, sort_causally};
use crate::model::task::Task;
use crate::project::recent_trees::list_recent_trees;
use crate::task::context::ChangeContext;

/// The number of consecutive errors of one gate after which the step is a person's.
pub(super) const MAX_CONSECUTIVE_ERRORS: usize = 3;

/// Returns the detail of the last error, if the last `MAX_CONSECUTIVE_ERRORS` runs of the gate of
/// `claim` in `task` were errors and no edit has been made since.
pub(super) fn find_repeated_error(
    context: &ChangeContext<'_>,
    task: &Task,
    claim: &Claim,
) -> Result<Option<String>> {
    if !claim.is_gate() || !matches!(claim.state, ClaimState::Error | ClaimState::Stale) {
        return Ok(None);
    }
    let mut trees = list_recent_trees(context.project);
    trees.retain(|tree| *tree != context.revision.tree);
    let mut details = Vec::new();
    for tree in [context.revision.tree].into_iter().chain(trees) {
        let mut note = context.project.store.read_note(tree)?;
        note.retain(|record| {
            record.is_trusted()
                && record.statement.timestamp >= task.start_record.statement.timestamp
                && matches!(record.body(), Body::Receipt(receipt) if receipt.gate == claim.name)
        });
        for record in sort_causally(note).iter().rev() {
            match record.body() {
                Body::Receipt(receipt) if receipt.outcome == Outcome::Error => {
                    details.push(receipt.detail.clone());
                }
                _ => return Ok(None),
            }
            if details.len() == MAX_CONSECUTIVE_ERRORS {
                // A gate that modifies the tree makes its own receipt stale.
                let is_current =
                    claim.state == ClaimState::Error || details[0] == TREE_CHANGED_DETAIL;
                return Ok(is_current.then(|| details.swap_remove(0)));
            }
        }
    }
    Ok(None)
}
