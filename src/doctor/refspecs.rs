//! Checks that a plain `git fetch` fetches each remote's state under the remote's current name.

use super::Diagnostic;
use crate::error::Result;
use crate::git::{RefUpdate, Repo};
use crate::project::Project;
use crate::project::publish_state::reset_publish_state;
use crate::project::settings::TRUNK;
use crate::publish::list_sync_remotes;
use crate::setup::{list_refspecs, set_refspecs};
use crate::store::layout;

/// Returns the name that `remote` had when git-harmonia's refspecs were added, if it was renamed
/// since. `git remote rename` does not rewrite them.
fn find_previous_remote_name(repo: &Repo, remote: &str) -> Option<String> {
    let marker = format!(":{}remotes/", layout::ROOT_REF_PREFIX);
    let refspecs = repo.config_strings(&format!("remote.{remote}.fetch"));
    let name =
        refspecs.iter().find_map(|refspec| refspec.split_once(&marker)?.1.strip_suffix("/v1/*"));
    name.filter(|name| *name != remote && *name != layout::format_prefixed_name(remote))
        .map(str::to_owned)
}

/// Updates the trunk setting, the refspecs and the fetched refs after a remote was renamed from
/// `old_name` to `new_name`.
fn migrate_renamed_remote(project: &Project, old_name: &str, new_name: &str) -> Result<()> {
    let repo = &project.repo;
    let stored = repo.config_string(TRUNK).unwrap_or_default();
    if let Some(branch) = stored.strip_prefix(&format!("refs/remotes/{old_name}/")) {
        let name = format!("refs/remotes/{new_name}/{branch}");
        repo.run_git(&["config", "--local", TRUNK, &name], "store the trunk")?;
    }
    let names = [
        (old_name.to_owned(), new_name.to_owned()),
        (layout::format_prefixed_name(old_name), layout::format_prefixed_name(new_name)),
    ];
    for (from, to) in names.map(|(old_name, new_name)| {
        (layout::format_fetched_prefix(&old_name), layout::format_fetched_prefix(&new_name))
    }) {
        for (name, tip) in repo.list_refs(&from)? {
            let new_ref = name.replacen(&from, &to, 1);
            let existing_tip = repo.find_ref_target(&new_ref)?;
            repo.update_refs(&[
                RefUpdate { name: &new_ref, old: existing_tip, new: existing_tip.or(Some(tip)) },
                RefUpdate { name: &name, old: Some(tip), new: None },
            ])?;
        }
    }
    reset_publish_state(project);
    restore_refspecs(&Project::open(repo.root()?)?)
}

fn restore_refspecs(project: &Project) -> Result<()> {
    set_refspecs(&project.repo, &list_sync_remotes(project))
}

pub(crate) fn check_refspecs(project: &Project) -> Result<Vec<Diagnostic>> {
    let (repo, mut diagnostics) = (&project.repo, Vec::new());
    let sync_remotes = list_sync_remotes(project);
    for remote in repo.list_remotes().into_iter().filter(|_| project.is_initialised()) {
        let configured_refspecs = repo.config_strings(&format!("remote.{remote}.fetch"));
        if let Some(old_name) = find_previous_remote_name(repo, &remote) {
            let problem = format!(
                "the remote {old_name} was renamed to {remote}, and its git-harmonia settings were not"
            );
            diagnostics.push(Diagnostic::fixable(problem, move |project| {
                migrate_renamed_remote(project, &old_name, &remote)
            }));
        } else if sync_remotes.contains(&remote)
            && !list_refspecs(repo, &remote).iter().all(|spec| configured_refspecs.contains(spec))
        {
            diagnostics.push(Diagnostic::fixable(
                format!("`git fetch {remote}` does not fetch the evidence"),
                restore_refspecs,
            ));
        }
    }
    Ok(diagnostics)
}
