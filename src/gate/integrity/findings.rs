//! Turns observations into findings that are safe to store, and those into the gate's result.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::error::Result;
use crate::gate::findings::{compute_finding_id, list_earlier_receipts, redact_message};
use crate::gate::result::GateResult;
use crate::integrity::evidence::{NewTestResults, Observation};
use crate::model::evidence::Outcome;
use crate::model::finding::{Finding, Severity};
use crate::model::integrity_rule::Rule;
use crate::task::artifact::find_summary_id;
use crate::task::context::ChangeContext;
use crate::text;

/// The number of findings of one rule that are listed. One more finding stands for the rest.
const MAX_FINDINGS_PER_RULE: usize = 20;

pub(super) fn build_gate_result(
    context: &ChangeContext<'_>,
    source: &str,
    observations: Vec<Observation>,
    new_tests: &NewTestResults,
) -> Result<GateResult> {
    let findings = convert_observations(context, source, observations)?;
    let (blocking, advisory): (Vec<_>, Vec<_>) = findings.iter().partition(|it| it.is_blocking());
    let counts = [(blocking.len(), "blocking finding"), (advisory.len(), "advisory finding")];
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    let detail =
        Vec::from_iter(counts.map(|(count, noun)| text::format_count(*count, noun))).join(", ");
    let mut excerpt = String::new();
    for group in findings
        .chunk_by(|left, right| (&left.rule, left.severity) == (&right.rule, right.severity))
    {
        let label = if group[0].is_blocking() { "" } else { "advisory: " };
        excerpt.extend(group.iter().map(|finding| format!("{label}{finding}\n")));
        excerpt.extend(Rule::from_id(&group[0].rule).map(|rule| format!("  {}\n", rule.hint())));
    }
    let mut report = excerpt.clone();
    for (label, names) in [("fail", &new_tests.failed), ("also pass", &new_tests.passed)] {
        if !names.is_empty() {
            let names = text::join_truncated(&Vec::from_iter(names), 50);
            report += &format!("new or edited tests that {label} without the change: {names}\n");
        }
    }
    let locations: Vec<_> = blocking.iter().map(|finding| finding.format_location()).collect();
    let outcome = if locations.is_empty() { Outcome::Pass } else { Outcome::Fail };
    let (output, report) = (report.clone(), Some(report));
    Ok(GateResult {
        locations,
        findings,
        output,
        excerpt,
        report,
        ..GateResult::new(outcome, detail)
    })
}

/// Returns the findings for `observations` under the policy, blocking ones first.
fn convert_observations(
    context: &ChangeContext<'_>,
    source: &str,
    observations: Vec<Observation>,
) -> Result<Vec<Finding>> {
    let earlier_locations: HashSet<_> =
        list_earlier_receipts(context, source)?.into_iter().flat_map(|it| it.locations).collect();
    let mut occurrences = HashMap::<String, usize>::new();
    let mut findings = Vec::new();
    for Observation { violation, subject, is_advisory } in observations {
        let Some(severity) = context.policies.own.integrity.get_severity(violation.rule) else {
            continue;
        };
        let key = format!("{}\n{}\n{subject}", violation.rule.id(), violation.path);
        let occurrence =
            *occurrences.entry(key.clone()).and_modify(|count| *count += 1).or_default();
        findings.push((
            violation.rule,
            Finding {
                id: compute_finding_id(&format!("{key}\n{occurrence}")),
                source: source.into(),
                rule: violation.rule.id().into(),
                severity: if is_advisory { Severity::Advisory } else { severity },
                path: violation.path,
                line: violation.line,
                message: redact_message(&violation.message),
                known_summary: context.task.as_ref().and_then(find_summary_id),
                ..Finding::default()
            },
        ));
    }
    findings.sort_by(|(left_rule, left), (right_rule, right)| {
        (left.severity, left_rule, &left.path, left.line, &left.id).cmp(&(
            right.severity,
            right_rule,
            &right.path,
            right.line,
            &right.id,
        ))
    });
    let mut listed = Vec::new();
    for group in
        findings.chunk_by(|left, right| (left.0, left.1.severity) == (right.0, right.1.severity))
    {
        let (first, rest) = group.split_at(group.len().min(MAX_FINDINGS_PER_RULE));
        listed.extend(first.iter().map(|(_, finding)| finding.clone()));
        listed.extend(summarize_findings(&Vec::from_iter(rest.iter().map(|(_, finding)| finding))));
    }
    for finding in &mut listed {
        finding.is_repeated = earlier_locations.contains(&finding.format_location());
    }
    Ok(listed)
}

/// Returns one finding that stands for exactly `findings`, which have one rule and severity.
fn summarize_findings(findings: &[&Finding]) -> Option<Finding> {
    let paths = Vec::from_iter(BTreeSet::from_iter(findings.iter().map(|finding| &finding.path)));
    Some(Finding {
        id: compute_finding_id(
            &findings.iter().map(|finding| finding.id.as_str()).collect::<String>(),
        ),
        message: redact_message(&format!(
            "{} more of this rule, in {}",
            findings.len(),
            text::join_truncated(&paths, 10)
        )),
        ..(*findings.first()?).clone()
    })
}
