//! Decides who has to act on the recorded findings of a change.

use super::command::{SuggestedCommand, Suggestion};
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::model::finding::{FindingState, ReplyAction};
use crate::model::lifecycle::{ReviewState, TaskProgress};
use crate::model::record::RecordedFinding;
use crate::task::consent::ensure_findings_trusted;

/// The step that a blocking finding needs, from the most urgent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum FindingStep {
    /// A person decides it.
    Decide,
    /// `check` runs its command on this tree.
    Run,
    /// The author fixes or disputes it.
    Fix,
    /// The reviewer answers the dispute.
    ReviewDispute,
    /// The author answers the failed verdict on this tree.
    AnswerVerdict,
    /// The reviewer looks at what changed since.
    ReviewFix,
}

fn select_step(evaluation: &Evaluation<'_>, recorded: &RecordedFinding) -> Option<FindingStep> {
    let RecordedFinding { finding, reported, .. } = recorded;
    let is_unchanged = [reported.reviewed_tree, reported.tree].contains(&evaluation.revision.tree);
    Some(match finding.state {
        _ if !finding.is_blocking() => return None,
        _ if recorded.needs_run => FindingStep::Run,
        FindingState::Resolved | FindingState::Dismissed => return None,
        FindingState::Disputed if recorded.is_upheld => FindingStep::Decide,
        FindingState::Disputed => FindingStep::ReviewDispute,
        _ if recorded.is_verdict_message() => {
            return is_unchanged.then_some(FindingStep::AnswerVerdict);
        }
        // Its command was purged or withheld, so no check can resolve it.
        _ if reported.has_command && finding.run.is_none() => FindingStep::Decide,
        _ if reported.has_command || is_unchanged => FindingStep::Fix,
        _ => FindingStep::ReviewFix,
    })
}

fn find_next_step<'a>(
    evaluation: &'a Evaluation<'_>,
) -> Result<Option<(FindingStep, &'a RecordedFinding)>> {
    let findings = evaluation.list_recorded_findings()?.iter();
    let steps = findings.filter_map(|it| Some((select_step(evaluation, it)?, it)));
    Ok(steps.min_by_key(|(step, _)| *step))
}

/// Amends `progress`, which reflects the verdict and the gates, for the recorded findings.
pub(super) fn apply_findings(
    evaluation: &Evaluation<'_>,
    progress: &mut TaskProgress,
) -> Result<()> {
    let findings = evaluation.list_recorded_findings()?;
    let has_reply_here = |recorded: &RecordedFinding, actions: &[ReplyAction]| {
        let mut replies = recorded.reply_records.iter().filter_map(|record| record.as_reply());
        replies.any(|reply| {
            actions.contains(&reply.action) && reply.reviewed_tree == evaluation.revision.tree
        })
    };
    let is_closed_here = |recorded: &RecordedFinding| {
        !recorded.is_verdict_message()
            && has_reply_here(recorded, &[ReplyAction::Resolved, ReplyAction::Dismissed])
    };
    let is_failed = progress.verdict == ReviewState::Rejected;
    match find_next_step(evaluation)?.map(|(step, _)| step) {
        // The failed verdict has lost its reasons, and only an acceptance lifts it from this tree.
        None => progress.awaits_decision = is_failed && findings.iter().any(is_closed_here),
        Some(FindingStep::Decide) => {
            (progress.verdict, progress.awaits_decision) = (ReviewState::Rejected, true);
        }
        Some(FindingStep::Run) => {
            progress.gates.needs_run = true;
            progress.gates.untrusted |= ensure_findings_trusted(evaluation, findings).is_err();
            if is_failed {
                progress.verdict = ReviewState::Pending;
            }
        }
        // Out of rounds, the reviewer records the verdict that a person's decision needs.
        Some(FindingStep::Fix)
            if progress.verdict == ReviewState::Pending && progress.is_round_limit_reached() => {}
        Some(FindingStep::Fix) => progress.verdict = ReviewState::Rejected,
        Some(FindingStep::AnswerVerdict) => {}
        Some(FindingStep::ReviewDispute) => {
            progress.verdict = ReviewState::Pending;
            // A dispute is work to review, even if the task has edited nothing.
            if findings.iter().any(|it| has_reply_here(it, &[ReplyAction::Disputed])) {
                (progress.changed, progress.implementation_started) = (true, true);
            }
        }
        Some(FindingStep::ReviewFix) => progress.verdict = ReviewState::Pending,
    }
    Ok(())
}

/// Returns the command with which a person advances the most urgent blocking finding.
pub(super) fn suggest_finding_command(evaluation: &Evaluation<'_>) -> Result<Option<Suggestion>> {
    let Some((step, recorded)) = find_next_step(evaluation)? else { return Ok(None) };
    let id = &recorded.finding.id;
    let dismiss =
        |reason: &str| Suggestion::new(SuggestedCommand::DismissFinding(id.clone()), reason);
    Ok(Some(match step {
        FindingStep::AnswerVerdict => return Ok(None),
        FindingStep::Decide => dismiss("as a person, or `git harmonia reject` to have it fixed"),
        FindingStep::Run
            if ensure_findings_trusted(evaluation, std::slice::from_ref(recorded)).is_err() =>
        {
            Suggestion::new(
                SuggestedCommand::Trust,
                format!("as a person, to let the command of finding {id} run"),
            )
        }
        FindingStep::Run => {
            Suggestion::new(SuggestedCommand::Check, format!("to run the command of finding {id}"))
        }
        FindingStep::Fix => Suggestion::new(
            SuggestedCommand::Check,
            format!("once finding {id} is fixed, or `git harmonia finding dispute {id} -m TEXT`"),
        ),
        FindingStep::ReviewDispute if recorded.reported.has_command => {
            dismiss("as a person, if the dispute is right")
        }
        FindingStep::ReviewDispute | FindingStep::ReviewFix => Suggestion::new(
            SuggestedCommand::ResolveFinding(id.clone()),
            "as its reviewer, once it is fixed or rightly disputed",
        ),
    }))
}
