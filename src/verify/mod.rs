//! Verifying a commit for the trunk, in any clone: the check that CI makes.

mod basis;
mod fetch;
mod forge;

pub(crate) use basis::VerificationBasis;

use std::path::Path;

use crate::error::{Error, Result};
use crate::evaluation::claims::Claim;
use crate::evaluation::{Evaluation, GateEvidence, Target};
use crate::gate::progress::{GateRun, Observer};
use crate::gate::registry::{get_gate_kind, list_gates};
use crate::model::clearing::{ApprovedChange, Blocker, Rerun};
use crate::model::evidence::Outcome;
use crate::model::gate::Gate;
use crate::model::ids::CommitId;
use crate::model::record::Body;
use crate::project::Project;
use crate::project::revision::Revision;
use crate::report::overview::Overview;
use crate::report::sections::{Report, build_report_sections};
use crate::status::command::{SuggestedCommand, Suggestion};
use crate::status::summary::Status;
use crate::task::context::ChangeContext;
use crate::text;
use crate::workflow::check::{CheckRequest, run_gates};
use basis::determine_basis;
use fetch::{FetchedProject, open_project};
use forge::{CiEvent, is_ci};

/// Whether to fetch what the checkout lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NetworkMode {
    /// Everything in CI; elsewhere the evidence alone, and only where `init` never ran.
    Auto,
    /// Everything.
    Fetch,
    /// Nothing.
    Offline,
}

/// What to verify.
#[derive(Clone, Debug)]
pub(crate) struct VerifyRequest {
    /// The commit, instead of the CI event's head or HEAD.
    pub rev: Option<String>,
    /// The revision to use instead of the trunk.
    pub base: Option<String>,
    /// Whether to run the gates instead of trusting their receipts.
    pub rerun: bool,
    /// Whether the report needs an overview.
    pub needs_overview: bool,
    /// What may be fetched.
    pub network: NetworkMode,
}

/// The result of verifying a commit.
pub(crate) struct VerifyResult {
    /// The commit.
    pub commit: CommitId,
    /// The commit's status, and the changes that lead to it.
    pub report: Report,
    /// The basis of the result.
    pub basis: VerificationBasis,
    /// The gates that ran here.
    pub rerun: Vec<GateRun>,
}

impl VerifyResult {
    /// Returns whether the only blocker is a gate that ended in an error rather than a pass or a
    /// failure.
    pub(crate) fn is_indeterminate(&self) -> bool {
        let worst_outcome = self.rerun.iter().map(|run| run.result.outcome).max();
        let is_missing_evidence = |claim: &Claim| claim.is_blocking() && !claim.is_gate();
        !self.report.status.cleared
            && worst_outcome == Some(Outcome::Error)
            && !self.report.status.claims.iter().any(is_missing_evidence)
    }
}

/// Verifies one commit in a checkout that has all the required history and evidence.
pub(crate) struct Verifier {
    /// The commit to verify.
    head: CommitId,
    event: Option<CiEvent>,
    request: VerifyRequest,
    /// Why the evidence of the head's fork could not be fetched.
    fork_error: Option<Error>,
}

impl Verifier {
    /// Opens the clone that contains `directory`, and fetches missing history and evidence.
    pub(crate) fn open(directory: &Path, request: VerifyRequest) -> Result<(Project, Self)> {
        let event = CiEvent::detect()?;
        let FetchedProject { project, head, fork_error } =
            open_project(directory, &request, event.as_ref())?;
        // The CI job's definition implies consent to run the commands of the commit that it checks.
        project.set_unattended(is_ci());
        Ok((project, Self { head, event, request, fork_error }))
    }

    /// Verifies the commit.
    pub(crate) fn verify_commit(
        &self,
        project: &Project,
        observer: Observer<'_>,
    ) -> Result<VerifyResult> {
        let name = match (&self.request.rev, project.repo.read_head()? == Some(self.head)) {
            (Some(rev), _) => rev.clone(),
            (None, true) => "HEAD".into(),
            (None, false) => self.head.short(),
        };
        // A runner's key may outlive the job, along with any records that an earlier job's tests
        // signed with it.
        project.store.set_own_key_trusted(self.event.is_none());
        let mut evaluation =
            Evaluation::load(project, Revision::from_commit(project, self.head, &name)?, None)?;
        if evaluation.is_on_trunk() {
            let (rev, trunk) = (text::escape_line(&name), project.trunk()?.name());
            return Err(Error::indeterminate(format!(
                "{rev} is on {trunk} already, so there is no change to verify"
            ))
            .hint("name the commit that came before the change with `--base REV`"));
        }
        // The review is evaluated before any of the commit's code runs.
        let gates = if self.request.rerun { GateEvidence::None } else { GateEvidence::Receipts };
        evaluation.set_target(Target::Verification { gates, requires_review: true });
        let has_sufficient_evidence = evaluation.clearance().is_cleared();
        let basis = if has_sufficient_evidence {
            VerificationBasis::Evidence
        } else {
            determine_basis(&evaluation, self.event.as_ref())?
        };
        let requires_review = basis == VerificationBasis::Evidence;
        // A fork can only add signed records, and its owner could withhold them anyway.
        if let Some(error) = &self.fork_error {
            let message = format!("cannot fetch the fork's evidence: {error}");
            if requires_review
                && !has_sufficient_evidence
                && evaluation.clearance().vetoes.is_empty()
            {
                return Err(Error::indeterminate(message)
                    .hint("give the job read access to the fork, and run it again"));
            }
            project.store.add_warning(message);
        }
        if !requires_review {
            evaluation
                .set_target(Target::Verification { gates: GateEvidence::None, requires_review });
        }
        let foreign_work_advice = (requires_review && !has_sufficient_evidence && is_ci())
            .then(|| advise_on_foreign_work(&evaluation, self.head))
            .flatten();
        let initial_clearance = evaluation.clearance().clone();
        let sections = build_report_sections(&evaluation)?;

        let mut runs = Vec::new();
        let should_rerun = self.request.rerun || matches!(basis, VerificationBasis::Exempt { .. });
        if should_rerun {
            project.store.set_own_key_trusted(true);
            runs = run_gates(
                &mut evaluation,
                &CheckRequest { force: true, ..Default::default() },
                observer,
            )?;
            for approved_change in initial_clearance.chain.iter().flatten() {
                runs.extend(rerun_change_gates(&evaluation, approved_change, observer)?);
            }
            evaluation.reload_evidence()?;
            let failed = runs.iter().filter(|GateRun { result, .. }| {
                result.is_blocking()
                    || result.failure_base.is_some()
                        && !initial_clearance.overrides.contains_all(&result.locations)
            });
            let gates = GateEvidence::Rerun(Box::new(Rerun {
                failed_gates: failed.map(|run| run.name.clone()).collect(),
                before: initial_clearance.clone(),
            }));
            evaluation.set_target(Target::Verification { gates, requires_review });
        }

        let mut status = Status::compute(&evaluation)?;
        if evaluation.clearance().chain.is_some() {
            // The base has advanced to the commit itself, but the report must cover the whole
            // change.
            status.base = evaluation.commit_range.merge_base;
            status.files = project
                .repo
                .list_changed_paths(evaluation.commit_range.merge_base_tree, status.tree)?
                .len();
        }

        let failed_reruns = &evaluation.clearance().failed_reruns;
        for run in runs.iter().filter(|run| {
            failed_reruns.contains(&run.name) && !run.result.outcome.is_non_blocking()
        }) {
            if status
                .claims
                .iter()
                .any(|it| it.name == run.name && it.is_finding_list && it.is_blocking())
            {
                continue;
            }
            status.claims.retain(|claim| claim.name != run.name);
            let claim = Claim::new(&run.name, run.result.outcome.into(), &run.result.detail);
            status.claims.insert(
                0,
                Claim {
                    test_counts: run.result.test_counts,
                    mutant_counts: run.result.mutant_counts,
                    ..claim
                },
            );
        }
        if !requires_review
            && initial_clearance.vetoes.is_empty()
            && !initial_clearance.blockers().contains(&Blocker::Finding)
        {
            status.claims.retain(|claim| !claim.is_blocking() || should_rerun && claim.is_gate());
            if status.cleared {
                let range = format!("{}...{}", status.trunk, self.head.short());
                status.next =
                    Suggestion::new(SuggestedCommand::Diff(range), "and review it on the forge");
            }
        }
        if !status.cleared && self.event.is_none() && project.is_initialised() {
            status.next = Status::explain_refusal(&evaluation)?.next;
        }
        status.warnings.extend(foreign_work_advice);
        let needs_overview = self.request.needs_overview && !status.cleared;
        let overview = needs_overview.then(|| Overview::load(&evaluation).ok()).flatten();
        let report = Report { overview, ..Report::new(&evaluation, status, sections)? };
        Ok(VerifyResult { commit: self.head, report, basis, rerun: runs })
    }
}

/// Says how a person completes the commit `head`, unless a listed key has signed a record on its tree.
fn advise_on_foreign_work(evaluation: &Evaluation<'_>, head: CommitId) -> Option<String> {
    let records = Vec::from_iter(evaluation.evidence().iter_records(evaluation.revision.tree));
    let cause = if records.is_empty() {
        "no evidence was published for this tree; a cloud agent's would not count, since its key is not in .harmonia/signers"
    } else {
        "only unlisted keys, such as a cloud agent's, have signed this tree"
    };
    let head = head.short();
    records.iter().all(|record| !record.is_trusted()).then(|| {
        format!("{cause}. A listed signer can run `git harmonia review --rev {head}`, then `git harmonia accept --rev {head}`")
    })
}

/// Reruns the change gates of a verdict, if its task and its trees were published.
fn rerun_change_gates(
    evaluation: &Evaluation<'_>,
    approved_change: &ApprovedChange,
    observer: Observer<'_>,
) -> Result<Vec<GateRun>> {
    let Body::Verdict(verdict) = approved_change.approvals[0].body() else { return Ok(Vec::new()) };
    let ChangeContext { project, commit_range, .. } = evaluation.context();
    let is_pushed =
        |tree| tree == commit_range.merge_base_tree || commit_range.list_trees().contains(&tree);
    let task = project.store.load_task(&verdict.task)?;
    let Some(task) = task.filter(|_| {
        is_pushed(approved_change.change.base) && is_pushed(approved_change.change.tree)
    }) else {
        if !verdict.gates.is_empty() {
            project.store.add_warning(format!(
                "the change gates of {} were not rerun, since its task or its commits are not published",
                verdict.task
            ));
        }
        return Ok(Vec::new());
    };
    let mut change_evaluation = evaluation.load_for_change(approved_change.change, Some(task))?;
    let mut gates = Vec::new();
    for gate in list_gates(&change_evaluation)?.into_iter().filter(Gate::is_change_gate) {
        match get_gate_kind(&gate).find_rerun_blocker(&change_evaluation)? {
            Some(warning) => project.store.add_warning(warning),
            None => gates.push(gate.name),
        }
    }
    if gates.is_empty() {
        return Ok(Vec::new());
    }
    run_gates(
        &mut change_evaluation,
        &CheckRequest { gates, force: true, ..Default::default() },
        observer,
    )
}
