//! Collects the size and the risks of a change, which determine the depth of its review.

use std::collections::HashSet;
use std::fmt;

use super::lenses::{LensMatch, load_lenses, match_lenses};
use super::size::count_code_lines;
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::evaluation::review_round::find_previous_verdict;
use crate::model::depth::{Depth, DepthInput, Risk, select_depth};
use crate::model::evidence::Verdict;
use crate::model::ids::Change;
use crate::model::record;
use crate::model::task::Task;
use crate::text;

/// The depth of the next review of a change.
#[derive(Clone, Debug)]
pub(crate) struct ReviewDepth {
    pub level: Depth,
    /// The reasons that require `level`.
    pub reasons: Vec<String>,
    /// The lenses that the reviewer applies.
    pub lenses: Vec<LensMatch>,
}

impl ReviewDepth {
    /// Computes the depth from the edits since the task's previous review, or from the whole change if
    /// there is none.
    pub(crate) fn compute(evaluation: &Evaluation<'_>) -> Result<Self> {
        let (repo, change) = (&evaluation.project.repo, evaluation.change());
        let verdict = find_previous_verdict(evaluation).map(|(verdict, _)| verdict);
        let (reviewed, unreviewed) = match verdict {
            Some(verdict) => {
                let base = repo.replay_change(verdict.change, change.base)?.tree;
                (verdict.change, Change { base, ..change })
            }
            None => (get_approved_change(evaluation), change),
        };
        let definitions = load_lenses(evaluation.project, change.tree)?;
        let [mut lenses, reviewed_lenses, unreviewed_lenses] =
            match_lenses(evaluation, &definitions, [change, reviewed, unreviewed])?;

        let mut risks = Vec::new();
        for (lens, earlier) in unreviewed_lenses.iter().zip(&reviewed_lenses) {
            let reviewed_subjects: HashSet<_> = earlier.subjects.iter().collect();
            let new_index = lens.subjects.iter().position(|it| !reviewed_subjects.contains(it));
            let Some(reason) = lens.reasons.get(new_index.unwrap_or(0)) else { continue };
            risks.push(Risk {
                depth: lens.depth,
                description: format!("the `{}` lens matches ({reason})", lens.name),
                is_reviewed: new_index.is_none(),
            });
        }
        risks.extend(find_protected_path_risk(evaluation, reviewed, unreviewed)?);
        risks.extend(find_gate_finding_risk(evaluation, verdict)?);
        risks.extend(find_recorded_finding_risk(evaluation, verdict)?);
        let (level, reasons) = select_depth(DepthInput {
            line_count: count_code_lines(evaluation, unreviewed)?,
            is_later_round: verdict.is_some(),
            risks,
            floor: evaluation.policies.get_minimum_depth(),
        });

        // A passing verdict addresses the automatic lenses of the whole change, in every round.
        lenses.retain(|lens| lens.auto);
        if level > Depth::Light {
            lenses.extend(unreviewed_lenses.into_iter().filter(|lens| !lens.auto));
        }
        lenses.retain(|lens| !lens.reasons.is_empty());
        Ok(Self { level, reasons, lenses })
    }
}

/// Formats the level and its reasons on one line.
impl fmt::Display for ReviewDepth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.level, self.reasons.join("; "))
    }
}

/// Returns the approved work between the trunk and the base, which may be empty. A pinned base
/// needs no approval.
fn get_approved_change(evaluation: &Evaluation<'_>) -> Change {
    let is_pinned = |task: &Task| task.started.is_base_pinned;
    let tree = evaluation.base.tree;
    if evaluation.task.as_ref().is_some_and(is_pinned) {
        Change { base: tree, tree }
    } else {
        Change { base: evaluation.commit_range.merge_base_tree, tree }
    }
}

fn find_protected_path_risk(
    evaluation: &Evaluation<'_>,
    reviewed: Change,
    unreviewed: Change,
) -> Result<Option<Risk>> {
    let list_protected_paths = |change: Change| {
        let paths = evaluation.project.repo.list_changed_paths(change.base, change.tree)?;
        evaluation.policies.filter_protected_paths(paths)
    };
    let paths = list_protected_paths(unreviewed)?;
    if paths.is_empty() {
        return Ok(None);
    }
    let reviewed_paths: HashSet<_> = list_protected_paths(reviewed)?.into_iter().collect();
    Ok(Some(Risk {
        depth: Depth::Deep,
        description: format!("a protected path changed ({})", text::join_truncated(&paths, 3)),
        is_reviewed: paths.iter().all(|path| reviewed_paths.contains(path)),
    }))
}

/// Returns the risk of the gates' blocking findings, except those that existed at `verdict`.
fn find_gate_finding_risk(
    evaluation: &Evaluation<'_>,
    verdict: Option<&Verdict>,
) -> Result<Option<Risk>> {
    let mut reviewed_ids = HashSet::new();
    if let Some(verdict) = verdict {
        let note = evaluation.project.store.read_note(verdict.change.tree)?;
        let note = record::filter_effective(&note);
        let findings =
            verdict.gates.values().flat_map(|digest| record::list_gate_findings(&note, digest));
        reviewed_ids.extend(findings.map(|finding| finding.id));
    }
    let gate_claims = evaluation.claims()?.iter().filter(|claim| claim.is_gate());
    let finding_count = gate_claims
        .flat_map(|claim| &claim.findings)
        .filter(|finding| finding.is_blocking() && !reviewed_ids.contains(&finding.id))
        .count();
    Ok((finding_count > 0).then(|| Risk {
        depth: Depth::Deep,
        description: format!(
            "the gates report {}",
            text::format_count(finding_count, "blocking finding")
        ),
        is_reviewed: false,
    }))
}

/// Returns the risk of the unresolved blocking findings of reviewers and people.
fn find_recorded_finding_risk(
    evaluation: &Evaluation<'_>,
    verdict: Option<&Verdict>,
) -> Result<Option<Risk>> {
    let mut findings = evaluation.list_findings()?;
    findings.retain(|it| it.is_blocking() && it.is_unresolved() && it.is_recorded());
    Ok((!findings.is_empty()).then(|| Risk {
        depth: Depth::Standard,
        description: format!("a review left {}", text::format_count(findings.len(), "finding")),
        is_reviewed: verdict.is_some(),
    }))
}
