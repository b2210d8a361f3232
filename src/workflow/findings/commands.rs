//! Runs the commands of findings.

use std::time::Instant;

use super::signing::sign_reply;
use crate::error::{Error, Result};
use crate::evaluation::Evaluation;
use crate::evaluation::claims::FINDINGS;
use crate::gate::checkout::{Checkout, CheckoutPool};
use crate::gate::progress::{GateRun, Observer, Progress};
use crate::gate::registry::run_gate;
use crate::gate::result::GateResult;
use crate::gate::script::PreparedScript;
use crate::model::evidence::Outcome;
use crate::model::finding::ReplyAction;
use crate::model::gate::{ChangeGateDefinition, Gate};
use crate::model::record::{RecordedFinding, Records};
use crate::task::consent::ensure_findings_trusted;
use crate::task::context::ChangeContext;
use crate::workflow::transaction::store_records;
use crate::{process, text};

/// Runs the command of a finding's `gate`, or a tree gate that the checkout needs first.
fn run_script(
    context: &ChangeContext<'_>,
    gate: &Gate,
    checkout: &Checkout,
    observer: Observer<'_>,
) -> Result<GateResult> {
    if !gate.is_change_gate() {
        return run_gate(context, gate, checkout, observer);
    }
    let finished = PreparedScript::new(checkout, &gate.commands()[0], gate.timeout)?.run(observer);
    Ok(GateResult::from_process(&finished.process))
}

fn run_command(
    evaluation: &Evaluation<'_>,
    checkouts: &mut CheckoutPool<'_>,
    command: &str,
    observer: Observer<'_>,
) -> Result<GateResult> {
    evaluation.project.repo.persist_snapshot(evaluation.revision.tree)?;
    let mut definition = ChangeGateDefinition::default().with_commands(vec![command.into()]);
    definition.runs_scope_commands = true;
    let gate = Gate::for_change(FINDINGS, definition, evaluation.policies.own.timeout());
    checkouts.run_gate(evaluation, &gate, observer)
}

/// Returns whether the shell could not parse the command, or could not start a program in it.
fn is_start_failure(result: &GateResult) -> bool {
    const MESSAGES: [&str; 4] = [": not found", "command not found", "yntax error", "cannot open"];
    let is_shell_error = |line: &str| {
        let program = text::file_name(line.split(':').next().unwrap_or_default());
        program == "sh" && MESSAGES.iter().any(|message| line.contains(message))
    };
    ["exit code 126", "exit code 127"].contains(&result.detail.as_str())
        || result.detail.starts_with("could not start")
        || result.output.lines().any(is_shell_error)
}

/// Fails unless `command` runs to its end on the revision, and fails.
pub(super) fn ensure_command_fails(
    evaluation: &Evaluation<'_>,
    command: &str,
    observer: Observer<'_>,
) -> Result<()> {
    evaluation.ensure_snapshot_complete()?;
    let result = run_command(evaluation, &mut CheckoutPool::new(&run_script), command, observer)?;
    let (command, excerpt) = (text::escape_line(command), result.excerpt.trim_end());
    let cause = format!("{}\n{}", result.detail, text::escape_controls(excerpt));
    let error = match result.outcome {
        Outcome::Fail if !is_start_failure(&result) => {
            observer(Progress::Notice(format!("`{command}` fails: {}", cause.trim_end())));
            return Ok(());
        }
        Outcome::Fail | Outcome::Error if is_start_failure(&result) => {
            let excerpt = text::escape_controls(excerpt);
            Error::refused(format!("`{command}` could not start:\n{excerpt}"))
        }
        Outcome::Fail | Outcome::Error => {
            Error::indeterminate(format!("`{command}` ended in an error: {}", cause.trim_end()))
        }
        Outcome::Pass | Outcome::Unmeasured => {
            Error::refused(format!("`{command}` passes now, so it does not show the problem"))
        }
    };
    Err(error
        .hint("nothing was recorded; give `--run` a command that fails while the problem exists"))
}

/// Returns the findings whose command has not passed on the revision or, if `force` is set, all
/// that have a command.
pub(crate) fn list_due_findings(
    evaluation: &Evaluation<'_>,
    force: bool,
) -> Result<Vec<RecordedFinding>> {
    let findings = evaluation.list_recorded_findings()?.iter();
    let is_due = |it: &&RecordedFinding| it.get_command().is_some() && (force || !it.has_passed);
    Ok(findings.filter(is_due).cloned().collect())
}

/// Runs the commands of `list_due_findings`, and records their results.
/// Returns `None` if no finding has a command.
pub(crate) fn run_finding_commands(
    evaluation: &mut Evaluation<'_>,
    force: bool,
    observer: Observer<'_>,
) -> Result<Option<GateRun>> {
    let command_count = list_due_findings(evaluation, true)?.len();
    if command_count == 0 {
        return Ok(None);
    }
    let findings = list_due_findings(evaluation, force)?;
    ensure_findings_trusted(evaluation, &findings)?;
    let (start_time, mut checkouts) = (Instant::now(), CheckoutPool::new(&run_script));
    let (mut combined, mut records) = (GateResult::new(Outcome::Pass, ""), Records::new());
    let mut failure_count = 0;
    for recorded in &findings {
        let (finding, command) = (&recorded.finding, recorded.get_command().unwrap_or_default());
        let result = run_command(evaluation, &mut checkouts, command, observer)?;
        let is_pass = result.outcome == Outcome::Pass;
        if checkouts.is_modified() || process::is_interrupted() {
            combined = GateResult { outcome: Outcome::Error, ..result };
            break;
        }
        if !is_pass {
            failure_count += 1;
            let heading =
                format!("{} {}: {command} ({})", finding.id, result.outcome, result.detail);
            combined.excerpt += &format!("{}\n{}", text::escape_line(&heading), result.excerpt);
            combined.detail = format!("{failure_count} of {command_count} not resolved");
        } else if finding.is_unresolved() {
            combined.excerpt += &format!("{} is resolved\n", finding.id);
        }
        if finding.is_blocking() {
            combined.outcome = combined.outcome.max(result.outcome);
        }
        if recorded.needs_run || is_pass != recorded.has_passed {
            let action = if is_pass { ReplyAction::Passed } else { ReplyAction::Failed };
            records.extend(sign_reply(evaluation, recorded, action, None)?);
        }
    }
    if !records.is_empty() {
        store_records(evaluation, &records)?;
    }
    let duration = (!findings.is_empty()).then(|| start_time.elapsed());
    let run = GateRun { name: FINDINGS.into(), result: combined, duration, log: None };
    observer(Progress::Finished(&run));
    Ok(Some(run))
}

/// Runs the commands of findings if one has not run on the revision. Does nothing if one lacks
/// consent, so that a person can overrule a finding without running its command.
pub(crate) fn run_trusted_finding_commands(
    evaluation: &mut Evaluation<'_>,
    observer: Observer<'_>,
) -> Result<()> {
    let findings = list_due_findings(evaluation, false)?;
    if findings.iter().any(|recorded| recorded.needs_run)
        && ensure_findings_trusted(evaluation, &findings).is_ok()
    {
        evaluation.ensure_snapshot_complete()?;
        run_finding_commands(evaluation, false, observer)?;
    }
    Ok(())
}
