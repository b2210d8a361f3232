//! What a person must sign, or run, to push a ref that is not cleared.

use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::evaluation::base_failures::ensure_base_failures_known;
use crate::gate::progress::Observer;
use crate::model::evidence::Witness;
use crate::workflow::approval::{
    UserAction, ensure_gates_pass, ensure_verdict_exists, run_missing_gates,
};
use crate::workflow::findings::run_trusted_finding_commands;

/// The result of a prompt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PromptOutcome {
    Declined,
    Signed,
    /// The gates ran, so the refs must be evaluated again.
    RanGates,
}

/// A callback that shows the plans to the user, and carries them out as the user chooses.
pub(crate) type PromptCallback<'a> =
    &'a mut dyn FnMut(&mut [ApprovalPlan<'_>]) -> Result<PromptOutcome>;

/// The actions that would clear one change.
pub(crate) struct ApprovalPlan<'p> {
    /// The escaped name of the first ref that has the change.
    pub ref_name: String,
    /// The change that the actions apply to.
    pub subject: Evaluation<'p>,
    actions: Vec<UserAction>,
    /// The change as part of its task, if that has a verdict and lacks a gate.
    reviewed: Option<Evaluation<'p>>,
}

impl<'p> ApprovalPlan<'p> {
    /// Returns a plan for each distinct change among the `uncleared` refs.
    pub(super) fn list_plans(uncleared: &[(String, &Evaluation<'p>)]) -> Result<Vec<Self>> {
        let mut plans = Vec::<Self>::new();
        for (ref_name, pushed) in uncleared {
            let trees = (pushed.display_base().tree, pushed.revision.tree);
            if !plans.iter().any(|it| (it.subject.base.tree, it.subject.revision.tree) == trees) {
                plans.push(Self::build_plan(ref_name.clone(), pushed)?);
            }
        }
        Ok(plans)
    }

    fn build_plan(ref_name: String, pushed: &Evaluation<'p>) -> Result<Self> {
        let mut reviewed = pushed.load_with_task().filter(|in_task| {
            in_task.base.tree == pushed.display_base().tree
                && ensure_verdict_exists(in_task).is_ok()
        });
        // If only the acceptance is missing, record it for the task rather than as a standalone
        // acceptance.
        let mut subject = match reviewed.take_if(|in_task| ensure_gates_pass(in_task).is_ok()) {
            Some(in_task) => in_task,
            None => Evaluation::load(pushed.project, pushed.revision.clone(), None)?,
        };
        subject.reset_base_to_merge_base();
        let clearance = pushed.clearance();
        let is_acceptable = clearance.are_gates_satisfied()
            || ensure_gates_pass(&subject)
                .and_then(|()| ensure_base_failures_known(&subject))
                .is_ok();
        let waiver =
            (!is_acceptable).then(|| UserAction::Waive("waived at the push prompt".into()));
        let acceptance =
            (is_acceptable || !clearance.vetoes.is_empty()).then_some(UserAction::Accept);
        Ok(Self {
            ref_name,
            subject,
            actions: waiver.into_iter().chain(acceptance).collect(),
            reviewed,
        })
    }

    /// Returns whether a gate has not passed, so that signing waives it.
    pub(crate) fn needs_waiver(&self) -> bool {
        self.actions.iter().any(|action| matches!(action, UserAction::Waive(_)))
    }

    /// Runs the gates that block, and the commands of findings. Fails if a gate lacks consent.
    pub(crate) fn run_gates(&mut self, observer: Observer<'_>) -> Result<()> {
        let evaluation = self.reviewed.as_mut().unwrap_or(&mut self.subject);
        run_missing_gates(evaluation, observer)?;
        run_trusted_finding_commands(evaluation, observer)
    }

    pub(crate) fn sign_and_record(&mut self, witness: &Witness) -> Result<()> {
        let mut actions = self.actions.iter();
        actions.try_for_each(|action| action.sign_and_record(&mut self.subject, witness.clone()))
    }
}
