//! The `coverage` gate: evaluates the change against the reports of the tree gates, or those of the
//! policy's `coverage` command.

use std::path::Path;

use super::command::run_coverage_command;
use super::kept_reports::{KeptReports, list_reporting_gates};
use super::line_states::cache_covered_lines;
use super::{
    CoverageRequest, ReportFile, decode_lossy, has_runnable_change, measure_change_coverage,
};
use crate::error::{Error, Result};
use crate::gate::checkout::Checkout;
use crate::gate::command::list_command_gates;
use crate::gate::kind::{FailureHandling, GateKind};
use crate::gate::progress::Observer;
use crate::gate::result::GateResult;
use crate::model::clearing;
use crate::model::evidence::{AcceptanceReason, Outcome};
use crate::model::gate::{ChangeGateDefinition, Gate};
use crate::model::globs::Globs;
use crate::model::policy::Policy;
use crate::model::scope::Scope;
use crate::task::context::ChangeContext;
use crate::{coverage, text};

/// The maximum number of annotated source lines printed. The gate report contains the rest.
const MAX_EXCERPT_LINES: usize = 120;

pub(crate) struct CoverageGate;

impl GateKind for CoverageGate {
    fn name(&self) -> &'static str {
        "coverage"
    }

    fn define(
        &self,
        context: &ChangeContext<'_>,
        _scope: &Scope,
    ) -> Result<Option<ChangeGateDefinition>> {
        let policy = &context.policies.own;
        let has_reports = policy.coverage.is_some() || !list_reporting_gates(context)?.is_empty();
        Ok(has_reports.then(|| define_coverage_gate(policy)))
    }

    fn run(
        &self,
        context: &ChangeContext<'_>,
        gate: &Gate,
        checkout: &Checkout,
        observer: Observer<'_>,
    ) -> Result<GateResult> {
        let tests: Vec<String> = gate.get_field("tests").unwrap_or_default();
        let evaluate = |reports, root: &Path, command_result| {
            evaluate_reports(context, &tests, reports, root, command_result)
        };
        let no_command = GateResult::new(Outcome::Pass, "");
        // `doctor` tries the command outside any task.
        if context.task.is_some()
            && !has_runnable_change(context.project, context.change(), &tests)?
        {
            return Ok(evaluate(Ok(Vec::new()), &checkout.root, no_command));
        }
        if let [script] = gate.commands() {
            return run_coverage_command(
                script,
                (checkout, gate.timeout),
                has_base_failures(context)?,
                observer,
                |reports, result| evaluate(reports, &checkout.root, result),
            );
        }
        let (mut root, mut reports) = (checkout.root.clone(), Vec::new());
        for source in list_source_gates(context)? {
            let kept = KeptReports::load(context, &source)?;
            let Some(kept) = kept.filter(|kept| !kept.reports.is_empty()) else {
                let message = format!("`{}` left no coverage report in $HARMONIA_OUT", source.name);
                let hint = format!(
                    "fix its command, and run `git harmonia check --force {} coverage`",
                    source.name
                );
                return Ok(evaluate(
                    Err(Error::indeterminate(message).hint(hint)),
                    &root,
                    no_command,
                ));
            };
            root = kept.root;
            reports.extend(kept.reports);
        }
        Ok(evaluate(Ok(reports), &root, no_command))
    }

    fn list_missing_inputs(&self, context: &ChangeContext<'_>) -> Result<Vec<Gate>> {
        let policy = &context.policies.own;
        let mut missing = Vec::new();
        if policy.coverage.is_none() {
            for gate in list_source_gates(context)? {
                missing.extend(KeptReports::load(context, &gate)?.is_none().then_some(gate));
            }
        }
        if !missing.is_empty()
            && !has_runnable_change(context.project, context.change(), &policy.tests.0)?
        {
            missing.clear();
        }
        Ok(missing)
    }

    fn failure_handling(&self) -> FailureHandling {
        FailureHandling::Overridable(AcceptanceReason::Uncovered)
    }

    fn describe_missing_config(&self, policy: &Policy) -> Option<&'static str> {
        policy.coverage.is_none().then_some("the policy has no coverage command")
    }

    /// Formats each of `locations`, followed by its source lines in the revision's tree.
    fn format_locations(
        &self,
        context: &ChangeContext<'_>,
        locations: &[String],
    ) -> Result<Vec<String>> {
        let mut output_lines = Vec::new();
        for location in locations {
            output_lines.push(format!("uncovered: {}", text::escape_line(location)));
            let (path, lines) = location.rsplit_once(':').unwrap_or((location, ""));
            let source =
                context.project.repo.read_file(context.revision.tree, path)?.unwrap_or_default();
            output_lines.extend(coverage::format_source_lines(&decode_lossy(&source), lines));
        }
        Ok(output_lines)
    }

    fn report_title(&self) -> &'static str {
        "Coverage"
    }
}

/// Returns whether a tree gate failed on the revision only in tests that also fail on the base.
fn has_base_failures(context: &ChangeContext<'_>) -> Result<bool> {
    let note = context.read_effective_note()?;
    Ok(list_command_gates(context).iter().any(|gate| {
        let digest = gate.compute_digest(context.change());
        clearing::find_worst_receipt(&note, &digest)
            .is_some_and(|receipt| receipt.failure_base.is_some())
    }))
}

fn define_coverage_gate(policy: &Policy) -> ChangeGateDefinition {
    let (script, tests) = (policy.coverage.as_ref().map(|script| &script.0), &policy.tests.0);
    let definition = ChangeGateDefinition::default()
        .with_field("coverage", script)
        .with_commands(Vec::from_iter(script.cloned()));
    if tests.is_empty() { definition } else { definition.with_field("tests", tests) }
}

/// Returns the coverage gate, or `None` if `policy` has no coverage command.
pub(crate) fn build_coverage_gate(policy: &Policy) -> Option<Gate> {
    policy.coverage.as_ref()?;
    Some(Gate::for_change(CoverageGate.name(), define_coverage_gate(policy), policy.timeout()))
}

/// Returns the tree gates that supply coverage, except those whose `inputs:` exclude the change.
fn list_source_gates(context: &ChangeContext<'_>) -> Result<Vec<Gate>> {
    let (changed_paths, mut sources) = (context.list_changed_paths()?, Vec::new());
    for gate in list_reporting_gates(context)? {
        let inputs = Globs::new(gate.inputs())?;
        if gate.inputs().is_empty() || changed_paths.iter().any(|path| inputs.matches(path)) {
            sources.push(gate);
        }
    }
    Ok(sources)
}

/// Measures the coverage of the change from `reports`, which were written in the checkout `root`.
/// An unusable report gives the outcome `Error`.
fn evaluate_reports(
    context: &ChangeContext<'_>,
    tests: &[String],
    reports: Result<Vec<ReportFile>>,
    root: &Path,
    command_result: GateResult,
) -> GateResult {
    let measurement = reports.and_then(|reports| {
        let request = CoverageRequest { change: context.change(), tests, root, reports: &reports };
        measure_change_coverage(context.project, &request)
    });
    match measurement {
        Ok((outcome, changed)) => {
            cache_covered_lines(context.project, context.revision.tree, &outcome.covered);
            build_gate_result(&outcome, outcome.format_with_context(&changed), command_result)
        }
        Err(Error { message, hint, .. }) => {
            let excerpt = format!("{message}\n{}\n", hint.unwrap_or_default());
            let (detail, output) =
                ("no usable report".into(), format!("{}{excerpt}", command_result.output));
            GateResult { outcome: Outcome::Error, detail, excerpt, output, ..command_result }
        }
    }
}

fn build_gate_result(
    outcome: &coverage::Outcome,
    annotated_source: String,
    command_result: GateResult,
) -> GateResult {
    let mut lines = annotated_source.lines();
    let mut excerpt: String =
        lines.by_ref().take(MAX_EXCERPT_LINES).flat_map(|line| [line, "\n"]).collect();
    if lines.next().is_some() {
        excerpt += "...\n`git harmonia show gate-report` has the rest\n";
    }
    GateResult {
        locations: outcome.format_locations(),
        output: format!("{}{annotated_source}", command_result.output),
        excerpt,
        report: Some(annotated_source),
        ..GateResult::new(outcome.status.into(), outcome.format_summary())
    }
}
