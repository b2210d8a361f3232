//! The `integrity` gate: fails if the change weakens what the tests demand, or goes around a gate.

mod findings;
mod test_runs;

use super::changed_files::load_changed_files;
use super::checkout::Checkout;
use super::coverage::gate::CoverageGate;
use super::findings::{format_finding_locations, list_early_test_gates, list_missing_test_gates};
use super::kind::{FailureHandling, GateKind};
use super::progress::Observer;
use super::result::GateResult;
use super::test_suite::TreeFiles;
use crate::error::Result;
use crate::integrity::evidence::{Observation, TestChange};
use crate::integrity::{self, GateCommand, StaticInput};
use crate::model::evidence::{AcceptanceReason, Outcome};
use crate::model::gate::{ChangeGateDefinition, Gate};
use crate::model::scope::Scope;
use crate::process;
use crate::project::test_files::TestFiles;
use crate::task::context::ChangeContext;

pub(crate) struct IntegrityGate;

impl GateKind for IntegrityGate {
    fn name(&self) -> &'static str {
        "integrity"
    }

    fn define(
        &self,
        context: &ChangeContext<'_>,
        _scope: &Scope,
    ) -> Result<Option<ChangeGateDefinition>> {
        let policy = &context.policies.own;
        Ok((!policy.integrity.is_disabled).then(|| {
            ChangeGateDefinition::default()
                .with_field("rules", &policy.integrity.severities)
                .with_field("tests", &policy.tests.0)
        }))
    }

    fn run(
        &self,
        context: &ChangeContext<'_>,
        _gate: &Gate,
        _checkout: &Checkout,
        observer: Observer<'_>,
    ) -> Result<GateResult> {
        let (repo, change, policy) =
            (&*context.project.repo, context.change(), &context.policies.own);
        let test_files = TestFiles::new(repo, &policy.tests.0)?;
        let files = load_changed_files(context, &test_files)?;
        let (base, tree) =
            (TreeFiles::load(repo, change.base)?, TreeFiles::load(repo, change.tree)?);
        let mut commands = policy.list_commands();
        commands.retain(|(name, _)| {
            !matches!(*name, "format" | "setup" | "reviewer") || policy.has_gate(name)
        });
        let commands: Vec<_> = (commands.into_iter())
            .map(|(gate, script)| GateCommand { gate: gate.into(), script: script.into() })
            .collect();
        let input = StaticInput {
            files: &files,
            base: integrity::TreeFiles {
                paths: &base.paths,
                read_file: &|path| base.read_text(path),
            },
            tree: integrity::TreeFiles {
                paths: &tree.paths,
                read_file: &|path| tree.read_text(path),
            },
            is_base_test: &|path| test_files.is_test(change.base, path).unwrap_or(false),
            commands: &commands,
        };
        let mut observations: Vec<_> =
            integrity::find_static_findings(&input).into_iter().map(Observation::from).collect();
        let has_coverage = CoverageGate.define(context, &Scope::default())?.is_some();
        let gates = list_early_test_gates(context)?;
        let (run_observations, new_tests) = test_runs::collect_observations(
            context,
            &TestChange::new(input),
            &gates,
            has_coverage,
            observer,
        )?;
        observations.extend(run_observations);
        if process::is_interrupted() {
            return Ok(GateResult::new(Outcome::Error, "was interrupted"));
        }
        findings::build_gate_result(context, self.name(), observations, &new_tests)
    }

    fn list_missing_inputs(&self, context: &ChangeContext<'_>) -> Result<Vec<Gate>> {
        list_missing_test_gates(context)
    }

    fn reads_earlier_runs(&self) -> bool {
        true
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
        "Integrity"
    }
}
