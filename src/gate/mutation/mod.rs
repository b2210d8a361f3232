//! The `mutation` gate: fails if the tests run a changed function and notice no fault in it.

mod findings;
pub(crate) mod inputs;

use std::fs;
use std::path::PathBuf;

use inputs::{
    MutationCheckout, compute_input_digest, list_suite_gates, list_tracked_files,
    load_product_files,
};

use super::checkout::Checkout;
use super::findings::{format_finding_locations, list_missing_test_gates};
use super::kind::{FailureHandling, GateKind};
use super::progress::{Observer, Progress};
use super::result::GateResult;
use crate::error::Result;
use crate::files::cache::CacheFile;
use crate::integrity::ChangedFile;
use crate::model::evidence::{AcceptanceReason, Outcome};
use crate::model::gate::{ChangeGateDefinition, Gate};
use crate::model::record::Body;
use crate::model::scope::Scope;
use crate::mutation::{self, MutantStatus, MutationPlan, ResultCache, RunResult, RunSettings};
use crate::process;
use crate::task::consent::ensure_gates_trusted;
use crate::task::context::ChangeContext;

pub(crate) struct MutationGate;

impl GateKind for MutationGate {
    fn name(&self) -> &'static str {
        "mutation"
    }

    fn define(
        &self,
        context: &ChangeContext<'_>,
        _scope: &Scope,
    ) -> Result<Option<ChangeGateDefinition>> {
        let policy = &context.policies.own;
        let scripts =
            || Vec::from_iter(policy.list_gates().iter().map(|gate| gate.commands().concat()));
        Ok((!policy.mutation.is_disabled).then(|| {
            ChangeGateDefinition::default()
                .with_field("budget", policy.mutation.budget.map(|budget| budget.as_secs_f64()))
                .with_field("tests", &policy.tests.0)
                .with_field("scripts", scripts())
        }))
    }

    fn run(
        &self,
        context: &ChangeContext<'_>,
        _gate: &Gate,
        _checkout: &Checkout,
        observer: Observer<'_>,
    ) -> Result<GateResult> {
        let (mut files, has_other_language) = load_product_files(context)?;
        let (plan, run) = run_plan(context, &mut files, observer)?;
        if process::is_interrupted() {
            return Ok(GateResult::new(Outcome::Error, "was interrupted"));
        }
        let is_unmeasured = has_other_language && plan.mutants.is_empty();
        let unmeasured_reason = run
            .unmeasured_reason
            .or(is_unmeasured.then_some("the changed code's language is not supported"));
        findings::build_gate_result(
            context,
            self.name(),
            &plan,
            &RunResult { unmeasured_reason, ..run },
        )
    }

    fn list_missing_inputs(&self, context: &ChangeContext<'_>) -> Result<Vec<Gate>> {
        list_missing_test_gates(context)
    }

    fn discard_cache(&self, context: &ChangeContext<'_>) {
        let _ = fs::remove_file(get_cache_path(context));
    }

    fn failure_handling(&self) -> FailureHandling {
        FailureHandling::Overridable(AcceptanceReason::Findings)
    }

    fn format_locations(
        &self,
        context: &ChangeContext<'_>,
        locations: &[String],
    ) -> Result<Vec<String>> {
        format_finding_locations(context, locations)
    }

    fn report_title(&self) -> &'static str {
        "Mutation"
    }
}

fn get_cache_path(context: &ChangeContext<'_>) -> PathBuf {
    context.project.repo.worktree_file_path("mutation-results")
}

/// Returns the mutants of `files` and their results. Runs nothing that an earlier run has answered.
fn run_plan(
    context: &ChangeContext<'_>,
    files: &mut Vec<ChangedFile>,
    observer: Observer<'_>,
) -> Result<(MutationPlan, RunResult)> {
    let plan = mutation::plan_mutants(files);
    let skip_mutants = |plan: MutationPlan, unmeasured_reason| {
        let cache = ResultCache::from_statuses(vec![MutantStatus::Skipped; plan.mutants.len()]);
        Ok((plan, RunResult { cache, unmeasured_reason, ..RunResult::default() }))
    };
    if plan.mutants.is_empty() {
        return skip_mutants(plan, None);
    }
    let gates = list_suite_gates(context)?;
    let is_driven = |path: &String| {
        mutation::get_family(path)
            .is_some_and(|it| gates.iter().any(|(_, languages)| languages.contains(&it)))
    };
    if !plan.sources.keys().any(is_driven) {
        return skip_mutants(plan, Some(mutation::UNDRIVEN_REASON));
    }

    let tracked_files = list_tracked_files(context)?;
    let budget = context.policies.own.mutation.budget;
    let input_digest = compute_input_digest(&plan, &gates, &tracked_files, budget);
    let cache_file = CacheFile::new(get_cache_path(context), "");
    let cache: ResultCache = cache_file.load_value().unwrap_or_default();
    if cache.input_digest == input_digest && cache.statuses.len() == plan.mutants.len() {
        let counts = mutation::count_mutants(&plan, &cache.statuses);
        let reused_count = counts.killed + counts.survived + counts.timeout + counts.exempt;
        return Ok((plan, RunResult { cache, reused_count, ..RunResult::default() }));
    }

    ensure_gates_trusted(
        context,
        &Vec::from_iter(gates.iter().map(|(gate, _)| gate.clone())),
        &[],
    )?;
    let Some(checkout) = MutationCheckout::create(context, &gates, observer)? else {
        return skip_mutants(plan, Some("a temporary checkout cannot be set up"));
    };
    observer(Progress::Started(MutationGate.name()));
    let plan = checkout.plan_mutants(files);
    let settings = RunSettings {
        plan: &plan,
        suites: &checkout.suites,
        files: &tracked_files,
        budget,
        is_covered: is_covered(context, &plan)?,
        cache: &cache,
        is_blocking_only: false,
    };
    let mut run = mutation::run_mutants(&settings, &mut |completed, total| {
        observer(Progress::Advanced { completed, total })
    })?;
    if run.foreign_code.is_none() && !process::is_interrupted() {
        // Only an open blocking question is worth another budget for equal inputs.
        if run.unmeasured_reason.is_none()
            && mutation::describe_undecided_functions(&plan, &run.cache.statuses).is_none()
        {
            run.cache.input_digest = input_digest;
        }
        cache_file.save_value(&run.cache);
    }
    Ok((plan, run))
}

/// Returns whether the test gates' own coverage shows that they execute the lines of `plan`.
fn is_covered(context: &ChangeContext<'_>, plan: &MutationPlan) -> Result<bool> {
    let may_exclude_lines = |source: &String| crate::integrity::has_exemption_keyword(source);
    let is_coverage_pass = |body: &Body| matches!(body, Body::Receipt(it) if it.gate == "coverage" && it.outcome == Outcome::Pass && it.base == Some(context.change().base));
    Ok(context.policies.own.coverage.is_none()
        && !plan.sources.values().any(may_exclude_lines)
        && context.read_effective_note()?.iter().any(|record| is_coverage_pass(record.body())))
}
