//! Renders the next step as one command, for `status`, footers and the hints of refusals.

use super::carry_hint::should_suggest_carry;
use super::command::{SuggestedCommand, Suggestion};
use super::decision::{
    ACCEPT_REASON, AFTER_FAILED_VERDICT, AFTER_REJECTION, Audience, CARRY_REASON, CHECK_REASON,
    Decision, LifecycleStep, TRUST_REASON, decide_next_step,
};
use super::delivery::{MERGE_TICKET_REASON, PROMOTE_REASON, suggest_delivery};
use super::findings::suggest_finding_command;
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::model::lifecycle::{Action, ReviewState, TABLE};
use crate::model::task_record::Lane;
use crate::project::revision::Revision;

/// Returns the command to run next.
pub(crate) fn suggest_next_command(evaluation: &Evaluation<'_>) -> Result<Suggestion> {
    render_decision(evaluation, &decide_next_step(evaluation)?)
}

/// Renders `decision` for whoever runs this process.
pub(super) fn render_decision(
    evaluation: &Evaluation<'_>,
    decision: &Decision<'_>,
) -> Result<Suggestion> {
    let mut suggestion = match decision {
        Decision::Command(suggestion) => suggestion.clone(),
        Decision::Lifecycle(step) => render_step(evaluation, step, Audience::detect())?,
    };
    suggestion.command.rev.clone_from(&evaluation.revision.rev);
    Ok(suggestion)
}

fn render_step(
    evaluation: &Evaluation<'_>,
    step: &LifecycleStep<'_>,
    audience: Audience,
) -> Result<Suggestion> {
    let is_about_findings = matches!(step.action, Action::Rework | Action::Review | Action::Decide)
        && step.progress.acceptance != ReviewState::Rejected
        && (audience == Audience::Person || step.progress.awaits_decision);
    if is_about_findings && let Some(suggestion) = suggest_finding_command(evaluation)? {
        return Ok(suggestion);
    }
    if step.action == Action::Decide && step.progress.awaits_decision {
        return Ok(Suggestion::new(
            SuggestedCommand::Accept { ignore_task: false },
            "as a person: the findings are closed, but only an acceptance lifts a failed verdict from its tree",
        ));
    }
    let command = step.select_command(evaluation);
    let reason = match (step.action, &command) {
        // A push closes the task, and filing learnings is optional.
        (Action::Curate | Action::Commit | Action::Close, _) => {
            let mut delivery = suggest_delivery(evaluation)?.unwrap_or_else(|| {
                Suggestion::new(
                    SuggestedCommand::Accept { ignore_task: true },
                    "as a person: nobody has approved the commits before the task's base",
                )
            });
            if let SuggestedCommand::Brief(role) = command {
                delivery.reason +=
                    &format!(" (optional first, the {role}'s step: `git harmonia brief {role}`)");
            }
            return Ok(delivery);
        }
        (_, SuggestedCommand::Brief(role)) => {
            let direct = if audience == Audience::Person {
                suggest_manual_equivalent(evaluation, step)?
            } else {
                None
            };
            match direct {
                Some(mut direct) => {
                    if step.progress.lane == Lane::Full {
                        direct.reason +=
                            &format!(" (the {role}'s step: `git harmonia brief {role}`)");
                    }
                    return Ok(direct);
                }
                None => format!("in the {role} agent, to {}", step.format_instruction()),
            }
        }
        (_, SuggestedCommand::Carry) => CARRY_REASON.into(),
        (Action::Check, _) => CHECK_REASON.into(),
        (Action::Repair, _) => {
            "once a person has repaired the gate that keeps ending in an error".into()
        }
        (Action::Trust, _) => TRUST_REASON.into(),
        (Action::Accept, _) => ACCEPT_REASON.into(),
        (Action::Approve | Action::Decide, _) => {
            format!("as a person, then {}", step.format_instruction())
        }
        (Action::Tickets, _) => "to see the tickets that are left".into(),
        (Action::Merge, _) => MERGE_TICKET_REASON.into(),
        (Action::Promote, _) => PROMOTE_REASON.into(),
        _ => format!("to {}", step.format_instruction()),
    };
    let is_out_of_rounds = step.progress.is_round_limit_reached()
        && matches!(step.action, Action::Review | Action::Decide);
    Ok(Suggestion::new(
        command,
        if is_out_of_rounds {
            format!("{reason} (all {} rounds are used up)", TABLE.max_rounds)
        } else {
            reason
        },
    ))
}

/// Returns the command with which a person completes a role's `step` by hand. Returns `None` if the
/// step needs the role's instructions.
fn suggest_manual_equivalent(
    evaluation: &Evaluation<'_>,
    step: &LifecycleStep<'_>,
) -> Result<Option<Suggestion>> {
    let progress = &step.progress;
    let check = |reason: &str| Some(Suggestion::new(SuggestedCommand::Check, reason));
    Ok(match step.action {
        Action::Scope => Some(Suggestion::new(
            SuggestedCommand::PutScope,
            "with `- run: COMMAND` lines under `## Success Criteria`",
        )),
        Action::Build if progress.lane == Lane::Quick => check("once you have made the change"),
        // Finished work whose gates pass goes to review, whichever steps it skipped.
        Action::Test if progress.changed && progress.committed && progress.gates.needs_run => {
            check(CHECK_REASON)
        }
        Action::Rework if progress.acceptance == ReviewState::Rejected => check(AFTER_REJECTION),
        Action::Rework if progress.verdict == ReviewState::Pending => check(
            "once the findings are fixed; any that remain go to the review, and then to a person",
        ),
        Action::Rework => check(AFTER_FAILED_VERDICT),
        Action::Fix => {
            let failed = evaluation.claims()?.iter().filter(|claim| claim.needs_fix());
            let gate = failed.min_by_key(|claim| claim.is_overridable);
            gate.and_then(|gate| check(&format!("once `{}` is fixed", gate.name)))
        }
        Action::Review if !progress.is_round_limit_reached() => Some(Suggestion::new(
            SuggestedCommand::PassVerdict,
            "once a review of `git harmonia diff` finds nothing",
        )),
        _ => None,
    })
}

/// Adjusts `suggestion` if the evaluated commit is checked out.
///
/// Removes `--rev` if the working tree equals the commit. Suggests committing if the working tree
/// is cleared but the commit is not, because the commit is then incomplete.
pub(super) fn adapt_suggestion_to_worktree(
    commit_evaluation: &Evaluation<'_>,
    suggestion: &mut Suggestion,
) {
    let project = commit_evaluation.project;
    if project.repo.read_head().ok().flatten().as_slice() != commit_evaluation.revision.heads {
        return;
    }
    let Ok(revision) = Revision::snapshot_worktree(project) else { return };
    if revision.tree == commit_evaluation.revision.tree {
        suggestion.command.rev = None;
    } else if !should_suggest_carry(commit_evaluation)
        && Evaluation::load(project, revision.clone(), None).is_ok_and(|worktree_evaluation| {
            let clearance = worktree_evaluation.clearance();
            clearance.is_cleared() && !clearance.is_published
        })
    {
        *suggestion = Suggestion::new(
            SuggestedCommand::commit_worktree(&revision, None),
            "to commit the rest of what was cleared",
        );
    }
}
