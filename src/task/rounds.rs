//! Counts a task's failed rounds in its records, so that the round limit applies on every machine.

use std::collections::HashSet;
use std::rc::Rc;

use super::context::ChangeContext;
use super::mode::load_active_mode_state;
use super::scope_history::ScopeHistory;
use crate::error::Result;
use crate::model::mode::Mode;
use crate::model::record::{Body, Record};
use crate::model::task::Task;
use crate::model::task_record::{FailedRound, State};
use crate::text;

/// Returns the key under which rounds are counted. A rejection, or a revision of the scope outside
/// its boundary, changes it, which resets the count.
fn compute_round_key(task: &Task, scopes: &ScopeHistory) -> String {
    let rejections =
        task.records.iter().filter(|record| matches!(record.body(), Body::Rejection(_)));
    text::sha256_hex(format!(
        "{}\n{}",
        scopes.get_first_digest().unwrap_or_default(),
        rejections.count()
    ))
}

fn list_failed_attempts<'t>(task: &'t Task, scopes: &ScopeHistory) -> HashSet<&'t str> {
    let round_key = compute_round_key(task, scopes);
    let attempts = task.records.iter().filter_map(|record| match record.body() {
        Body::FailedRound(round) if round.requirements_digest == round_key => {
            Some(round.tree_digest.as_str())
        }
        _ => None,
    });
    attempts.collect()
}

/// Returns the number of distinct trees that failed a gate or a review under the current round key.
pub(crate) fn count_failed_rounds(task: &Task, scopes: &ScopeHistory) -> usize {
    list_failed_attempts(task, scopes).len()
}

/// Signs the record that the tree failed a gate or a review. Returns `None` if that does not count
/// as a round, such as a repeated failure on the same tree.
pub(crate) fn sign_failed_round(context: &ChangeContext<'_>) -> Result<Option<Rc<Record>>> {
    let (store, tree) = (&context.project.store, context.revision.tree);
    let Some(task) = context.task.as_ref().filter(|task| task.state() == State::Open) else {
        return Ok(None);
    };
    let attempt = text::sha256_hex(tree.to_string());
    let scopes = ScopeHistory::load(context.project, task);
    if tree == context.base.tree || list_failed_attempts(task, &scopes).contains(attempt.as_str()) {
        return Ok(None);
    }
    // Loop mode expects failures and has its own limit.
    if load_active_mode_state(context.project, task.id())?
        .is_some_and(|mode_state| mode_state.mode == Mode::Loop)
    {
        return Ok(None);
    }
    let round = FailedRound {
        task: task.id().clone(),
        requirements_digest: compute_round_key(task, &scopes),
        tree_digest: attempt,
    };
    store.sign_record(Body::FailedRound(round), Vec::new()).map(Some)
}
