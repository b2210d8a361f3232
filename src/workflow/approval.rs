//! Actions that only a person may perform. Each is validated, displayed, and then signed with a
//! witness.

use super::check::{CheckRequest, run_gates};
use super::findings::{
    ensure_no_blocking_finding, list_findings_to_dismiss, list_legacy_rejections, sign_dismissals,
};
use crate::error::{Error, Result};
use crate::evaluation::Evaluation;
use crate::evaluation::acceptance::list_included_tasks;
use crate::evaluation::acceptance::{
    get_revision_branch, list_branch_rejections, list_overridable_locations,
};
use crate::evaluation::base_failures::{ensure_base_failures_known, find_base_failure_names};
use crate::evaluation::claims::{Claim, ClaimState, VERDICT};
use crate::evaluation::signing::find_personal_signing_key;
use crate::gate::progress::Observer;
use crate::gate::registry::list_gates;
use crate::model::evidence::{Acceptance, AcceptanceReason, Rejection, Waiver, Witness};
use crate::model::gate::Gate;
use crate::model::record::{self, Body, Records};
use crate::model::task_record::State as TaskState;
use crate::project::diff::format_diffstat;
use crate::project::publish_state::clear_published_tips;
use crate::status::suggestion::suggest_next_command;
use crate::store::{Edits, Namespace, layout};
use crate::task::checkpoint::add_to_task_journal;
use crate::task::record::{ensure_not_abandoned, set_task_state, sign_acceptance_requirement};
use crate::task::remark::{attach_remark, sign_with_remark, validate_review_message};
use crate::text;
use crate::workflow::transaction::store_records;

/// An action that requires a person's confirmation.
#[derive(Clone, Debug)]
pub(crate) enum UserAction {
    /// Approves the change and supersedes its vetoes.
    Accept,
    /// Rejects the change, with a reason.
    Reject(String),
    /// Clears the change without evidence, with a reason.
    Waive(String),
    /// Abandons the task.
    Abandon,
}

impl UserAction {
    /// Fails if the action is not possible. For `Accept`, first runs the gates that still block.
    pub(crate) fn check_preconditions(
        &self,
        evaluation: &mut Evaluation<'_>,
        observer: Observer<'_>,
    ) -> Result<()> {
        evaluation.project.ensure_initialised()?;
        evaluation.reset_base_to_merge_base();
        evaluation.task.as_ref().map(ensure_not_abandoned).transpose()?;
        match self {
            Self::Accept => {
                evaluation.ensure_snapshot_complete()?;
                ensure_verdict_exists(evaluation)?;
                // An acceptance dismisses the unresolved findings, which it shows.
                ensure_no_blocking_finding(evaluation, "cannot accept", |it| !it.is_unresolved())?;
                if evaluation.task.is_some() || evaluation.clearance().waiver.is_none() {
                    run_missing_gates(evaluation, observer)?;
                    ensure_gates_pass(evaluation)?;
                }
                ensure_base_failures_known(evaluation)
            }
            Self::Reject(reason) => validate_review_message(reason),
            Self::Waive(reason) => {
                evaluation.ensure_snapshot_complete().and_then(|()| validate_review_message(reason))
            }
            Self::Abandon => evaluation.get_required_task().map(drop),
        }
    }

    /// Returns the summary shown to the person before signing. An acceptance has a screen instead.
    pub(crate) fn format_summary(&self, evaluation: &Evaluation<'_>) -> Result<String> {
        let mut lines = Vec::new();
        if let Some(task) = &evaluation.task {
            lines.push(format!("task {}: {}", task.id(), text::escape_line(&task.started.title)));
        }
        if !matches!(self, Self::Abandon) {
            let change = evaluation.change();
            let base =
                evaluation.base.commit.map_or("the empty tree".into(), |commit| commit.short());
            lines.push(format!("tree {}, changed since {base}:", change.tree.short()));
            lines.push(format_diffstat(evaluation.project, change)?);
        }
        if matches!(self, Self::Waive(_)) {
            let claims = evaluation.claims()?.iter().filter(|claim| claim.is_blocking());
            lines.extend(claims.map(|claim| format!("waives: {claim}")));
            for finding in list_findings_to_dismiss(evaluation)? {
                lines.push(format!("dismisses finding: {finding}"));
                lines.extend(finding.replies.iter().map(|reply| format!("  ↳ {reply}")));
            }
            lines.extend(format_added_secrets(evaluation)?);
        }
        Ok(lines.join("\n"))
    }

    /// Signs the action with `witness` and stores its records.
    pub(crate) fn sign_and_record(
        &self,
        evaluation: &mut Evaluation<'_>,
        witness: Witness,
    ) -> Result<()> {
        let (project, change) = (evaluation.project, evaluation.change());
        let task = evaluation.task.as_ref().map(|task| task.id().clone());
        let key = find_personal_signing_key(evaluation);
        let dismissals = match self {
            Self::Accept | Self::Waive(_) => sign_dismissals(evaluation, &witness)?,
            Self::Reject(_) | Self::Abandon => Vec::new(),
        };
        let (mut records, is_journaled) = match self {
            Self::Accept => {
                let superseded = list_vetoes_to_supersede(evaluation)?;
                let acceptance = Acceptance {
                    change,
                    task,
                    overrides: list_overridable_locations(evaluation)?,
                    secret_digests: list_secret_digests(evaluation)?,
                    witness,
                };
                let record = project.store.sign_record_with_key(
                    key.as_deref(),
                    Body::Acceptance(acceptance),
                    record::collect_ids(
                        superseded.iter().chain(&list_legacy_rejections(evaluation)?),
                    ),
                )?;
                (
                    vec![record],
                    superseded.iter().any(|record| matches!(record.body(), Body::Rejection(_))),
                )
            }
            Self::Reject(reason) => {
                if let Some(task) = &task {
                    project.store.add_task_records(
                        task,
                        &[sign_acceptance_requirement(project, task, AcceptanceReason::Rejected)?],
                    )?;
                }
                let note = evaluation.list_effective_records();
                let withdrawn = note.iter().filter(|record| {
                    matches!(record.body(), Body::Acceptance(_) | Body::Waiver(_))
                });
                let rejection =
                    Rejection::new(change, task, &get_revision_branch(evaluation)?, witness);
                (
                    sign_with_remark(
                        project,
                        Body::Rejection(rejection),
                        record::collect_ids(withdrawn),
                        reason,
                    )?,
                    true,
                )
            }
            Self::Waive(reason) => {
                let secret_digests = list_secret_digests(evaluation)?;
                let waiver = Body::Waiver(Waiver { change, task, secret_digests, witness });
                let waiver =
                    project.store.sign_record_with_key(key.as_deref(), waiver, Vec::new())?;
                (attach_remark(project, waiver, reason)?, false)
            }
            Self::Abandon => {
                clear_published_tips(project);
                return set_task_state(
                    project,
                    evaluation.get_required_task()?,
                    TaskState::Abandoned,
                    Some(witness),
                );
            }
        };
        let included_tasks = match (self, &evaluation.task) {
            (Self::Accept, Some(task)) => list_included_tasks(evaluation, task.id())?,
            _ => Vec::new(),
        };
        records.extend(dismissals);
        store_records(evaluation, &records)?;
        for id in &included_tasks {
            add_to_task_journal(project, id, &records[0])?;
        }
        if is_journaled {
            let mut edits = Edits::default();
            project.store.commit_edits(
                Namespace::Journal,
                edits.add_records(layout::REJECTIONS_FILE.into(), &records[..1]),
                "Record a review decision",
            )?;
        }
        Ok(())
    }
}

/// Runs the gates that block. A rerun also recovers the names of failed tests and the findings that
/// were not published.
pub(crate) fn run_missing_gates(
    evaluation: &mut Evaluation<'_>,
    observer: Observer<'_>,
) -> Result<()> {
    let claims = evaluation.claims()?;
    let needs_run = |gate: &Gate| {
        claims.iter().any(|claim| {
            claim.name == gate.name && (claim.is_blocking() || claim.has_unshared_finding())
        }) || find_base_failure_names(evaluation, gate).is_none()
    };
    let gates = list_gates(evaluation)?.into_iter().filter(needs_run);
    let gates: Vec<_> = gates.map(|gate| gate.name).collect();
    if !gates.is_empty() {
        run_gates(evaluation, &CheckRequest { gates, ..Default::default() }, observer)?;
    }
    Ok(())
}

/// Returns a line for each credential that an acceptance or a waiver of `evaluation` approves. The
/// list is never truncated, since only what the person was shown may be approved.
pub(crate) fn format_added_secrets(evaluation: &Evaluation<'_>) -> Result<Vec<String>> {
    let secrets = evaluation.list_added_secrets()?.iter();
    Ok(secrets.map(|secret| format!("publishes what looks like a secret: {secret}")).collect())
}

/// Returns the sorted digests of the credentials that `format_added_secrets` lists.
pub(crate) fn list_secret_digests(evaluation: &Evaluation<'_>) -> Result<Vec<String>> {
    let digests = evaluation.list_added_secrets()?.iter().map(|secret| secret.digest.clone());
    Ok(std::collections::BTreeSet::from_iter(digests).into_iter().collect())
}

/// Returns the vetoes that an acceptance supersedes: those on the revision's tree, its ancestors
/// and its branch.
pub(crate) fn list_vetoes_to_supersede(evaluation: &Evaluation<'_>) -> Result<Records> {
    let on_tree = evaluation
        .evidence()
        .iter_records(evaluation.revision.tree)
        .filter(|record| record.is_trusted() && record.is_veto());
    let mut superseded: Records =
        on_tree.cloned().chain(evaluation.clearance().vetoes.clone()).collect();
    superseded.extend(list_branch_rejections(evaluation)?);
    // A rejection on a squashed task's tree becomes reachable only once this acceptance completes
    // the chain.
    let base_chain =
        evaluation.evidence().find_chain(&evaluation.chain_roots(), evaluation.base.tree, |_| true);
    for approved in base_chain.iter().flatten() {
        let effective = evaluation.evidence().list_effective_records(approved.change.tree);
        superseded.extend(
            effective.into_iter().filter(|record| matches!(record.body(), Body::Rejection(_))),
        );
    }
    superseded.sort_by_key(|record| record.id);
    superseded.dedup_by_key(|record| record.id);
    Ok(superseded)
}

fn ensure_claims_met(
    evaluation: &Evaluation<'_>,
    claims: &[Claim],
    unmet: impl Fn(&Claim) -> bool,
) -> Result<()> {
    let unmet: Vec<_> = claims.iter().filter(|claim| unmet(claim)).collect();
    if unmet.is_empty() {
        return Ok(());
    }
    let message = format!(
        "cannot accept while {}",
        unmet.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ")
    );
    let error = if unmet.iter().all(|claim| claim.state == ClaimState::Error) {
        Error::indeterminate(message)
    } else {
        Error::refused(message)
    };
    let suggestion = suggest_next_command(evaluation)?;
    Err(error.hint(match evaluation.task {
        Some(_) => {
            format!("{suggestion}; work that you wrote yourself takes `git harmonia accept --mine`")
        }
        None => "fix that, then run `git harmonia accept` again".into(),
    }))
}

/// Fails if the revision has a task but no current verdict. A failed verdict suffices, since an
/// acceptance may overrule it.
pub(crate) fn ensure_verdict_exists(evaluation: &Evaluation<'_>) -> Result<()> {
    let Some(task) = &evaluation.task else { return Ok(()) };
    let is_current_verdict = |record: &&std::rc::Rc<record::Record>| {
        matches!(record.body(), Body::Verdict(_))
            && record.is_trusted()
            && (record.task(), record.reviewed_change())
                == (Some(task.id()), Some(evaluation.change()))
            && evaluation.evidence().is_verdict_valid(record)
    };
    if evaluation
        .evidence()
        .iter_records(evaluation.revision.tree)
        .any(|record| is_current_verdict(&record))
    {
        return Ok(());
    }
    ensure_claims_met(evaluation, evaluation.claims()?, |claim| claim.name == VERDICT)
}

/// Fails if any of the revision's own gates is blocking.
pub(crate) fn ensure_gates_pass(evaluation: &Evaluation<'_>) -> Result<()> {
    let gates = list_gates(evaluation)?;
    let is_required_gate = |claim: &Claim| gates.iter().any(|gate| gate.name == claim.name);
    ensure_claims_met(evaluation, evaluation.claims()?, |claim| {
        is_required_gate(claim) && claim.is_blocking()
    })
}
