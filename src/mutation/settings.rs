//! The inputs and the result of trying the mutants of a change.

use std::time::Duration;

use super::cache::{ResultCache, TrackedFile};
use super::executor::interface::Workspace;
use super::mutant::{Mutant, Operator};
use super::plan::MutationPlan;
use crate::syntax::Language;

/// One test gate.
pub(crate) struct Suite {
    pub workspace: Workspace,
    /// The languages whose mutants its runners can judge, as [`get_family`] returns them.
    pub languages: Vec<Language>,
}

/// Returns the language of `path`, with TypeScript as JavaScript.
pub(crate) fn get_family(path: &str) -> Option<Language> {
    Language::from_path(path).map(|language| match language {
        Language::TypeScript | Language::Tsx => Language::JavaScript,
        language => language,
    })
}

/// The inputs of a run.
pub(crate) struct RunSettings<'a> {
    pub plan: &'a MutationPlan,
    pub suites: &'a [Suite],
    pub files: &'a [TrackedFile],
    /// The time for trying mutants, which excludes preparing the executors.
    pub budget: Option<Duration>,
    /// Whether a coverage report shows that the tests execute the changed lines.
    pub is_covered: bool,
    pub cache: &'a ResultCache,
    /// Whether to stop after the blocking question. The other mutants stay `NotReached`.
    pub is_blocking_only: bool,
}

/// The result of a run.
#[derive(Debug, Default)]
pub(crate) struct RunResult {
    /// The status of each mutant, and the entries for the next run.
    pub cache: ResultCache,
    pub reused_count: usize,
    /// Why some mutants could not be tried at all.
    pub unmeasured_reason: Option<&'static str>,
    /// The evidence that the tests do not load the checkout.
    pub foreign_code: Option<String>,
    /// Why the whole script was run for mutants.
    pub notes: Vec<String>,
}

/// Returns one of `unloaded_paths` that no suite loads, although a report shows that its changed
/// lines ran. The report is then about another copy of the file.
pub(super) fn find_covered_unloaded_path<'a>(
    settings: &RunSettings<'_>,
    unloaded_paths: &'a [String],
) -> Option<&'a String> {
    let is_covered = |path: &String| {
        // Only these mutants are certain to be on a changed, executable line.
        let is_on_executed_line = |it: &Mutant| {
            it.path == *path && it.operator != Operator::Body && it.function.is_some()
        };
        settings.is_covered && settings.plan.mutants.iter().any(is_on_executed_line)
    };
    let may_load = |suite: &Suite, path: &str| {
        suite.languages.is_empty()
            || get_family(path).is_some_and(|language| suite.languages.contains(&language))
    };
    unloaded_paths.iter().filter(|path| is_covered(path)).find(|path| {
        let suite_count = settings.suites.iter().filter(|suite| may_load(suite, path)).count();
        unloaded_paths.iter().filter(|other| other == path).count() == suite_count
    })
}
