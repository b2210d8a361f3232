//! Fetches the evidence into a clone in which `init` never ran.

use std::time::Instant;

use crate::error::Result;
use crate::model::policy;
use crate::project::Project;
use crate::project::trunk::{find_main_remote, list_remote_branches};
use crate::publish::SYNC_TIMEOUT;
use crate::store::{Destination, Namespace};

/// Fetches the evidence of a project that has a policy, unless this clone's refspecs do that, or no
/// `git fetch` ran and no remote-tracking branch moved since the last time. A failure is a warning.
pub(crate) fn fetch_missing_evidence(project: &Project) -> Result<()> {
    let (repo, store) = (&project.repo, &project.store);
    let Some(remote) = find_main_remote(repo).filter(|_| !project.is_initialised()) else {
        return Ok(());
    };
    let trunk_tip = project.trunk().ok().and_then(|trunk| trunk.tip);
    let has_policy = |commit| -> Result<bool> {
        Ok(repo.find_entry(repo.read_tree_id(commit)?, policy::PATH)?.is_some())
    };
    if !has_policy(trunk_tip)? && !has_policy(repo.read_head()?)? {
        return Ok(());
    }
    let branches = list_remote_branches(repo, &remote)?;
    // A rejection or an acceptance is published without moving a branch.
    let fetch_time = repo.git_dir().join("FETCH_HEAD").metadata().and_then(|it| it.modified()).ok();
    let cache_key = format!("{remote} {branches:?} {fetch_time:?}");
    let marker = repo.open_cache("evidence-fetched", &cache_key);
    if marker.load_value() == Some(true) && !store.list_ref_tips(Namespace::Notes)?.is_empty() {
        return Ok(());
    }
    match store.fetch_records(&Destination::from_remote(&remote), Instant::now() + SYNC_TIMEOUT) {
        Ok(()) => marker.save_value(&true),
        Err(error) => store.add_warning(format!("the evidence may be incomplete: {error}")),
    }
    Ok(())
}
