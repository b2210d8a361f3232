//! Makes release 0.1.0, which ignores findings, refuse an approved tree that has a blocking one.
//!
//! A failed receipt voids a verdict that cites its digest, and a passing one restores it. No receipt
//! voids the other approvals, so they get a rejection. `Store::read_note` hides both.

use std::collections::BTreeSet;

use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::evaluation::findings::get_finding_branch;
use crate::model::clearing::find_worst_receipt;
use crate::model::evidence::{Outcome, Receipt, Rejection, Witness};
use crate::model::finding::Finding;
use crate::model::finding_record::{LEGACY_VETO_GATE, LEGACY_VETO_WITNESS};
use crate::model::ids::{Change, TreeId};
use crate::model::record::{self, Body, Records};

/// Returns the trees of the revision and of the local and remote tips of its branch.
pub(super) fn list_tip_trees(evaluation: &Evaluation<'_>) -> Result<BTreeSet<TreeId>> {
    let repo = &evaluation.project.repo;
    let mut trees = BTreeSet::from([evaluation.revision.tree]);
    let Some(branch) = get_finding_branch(evaluation)? else { return Ok(trees) };
    let remote_refs =
        repo.list_remotes().into_iter().map(|it| format!("refs/remotes/{it}/{branch}"));
    for name in remote_refs.chain([format!("refs/heads/{branch}")]) {
        // The `--rev` value may not be a valid ref name.
        if let Ok(Some(tip)) = repo.find_ref_target(&name)
            && repo.find_merge_base(tip, evaluation.commit_range.trunk.as_slice())? != Some(tip)
        {
            trees.insert(repo.read_tree_id(tip)?);
        }
    }
    Ok(trees)
}

fn read_effective_records(evaluation: &Evaluation<'_>, tree: TreeId) -> Result<Records> {
    Ok(record::filter_effective(&evaluation.project.store.read_unfiltered_note(tree)?))
}

fn build_receipt(change: Change, digest: &str, finding: Option<&Finding>) -> Body {
    Body::Receipt(Receipt {
        gate: LEGACY_VETO_GATE.into(),
        outcome: if finding.is_some() { Outcome::Fail } else { Outcome::Pass },
        tree: change.tree,
        base: Some(change.base),
        task: None,
        digest: digest.into(),
        detail: finding.map_or_default(|_| "a reviewer's blocking finding is open".into()),
        locations: Vec::from_iter(finding.map(Finding::format_location)),
        reused_receipt: None,
        has_coverage: false,
        test_counts: None,
        mutant_counts: None,
        failure_base: None,
    })
}

/// Signs the records that void the approvals of `trees` because of `finding`.
pub(super) fn sign_legacy_vetoes(
    evaluation: &Evaluation<'_>,
    finding: &Finding,
    trees: &[TreeId],
) -> Result<Records> {
    let mut bodies = Vec::new();
    for &tree in trees.iter().filter(|tree| **tree != evaluation.commit_range.merge_base_tree) {
        let note = read_effective_records(evaluation, tree)?;
        let mut unvoided_change = None;
        for record in &note {
            let Some(change) = record.reviewed_change().filter(|_| !record.is_veto()) else {
                continue;
            };
            let digest = match record.body() {
                Body::Verdict(verdict) => {
                    verdict.gates.values().rfind(|it| find_worst_receipt(&note, it).is_some())
                }
                // It approves nothing without its verdict.
                Body::Acceptance(it)
                    if it.task.is_some() && record.statement.supersedes.is_empty() =>
                {
                    continue;
                }
                _ => None,
            };
            match digest {
                Some(digest) => bodies.push(build_receipt(change, digest, Some(finding))),
                None => unvoided_change = Some(change),
            }
        }
        let is_rejected = note.iter().any(|record| matches!(record.body(), Body::Rejection(_)));
        bodies.extend(unvoided_change.filter(|_| !is_rejected).map(|change| {
            Body::Rejection(Rejection::new(change, None, "", Witness(LEGACY_VETO_WITNESS.into())))
        }));
    }
    bodies.into_iter().map(|body| evaluation.project.store.sign_record(body, Vec::new())).collect()
}

/// Returns the effective legacy vetoes on the revision's history and on the tips of its branch.
fn list_legacy_vetoes(evaluation: &Evaluation<'_>) -> Result<Records> {
    let mut trees = list_tip_trees(evaluation)?;
    trees.extend(evaluation.evidence().notes.keys());
    let mut records = Records::new();
    for tree in trees {
        records.extend(evaluation.project.store.read_unfiltered_note(tree)?);
    }
    let mut records = record::filter_effective(&records);
    records.retain(|record| record.is_legacy_veto());
    Ok(records)
}

/// Signs the passing receipts that supersede the failed ones of `finding`.
pub(super) fn sign_legacy_releases(
    evaluation: &Evaluation<'_>,
    finding: &Finding,
) -> Result<Records> {
    let mut releases = Records::new();
    for veto in list_legacy_vetoes(evaluation)? {
        if let Body::Receipt(Receipt { tree, base: Some(base), digest, locations, .. }) =
            veto.body()
            && locations.contains(&finding.format_location())
        {
            let receipt = build_receipt(Change { base: *base, tree: *tree }, digest, None);
            releases.push(evaluation.project.store.sign_record(receipt, vec![veto.id])?);
        }
    }
    Ok(releases)
}

/// Returns the legacy rejections that an acceptance of the revision supersedes.
pub(crate) fn list_legacy_rejections(evaluation: &Evaluation<'_>) -> Result<Records> {
    if evaluation.list_recorded_findings()?.is_empty() {
        return Ok(Vec::new());
    }
    Ok(list_legacy_vetoes(evaluation)?.into_iter().filter(|record| record.is_veto()).collect())
}
