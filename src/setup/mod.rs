//! Initializes a clone and reverts that. Every step is idempotent, so `init` also repairs a clone.

pub(crate) mod detect;
mod exclude;
pub(crate) mod executable;
pub(crate) mod man_page;
mod policy;
mod policy_text;
pub(crate) mod push_hook;
pub(crate) mod signers;
pub(crate) mod trial;
pub(crate) mod trunk;

pub(crate) use policy::{PolicyOrigin, PreparedPolicy, find_policy_path};

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Instant;

use crate::error::{Error, Result};
use crate::files;
use crate::git::Repo;
use crate::guard::agent_markers::find_agent_marker;
use crate::project::Project;
use crate::project::publish_state::{record_publish_result, reset_publish_state};
use crate::project::settings::{self, LOCAL, PINNED, PUBLISH, TRUNK, UNBORN};
use crate::project::trunk::Trunk;
use crate::publish::{
    SYNC_TIMEOUT, find_remote_by_url, list_primary_remotes, list_sync_remotes, resolve_destination,
};
use crate::store::{Destination, layout};
use exclude::{add_entry, remove_entry};
use policy::{disable_local_policy, prepare_policy};
use push_hook::{CONFIG_INCLUDE_PATH, HookConfig, HookInstallation, uninstall_hook};
use trunk::{TrunkSelection, format_refspec};

/// The first git version that supports config-based hooks.
const MIN_CONFIG_HOOKS_VERSION: (u32, u32) = (2, 54);

/// The result of `init`.
pub(crate) struct InitReport {
    /// Whether nothing will be published.
    pub local: bool,
    /// The effective policy.
    pub policy: PreparedPolicy,
    /// The hook.
    pub hook: HookInstallation,
    /// The URLs that evidence will be published to.
    pub urls: Vec<String>,
    /// Non-fatal failures that can be fixed later.
    pub warnings: Vec<String>,
}

/// Initializes the clone with the trunk in `selection` and a hook that runs `binary`.
pub(crate) fn init_clone(
    repo: &Rc<Repo>,
    selection: &TrunkSelection,
    local: bool,
    binary: &Path,
) -> Result<InitReport> {
    let _lock = files::acquire_lock(&repo.shared_file_path("setup.lock"))?;
    // Rerunning `init` to repair the hook in a client's repository must not enable publishing.
    let local = local || repo.config_bool(LOCAL) == Some(true);
    let trunk = &selection.trunk;
    let project = Project::with_trunk(Rc::clone(repo), Ok(trunk.clone()))?;
    let remotes = list_sync_remotes(&project);
    let mut urls = Vec::new();
    for remote in list_primary_remotes(&project).iter().filter(|_| !local) {
        urls.extend(repo.list_push_urls(remote)?);
    }
    urls.dedup();
    let mut warnings = Vec::new();
    if find_agent_marker().is_some() {
        // A proposed policy would lack the rules that a person added to the missing one.
        if project.is_local()
            && !repo.shared_file_path(settings::LOCAL_POLICY).exists()
            && project.load_worktree_policy()?.is_none()
        {
            return Err(project.build_missing_policy_error());
        }
        warnings.extend(enforce_agent_restrictions(repo, trunk, &mut urls)?);
    }

    set_config_flag(repo, LOCAL, local)?;
    set_config_flag(repo, UNBORN, trunk.tip.is_none())?;
    set_config_flag(repo, PINNED, selection.pinned)?;
    set_config_values(repo, PUBLISH, &urls, |_| true)?;
    set_config_values(repo, TRUNK, &[trunk.ref_name()], |_| true)?;
    set_refspecs(repo, &remotes)?;
    add_trunk_refspec(repo, trunk)?;
    add_entry(repo)?;

    let hook = install_hook(repo, binary)?;
    let policy = prepare_policy(&project, local)?;
    let has_local_policy = repo.shared_file_path(settings::LOCAL_POLICY).exists();
    set_config_flag(repo, settings::HAS_LOCAL_POLICY, has_local_policy)?;

    for remote in &remotes {
        let fetched = match &selection.unreachable {
            Some(error) if Some(remote) == trunk.remote.as_ref() => Err(error.clone()),
            _ => {
                let deadline = Instant::now() + SYNC_TIMEOUT;
                project.store.fetch_records(&Destination::from_remote(remote), deadline)
            }
        };
        warnings.extend(fetched.err().map(|error| {
            format!("{remote}: {error}\nrun `git harmonia init` again when {remote} can be reached")
        }));
    }
    project.store.rebuild_notes_view();
    project.store.warm_index();
    Ok(InitReport { local, policy, hook, urls, warnings })
}

/// An agent may repair a clone, but may change neither the trunk, whose commits count as checked,
/// nor the approved URLs, which receive evidence. Returns a warning if that excludes one of `urls`.
fn enforce_agent_restrictions(
    repo: &Repo,
    trunk: &Trunk,
    urls: &mut Vec<String>,
) -> Result<Option<String>> {
    let stored_trunk = repo.config_string(TRUNK).and_then(|_| Trunk::load(repo).ok());
    if let Some(stored_trunk) =
        stored_trunk.filter(|old| old.tip.is_some() && old.ref_name() != trunk.ref_name())
    {
        let (old, new) = (stored_trunk.name(), trunk.name());
        return Err(Error::refused(format!(
            "moving the trunk from {old} to {new} is a person's decision"
        ))
        .hint("ask the person to run this command in their own terminal"));
    }
    let approved_urls = repo.config_strings(PUBLISH);
    if approved_urls.is_empty() || urls.iter().all(|url| approved_urls.contains(url)) {
        return Ok(None);
    }
    *urls = approved_urls;
    Ok(Some("a remote has a new URL; nothing is published there until a person runs `git harmonia init`".into()))
}

/// Performs the step of `init_clone` that makes git run `binary` before each push.
pub(crate) fn install_hook(repo: &Repo, binary: &Path) -> Result<HookInstallation> {
    let hook = push_hook::install_hook(repo, binary, git_has_config_hooks(repo)?)?;
    set_config_values(repo, "include.path", &[CONFIG_INCLUDE_PATH.to_owned()], |path| {
        path == CONFIG_INCLUDE_PATH
    })?;
    Ok(hook)
}

/// Reverts `init_clone`, keeping every record and policy. Returns the backup paths of hooks that
/// could not be restored.
pub(crate) fn uninstall_clone(repo: &Repo) -> Result<Vec<PathBuf>> {
    set_config_values(repo, "include.path", &[], |path| path == CONFIG_INCLUDE_PATH)?;
    let backup_paths = uninstall_hook(repo.common_dir())?;
    set_refspecs(repo, &[])?;
    remove_entry(repo)?;
    disable_local_policy(repo)?;
    use settings::{LOCAL, PINNED, PUBLISH, TRUNK, UNBORN};
    for key in
        [TRUNK, PUBLISH, settings::FORK_URL, PINNED, UNBORN, LOCAL, settings::HAS_LOCAL_POLICY]
    {
        set_config_values(repo, key, &[], |_| true)?;
    }
    Ok(backup_paths)
}

/// Returns whether `install_hook` ran in this clone and `uninstall_clone` did not.
pub(crate) fn is_hook_configured(repo: &Repo) -> bool {
    repo.config_strings("include.path").iter().any(|path| path == CONFIG_INCLUDE_PATH)
}

/// Returns an error with a hint if a push from this worktree would not be checked, or `None` if it
/// would be.
///
/// Reads a few files and spawns no process.
pub(crate) fn find_disabled_reason(repo: &Repo) -> Option<Error> {
    if repo.config_string(TRUNK).is_none() {
        let error = Error::refused("enforcement is off: this clone is not set up");
        return Some(error.hint("run `git harmonia init`"));
    }
    push_hook::find_disabled_reason(&HookConfig::load(repo).ok()?)
}

/// Replaces the values of `key` that satisfy `is_managed` with `desired_values`. Other values are
/// unchanged.
fn set_config_values(
    repo: &Repo,
    key: &str,
    desired_values: &[String],
    is_managed: impl Fn(&str) -> bool,
) -> Result<()> {
    let action = format!("set {key}");
    let current_values = repo.read_local_config_strings(key)?;
    for value in desired_values.iter().filter(|value| !current_values.contains(value)) {
        repo.run_git(&["config", "--local", "--add", key, value], &action)?;
    }
    let stale =
        current_values.iter().filter(|value| is_managed(value) && !desired_values.contains(value));
    for value in stale.collect::<std::collections::BTreeSet<_>>() {
        repo.run_git(&["config", "--local", "--fixed-value", "--unset-all", key, value], &action)?;
    }
    Ok(())
}

fn set_config_flag(repo: &Repo, key: &str, enabled: bool) -> Result<()> {
    set_config_values(repo, key, enabled.then(|| "true".to_owned()).as_slice(), |_| true)
}

/// Returns the refspecs that make a plain `git fetch` fetch the state of `remote`.
pub(crate) fn list_refspecs(repo: &Repo, remote: &str) -> Vec<String> {
    let default_destination = Destination::from_remote(remote);
    let prefixed = repo
        .config_string(layout::PREFIX_CONFIG_KEY)
        .map(|prefix| default_destination.clone().with_prefix(&prefix));
    [default_destination].iter().chain(&prefixed).flat_map(Destination::build_refspecs).collect()
}

/// Makes this clone publish its state under `prefix`, for a host that accepts only branches.
pub(crate) fn set_ref_prefix(project: &Project, prefix: &str) -> Result<()> {
    project.ensure_initialised()?;
    let (repo, name) = (&project.repo, prefix.trim().trim_end_matches('/'));
    let full_prefix =
        if name.starts_with("refs/") { format!("{name}/") } else { format!("refs/heads/{name}/") };
    // The prefix is used exclusively, so it must not be a namespace that git or git-harmonia
    // already uses.
    let is_available = full_prefix.matches('/').count() > 2
        && !layout::is_harmonia_ref(&full_prefix)
        && !full_prefix.starts_with("refs/remotes/");
    if !is_available
        || repo
            .run_git(&["check-ref-format", &format!("{full_prefix}notes")], "check a name")
            .is_err()
    {
        return Err(Error::usage(format!(
            "`{}` cannot be the prefix",
            crate::text::escape_line(prefix)
        ))
        .hint(format!("name a branch prefix, such as {}", layout::BRANCH_PREFIX)));
    }
    set_config_values(repo, layout::PREFIX_CONFIG_KEY, &[full_prefix], |_| true)?;
    reset_publish_state(project);
    set_refspecs(&Repo::open(repo.git_dir())?, &list_sync_remotes(project))
}

/// Approves the push URLs of `target`, a remote name or a URL, and marks their evidence as pending.
pub(crate) fn approve_destination(project: &Project, target: &str) -> Result<()> {
    project.ensure_initialised()?;
    if project.is_local() {
        return Err(Error::refused(
            "this clone was set up with `init --local`, and publishes nothing",
        )
        .hint("run `git harmonia uninstall && git harmonia init`"));
    }
    let repo = &project.repo;
    let (remote, urls) = if repo.list_remotes().iter().any(|name| name == target) {
        (Some(target.to_owned()), repo.list_push_urls(target)?)
    } else {
        let url = repo.expand_push_url(target)?;
        // A misspelled remote name must not be stored as a URL.
        repo.list_remote_tips(&url, Instant::now() + SYNC_TIMEOUT)
            .map_err(|error| error.hint("give a URL, or a name that `git remote` lists"))?;
        (find_remote_by_url(repo, &url), vec![url])
    };
    let primary_remotes = list_primary_remotes(project);
    if remote.as_ref().is_some_and(|remote| primary_remotes.contains(remote)) {
        set_config_values(repo, PUBLISH, &urls, |url| find_remote_by_url(repo, url).is_none())?;
    } else {
        set_config_values(repo, settings::FORK_URL, &urls, |_| false)?;
    }
    let project = Project::open(repo.root()?)?;
    for url in &urls {
        if let Some(destination) =
            resolve_destination(&project, remote.as_ref().unwrap_or(url), url)
        {
            record_publish_result(&project, &destination.name, None);
        }
    }
    set_refspecs(&project.repo, &list_sync_remotes(&project))
}

/// Adds git-harmonia's refspecs to `remotes`. Removes them from other remotes, and removes those
/// with an old remote name.
pub(crate) fn set_refspecs(repo: &Repo, remotes: &[String]) -> Result<()> {
    let target = format!(":{}remotes/", layout::ROOT_REF_PREFIX);
    for remote in repo.list_remotes() {
        let desired_values =
            if remotes.contains(&remote) { list_refspecs(repo, &remote) } else { vec![] };
        set_config_values(repo, &format!("remote.{remote}.fetch"), &desired_values, |spec| {
            spec.contains(&target)
        })?;
    }
    Ok(())
}

/// Adds a refspec for `trunk` if none covers it. A single-branch clone would otherwise never fetch
/// the trunk's new commits or signers.
fn add_trunk_refspec(repo: &Repo, trunk: &Trunk) -> Result<()> {
    let (Some(remote), Some(_)) = (&trunk.remote, trunk.tip) else { return Ok(()) };
    let key = format!("remote.{remote}.fetch");
    let sources = ["refs/heads/*:".to_owned(), format!("refs/heads/{}:", trunk.branch)];
    if repo
        .config_strings(&key)
        .iter()
        .any(|spec| sources.iter().any(|source| spec.contains(source)))
    {
        return Ok(());
    }
    set_config_values(repo, &key, &[format_refspec(trunk)], |_| false)
}

fn git_has_config_hooks(repo: &Repo) -> Result<bool> {
    let version = repo.run_git(&["version"], "ask git for its version")?;
    let mut numbers = version.split([' ', '.']).filter_map(|part| part.parse::<u32>().ok());
    Ok(numbers
        .next()
        .zip(numbers.next())
        .is_some_and(|git_version| git_version >= MIN_CONFIG_HOOKS_VERSION))
}
