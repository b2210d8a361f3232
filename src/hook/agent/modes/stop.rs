//! Keeps a mode running by refusing the agent's stop.
//!
//! Hosts stop retrying after a few consecutive refusals and reset that count on a tool call. A stop
//! is therefore refused repeatedly only after progress, which requires a tool call.

use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::hook::agent::context::HookContext;
use crate::hook::agent::criteria::show_criteria;
use crate::hook::agent::sessions::record_stop_attempt;
use crate::host::event::Decision;
use crate::model::lifecycle::{Action, get_phase};
use crate::model::mode::{MAX_LOOP_ROUNDS, Mode, ModeState};
use crate::project::revision::Selector;
use crate::status::next_step::{NextStep, list_unmet_gates};
use crate::task::artifact::load_scope;
use crate::task::audit::{record_incident, take_pending_skip};
use crate::task::mode::{end_mode, record_mode_state};
use crate::text;

/// The maximum number of stop refusals for an autopilot step that makes no progress.
const MAX_STALLED_ATTEMPTS: u32 = 3;

/// Returns the decision for a stop, or `None` if this session has no active mode.
pub(crate) fn handle_stop(context: &HookContext<'_>) -> Result<Option<Decision>> {
    let owned_state =
        super::sync_mode_state(context)?.filter(|state| state.session == context.event.session);
    let Some(state) = owned_state else { return Ok(None) };
    let project = context.open_project()?;
    let change_context = Evaluation::load_selected(project, &Selector::default())?;
    let skip_reason = take_pending_skip(project).map(|reason| text::escape_line(&reason));
    let decision = match state.mode {
        Mode::Autopilot => handle_autopilot_stop(context, &change_context, &state, skip_reason)?,
        Mode::Loop => handle_loop_stop(&change_context, &state, skip_reason)?,
    };
    super::sync_mode_state(context)?;
    Ok(Some(decision))
}

fn build_notice(message: String) -> Decision {
    Decision::pass().with_notice(format!("harmonia: {message}"))
}

fn build_pause_notice(mode: Mode, pause_reason: &str) -> Decision {
    build_notice(format!(
        "the {mode} waits: {pause_reason}. Type /harmonia:{mode} to go on, or /harmonia:{mode} cancel."
    ))
}

fn handle_autopilot_stop(
    context: &HookContext<'_>,
    change_context: &Evaluation<'_>,
    state: &ModeState,
    skip_reason: Option<String>,
) -> Result<Decision> {
    let step = NextStep::compute(change_context)?;
    let instruction = text::escape_line(&step.to_string());
    let Some(phase) = step.action.and_then(get_phase) else {
        end_mode(change_context.project, state)?;
        return Ok(build_notice(format!("the autopilot has finished. Next: {instruction}")));
    };
    if step.action == Some(Action::Approve) {
        let criteria = show_criteria(context)?.map(|listing| format!("\n{listing}"));
        return Ok(build_notice(format!(
            "the plan is ready. Type /harmonia:autopilot approve to have it built, or say what to change.{}",
            criteria.unwrap_or_default()
        )));
    }
    if let Some(pause_reason) =
        skip_reason.or_else(|| (!step.agent_can_take).then(|| instruction.clone()))
    {
        return Ok(build_pause_notice(state.mode, &pause_reason));
    }
    let parallel_steps: String = step.parallel_steps.iter().map(ToString::to_string).collect();
    let attempt_count = record_stop_attempt(
        context,
        &text::sha256_hex(format!("{}{instruction}{parallel_steps}", change_context.revision.tree)),
    );
    if attempt_count <= MAX_STALLED_ATTEMPTS {
        context.log_decision("stop refused");
        return Ok(Decision::deny(format!(
            "harmonia: autopilot is in its {phase} phase, and does not stop here. Next: {instruction}. \
             If only the user can unblock this, run `git harmonia skip -m REASON` and ask them."
        )));
    }
    let description = format!(
        "autopilot made no progress in {MAX_STALLED_ATTEMPTS} attempts; remaining step: {instruction}"
    );
    if attempt_count == MAX_STALLED_ATTEMPTS + 1 {
        record_incident(change_context.project, Some(&state.task), "autopilot", &description)?;
    }
    Ok(build_pause_notice(state.mode, &description))
}

fn has_criteria(change_context: &Evaluation<'_>) -> Result<bool> {
    Ok(!load_scope(change_context.project, change_context.get_required_task()?)?
        .criteria
        .is_empty())
}

/// Returns a digest of the tree and of whether criteria exist. A round must change it for the loop
/// to continue.
pub(crate) fn compute_work_digest(change_context: &Evaluation<'_>) -> Result<String> {
    Ok(text::sha256_hex(format!(
        "{}{}",
        change_context.revision.tree,
        has_criteria(change_context)?
    )))
}

/// Ends the current loop round, and starts the next one if the loop continues.
fn handle_loop_stop(
    change_context: &Evaluation<'_>,
    state: &ModeState,
    skip_reason: Option<String>,
) -> Result<Decision> {
    let (project, round) = (change_context.project, state.round);
    let mut unmet = list_unmet_gates(change_context)?;
    if !has_criteria(change_context)? {
        unmet.insert(0, "the task has no criteria (`git harmonia put scope`)".into());
    }
    let (unmet_summary, work_digest) =
        (text::escape_line(&unmet.join("; ")), compute_work_digest(change_context)?);
    let step = NextStep::compute(change_context)?;
    let end_reason = if unmet.is_empty() {
        "the criteria and the gates pass. /harmonia:review comes next".into()
    } else if let Some(pause_reason) = skip_reason.or_else(|| {
        matches!(step.action, Some(Action::Trust | Action::Repair))
            .then(|| step.format_instruction())
    }) {
        return Ok(build_pause_notice(state.mode, &pause_reason));
    } else if work_digest == state.work_digest {
        format!("it left the tree unchanged, and {unmet_summary}")
    } else if round >= MAX_LOOP_ROUNDS {
        format!("that was the last, and {unmet_summary}")
    } else {
        record_mode_state(project, &ModeState { round: round + 1, work_digest, ..state.clone() })?;
        return Ok(Decision::deny(format!(
            "harmonia: round {} of {MAX_LOOP_ROUNDS}, because {unmet_summary}. Run `git harmonia check`, fix what it \
             shows, and check again. A round that changes no file ends the loop.",
            round + 1
        )));
    };
    end_mode(project, state)?;
    Ok(build_notice(format!("the loop ended in round {round}: {end_reason}.")))
}
