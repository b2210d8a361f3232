//! Blocks the stop of a ticket's agent until the ticket's gates pass.

use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::hook::agent::context::HookContext;
use crate::hook::agent::sessions::record_stop_attempt;
use crate::host::event::Decision;
use crate::model::lifecycle::Action;
use crate::model::policy::agents::StopPolicy;
use crate::model::role::Role;
use crate::project::revision::Selector;
use crate::status::next_step::{NextStep, list_unmet_gates};
use crate::task::audit::{record_incident, take_pending_skip};
use crate::{env, text};

/// The maximum number of stop refusals per agent. Hosts stop retrying after eight.
const MAX_REFUSALS: u32 = 5;

/// Returns the decision for a stop, if the actor has a ticket whose gates do not pass.
pub(crate) fn handle_stop(context: &HookContext<'_>) -> Result<Option<Decision>> {
    if !context.is_ticket() || context.load_policy_for_key("stop").stop == StopPolicy::Never {
        return Ok(None);
    }
    let project = context.open_project()?;
    let change_context = Evaluation::load_selected(project, &Selector::default())?;
    let Some(ticket) =
        change_context.task.as_ref().filter(|_| is_implementing(context, &change_context))
    else {
        return Ok(None);
    };
    let unmet = text::escape_line(&list_unmet_gates(&change_context)?.join("; "));
    // Only a person can trust the commands or repair a gate.
    if unmet.is_empty()
        || matches!(
            NextStep::compute(&change_context)?.action,
            Some(Action::Trust | Action::Repair)
        )
    {
        return Ok(None);
    }
    let id = ticket.id();
    let build_notice =
        |message: String| Ok(Some(Decision::pass().with_notice(format!("harmonia: {message}"))));
    // A skip exists to ask the user, which a worker or a subagent cannot do.
    let is_attended = context.event.actor.id().is_none() && !env::is_worker();
    if let Some(reason) = is_attended.then(|| take_pending_skip(project)).flatten() {
        return build_notice(format!(
            "stopped by a skip ({}), while {unmet}",
            text::escape_line(&reason)
        ));
    }
    let attempt_count = record_stop_attempt(context, id.as_str());
    if attempt_count <= MAX_REFUSALS {
        context.log_decision("stop refused");
        let worktree = text::escape_line(&context.paths.root.to_string_lossy());
        return Ok(Some(Decision::deny(format!(
            "harmonia: ticket {id} is not finished: {unmet}. Run `git -C {} harmonia check`, and fix \
             what it shows until it passes. (Refusal {attempt_count} of {MAX_REFUSALS}.)",
            text::quote_shell_word(&worktree)
        ))));
    }
    let description =
        format!("the agent of ticket {id} stopped after {MAX_REFUSALS} refusals, while {unmet}");
    if attempt_count == MAX_REFUSALS + 1 {
        record_incident(project, Some(id), "ticket", &description)?;
    }
    build_notice(format!(
        "{description}. This is recorded as an incident, and the ticket cannot be merged."
    ))
}

/// Returns whether the actor is implementing the ticket, rather than reviewing it or answering a
/// question.
fn is_implementing(context: &HookContext<'_>, change_context: &Evaluation<'_>) -> bool {
    let mut registry = context.read_registry();
    let baseline = match (context.event.actor.id(), context.role()) {
        (_, Some(role)) => return role == Role::Implementer,
        (None, None) if env::is_worker() => return true,
        (Some(id), None) => {
            registry.subagents.remove(id).map(|subagent| (subagent.root, subagent.start_tree))
        }
        (None, None) => registry
            .sessions
            .remove(&context.event.session)
            .map(|session| (session.root, session.turn_start_tree)),
    };
    let baseline =
        baseline.filter(|(root, _)| *root == context.paths.root).and_then(|(_, tree)| tree);
    baseline.unwrap_or(change_context.base.tree) != change_context.revision.tree
}
