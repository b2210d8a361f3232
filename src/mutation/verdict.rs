//! Decides what the surviving mutants mean.

use std::collections::{HashMap, HashSet};

use super::effects::Purpose;
use super::mutant::{Mutant, Operator};
use super::plan::{ChangedFunction, MutantStatus, MutationPlan};
use crate::model::finding::Severity;
use crate::model::mutation::{MutantCounts, SKIPPED_RULE, SURVIVOR_RULE, UNCONSTRAINED_RULE};
use crate::text;

const MAX_SURVIVORS_PER_FILE: usize = 3;
const MAX_SURVIVORS: usize = 20;
/// The number of characters that a diff shows of the difference, and of each side of it.
const MAX_DIFFERENCE_CHARS: usize = 60;
const MAX_CONTEXT_CHARS: usize = 40;

/// One problem that the mutants show.
#[derive(Debug)]
pub(crate) struct Weakness {
    pub rule: &'static str,
    pub severity: Severity,
    pub path: String,
    pub line: u32,
    /// What it is about, which stays equal when its lines move.
    pub subject: String,
    pub message: String,
}

/// Counts the mutants that compile and that a test may reach.
pub(crate) fn count_mutants(plan: &MutationPlan, statuses: &[MutantStatus]) -> MutantCounts {
    let mut counts = MutantCounts::default();
    for (index, status) in statuses.iter().enumerate() {
        *match status {
            MutantStatus::NotReached | MutantStatus::Invalid | MutantStatus::LoadError => continue,
            MutantStatus::Killed => &mut counts.killed,
            MutantStatus::Timeout => &mut counts.timeout,
            MutantStatus::Skipped => &mut counts.skipped,
            _ if plan.exemptions.contains_key(&index) => &mut counts.exempt,
            MutantStatus::Survived | MutantStatus::SurvivedFlakyTest => &mut counts.survived,
        } += 1;
    }
    counts
}

/// Returns the weaknesses: the blocking ones, then the most telling survivors.
pub(crate) fn list_weaknesses(plan: &MutationPlan, statuses: &[MutantStatus]) -> Vec<Weakness> {
    let (mut weaknesses, mut reported) = (Vec::new(), HashSet::new());
    for function in &plan.functions {
        let Some(body) =
            plan.find_unnoticed_body(function, statuses).filter(|it| !reported.contains(it))
        else {
            continue;
        };
        // An exemption never lifts a blocking finding: only a person can.
        if function.purpose == Purpose::Behaviour || !plan.exemptions.contains_key(&body) {
            weaknesses.push(describe_function(plan, function, body, statuses));
        }
        reported.extend(function.mutants.clone());
    }
    weaknesses.sort_by_key(|weakness| weakness.severity);

    let is_listed = |index: &usize| {
        statuses[*index].is_survivor()
            && !reported.contains(index)
            && !plan.exemptions.contains_key(index)
    };
    let mut survivors: Vec<_> =
        (0..statuses.len()).filter(is_listed).map(|index| &plan.mutants[index]).collect();
    // A constant result is often right for the inputs that are tested, so it says the least.
    survivors.sort_by_key(|mutant| (mutant.operator == Operator::Body, mutant.operator));
    let (mut lines, mut file_counts) = (HashSet::new(), HashMap::<_, usize>::new());
    survivors.retain(|mutant| {
        lines.insert((&mutant.path, mutant.line))
            && *file_counts.entry(&mutant.path).and_modify(|count| *count += 1).or_default()
                < MAX_SURVIVORS_PER_FILE
    });
    weaknesses.extend(survivors.into_iter().take(MAX_SURVIVORS).map(|mutant| {
        let difference = format_difference(plan, mutant);
        Weakness {
            rule: SURVIVOR_RULE,
            severity: Severity::Advisory,
            path: mutant.path.clone(),
            line: mutant.line,
            message: format!("no test fails: {difference}"),
            subject: difference,
        }
    }));
    weaknesses
}

/// Returns one weakness for the functions that the budget left without an answer, if any.
pub(crate) fn describe_undecided_functions(
    plan: &MutationPlan,
    statuses: &[MutantStatus],
) -> Option<Weakness> {
    let is_undecided = |function: &&ChangedFunction| {
        let statuses = &statuses[function.mutants.clone()];
        function.purpose == Purpose::Behaviour
            && statuses.contains(&MutantStatus::Skipped)
            && !statuses.iter().any(|it| it.is_noticed())
    };
    let undecided: Vec<_> = plan.functions.iter().filter(is_undecided).collect();
    let names: Vec<_> = undecided.iter().map(|it| format!("`{}`", it.function.name)).collect();
    undecided.first().map(|first| Weakness {
        rule: SKIPPED_RULE,
        severity: Severity::Advisory,
        path: first.path.clone(),
        line: first.function.line,
        subject: String::new(),
        message: format!(
            "the budget ended before a test was shown to constrain {}",
            text::join_truncated(&names, 10)
        ),
    })
}

fn describe_function(
    plan: &MutationPlan,
    changed: &ChangedFunction,
    body: usize,
    statuses: &[MutantStatus],
) -> Weakness {
    let (name, statuses) = (&changed.function.name, &statuses[changed.mutants.clone()]);
    let count = text::format_count(statuses.iter().filter(|it| it.is_survivor()).count(), "mutant");
    let difference = format_difference(plan, &plan.mutants[body]);
    let has_exemption = plan.exemptions.range(changed.mutants.clone()).next().is_some();
    let (severity, suffix) = match changed.purpose {
        Purpose::Logging => (Severity::Advisory, "; its only effect is diagnostic"),
        Purpose::Validation => (Severity::Advisory, "; no test gives it bad input"),
        _ if statuses.contains(&MutantStatus::SurvivedFlakyTest) => {
            (Severity::Blocking, "; a flaky test does not count")
        }
        _ if has_exemption => {
            (Severity::Blocking, "; an exemption does not excuse a whole function")
        }
        Purpose::Behaviour => (Severity::Blocking, ""),
    };
    Weakness {
        rule: UNCONSTRAINED_RULE,
        severity,
        path: changed.path.clone(),
        line: changed.function.line,
        subject: name.clone(),
        message: format!(
            "tests run `{name}`, and none fails for its {count}, such as {difference}{suffix}"
        ),
    }
}

/// Returns a line for each survivor that `harmonia:exempt` excuses, with its reason.
pub(crate) fn list_exempt_survivors(plan: &MutationPlan, statuses: &[MutantStatus]) -> Vec<String> {
    let exemptions = plan.exemptions.iter().filter(|(index, _)| statuses[**index].is_survivor());
    exemptions
        .map(|(&index, reason)| format!("{} (exempt: {reason})", format_mutant(plan, index)))
        .collect()
}

/// Formats the location and the difference of the mutant `index`.
pub(crate) fn format_mutant(plan: &MutationPlan, index: usize) -> String {
    let mutant = &plan.mutants[index];
    format!("{}:{}: {}", mutant.path, mutant.line, format_difference(plan, mutant))
}

/// Formats the line of `mutant` before and after it, on one line.
fn format_difference(plan: &MutationPlan, mutant: &Mutant) -> String {
    let source = &plan.sources[&mutant.path];
    let (old, new) = mutant.find_difference(&source[mutant.range.clone()]);
    if mutant.operator == Operator::Body {
        // A Python body keeps its docstring.
        let statement =
            mutant.replacement.rsplit_once("\"; ").or(mutant.replacement.rsplit_once("'; "));
        let statement = statement
            .filter(|_| mutant.path.ends_with(".py"))
            .map_or(&*mutant.replacement, |it| it.1);
        return format!("its body → `{}`", shorten_text(statement, MAX_DIFFERENCE_CHARS));
    }
    let (start, end) = (mutant.range.start + old.start, mutant.range.start + old.end);
    let before = source[..start]
        .rsplit('\n')
        .next()
        .unwrap_or_default()
        .trim_start_matches([' ', '\t', '\u{feff}']);
    let before = match before.char_indices().rev().nth(MAX_CONTEXT_CHARS) {
        Some((offset, _)) => format!("…{}", &before[offset..]),
        None => before.to_owned(),
    };
    let after = shorten_text(
        source[end..].lines().next().unwrap_or_default().trim_end(),
        MAX_CONTEXT_CHARS,
    );
    let [old, new] = [&source[start..end], &mutant.replacement[new]]
        .map(|text| shorten_text(text, MAX_DIFFERENCE_CHARS));
    format!("`{before}{old}{after}` → `{before}{new}{after}`")
}

/// Returns the first line of `text`, with at most `max_length` characters.
fn shorten_text(text: &str, max_length: usize) -> String {
    let prefix: String =
        text.chars().take_while(|c| !matches!(c, '\r' | '\n')).take(max_length).collect();
    if prefix.len() < text.len() { prefix + "…" } else { prefix }
}
