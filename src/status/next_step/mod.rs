//! Renders the next step for an orchestrator: its actor, inputs and outputs.

mod tickets;

use std::fmt;
use std::path::PathBuf;

use super::command::{CommandLine, SuggestedCommand, Suggestion};
use super::decision::{Decision, LifecycleStep, decide_next_step};
use super::depth::ReviewDepth;
use super::gate_errors::{MAX_CONSECUTIVE_ERRORS, find_repeated_error};
use super::progress::collect_task_progress;
use super::size::find_design_reason;
use crate::env;
use crate::error::{Error, Result};
use crate::evaluation::Evaluation;
use crate::evaluation::claims::{Claim, ClaimState, VERDICT};
use crate::gate::registry::list_gates;
use crate::model::ids::TaskId;
use crate::model::lifecycle::{self, Action, Actor, Stage, StageBlocker, TABLE};
use crate::model::task::Task;
use crate::model::task_record::Lane;
use crate::project::overrides::resolve_role_model;
use crate::task::current::build_no_task_error;
use crate::task::tickets::list_unmerged_dependencies;
use crate::text;
use tickets::{compute_step_in_worktree, compute_ticket_steps};

/// The next step of the lifecycle.
#[derive(Clone, Debug)]
pub(crate) struct NextStep {
    /// The task, if there is one.
    pub task: Option<TaskId>,
    /// The stage that the step belongs to.
    pub stage: Option<Stage>,
    /// The step's name, or `None` outside a task.
    pub action: Option<Action>,
    /// The actor who performs the step.
    pub actor: Actor,
    /// The model that the project configured for the actor's role.
    pub model: Option<String>,
    /// The instruction for the actor.
    pub instruction: String,
    /// The claims that make the step necessary.
    pub reasons: Vec<String>,
    /// The command that performs the step or, for an agent role, starts it.
    pub command: CommandLine,
    /// The slash command that triggers the step in an agent host.
    pub slash_command: Option<String>,
    /// The artifacts that the step reads.
    pub inputs: Vec<String>,
    /// The step's outputs.
    pub produces: Vec<String>,
    /// The change gates of the stage that apply to this task.
    pub gates: Vec<String>,
    /// The current round, counted from 1. `None` until a round has failed.
    pub round: Option<usize>,
    /// For a review, its depth.
    pub depth: Option<ReviewDepth>,
    /// Whether an agent can perform the step now, without a person's action or request.
    pub agent_can_take: bool,
    /// The requested stage, if it is complete.
    pub completed: Option<Stage>,
    /// The ticket that the step applies to.
    pub ticket: Option<TaskId>,
    /// That ticket's worktree, if it is not the caller's.
    pub worktree: Option<PathBuf>,
    /// The steps of other tickets, which may run in parallel.
    pub parallel_steps: Vec<NextStep>,
}

impl NextStep {
    /// Computes the next step for `evaluation`.
    pub(crate) fn compute(evaluation: &Evaluation<'_>) -> Result<Self> {
        match decide_next_step(evaluation)? {
            Decision::Lifecycle(step) => Self::from_lifecycle_step(evaluation, &step),
            Decision::Command(suggestion) => {
                let task = evaluation.task.as_ref().map(|task| task.id().clone());
                Ok(Self { task, ..Self::without_task(suggestion) })
            }
        }
    }

    /// Computes the next step of `stage`, or the task's next step if `stage` is complete.
    pub(crate) fn compute_for_stage(evaluation: &Evaluation<'_>, stage: Stage) -> Result<Self> {
        let initial_lane = TABLE.stages[&stage].starts;
        let matches_lane = |task: &&Task| initial_lane.is_none_or(|lane| lane == task.started.lane);
        let open_task = evaluation.find_open_task()?;
        let Some(task) = open_task.filter(matches_lane) else {
            let lane = initial_lane.ok_or_else(build_no_task_error)?;
            let suspend_notice = open_task.map(|task| format!(", which suspends {}", task.id()));
            let reason = format!("to begin a task{}", suspend_notice.unwrap_or_default());
            return Ok(Self::without_task(Suggestion::new(SuggestedCommand::Start(lane), reason)));
        };
        let progress = collect_task_progress(evaluation, task)?;
        match lifecycle::select_step_in_stage(stage, &progress) {
            Ok(Some(action)) => Self::from_lifecycle_step(
                evaluation,
                &LifecycleStep { task, progress, stage, action },
            ),
            Ok(None) => Ok(Self { completed: Some(stage), ..Self::compute(evaluation)? }),
            Err(unmet_precondition) => {
                let problem = match unmet_precondition {
                    StageBlocker::NoCriteria => {
                        "the scope has no criterion that a command can check".into()
                    }
                    StageBlocker::NoChange => "nothing has changed yet".into(),
                    StageBlocker::NotAccepted => format_claims(
                        evaluation.claims()?.iter().filter(|claim| claim.is_blocking()),
                    )
                    .join(" and "),
                };
                let step = Self::compute(evaluation)?;
                Err(Error::refused(format!(
                    "task {} is not ready to {stage}: {problem}",
                    task.id()
                ))
                .hint(step.format_instruction()))
            }
        }
    }

    /// Creates a step that belongs to no task.
    pub(crate) fn without_task(Suggestion { command, reason }: Suggestion) -> Self {
        let requires_person = command.command.requires_person();
        Self {
            task: None,
            stage: None,
            action: None,
            actor: if requires_person { Actor::Person } else { Actor::Caller },
            model: None,
            instruction: reason,
            reasons: Vec::new(),
            command,
            slash_command: None,
            inputs: Vec::new(),
            produces: Vec::new(),
            gates: Vec::new(),
            round: None,
            depth: None,
            agent_can_take: false,
            completed: None,
            ticket: None,
            worktree: None,
            parallel_steps: Vec::new(),
        }
    }

    fn from_lifecycle_step(
        evaluation: &Evaluation<'_>,
        selected: &LifecycleStep<'_>,
    ) -> Result<Self> {
        let LifecycleStep { task, ref progress, stage, action } = *selected;
        let claims = evaluation.claims()?;
        let stage = Some(if task.started.lane == Lane::Quick { Stage::Quick } else { stage });
        let ticket_step = match action {
            Action::Tickets => compute_ticket_steps(evaluation.project, task)?,
            Action::Open => compute_step_in_worktree(evaluation.project, task)?,
            _ => None,
        };
        if let Some(step) = ticket_step {
            return Ok(Self { task: Some(task.id().clone()), stage, ..step });
        }
        let (definition, actor) = (&TABLE.steps[&action], selected.select_actor(evaluation));
        let (mut model, mut inputs) = (None, Vec::new());
        if let Actor::Agent(role) = actor {
            model = resolve_role_model(
                evaluation.project,
                evaluation.revision.tree,
                &evaluation.policies.own,
                role,
            )?;
            inputs.clone_from(&TABLE.roles[&role].reads);
            inputs.retain(|name| !task.list_artifact_versions(name).is_empty());
        }
        let command = selected.select_command(evaluation);
        // `run` merges the tickets of its workers.
        let is_left_to_run = action == Action::Merge && env::is_worker();
        let instruction = match command {
            SuggestedCommand::Carry => "rerun the gates and carry the review decisions over".into(),
            _ if is_left_to_run => "stop here, since `run` is waiting to merge the ticket".into(),
            _ => selected.format_instruction(),
        };
        let mut reasons = format_claims(claims.iter().filter(|claim| match action {
            Action::Check | Action::Trust => {
                claim.is_gate() && claim.is_blocking()
                    || claim.is_finding_list && claim.state == ClaimState::Stale
            }
            Action::Accept => claim.is_blocking() || claim.is_base_failure,
            Action::Review => claim.state == ClaimState::Failed || claim.name == VERDICT,
            Action::Relock | Action::Fix | Action::Cover | Action::Rework | Action::Decide => {
                claim.needs_fix()
            }
            _ => false,
        }));
        if progress.is_round_limit_reached() && matches!(action, Action::Review | Action::Decide) {
            reasons.push(format!("all {} rounds are used up", TABLE.max_rounds));
        }
        if action == Action::Design {
            reasons.extend(if progress.design_outdated {
                Some("the scope was revised after the design".into())
            } else {
                find_design_reason(evaluation, task)?
            });
        }
        for claim in claims.iter().filter(|_| action == Action::Repair) {
            reasons.extend(find_repeated_error(evaluation, task, claim)?.map(|detail| {
                let (name, detail) = (&claim.name, text::escape_line(&detail));
                format!(
                    "`{name}` ended in an error in its last {MAX_CONSECUTIVE_ERRORS} runs ({detail})"
                )
            }));
        }
        let mut gates = stage.map_or_default(|stage| TABLE.stages[&stage].gates.clone());
        gates.retain(|gate| claims.iter().any(|claim| claim.name == *gate));
        let is_looping = progress.failed_rounds > 0
            && !progress.is_round_limit_reached()
            && progress.verdict != lifecycle::ReviewState::Satisfied;
        let mut step = Self {
            task: Some(task.id().clone()),
            stage,
            action: Some(action),
            actor,
            model,
            reasons,
            slash_command: definition.slash_command.clone(),
            inputs,
            produces: definition.produces.clone(),
            gates,
            round: is_looping.then_some(progress.failed_rounds + 1),
            // The brief reports an invalid lens.
            depth: (action == Action::Review)
                .then(|| ReviewDepth::compute(evaluation).ok())
                .flatten(),
            agent_can_take: actor != Actor::Person && !definition.on_request && !is_left_to_run,
            ticket: task.parent().map(|_| task.id().clone()),
            ..Self::without_task(Suggestion::new(command, instruction))
        };
        if action == Action::Open {
            let dependencies = list_unmerged_dependencies(evaluation.project, task)?;
            step.agent_can_take = dependencies.is_empty();
            step.reasons.extend(
                dependencies
                    .iter()
                    .map(|dependency| format!("{dependency} has to be merged first")),
            );
        }
        Ok(step)
    }

    /// Formats the caller's next action as a sentence.
    pub(crate) fn format_instruction(&self) -> String {
        match self.ticket.as_ref().filter(|_| self.worktree.is_some()) {
            Some(ticket) => format!("for ticket {ticket}, {}", self.format_action()),
            None => self.format_action(),
        }
    }

    fn format_action(&self) -> String {
        let Self { instruction, command, .. } = self;
        match self.actor {
            _ if self.action.is_none() => format!("run `{command}` {instruction}"),
            Actor::Caller => format!("{instruction} with `{command}`"),
            Actor::Person => match &self.slash_command {
                Some(slash_command) if self.action == Some(Action::Approve) => {
                    format!("a person has to {instruction}: `{slash_command}`")
                }
                Some(slash_command) => format!(
                    "a person has to {instruction}: `{slash_command}`, or `{command}` in a terminal"
                ),
                None => {
                    format!("a person has to {instruction}; `{command}` shows the current state")
                }
            },
            Actor::Agent(role) => {
                let model = self.model.as_ref().map(|model| format!(" with the model `{model}`"));
                format!(
                    "dispatch the {role} agent{} to {instruction}; it starts with `{command}`",
                    model.unwrap_or_default()
                )
            }
        }
    }
}

/// Formats the instruction and its reasons on one line.
impl fmt::Display for NextStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.format_instruction())?;
        if self.reasons.is_empty() { Ok(()) } else { write!(f, " ({})", self.reasons.join("; ")) }
    }
}

/// Returns a description of each blocking gate that must pass before the review.
pub(crate) fn list_unmet_gates(evaluation: &Evaluation<'_>) -> Result<Vec<String>> {
    let (gates, claims) = (list_gates(evaluation)?, evaluation.claims()?);
    let is_required =
        |claim: &Claim| gates.iter().any(|gate| gate.name == claim.name && !gate.is_final());
    Ok(format_claims(claims.iter().filter(|claim| claim.is_blocking() && is_required(claim))))
}

fn format_claims<'a>(claims: impl Iterator<Item = &'a Claim>) -> Vec<String> {
    claims.map(ToString::to_string).collect()
}
