//! The failed tests of tree gates that also fail on the base, which an acceptance can override.

use super::Evaluation;
use crate::error::{Error, Result};
use crate::gate::command::list_command_gates;
use crate::gate::test_suite::{find_comparison_base, load_results};
use crate::model::clearing;
use crate::model::gate::{Gate, compute_test_location};
use crate::model::record::list_overridable_tests;
use crate::model::test_case::TestId;

/// Returns the locations of the failed tests of the tree gate `gate`, if they all fail on the
/// change's base or a person has accepted them.
pub(crate) fn list_base_failures(evaluation: &Evaluation<'_>, gate: &Gate) -> Vec<String> {
    let (note, digest) =
        (evaluation.list_effective_records(), gate.compute_digest(evaluation.change()));
    let is_base = |tree| find_comparison_base(evaluation).is_ok_and(|base| base == tree);
    let collect_accepted = || {
        clearing::collect_base_failures(&note, &digest, |_| true).filter(|locations| {
            let clearance = evaluation.clearance();
            clearance.overrides.contains_all(locations)
                && !clearance.unmet_gates.contains(&gate.name)
        })
    };
    let locations =
        clearing::collect_base_failures(&note, &digest, is_base).or_else(collect_accepted);
    locations.into_iter().flatten().collect()
}

/// Returns the sorted names of the tests at `list_base_failures`, or `None` if this clone does not
/// know them all.
pub(crate) fn find_base_failure_names(
    evaluation: &Evaluation<'_>,
    gate: &Gate,
) -> Option<Vec<String>> {
    let locations = list_base_failures(evaluation, gate);
    let mut names = list_overridable_tests(&evaluation.list_effective_records());
    // The remark is absent if it was not published, or if a name looks like a secret.
    if !locations.iter().all(|location| names.contains_key(location)) {
        let runs = load_results(evaluation, gate, evaluation.revision.tree);
        let kept_names = runs.iter().flat_map(|run| &run.base_failures).map(TestId::format_line);
        names.extend(kept_names.map(|name| (compute_test_location(&gate.name, &name), name)));
    }
    let mut names: Vec<_> =
        locations.iter().map(|location| names.remove(location)).collect::<Option<_>>()?;
    names.sort();
    Some(names)
}

/// Fails unless this clone knows the name of each test that an acceptance would override.
pub(crate) fn ensure_base_failures_known(evaluation: &Evaluation<'_>) -> Result<()> {
    let gates = list_command_gates(evaluation);
    let unknown = gates.iter().find(|gate| find_base_failure_names(evaluation, gate).is_none());
    unknown.map_or(Ok(()), |gate| {
        let message = format!("the failed tests of `{}` are not known here", gate.name);
        Err(Error::indeterminate(message).hint("run `git harmonia check`"))
    })
}
