//! Selects the next step as a pure function of a task's records.
//!
//! No state is kept between calls, so any stage can resume after a crash or on another machine.
//! Evidence takes precedence over step order: work whose gates pass goes to review even if it
//! skipped steps.

use super::{Action, Stage, TABLE};
use crate::model::task_record::Lane;

/// The state of the verdict or the acceptance for the current tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ReviewState {
    /// Required, but missing or stale.
    #[default]
    Pending,
    /// The verdict failed, or the change was rejected.
    Rejected,
    /// Up to date, or not required.
    Satisfied,
}

/// The aggregate state of the applicable gates for the current tree.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct GateSummary {
    /// A gate's receipt is missing, stale or indeterminate.
    pub needs_run: bool,
    /// A gate that needs to run lacks the user's consent.
    pub untrusted: bool,
    /// A gate that needs to run gave `error` in each of its last runs.
    pub has_repeated_error: bool,
    /// A non-overridable gate other than the lock failed.
    pub failed: bool,
    /// The tests differ from the lock.
    pub lock_broken: bool,
    /// Changed lines are uncovered.
    pub uncovered: bool,
    /// A gate has a blocking finding that the author has not had a turn to answer.
    pub has_new_findings: bool,
    /// Mutants survive that the test engineer has not had a turn to answer.
    pub has_new_survivors: bool,
    /// The task's criteria have been checked at least once, on any tree.
    pub criteria_checked: bool,
}

/// The state of a task with respect to tickets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum TicketState {
    /// The task is not a ticket and has no tickets.
    #[default]
    Standalone,
    /// The task has unmerged tickets.
    Split,
    /// All tickets are merged, and the task is still on its integration branch.
    Integrated,
    /// The task is a ticket without a worktree.
    Unopened,
    /// The task is a ticket with a worktree.
    Ticket,
    /// The task is a ticket that conflicts with tickets merged since it opened, or is in the middle
    /// of merging them.
    Conflicting,
}

/// The inputs that determine the next step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TaskProgress {
    /// The task's lane.
    pub lane: Lane,
    /// The task's state with respect to tickets.
    pub ticket_state: TicketState,
    /// Directions have been proposed.
    pub has_ideas: bool,
    /// The scope has a criterion that a command can check.
    pub has_criteria: bool,
    /// There is a design.
    pub has_design: bool,
    /// The scope is small enough to be implemented without a design.
    pub is_small_scope: bool,
    /// The scope was revised, outside its boundary, after the design.
    pub design_outdated: bool,
    /// Autopilot is on, and a person has yet to approve its plan.
    pub needs_plan_approval: bool,
    /// The tests were locked under the current scope.
    pub locked: bool,
    /// The tree differs from the base.
    pub changed: bool,
    /// Implementation has started: there is a summary or a failed round, or the tree differs from
    /// both the task's initial tree and the locked tree.
    pub implementation_started: bool,
    /// The state of the gates.
    pub gates: GateSummary,
    /// The number of failed rounds since the last scope revision or rejection.
    pub failed_rounds: usize,
    /// The state of the verdict.
    pub verdict: ReviewState,
    /// The findings behind a failed `verdict` leave the agents nothing to do: a dispute was upheld,
    /// or all of them were closed on this tree.
    pub awaits_decision: bool,
    /// The state of the acceptance.
    pub acceptance: ReviewState,
    /// The task had a failed verdict, a rejection or several failed rounds.
    pub has_setbacks: bool,
    /// The curator has reported.
    pub curated: bool,
    /// The tree of HEAD is the current tree.
    pub committed: bool,
}

/// The reason why a stage cannot run yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StageBlocker {
    /// The scope has no executable criteria.
    NoCriteria,
    /// The tree equals the base.
    NoChange,
    /// The evidence for the current tree is incomplete.
    NotAccepted,
}

impl TaskProgress {
    fn is_full_lane(&self) -> bool {
        self.lane == Lane::Full
    }

    fn lacks_criteria(&self) -> bool {
        self.is_full_lane() && !self.has_criteria
    }

    /// Returns whether `failed_rounds` has reached the limit.
    pub(crate) fn is_round_limit_reached(&self) -> bool {
        // Most tasks have no failed rounds; testing that first lets `status` skip parsing the
        // table.
        self.failed_rounds > 0 && self.failed_rounds >= TABLE.max_rounds
    }

    fn are_gates_passing(&self) -> bool {
        self.changed && !(self.gates.needs_run || self.gates.failed || self.gates.lock_broken)
    }

    fn select_check_action(&self) -> Option<Action> {
        self.gates.needs_run.then_some(match self.gates {
            GateSummary { untrusted: true, .. } => Action::Trust,
            GateSummary { has_repeated_error: true, .. } => Action::Repair,
            _ => Action::Check,
        })
    }

    /// Returns whether the design step is due. The design is optional, so work that started without
    /// one does not require it. Autopilot needs one as the plan that a person approves.
    fn needs_design(&self) -> bool {
        let is_optional = self.locked
            || self.implementation_started
            || self.is_small_scope && !self.needs_plan_approval;
        self.is_full_lane()
            && self.ticket_state == TicketState::Standalone
            && !self.are_gates_passing()
            && (self.design_outdated || !self.has_design && !is_optional)
    }

    fn select_implement_action(&self) -> Option<Action> {
        let GateSummary { failed, lock_broken, uncovered, needs_run, criteria_checked, .. } =
            self.gates;
        match self.ticket_state {
            TicketState::Split => return Some(Action::Tickets),
            TicketState::Unopened => return Some(Action::Open),
            TicketState::Conflicting => return Some(Action::Resolve),
            TicketState::Standalone | TicketState::Integrated | TicketState::Ticket => {}
        }
        if self.acceptance == ReviewState::Rejected {
            return Some(Action::Rework);
        }
        match self.verdict {
            ReviewState::Rejected => {
                return (!self.is_round_limit_reached() && !self.awaits_decision)
                    .then_some(Action::Rework);
            }
            ReviewState::Satisfied => {
                return (failed && !self.is_round_limit_reached()).then_some(Action::Fix);
            }
            ReviewState::Pending if self.is_round_limit_reached() => {
                return self.select_check_action();
            }
            ReviewState::Pending => {}
        }
        if !self.are_gates_passing() {
            let may_pass = self.changed && criteria_checked && needs_run && !failed;
            // Tickets include their own tests.
            if self.is_full_lane()
                && self.ticket_state == TicketState::Standalone
                && !self.locked
                && !may_pass
            {
                return Some(Action::Test);
            }
            if !self.changed
                || !self.implementation_started && (self.locked || !self.is_full_lane())
            {
                return Some(Action::Build);
            }
        }
        // Fix a known failure before running more gates.
        match (lock_broken, failed) {
            (true, _) if self.is_full_lane() => Some(Action::Relock),
            (true, _) | (_, true) => Some(Action::Fix),
            _ if needs_run => self.select_check_action(),
            _ if self.gates.has_new_survivors && !uncovered => Some(Action::Strengthen),
            _ if self.gates.has_new_findings => Some(Action::Rework),
            _ => uncovered.then_some(if self.is_full_lane() { Action::Cover } else { Action::Fix }),
        }
    }

    fn select_review_action(&self) -> Option<Action> {
        match self.verdict {
            _ if self.ticket_state == TicketState::Split => Some(Action::Tickets),
            ReviewState::Pending => self.select_check_action().or(Some(Action::Review)),
            // Gates marked `when: final` run after the verdict has passed.
            ReviewState::Satisfied => self.select_check_action(),
            ReviewState::Rejected => None,
        }
    }

    fn select_capture_action(&self) -> Action {
        match self {
            Self { ticket_state: TicketState::Ticket, committed: false, .. } => Action::Save,
            Self { ticket_state: TicketState::Ticket, .. } => Action::Merge,
            Self { acceptance: ReviewState::Pending, .. } => Action::Accept,
            Self { ticket_state: TicketState::Integrated, committed: false, .. } => Action::Commit,
            Self { ticket_state: TicketState::Integrated, .. } => Action::Promote,
            Self { curated: false, has_setbacks: true, .. }
            | Self { curated: false, has_design: true, lane: Lane::Full, .. } => Action::Curate,
            Self { lane: Lane::Full, committed: false, .. } => Action::Commit,
            _ => Action::Close,
        }
    }
}

/// Returns the next step for `progress`, and the stage that it belongs to.
pub(crate) fn select_next_step(progress: &TaskProgress) -> (Stage, Action) {
    let (stage, action) = if progress.lacks_criteria() {
        (Stage::Discuss, Action::Scope)
    } else if progress.verdict == ReviewState::Pending && progress.needs_design() {
        (Stage::Plan, Action::Design)
    } else if progress.needs_plan_approval {
        (Stage::Plan, Action::Approve)
    } else if let Some(action) = progress.select_implement_action() {
        (Stage::Implement, action)
    } else if let Some(action) = progress.select_review_action() {
        (Stage::Review, action)
    } else if progress.verdict == ReviewState::Rejected
        || progress.gates.failed
        || progress.gates.lock_broken
    {
        (Stage::Review, Action::Decide)
    } else {
        (Stage::Capture, progress.select_capture_action())
    };
    (if progress.is_full_lane() { stage } else { Stage::Quick }, action)
}

/// Returns the next step within `stage`, or `None` if `stage` is complete.
pub(crate) fn select_step_in_stage(
    stage: Stage,
    progress: &TaskProgress,
) -> Result<Option<Action>, StageBlocker> {
    Ok(match stage {
        Stage::Ideate => (!progress.has_ideas).then_some(Action::Ideate),
        Stage::Discuss | Stage::Plan if !progress.has_criteria => Some(Action::Scope),
        Stage::Discuss => None,
        Stage::Plan => (!progress.has_design || progress.design_outdated).then_some(Action::Design),
        Stage::Quick => Some(select_next_step(progress).1),
        _ if progress.lacks_criteria() => return Err(StageBlocker::NoCriteria),
        Stage::Implement if progress.needs_plan_approval => Some(Action::Approve),
        Stage::Implement => progress.select_implement_action(),
        Stage::Review if !progress.changed => return Err(StageBlocker::NoChange),
        Stage::Review => progress.select_review_action(),
        Stage::Capture => match select_next_step(progress).1 {
            // Learnings are the only reason to request this stage in the quick lane.
            Action::Close if !progress.is_full_lane() && !progress.curated => Some(Action::Curate),
            action @ (Action::Promote | Action::Curate | Action::Commit | Action::Close) => {
                Some(action)
            }
            _ => return Err(StageBlocker::NotAccepted),
        },
    })
}
