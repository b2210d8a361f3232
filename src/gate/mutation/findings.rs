//! Turns the statuses of the mutants into the gate's result.

use std::collections::HashMap;

use crate::error::Result;
use crate::gate::findings::{compute_finding_id, list_earlier_receipts, redact_message};
use crate::gate::result::GateResult;
use crate::model::evidence::Outcome;
use crate::model::finding::Finding;
use crate::model::mutation::MutantCounts;
use crate::mutation::{self, MutationPlan, RunResult, Weakness};
use crate::task::artifact::find_summary_id;
use crate::task::context::ChangeContext;
use crate::text;

/// The number of findings that are printed. The gate report has the rest.
const MAX_PRINTED_FINDINGS: usize = 30;
const HINT: &str = "assert what the code returns or does, so that a test fails for each of these\n";

pub(super) fn build_gate_result(
    context: &ChangeContext<'_>,
    source: &str,
    plan: &MutationPlan,
    run: &RunResult,
) -> Result<GateResult> {
    if let Some(evidence) = &run.foreign_code {
        let excerpt = format!(
            "{evidence}\nmake the policy's test command load the code of the directory that it runs in\n"
        );
        let result = GateResult::new(Outcome::Error, "the tests do not load the mutated checkout");
        return Ok(GateResult { output: excerpt.clone(), excerpt, ..result });
    }
    let statuses = &run.cache.statuses;
    let counts = mutation::count_mutants(plan, statuses);
    let mut weaknesses = mutation::list_weaknesses(plan, statuses);
    let has_survivors = !weaknesses.is_empty();
    let undecided = mutation::describe_undecided_functions(plan, statuses);
    let has_undecided_function = undecided.is_some();
    weaknesses.extend(undecided.filter(|_| run.unmeasured_reason.is_none()));
    let findings = convert_weaknesses(context, source, weaknesses)?;

    let locations: Vec<_> =
        findings.iter().filter(|it| it.is_blocking()).map(Finding::format_location).collect();
    let is_untried = counts.skipped > 0
        && counts == MutantCounts { skipped: counts.skipped, ..MutantCounts::default() };
    let (outcome, detail) = match run.unmeasured_reason {
        _ if !locations.is_empty() => {
            (Outcome::Fail, text::format_count(locations.len(), "blocking finding"))
        }
        Some(reason) => (Outcome::Unmeasured, reason.into()),
        None if is_untried => {
            (Outcome::Unmeasured, "the budget ended before a mutant was judged".into())
        }
        None if has_undecided_function => {
            (Outcome::Unmeasured, "the budget ended before every function was judged".into())
        }
        None if run.reused_count > 0 => (Outcome::Pass, format!("{} reused", run.reused_count)),
        None => (Outcome::Pass, String::new()),
    };

    let format_finding =
        |it: &Finding| format!("{}{it}\n", if it.is_blocking() { "" } else { "advisory: " });
    let format_findings = |count| {
        findings.iter().take(count).map(format_finding).collect::<String>()
            + if has_survivors { HINT } else { "" }
    };
    let exemptions = mutation::list_exempt_survivors(plan, statuses);
    let exemptions: String =
        exemptions.iter().map(|line| text::escape_line(&redact_message(line)) + "\n").collect();
    let format_status = |(index, status)| {
        format!("{status:?} {}\n", text::escape_line(&mutation::format_mutant(plan, index)))
    };
    let notes =
        run.notes.iter().map(|note| format!("the whole suite ran for each mutant: {note}\n"));
    Ok(GateResult {
        locations,
        output: notes.chain(statuses.iter().enumerate().map(format_status)).collect(),
        excerpt: format_findings(MAX_PRINTED_FINDINGS),
        report: Some(format_findings(usize::MAX) + &exemptions),
        mutant_counts: Some(counts),
        findings,
        ..GateResult::new(outcome, detail)
    })
}

fn convert_weaknesses(
    context: &ChangeContext<'_>,
    source: &str,
    weaknesses: Vec<Weakness>,
) -> Result<Vec<Finding>> {
    if weaknesses.is_empty() {
        return Ok(Vec::new());
    }
    let earlier_receipts = list_earlier_receipts(context, source)?;
    let had_survivors = earlier_receipts
        .iter()
        .any(|it| it.mutant_counts.is_some_and(|counts| counts.survived > 0));
    let mut occurrences = HashMap::<String, usize>::new();
    let convert_weakness = |weakness: Weakness| {
        let key = format!("{}\n{}\n{}", weakness.rule, weakness.path, weakness.subject);
        let occurrence =
            *occurrences.entry(key.clone()).and_modify(|count| *count += 1).or_default();
        let finding = Finding {
            id: compute_finding_id(&format!("{key}\n{occurrence}")),
            source: source.into(),
            rule: weakness.rule.into(),
            severity: weakness.severity,
            path: weakness.path,
            line: Some(weakness.line),
            message: redact_message(&weakness.message),
            known_summary: context.task.as_ref().and_then(find_summary_id),
            ..Finding::default()
        };
        // A receipt lists only blocking findings, so the advisory ones are repeated as a group.
        let is_repeated = if finding.is_blocking() {
            earlier_receipts.iter().any(|it| it.locations.contains(&finding.format_location()))
        } else {
            had_survivors
        };
        Finding { is_repeated, ..finding }
    };
    Ok(weaknesses.into_iter().map(convert_weakness).collect())
}
