//! Times the mutation gate's scheduler on one change, and compares it with the reference.

use std::path::Path;
use std::time::{Duration, Instant};

use crate::error::{Error, Result};
use crate::evaluation::Evaluation;
use crate::gate::mutation::inputs::{MutationCheckout, load_product_files};
use crate::model::gate::{DEFAULT_TIMEOUT, Gate, GateDefinition};
use crate::model::ids::Change;
use crate::mutation::{self, MutantStatus, ResultCache, RunSettings};
use crate::project::Project;
use crate::project::revision::Revision;
use crate::syntax::Language;

/// What [`measure_mutants`] runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum MutationMode {
    /// Only the mutants that decide whether a function blocks
    Blocking,
    /// Every mutant
    All,
    /// Every mutant, and then the whole suite on each in a fresh process
    Reference,
}

/// The result of [`measure_mutants`].
#[derive(Debug)]
pub struct MutationMeasurement {
    /// The mutants that were killed, survived or timed out.
    pub judged_count: usize,
    /// The time from creating the checkout to the last mutant.
    pub duration: Duration,
    /// The counts, the findings, and the reasons for falling back to the whole suite.
    pub summary: Vec<String>,
    /// For each mutant: its description, its status, and the reference's if that disagrees.
    pub mutants: Vec<(String, String, Option<String>)>,
}

/// Tries the mutants between the revisions `range` of the repository in `directory` with the test
/// command `script`, without a budget or a cache.
pub fn measure_mutants(
    directory: &Path,
    range: [&str; 2],
    script: &str,
    mode: MutationMode,
) -> Result<MutationMeasurement, String> {
    run_measurement(directory, range, script, mode).map_err(|error| error.message)
}

fn run_measurement(
    directory: &Path,
    range: [&str; 2],
    script: &str,
    mode: MutationMode,
) -> Result<MutationMeasurement> {
    let project = Project::open(directory)?;
    let [base, head] = range.map(|rev| Revision::resolve(&project, Some(rev)));
    let (base, head) = (base?, head?);
    let change = Change { base: base.tree, tree: head.tree };
    let head_evaluation = Evaluation::load(&project, head, None)?;
    let evaluation = head_evaluation.load_for_change(change, None)?;
    let check = GateDefinition::Command { run: script.into(), inputs: Vec::new(), last: false };
    let gate = Gate { name: "test".into(), check, timeout: DEFAULT_TIMEOUT, is_parallel: false };
    let languages = vec![Language::Python, Language::JavaScript, Language::Go, Language::Rust];

    let start_time = Instant::now();
    let checkout = MutationCheckout::create(&evaluation, &[(gate, languages)], &mut |_| {})?
        .ok_or_else(|| Error::indeterminate("a temporary checkout cannot be set up"))?;
    let plan = checkout.plan_mutants(&mut load_product_files(&evaluation)?.0);
    let settings = RunSettings {
        plan: &plan,
        suites: &checkout.suites,
        files: &[],
        budget: Some(DEFAULT_TIMEOUT),
        is_covered: false,
        cache: &ResultCache::default(),
        is_blocking_only: mode == MutationMode::Blocking,
    };
    let run = mutation::run_mutants(&settings, &mut |_, _| {})?;
    let (duration, statuses) = (start_time.elapsed(), &run.cache.statuses);

    let reference = mode == MutationMode::Reference && !plan.mutants.is_empty();
    let reference = reference
        .then(|| mutation::run_reference(&checkout.suites[0].workspace, &plan))
        .transpose()?;
    // The whole suite cannot tell these pairs apart.
    let simplify = |status| match status {
        MutantStatus::NotReached | MutantStatus::SurvivedFlakyTest => MutantStatus::Survived,
        MutantStatus::Invalid => MutantStatus::LoadError,
        status => status,
    };
    let describe_mutant = |(index, &status): (usize, &MutantStatus)| {
        let other =
            reference.as_ref().map(|it| it[index]).filter(|other| *other != simplify(status));
        (
            mutation::format_mutant(&plan, index),
            format!("{status:?}"),
            other.map(|it| format!("{it:?}")),
        )
    };
    let counts = mutation::count_mutants(&plan, statuses);
    let findings = mutation::list_weaknesses(&plan, statuses).into_iter();
    let findings =
        findings.map(|it| format!("{:?} {}:{}: {}", it.severity, it.path, it.line, it.message));
    let problems = run
        .notes
        .iter()
        .chain(&run.foreign_code)
        .cloned()
        .chain(run.unmeasured_reason.map(String::from));
    Ok(MutationMeasurement {
        judged_count: counts.killed + counts.survived + counts.timeout + counts.exempt,
        duration,
        summary: [counts.to_string()].into_iter().chain(problems).chain(findings).collect(),
        mutants: statuses.iter().enumerate().map(describe_mutant).collect(),
    })
}
