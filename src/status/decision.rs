//! Decides the one next step. `next_step` renders it for an orchestrator, and `suggestion` as a
//! single command.

use std::rc::Rc;

use super::carry_hint::should_suggest_carry;
use super::command::{SuggestedCommand, Suggestion};
use super::delivery::{format_reopen_hint, suggest_delivery};
use super::findings::suggest_finding_command;
use super::progress::collect_task_progress;
use super::reviewer::{needs_headless_reviewer, suggest_review_command};
use super::secret_hint::suggest_secret_removal;
use super::size::count_code_lines;
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::evaluation::claims::{ACCEPTANCE, Claim, ClaimState, VERDICT};
use crate::gate::registry::list_gates;
use crate::guard::agent_markers::find_agent_marker;
use crate::model::clearing::Blocker;
use crate::model::depth::MAX_SMALL_LINES;
use crate::model::lifecycle::{self, Action, Actor, Stage, TABLE, TaskProgress};
use crate::model::record::{Body, Record};
use crate::model::task::Task;
use crate::model::task_record::Lane;
use crate::model::ticket::Branch;
use crate::task::consent::list_untrusted_commands;
use crate::text;

/// Who reads a suggestion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Audience {
    Person,
    Agent,
}

impl Audience {
    /// Returns who runs this process.
    pub(crate) fn detect() -> Self {
        if find_agent_marker().is_some() { Self::Agent } else { Self::Person }
    }
}

/// The next step for a change.
pub(crate) enum Decision<'a> {
    /// A step of an open task.
    Lifecycle(LifecycleStep<'a>),
    /// A command that belongs to no task's lifecycle.
    Command(Suggestion),
}

/// A step that the lifecycle's state machine selected.
pub(crate) struct LifecycleStep<'a> {
    pub task: &'a Task,
    pub progress: TaskProgress,
    pub stage: Stage,
    pub action: Action,
}

/// Returns the next step for `evaluation`.
pub(crate) fn decide_next_step<'a>(evaluation: &'a Evaluation<'_>) -> Result<Decision<'a>> {
    let decision = if let Some(suggestion) = find_prerequisite(evaluation)? {
        Decision::Command(suggestion)
    } else if evaluation.clearance().blockers() == [Blocker::UnapprovedSecret]
        && let Some(suggestion) = suggest_secret_removal(evaluation)?
    {
        // The other steps come first, because a person can accept only reviewed work.
        Decision::Command(suggestion)
    } else if let Some(task) =
        evaluation.find_open_task()?.filter(|task| !is_waived(evaluation, task))
    {
        let progress = collect_task_progress(evaluation, task)?;
        let (stage, action) = lifecycle::select_next_step(&progress);
        Decision::Lifecycle(LifecycleStep { task, progress, stage, action })
    } else {
        Decision::Command(decide_outside_lifecycle(evaluation)?)
    };
    match &decision {
        Decision::Lifecycle(LifecycleStep { progress, action, .. }) => {
            tracing::debug!(?action, ?progress, "next step");
        }
        Decision::Command(suggestion) => tracing::debug!(%suggestion, "next step"),
    }
    Ok(decision)
}

/// Returns whether a waiver clears the work of `task`. A waiver of the task's initial tree that was
/// given outside the task covers only earlier work.
fn is_waived(evaluation: &Evaluation<'_>, task: &Task) -> bool {
    let clearance = evaluation.clearance();
    let is_own_waiver = |record: &Rc<Record>| matches!(record.body(), Body::Waiver(waiver) if waiver.task.as_ref() == Some(task.id()));
    clearance.is_cleared()
        && clearance.waiver.is_some()
        && (evaluation.revision.tree != task.started.tree
            || evaluation.list_effective_records().iter().any(is_own_waiver))
}

impl LifecycleStep<'_> {
    /// Returns what the step's actor has to do.
    pub(crate) fn format_instruction(&self) -> String {
        let instruction = &TABLE.steps[&self.action].instruction;
        match self.task.parent() {
            Some(parent) => {
                instruction.replace("INTEGRATION", &Branch::Integration(parent.clone()).name())
            }
            None => instruction.clone(),
        }
    }

    /// Returns who performs the step. A small change is one commit, which needs no committer.
    pub(crate) fn select_actor(&self, evaluation: &Evaluation<'_>) -> Actor {
        let is_small_commit = self.action == Action::Commit
            && count_code_lines(evaluation, evaluation.change())
                .is_ok_and(|line_count| line_count <= MAX_SMALL_LINES);
        let is_headless_review =
            self.action == Action::Review && needs_headless_reviewer(evaluation);
        if is_small_commit || is_headless_review {
            Actor::Caller
        } else {
            TABLE.steps[&self.action].actor
        }
    }

    /// Returns the command that performs the step or, for an agent's role, starts it.
    pub(crate) fn select_command(&self, evaluation: &Evaluation<'_>) -> SuggestedCommand {
        let title = &self.task.started.title;
        let commit =
            || SuggestedCommand::commit_worktree(&evaluation.revision, Some(title.clone()));
        match self.action {
            Action::Approve => SuggestedCommand::ShowDesign,
            Action::Review if needs_headless_reviewer(evaluation) => {
                suggest_review_command(evaluation)
            }
            Action::Trust => SuggestedCommand::Trust,
            Action::Check if should_suggest_carry(evaluation) => SuggestedCommand::Carry,
            Action::Check | Action::Repair => SuggestedCommand::Check,
            Action::Decide => SuggestedCommand::Report,
            Action::Accept => SuggestedCommand::Accept { ignore_task: false },
            Action::Tickets => SuggestedCommand::ListTickets,
            Action::Open => SuggestedCommand::OpenTicket(self.task.id().clone()),
            Action::Save => commit(),
            Action::Commit if self.select_actor(evaluation) == Actor::Caller => commit(),
            Action::Merge => SuggestedCommand::MergeTicket(self.task.id().clone()),
            Action::Promote => SuggestedCommand::Promote,
            Action::Close => SuggestedCommand::Done,
            action => match TABLE.steps[&action].actor {
                Actor::Agent(role) => SuggestedCommand::Brief(role),
                Actor::Caller | Actor::Person => SuggestedCommand::Status,
            },
        }
    }
}

/// Returns what has to happen before the working tree can be evaluated at all.
fn find_prerequisite(evaluation: &Evaluation<'_>) -> Result<Option<Suggestion>> {
    if evaluation.revision.rev.is_some() {
        return Ok(None);
    }
    if let Some(error) = evaluation.snapshot_error() {
        let reason = format!("after you {}", error.hint.as_deref().unwrap_or("resolve the error"));
        return Ok(Some(Suggestion::new(SuggestedCommand::Status, reason)));
    }
    if !evaluation.project.is_initialised() {
        return Ok(Some(Suggestion::new(SuggestedCommand::Init, "to set up this clone")));
    }
    // A ticket's merge conflict is a lifecycle step, assigned to its implementer.
    if evaluation.is_ticket() { Ok(None) } else { suggest_continuing_operation(evaluation) }
}

/// Returns the command that continues an in-progress rebase, merge, `am`, cherry-pick or revert.
fn suggest_continuing_operation(evaluation: &Evaluation<'_>) -> Result<Option<Suggestion>> {
    let repo = &evaluation.project.repo;
    let Some(subcommand) = repo.find_operation_in_progress() else { return Ok(None) };
    let unmerged = repo.run_git(&["ls-files", "-z", "--unmerged"], "list the conflicts")?;
    let paths = unmerged.split('\0').filter_map(|line| Some(line.split_once('\t')?.1));
    let mut paths: Vec<_> = paths.map(text::escape_line).collect();
    paths.dedup();
    let reason = match subcommand {
        _ if !paths.is_empty() => {
            format!("once you have resolved and added {}", text::join_truncated(&paths, 3))
        }
        "rebase" | "am" => "to apply the remaining commits".into(),
        // A resolved merge has its final tree, which may be reviewed before it is committed.
        _ => return Ok(None),
    };
    Ok(Some(Suggestion::new(SuggestedCommand::Continue(subcommand), reason)))
}

/// Returns the next command for work that has no open task, or that a waiver has cleared.
fn decide_outside_lifecycle(evaluation: &Evaluation<'_>) -> Result<Suggestion> {
    let (clearance, claims) = (evaluation.clearance(), evaluation.claims()?);
    let start = SuggestedCommand::Start(Lane::Full);
    let check = |reason: &str| Ok(Suggestion::new(SuggestedCommand::Check, reason));
    if clearance.is_published {
        return Ok(Suggestion::new(start, "to begin a task"));
    }
    if let Some(suggestion) = suggest_delivery(evaluation)? {
        return Ok(suggestion);
    }
    if let Some(suggestion) = suggest_finding_command(evaluation)? {
        // An agent answers findings in a task, which gives it a reviewer.
        let is_left_to_task = Audience::detect() == Audience::Agent && evaluation.task.is_none();
        let quick_start = SuggestedCommand::Start(Lane::Quick);
        return Ok(if is_left_to_task {
            Suggestion::new(quick_start, "to answer the findings")
        } else {
            suggestion
        });
    }
    let has_state =
        |name, state| claims.iter().any(|claim| claim.name == name && claim.state == state);
    if has_state(ACCEPTANCE, ClaimState::Failed) {
        return check(AFTER_REJECTION);
    }
    if has_state(VERDICT, ClaimState::Failed) {
        return check(AFTER_FAILED_VERDICT);
    }
    let gate = claims.iter().find(|claim| claim.is_gate() && claim.is_blocking());
    if gate.is_some() && !list_untrusted_commands(evaluation, &list_gates(evaluation)?)?.is_empty()
    {
        return Ok(Suggestion::new(SuggestedCommand::Trust, TRUST_REASON));
    }
    let is_hard_failure = |claim: &Claim| {
        !claim.is_overridable && matches!(claim.state, ClaimState::Failed | ClaimState::Error)
    };
    if !claims.iter().any(is_hard_failure) && should_suggest_carry(evaluation) {
        return Ok(Suggestion::new(SuggestedCommand::Carry, CARRY_REASON));
    }
    let accept = SuggestedCommand::Accept { ignore_task: false };
    match gate {
        Some(gate) if gate.state == ClaimState::Failed => {
            check(&format!("once `{}` is fixed", gate.name))
        }
        _ if clearance.chain.is_none() && !has_state(VERDICT, ClaimState::Fresh) => {
            let reopen_hint = format_reopen_hint(evaluation)?;
            Ok(match Audience::detect() {
                Audience::Agent => {
                    Suggestion::new(start, format!("to take this work through a task{reopen_hint}"))
                }
                Audience::Person => Suggestion::new(
                    accept,
                    format!(
                        "to approve your own work, or `git harmonia start TITLE` to have it reviewed{reopen_hint}"
                    ),
                ),
            })
        }
        Some(_) => check(CHECK_REASON),
        None => Ok(Suggestion::new(accept, ACCEPT_REASON)),
    }
}

pub(crate) const AFTER_REJECTION: &str = "once the work answers the rejection";
pub(crate) const AFTER_FAILED_VERDICT: &str =
    "once the work answers the review; only a person's `accept` overrules it";
pub(crate) const TRUST_REASON: &str = "as a person, to let the project's commands run";
pub(crate) const CHECK_REASON: &str = "to run the gates";
pub(crate) const CARRY_REASON: &str = "to rerun the gates and carry the review decisions over";
pub(crate) const ACCEPT_REASON: &str = "as a person, to approve the change";
