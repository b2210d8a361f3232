//! Carries review decisions over a rebase or merge that changed the tree but not the change.
//!
//! `history` finds previously reviewed trees, `replay` proves that the change is the same, `plan`
//! checks for vetoes, and this module reruns the gates and signs the copies. `evaluation::carried` validates copies when they
//! are read.

pub(crate) mod history;
mod plan;
mod replay;

use std::rc::Rc;

use super::check::{CheckRequest, run_gates};
use super::findings::{ensure_no_blocking_finding, run_finding_commands};
use super::verdict::collect_cited_evidence;
use crate::error::{Error, Result};
use crate::evaluation::Evaluation;
use crate::evaluation::acceptance::list_change_reasons;
use crate::evaluation::carried::is_carry_allowed;
use crate::evaluation::claims::{ACCEPTANCE, Claim, ClaimState, VERDICT};
use crate::gate::progress::Observer;
use crate::gate::registry::list_gates;
use crate::model::evidence::{Acceptance, Verdict};
use crate::model::ids::{Change, TaskId};
use crate::model::record::{self, Body, Origin, Record, Records};
use crate::project::revision::Revision;
use crate::status::carry_hint::record_carry_refusal;
use crate::task::remark::attach_remark;
use crate::workflow::transaction::store_record_batch;
use plan::{build_veto_error, find_carry_steps};
use replay::{CarryStep, MergeCache};

/// The number of nearest ancestors that are always tried. An older one is tried if a merge of the
/// first search gave its tree.
const NEAREST_ANCESTOR_COUNT: usize = 16;

/// A change whose review decisions were carried.
#[derive(Debug)]
pub(crate) struct CarriedChange {
    /// The change's task, or `None` for work outside a task.
    pub task: Option<TaskId>,
    /// The change that was reviewed.
    pub from: Change,
    /// The equivalent change on the new base.
    pub to: Change,
    /// `verdict`, `acceptance` or both.
    pub decisions: Vec<&'static str>,
}

/// A callback that is invoked for each carried change.
pub(crate) type CarryCallback<'a> = &'a mut dyn FnMut(CarriedChange);

/// Carries review decisions to the revision of `current`. If they apply only to an ancestor commit,
/// carries them to that commit.
pub(crate) fn carry_decisions(
    current: &mut Evaluation<'_>,
    observer: Observer<'_>,
    on_carried: CarryCallback<'_>,
) -> Result<()> {
    current.ensure_snapshot_complete()?;
    let mut merges = MergeCache::default();
    let mut result = carry_to_revision(current, &mut merges, observer, on_carried);
    // A push sends HEAD rather than the working tree, and the top of a stack may be unfinished.
    let project = current.project;
    let commits = current.commit_range.filter_descendants_of_base(&current.commit_range.commits);
    let ancestors = commits.into_iter().filter(|commit| commit.tree != current.revision.tree);
    let merged_trees = merges.list_clean_trees();
    let is_candidate =
        |index: usize, tree| index < NEAREST_ANCESTOR_COUNT || merged_trees.contains(&tree);
    let ancestors =
        ancestors.enumerate().filter(|(index, commit)| is_candidate(*index, commit.tree));
    let max_attempts =
        if result.is_ok() { usize::from(current.revision.snapshot.is_some()) } else { usize::MAX };
    for (_, commit) in ancestors.take(max_attempts) {
        if result.is_ok() && !current.revision.heads.contains(&commit.id) {
            break;
        }
        let revision = Revision::from_commit(project, commit.id, &commit.id.short())?;
        let mut ancestor_evaluation = Evaluation::load(project, revision, None)?;
        if has_all_decisions(&ancestor_evaluation) {
            break;
        }
        if let Ok(steps) = plan_carry(&ancestor_evaluation, &mut merges) {
            result =
                result.and(apply_steps(&mut ancestor_evaluation, &steps, observer, on_carried));
            break;
        }
    }
    current.reload_evidence()?;
    result
}

/// Returns whether `current` already has every review decision that a carry could add.
fn has_all_decisions(current: &Evaluation<'_>) -> bool {
    let clearance = current.clearance();
    clearance.chain.is_some() && clearance.vetoes.is_empty()
}

fn plan_carry(current: &Evaluation<'_>, merges: &mut MergeCache) -> Result<Vec<CarryStep>> {
    if current.is_ticket() {
        return Err(Error::refused(
            "cannot carry: a ticket is reviewed against the tip that it was opened from",
        )
        .hint("run `git harmonia status` for the next step"));
    }
    if !is_carry_allowed(&current.policies) {
        return Err(Error::refused("cannot carry: the policy says `carry: false`").hint(
            "run `git harmonia check`, then review what `git harmonia diff --since-review` shows",
        ));
    }
    current
        .clearance()
        .vetoes
        .first()
        .map_or_else(|| find_carry_steps(current, merges), |veto| Err(build_veto_error(veto)))
}

fn carry_to_revision(
    current: &mut Evaluation<'_>,
    merges: &mut MergeCache,
    observer: Observer<'_>,
    on_carried: CarryCallback<'_>,
) -> Result<()> {
    if has_all_decisions(current) {
        return Ok(());
    }
    let is_fresh_verdict = |claim: &Claim| claim.name == VERDICT && !claim.is_blocking();
    let has_verdict = current.claims()?.iter().any(is_fresh_verdict);
    match plan_carry(current, merges) {
        Ok(steps)
            if !has_verdict
                || steps.iter().any(|step| step.from.approvals.len() > 1)
                || steps.len() > 1 =>
        {
            apply_steps(current, &steps, observer, on_carried)
        }
        Err(error) if !has_verdict || !current.clearance().vetoes.is_empty() => {
            record_carry_refusal(current);
            Err(error)
        }
        // The verdict exists, and only the acceptance is missing.
        _ => Ok(()),
    }
}

/// Reruns the gates of all `steps`, and signs the copies only if none blocks.
fn apply_steps(
    current: &mut Evaluation<'_>,
    steps: &[CarryStep],
    observer: Observer<'_>,
    on_carried: CarryCallback<'_>,
) -> Result<()> {
    run_finding_commands(current, false, observer)?;
    ensure_no_blocking_finding(current, "cannot carry", |_| true)?;
    let mut evaluations = Vec::new();
    for step in steps {
        let mut evaluation = load_step_evaluation(current, step)?;
        rerun_gates(&mut evaluation, step.to.tree == current.revision.tree, observer)?;
        evaluations.push(evaluation);
    }
    let mut changed_steps = Vec::new();
    for (step, evaluation) in
        steps.iter().zip(&evaluations).filter(|(step, _)| step.to != step.from.change)
    {
        changed_steps.push((step, evaluation, sign_copies(evaluation, step)?));
    }
    store_record_batch(&Vec::from_iter(
        changed_steps.iter().map(|(_, evaluation, copies)| (*evaluation, copies)),
    ))?;
    for (step, ..) in changed_steps {
        let decision_name = |record: &Rc<Record>| match record.body() {
            Body::Verdict(_) => VERDICT,
            _ => ACCEPTANCE,
        };
        on_carried(CarriedChange {
            task: step.from.task().cloned(),
            from: step.from.change,
            to: step.to,
            decisions: step.from.approvals.iter().map(decision_name).collect(),
        });
    }
    current.reload_evidence()
}

/// Evaluates the target change of `step` in the context of its task.
fn load_step_evaluation<'p>(current: &Evaluation<'p>, step: &CarryStep) -> Result<Evaluation<'p>> {
    let project = current.project;
    let task = step.from.task().map(|id| project.store.load_task(id)).transpose()?.flatten();
    if let (None, Body::Verdict(verdict)) = (&task, step.from.approvals[0].body())
        && (verdict.scope.is_some() || !verdict.gates.is_empty())
    {
        return Err(Error::refused(format!(
            "cannot carry: the gates of task {} are not known here",
            verdict.task
        ))
        .hint(format!("have its author run `git harmonia sync --task {}`", verdict.task)));
    }
    current.load_for_change(step.to, task)
}

/// Runs the change gates, and also the tree gates if the tree may be pushed (`is_top`, or a branch
/// tip).
fn rerun_gates(
    evaluation: &mut Evaluation<'_>,
    is_top: bool,
    observer: Observer<'_>,
) -> Result<()> {
    let repo = &evaluation.project.repo;
    let mut is_tip = is_top;
    for (_, tip) in repo.list_refs("refs/heads/")? {
        is_tip |= evaluation.revision.heads == [tip]
            && repo.read_tree_id(tip)? == evaluation.revision.tree;
    }
    let gates = list_gates(evaluation)?.into_iter().filter(|gate| is_tip || gate.is_change_gate());
    let gates: Vec<_> = gates.map(|gate| gate.name).collect();
    if gates.is_empty() {
        return Ok(());
    }
    run_gates(evaluation, &CheckRequest { gates: gates.clone(), ..Default::default() }, observer)?;
    let claims = evaluation.claims()?;
    let Some(blocking_claim) =
        claims.iter().find(|claim| gates.contains(&claim.name) && claim.is_blocking())
    else {
        return Ok(());
    };
    let message = format!(
        "cannot carry: on the new tree {}, {blocking_claim}",
        evaluation.revision.tree.short()
    );
    let error = if blocking_claim.state == ClaimState::Failed {
        Error::refused(message)
    } else {
        Error::indeterminate(message)
    };
    Err(error.hint("fix that, then run `git harmonia check`"))
}

/// Signs a copy of each review decision of `step`, with its remark.
fn sign_copies(evaluation: &Evaluation<'_>, step: &CarryStep) -> Result<Records> {
    let project = evaluation.project;
    let old_note = project.store.read_note(step.from.change.tree)?;
    let mut copies = Records::new();
    for original in &step.from.approvals {
        let body = match original.body() {
            Body::Verdict(old) => {
                let (gates, receipts) = collect_cited_evidence(evaluation)?;
                let mut needs_acceptance =
                    [old.acceptance_reasons.clone(), list_change_reasons(evaluation)?].concat();
                needs_acceptance.sort();
                needs_acceptance.dedup();
                Body::Verdict(Verdict {
                    change: step.to,
                    gates,
                    receipts,
                    acceptance_reasons: needs_acceptance,
                    ..old.clone()
                })
            }
            Body::Acceptance(old) => {
                Body::Acceptance(Acceptance { change: step.to, ..old.clone() })
            }
            _ => continue,
        };
        // An acceptance that superseded a failed verdict also supersedes that verdict's copy.
        let superseded = record::collect_ids(copies.iter().filter(|copy| copy.is_veto()));
        let origin = Origin { tree: step.from.change.tree, record: original.id };
        let copy = project.store.sign_carried_record(body, superseded, origin)?;
        match record::find_remark(original, &old_note) {
            Some(remark) => copies.extend(attach_remark(project, copy, remark)?),
            None => copies.push(copy),
        }
    }
    Ok(copies)
}
