//! Writes the patch records of a push.

use std::collections::HashSet;

use super::owners::trace_owners;
use super::patch::Patch;
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::git::Repo;
use crate::model::ids::Change;
use crate::model::patch::PatchRecord;
use crate::model::record::Body;

/// The maximum number of line runs in a record, which keeps it below the record size limit.
const MAX_LINE_RUNS: usize = 50_000;

fn build_record(repo: &Repo, span: Change, changes: &[Change]) -> Result<Option<PatchRecord>> {
    let Some(patch) = Patch::compute(repo, span)? else { return Ok(None) };
    let digest = patch.digest.to_string();
    let mut record = PatchRecord { change: span, digest, parts: Vec::new(), line_runs: Vec::new() };
    if changes.len() > 1 && changes.iter().all(|change| repo.has_tree(change.tree)) {
        let owners = trace_owners(repo, &patch, changes)?;
        let runs = owners.chunk_by(|a, b| a == b).map(|run| (run.len() as u32, run[0]));
        record.line_runs = runs.take(MAX_LINE_RUNS).collect();
        record.parts = changes.iter().map(|change| change.tree).collect();
    }
    Ok(Some(record))
}

/// Records the patch of the whole branch of `evaluation`, and of each part between two commits at
/// which an approved change ends.
///
/// Both trees of each patch belong to pushed commits, so it describes no unpushed content.
pub(crate) fn record_patches(evaluation: &Evaluation<'_>) -> Result<()> {
    let (project, evidence) = (evaluation.project, evaluation.evidence());
    let chain = evidence.find_chain(&evaluation.chain_roots(), evaluation.revision.tree, |_| true);
    let chain = chain.or_else(|| evaluation.clearance().chain.clone()).unwrap_or_default();
    if chain.iter().all(|approved| approved.task().is_none()) {
        return Ok(());
    }
    let changes = Vec::from_iter(chain.iter().map(|approved| approved.change));
    let committed_trees = HashSet::<_>::from_iter(evaluation.commit_range.list_trees());
    let mut parts =
        Vec::from_iter(changes.split_inclusive(|it| committed_trees.contains(&it.tree)));
    if parts.len() > 1 {
        parts.push(&changes);
    }
    let mut records = Vec::new();
    for part in parts {
        let span = Change { base: part[0].base, tree: part[part.len() - 1].tree };
        let is_recorded = evidence.iter_records(span.tree).any(|record| {
            record.is_trusted() && matches!(record.body(), Body::Patch(it) if it.change == span)
        });
        if !is_recorded
            && span.base != span.tree
            && let Some(record) = build_record(&project.repo, span, part)?
        {
            records.push(project.store.sign_record(Body::Patch(record), Vec::new())?);
        }
    }
    if records.is_empty() { Ok(()) } else { project.store.add_notes(&records) }
}
