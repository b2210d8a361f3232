//! Marks the vetoes that concern commits from a remote, so that they are published.

use crate::error::Result;
use crate::model::record::{Body, Records};
use crate::store::{Edits, Namespace, layout};
use crate::task::context::ChangeContext;

/// Returns whether the revision is a commit that is on a remote, was fetched, or is someone else's.
pub(crate) fn is_remote_commit(context: &ChangeContext<'_>) -> Result<bool> {
    if !context.is_committed()? {
        return Ok(false);
    }
    let repo = &context.project.repo;
    let commit = repo.read_commit(context.revision.heads[0])?;
    let email = repo.get_user_identity().1;
    let reflog = repo.list_reflog_entries()?;
    let mut entries = reflog.iter().filter(|entry| entry.commit == commit.id);
    let is_created_here =
        entries.any(|entry| entry.is_original_commit() || entry.is_copied_commit());
    if !is_created_here && !commit.committer.eq_ignore_ascii_case(&email) {
        return Ok(true);
    }
    let mut tips = Vec::from_iter(repo.list_refs("refs/remotes/")?.into_iter().map(|(_, tip)| tip));
    if !is_created_here {
        tips.extend(repo.list_fetch_heads());
        tips.extend(reflog.iter().filter(|entry| entry.is_fetch()).map(|entry| entry.commit));
    }
    Ok(repo.find_merge_base(commit.id, &tips)? == Some(commit.id))
}

/// Adds the vetoes and findings in `records` to `layout::REMOTE_VETOES_FILE` if `is_remote_commit` holds.
pub(super) fn journal_remote_vetoes(context: &ChangeContext<'_>, records: &Records) -> Result<()> {
    let is_finding =
        |body: &Body| matches!(body, Body::Finding(it) if it.tree != it.merge_base_tree);
    let vetoes = Vec::from_iter(records.iter().filter(|it| it.is_veto() || is_finding(it.body())));
    if vetoes.is_empty() || !is_remote_commit(context)? {
        return Ok(());
    }
    let mut edits = Edits::default();
    edits.add_records(layout::REMOTE_VETOES_FILE.into(), vetoes);
    context.project.store.commit_edits(Namespace::Journal, &edits, "Record a veto")
}
