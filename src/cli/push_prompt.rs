//! The prompt of the pre-push hook.

use super::console::Console;
use super::decision_prompt::{
    Answer, Key, Subject, ask_decision, ensure_overrides_unchanged, show_screens,
};
use super::progress::Progress;
use super::ui::{BOLD, Ui, paint};
use crate::error::Result;
use crate::hook::git::push_approval::{ApprovalPlan, PromptOutcome};
use crate::report::overview::Overview;

const RUN_GATES: Key = Key("c", "check", "run the gates now");

/// Shows `plans`, and runs their gates or signs their actions if the person chooses to.
pub(crate) fn prompt_for_push(
    console: &mut Console,
    ui: &mut Ui,
    plans: &mut [ApprovalPlan<'_>],
) -> Result<PromptOutcome> {
    let overviews = plans.iter().map(|plan| Overview::load(&plan.subject));
    let overviews = overviews.collect::<Result<Vec<_>>>()?;
    let subjects = Vec::from_iter(plans.iter().zip(&overviews).map(|(plan, overview)| Subject {
        evaluation: &plan.subject,
        overview,
        heading: vec![paint(BOLD, format!("{} is not cleared for a push:", plan.ref_name))],
    }));
    show_screens(console, &subjects)?;
    let answer = if plans.iter().any(ApprovalPlan::needs_waiver) {
        let question = "Its gates have not passed. Push without them, and record a waiver?";
        ask_decision(console, &subjects, question, Some(RUN_GATES))
    } else if plans.iter().all(|plan| plan.subject.task.is_some()) {
        ask_decision(console, &subjects, "Accept this change, and push?", None)
    } else {
        ask_decision(console, &subjects, "Accept this work as your own, and push?", None)
    };
    match answer {
        Answer::No => Ok(PromptOutcome::Declined),
        Answer::Yes(witness) => {
            for (plan, overview) in plans.iter_mut().zip(&overviews) {
                ensure_overrides_unchanged(&mut plan.subject, overview)?;
            }
            plans.iter_mut().try_for_each(|plan| plan.sign_and_record(&witness))?;
            Ok(PromptOutcome::Signed)
        }
        Answer::ExtraKey => {
            let mut progress = Progress::new(false);
            for plan in plans.iter_mut().filter(|plan| plan.needs_waiver()) {
                plan.run_gates(&mut |event| progress.handle_event(ui, event))?;
            }
            console.write_line("");
            Ok(PromptOutcome::RanGates)
        }
    }
}
