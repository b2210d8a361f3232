//! What an acceptance of a change would override.

use std::ops::RangeInclusive;

use super::decisions::DecisionSummary;
use super::excerpt::{ExcerptReader, SourceLine};
use crate::coverage::parse_line_ranges;
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::evaluation::acceptance::list_gate_locations;
use crate::evaluation::base_failures::find_base_failure_names;
use crate::gate::registry::list_gates;
use crate::model::clearing::AddedSecret;
use crate::model::finding::Finding;
use crate::model::record::list_gate_findings;
use crate::workflow::approval::list_vetoes_to_supersede;
use crate::workflow::findings::list_findings_to_dismiss;

/// One thing that an acceptance overrides.
#[derive(Debug)]
pub(crate) enum Override {
    /// An added credential.
    Secret(AddedSecret),
    /// A rejection or a failed verdict.
    Veto(DecisionSummary),
    /// A blocking finding. An acceptance dismisses a recorded one.
    Finding { finding: Finding, excerpt: Vec<SourceLine> },
    /// A test of `gate` that also fails on the base. `test` is a digest if its name was not shared.
    BaseFailure { gate: String, test: String },
    /// The changed lines of `path` that no test ran.
    Uncovered { path: String, ranges: Vec<RangeInclusive<u32>>, excerpt: Vec<SourceLine> },
    /// Any other location of `gate`, such as the summary of a list that only its log has in full.
    Other { gate: String, location: String },
}

/// Returns everything that an acceptance of `evaluation` overrides, most serious kind first.
pub(super) fn list_overrides(
    evaluation: &Evaluation<'_>,
    reader: &mut ExcerptReader<'_>,
) -> Result<Vec<Override>> {
    let secrets = evaluation.list_added_secrets()?.iter().cloned();
    let mut overrides = Vec::from_iter(secrets.map(Override::Secret));
    for veto in list_vetoes_to_supersede(evaluation)?.iter().filter(|record| record.is_veto()) {
        overrides.push(Override::Veto(DecisionSummary::load(evaluation.project, veto)?));
    }
    for finding in list_findings_to_dismiss(evaluation)? {
        overrides.push(Override::Finding { excerpt: reader.read_finding(&finding), finding });
    }
    let note = evaluation.list_effective_records();
    for gate in list_gates(evaluation)? {
        let locations = list_gate_locations(evaluation, &gate);
        if !gate.is_change_gate() {
            let tests = find_base_failure_names(evaluation, &gate).unwrap_or(locations).into_iter();
            overrides
                .extend(tests.map(|test| Override::BaseFailure { gate: gate.name.clone(), test }));
            continue;
        }
        let findings = list_gate_findings(&note, &gate.compute_digest(evaluation.change()));
        for location in locations {
            let finding = findings.iter().find(|finding| finding.format_location() == location);
            let (path, lines) = location.rsplit_once(':').unwrap_or_default();
            overrides.push(match (finding, parse_line_ranges(lines)) {
                (Some(finding), _) => Override::Finding {
                    finding: finding.clone(),
                    excerpt: reader.read_finding(finding),
                },
                (None, ranges) if !ranges.is_empty() => {
                    let excerpt = reader.read_ranges(path, &ranges);
                    Override::Uncovered { path: path.into(), ranges, excerpt }
                }
                (None, _) => Override::Other { gate: gate.name.clone(), location },
            });
        }
    }
    overrides.sort_by_key(|item| match item {
        Override::Secret(_) => 0,
        Override::Veto(_) => 1,
        Override::Other { .. } => 2,
        Override::Finding { .. } => 3,
        Override::BaseFailure { .. } => 4,
        Override::Uncovered { .. } => 5,
    });
    Ok(overrides)
}
