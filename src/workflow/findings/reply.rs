//! Records the replies that dispute or close a finding.

use super::signing::sign_reply;
use crate::error::{Error, Result};
use crate::evaluation::Evaluation;
use crate::model::evidence::Witness;
use crate::model::finding::{Finding, FindingState, ReplyAction};
use crate::model::record::{RecordedFinding, Records};
use crate::project::caller::review_session::ReviewSession;
use crate::task::remark::{attach_remark, validate_review_message};
use crate::text;
use crate::workflow::transaction::store_records;

const MIN_ID_PREFIX_LENGTH: usize = 4;

fn build_unknown_id_error(id: &str) -> Error {
    Error::usage(format!("this change has no finding `{}`", text::escape_line(id)))
}

/// Returns the recorded finding whose id starts with `id`. Fails if it needs no further reply.
pub(crate) fn find_unresolved_finding(evaluation: &Evaluation<'_>, id: &str) -> Result<Finding> {
    let prefix = id.to_ascii_lowercase();
    let mut matches = evaluation.list_findings()?;
    matches.retain(|it| prefix.len() >= MIN_ID_PREFIX_LENGTH && it.id.starts_with(&prefix));
    let error = match &matches[..] {
        [] => build_unknown_id_error(id),
        [finding] if !finding.is_recorded() => {
            let message =
                format!("finding {} is computed by the `{}` gate", finding.id, finding.source);
            return Err(Error::refused(message).hint(
                "fix it and run `git harmonia check`; only a person's `accept` overrides it",
            ));
        }
        // The command of a resolved finding keeps running until a person dismisses it.
        [finding]
            if finding.is_unresolved()
                || finding.state == FindingState::Resolved && finding.run.is_some() =>
        {
            return Ok(finding.clone());
        }
        [finding] => Error::refused(format!("finding {} is {} already", finding.id, finding.state)),
        _ => Error::usage(format!("`{prefix}` starts the ids of {} findings", matches.len())),
    };
    Err(error.hint("run `git harmonia finding list --all`"))
}

fn ensure_reply_allowed(recorded: &RecordedFinding, action: ReplyAction) -> Result<()> {
    let Finding { id, state, .. } = &recorded.finding;
    match action {
        ReplyAction::Resolved if recorded.reported.has_command => {
            let message = format!("finding {id} has a command, and only its pass resolves it");
            Err(Error::refused(message).hint(match state {
                FindingState::Disputed => {
                    "run `git harmonia verdict fail -m TEXT`, so that a person decides the dispute"
                }
                _ => "fix the problem, then run `git harmonia check`",
            }))
        }
        ReplyAction::Disputed if *state != FindingState::Open => {
            Err(Error::refused(format!("finding {id} is {state} already"))
                .hint("run `git harmonia status` for the next step"))
        }
        _ => Ok(()),
    }
}

/// Records a reply to the finding `id`. The caller has checked that its author may give it. A
/// resolution by the reviewer that `review` started is deferred, like its verdict.
pub(crate) fn record_reply(
    evaluation: &mut Evaluation<'_>,
    id: &str,
    action: ReplyAction,
    message: &str,
    witness: Option<Witness>,
) -> Result<()> {
    evaluation.project.ensure_initialised()?;
    validate_review_message(message)?;
    let recorded = evaluation.list_recorded_findings()?.iter().find(|it| it.finding.id == id);
    let recorded = recorded.ok_or_else(|| build_unknown_id_error(id))?;
    ensure_reply_allowed(recorded, action)?;
    if let (ReplyAction::Resolved, Some(session)) = (action, ReviewSession::find_active()) {
        session.add_resolution(id, message)?;
        return evaluation.reload_evidence();
    }
    let mut records = sign_reply(evaluation, recorded, action, witness)?;
    let reply = attach_remark(evaluation.project, records.remove(0), message)?;
    store_records(evaluation, &[reply, records].concat())
}

/// Signs the dismissal of each finding that a person overrules by approving the revision.
pub(crate) fn sign_dismissals(evaluation: &Evaluation<'_>, witness: &Witness) -> Result<Records> {
    let mut records = Records::new();
    for recorded in evaluation.list_recorded_findings()?.iter().filter(|it| it.is_outstanding()) {
        let witness = Some(witness.clone());
        records.extend(sign_reply(evaluation, recorded, ReplyAction::Dismissed, witness)?);
    }
    Ok(records)
}

/// Returns the findings that `sign_dismissals` dismisses.
pub(crate) fn list_findings_to_dismiss(evaluation: &Evaluation<'_>) -> Result<Vec<Finding>> {
    let findings = evaluation.list_recorded_findings()?.iter();
    let findings = findings.zip(evaluation.list_located_findings()?);
    Ok(findings.filter(|(it, _)| it.is_outstanding()).map(|(_, located)| located.clone()).collect())
}

/// Fails if a finding that satisfies `predicate` blocks the revision. `refusal` starts the message.
pub(crate) fn ensure_no_blocking_finding(
    evaluation: &Evaluation<'_>,
    refusal: &str,
    predicate: impl Fn(&Finding) -> bool,
) -> Result<()> {
    let findings = evaluation.list_recorded_findings()?.iter();
    let findings = findings.zip(evaluation.list_located_findings()?);
    let blocking =
        Vec::from_iter(findings.filter(|(it, located)| it.blocks_push() && predicate(located)));
    let Some((_, first)) = blocking.first() else { return Ok(()) };
    let (problem, hint) = if blocking.iter().any(|(recorded, _)| recorded.needs_run) {
        ("a finding's command has not run on this tree", "run `git harmonia check`".into())
    } else if first.run.is_some() {
        ("a blocking finding is unresolved", "once it is fixed, run `git harmonia check`".into())
    } else {
        let command = format!("git harmonia finding resolve {} -m TEXT", first.id);
        (
            "a blocking finding is unresolved",
            format!("once it is fixed, its reviewer runs `{command}`"),
        )
    };
    let lines: String = blocking.iter().map(|(_, located)| format!("\n  {located}")).collect();
    Err(Error::refused(format!("{refusal} while {problem}:{lines}")).hint(hint))
}
