//! Makes git run git-harmonia's pre-push hook in every worktree, in addition to the project's own
//! hooks.
//!
//! - Hooks in `.git/hooks`: replace the file and run the original hook first (`chain`).
//! - Hooks elsewhere in the repository, as with husky: use forwarders (`forwarder_directory`).
//! - Hooks that one worktree selects for itself: use forwarders there (`worktree_config`).
//! - Hooks outside the repository: change nothing, and ask the user to add `CHAIN_LINE`.
//!
//! No method writes to the work tree. With git 2.54 or later, a config-based hook is a fallback for
//! all of them. It does not replace them: git runs it before the hook file, whose failure could then
//! no longer prevent publishing, and an older git on the same machine ignores it.

mod chain;
mod forwarder_directory;
mod script;
mod worktree_config;

pub(crate) use forwarder_directory::CONFIG_INCLUDE_PATH;
pub(crate) use script::CHAIN_LINE;

use std::path::{Path, PathBuf};

use super::executable::{update_clone_link, update_user_link};
use crate::env;
use crate::error::{Context, Error, Result};
use crate::git::Repo;
use crate::host::install::InstallTarget;
use crate::model::host::{HOSTS, Host};
use crate::text::escape_line;
use chain::HookChain;
use forwarder_directory::{ForwarderDirectory, is_forwarder_directory};
use script::{HookOwner, detect_owner, is_executable, render_pre_push, write_script};

/// The configuration that determines where git looks for hooks.
#[derive(Clone, Debug)]
pub(crate) struct HookConfig {
    /// The root of this worktree.
    work_tree: PathBuf,
    /// The git directory that all worktrees share, as an absolute path.
    common_dir: PathBuf,
    /// The host in whose shell this process runs, if that shell disables git hooks and no
    /// installation in the host re-enables the pre-push hook.
    disabling_host: Option<&'static Host>,
    /// Every value of `core.hooksPath`, in git's order.
    hooks_paths: Vec<PathBuf>,
    /// Whether this worktree's own configuration sets `core.hooksPath`.
    has_worktree_hooks_path: bool,
    /// Whether the config-based hook is registered and not disabled.
    has_config_hook: bool,
}

/// How git invokes the pre-push hook.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum InstallMethod {
    /// The hook is `.git/hooks/pre-push`.
    File {
        /// The original hook, which runs first.
        chained_hook: Option<PathBuf>,
        /// Whether lefthook will overwrite the file when it is next installed.
        is_managed_by_lefthook: bool,
    },
    /// Through forwarders to the project's own hooks.
    Forwarded,
    /// Through the config-based hook only.
    Configured,
    /// Only if the user adds `CHAIN_LINE` to a hook outside the repository.
    Manual,
}

/// The result of `install_hook`.
#[derive(Debug)]
pub(crate) struct HookInstallation {
    /// How git invokes the hook.
    pub method: InstallMethod,
    /// The backup paths of hooks that no longer run.
    pub backup_paths: Vec<PathBuf>,
}

impl HookConfig {
    /// Loads the hook configuration of a worktree, as it was when `repo` was opened.
    pub(crate) fn load(repo: &Repo) -> Result<Self> {
        let expand = |path: String| match path.strip_prefix("~/") {
            Some(relative_path) => Ok(env::find_user_home()?.join(relative_path)),
            None => Ok(PathBuf::from(path)),
        };
        let enabled_keys = ["hook.harmonia.enabled", "hook.pre-push.enabled"];
        let mut hooks_paths = repo.config_strings("core.hooksPath");
        // Such a shell appends an empty value, which is not part of the repository's configuration.
        let shell_host = HOSTS
            .iter()
            .find(|host| host.git_hooks_disabled_marker.and_then(env::var).is_some())
            .filter(|_| hooks_paths.pop_if(|path| path.is_empty()).is_some());
        Ok(Self {
            disabling_host: shell_host
                .filter(|host| InstallTarget::list_installed(host, Some(repo)).is_empty()),
            work_tree: repo.root()?.to_owned(),
            has_worktree_hooks_path: worktree_config::has_hooks_path(repo),
            common_dir: repo.common_dir().to_owned(),
            hooks_paths: hooks_paths.into_iter().map(expand).collect::<Result<_>>()?,
            has_config_hook: repo
                .config_string("hook.harmonia.event")
                .is_some_and(|event| event == "pre-push")
                && enabled_keys.iter().all(|key| repo.config_bool(key) != Some(false)),
        })
    }

    /// Returns the directory that git runs hooks from.
    fn find_hooks_directory(&self) -> PathBuf {
        let last_hooks_path = self.hooks_paths.last();
        // gix tests `includeIf` against the common directory, so it misses the setting that git
        // gives linked worktrees.
        let is_linked = || !self.work_tree.join(".git").is_dir();
        last_hooks_path
            .filter(|path| is_forwarder_directory(path) && is_linked())
            .and_then(|_| {
                ForwarderDirectory::new(&self.common_dir).find_linked_worktree_hooks_directory()
            })
            .unwrap_or_else(|| self.resolve_hooks_path(last_hooks_path))
    }

    /// Returns the directory that git would run hooks from without git-harmonia.
    fn find_project_hooks_directory(&self) -> PathBuf {
        self.resolve_hooks_path(self.hooks_paths.iter().rfind(|path| !is_forwarder_directory(path)))
    }

    fn resolve_hooks_path(&self, hooks_path: Option<&PathBuf>) -> PathBuf {
        hooks_path.map_or_else(|| self.common_dir.join("hooks"), |path| self.work_tree.join(path))
    }

    /// Returns whether `directory`, with symlinks resolved, is inside this repository.
    fn contains_directory(&self, directory: &Path) -> bool {
        let main_worktree = self.common_dir.parent().filter(|_| self.common_dir.ends_with(".git"));
        let directory = canonicalize_existing(directory);
        let mut repository_roots =
            [&*self.work_tree, &*self.common_dir].into_iter().chain(main_worktree);
        repository_roots
            .any(|repository_root| directory.starts_with(canonicalize_existing(repository_root)))
    }
}

/// Resolves symlinks in the longest existing prefix of `path`.
fn canonicalize_existing(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => canonicalize_existing(parent).join(name),
        _ => path.to_owned(),
    })
}

/// Installs or updates the hook, which will run `binary`.
///
/// The caller adds `CONFIG_INCLUDE_PATH` to the repository's configuration.
pub(crate) fn install_hook(
    repo: &Repo,
    binary: &Path,
    git_has_config_hooks: bool,
) -> Result<HookInstallation> {
    // The method applies to all worktrees, so it must not depend on this worktree's own values.
    let mut hook_config = HookConfig::load(repo)?;
    let shared_count =
        hook_config.hooks_paths.len().saturating_sub(worktree_config::count_hooks_paths(repo));
    hook_config.hooks_paths.truncate(shared_count);
    let (forwarders, chain) =
        (ForwarderDirectory::new(&hook_config.common_dir), HookChain::new(&hook_config.common_dir));
    let script = render_pre_push(&update_user_link(binary).unwrap_or_else(|| binary.into()));
    let project_hooks_directory = hook_config.find_project_hooks_directory();
    // husky changes the hooks directory at the first `npm install`, which may not have run yet.
    let uses_default_directory = canonicalize_existing(&project_hooks_directory)
        == canonicalize_existing(&hook_config.common_dir).join("hooks")
        && !hook_config.work_tree.join(".husky").is_dir();
    let needs_forwarding =
        !uses_default_directory && hook_config.contains_directory(&project_hooks_directory);
    let mut backup_paths = forwarders.install(
        &script,
        needs_forwarding.then_some(&project_hooks_directory),
        git_has_config_hooks,
    )?;

    update_clone_link(forwarders.get_directory(), binary);

    let has_foreign_hook =
        !matches!(detect_owner(&chain.hook_path()), HookOwner::Harmonia | HookOwner::Absent);
    let method = if uses_default_directory
        && !(has_foreign_hook && hook_config.has_config_hook && git_has_config_hooks)
    {
        backup_paths.extend(chain.install(script)?);
        let chained_hook = Some(chain.original_hook_path()).filter(|hook| is_executable(hook));
        let is_lefthook = detect_owner(&chain.original_hook_path()) == HookOwner::Lefthook;
        InstallMethod::File {
            chained_hook,
            is_managed_by_lefthook: is_lefthook && !git_has_config_hooks,
        }
    } else {
        // With a config-based hook, there is no need to overwrite another tool's hook file.
        backup_paths.extend(chain.uninstall()?);
        match (needs_forwarding, git_has_config_hooks) {
            (true, _) => InstallMethod::Forwarded,
            (false, true) => InstallMethod::Configured,
            (false, false) => InstallMethod::Manual,
        }
    };
    worktree_config::install_includes(repo)?;
    Ok(HookInstallation { method, backup_paths })
}

/// Removes the hook and restores the original one. Returns the backup paths of hooks that could not
/// be restored.
pub(crate) fn uninstall_hook(common_dir: &Path) -> Result<Vec<PathBuf>> {
    worktree_config::remove_includes(common_dir)?;
    let mut backup_paths = HookChain::new(common_dir).uninstall()?;
    backup_paths.extend(ForwarderDirectory::new(common_dir).uninstall()?);
    Ok(backup_paths)
}

/// Writes a hooks directory that contains only git-harmonia's `pre-push`, for a host that runs git
/// without the repository's hooks. The script is rewritten on each call, which discards any edit.
pub(crate) fn write_pre_push_only_directory(common_dir: &Path) -> Result<PathBuf> {
    let directory = common_dir.join("harmonia").join("gate");
    let binary = std::env::current_exe().context("find this program")?;
    write_script(&directory.join("pre-push"), render_pre_push(&binary), 0o755)?;
    Ok(directory)
}

/// Returns an error with a hint if a push from this worktree would not be checked, or `None` if it
/// would be.
///
/// Reads a few files and spawns no process.
pub(crate) fn find_disabled_reason(hook_config: &HookConfig) -> Option<Error> {
    let script = ForwarderDirectory::new(&hook_config.common_dir).script_path();
    if hook_config.has_config_hook && is_executable(&script) {
        return None;
    }
    if let Some(host) = hook_config.disabling_host {
        let error = Error::refused(format!(
            "enforcement is off: {} runs git without its hooks",
            host.title
        ));
        return Some(
            error.hint(format!("run `git harmonia install {host}`, then start a new session")),
        );
    }
    let directory = hook_config.find_hooks_directory();
    let hook = directory.join("pre-push");
    let hook_owner = detect_owner(&hook);
    let runs_harmonia = match hook_owner {
        HookOwner::Harmonia => true,
        HookOwner::Forwarder | HookOwner::Chained => is_executable(&script),
        HookOwner::PreCommit => {
            let legacy = directory.join("pre-push.legacy");
            detect_owner(&legacy) == HookOwner::Harmonia && is_executable(&legacy)
        }
        HookOwner::Absent | HookOwner::Lefthook | HookOwner::Other => false,
    };
    if runs_harmonia && is_executable(&hook) {
        return None;
    }

    let display_path =
        escape_line(&hook.strip_prefix(&hook_config.work_tree).unwrap_or(&hook).to_string_lossy());
    let reason = match hook_owner {
        _ if runs_harmonia => format!("{display_path} is not executable"),
        HookOwner::Absent => format!("there is no hook at {display_path}"),
        HookOwner::Lefthook => format!("lefthook has taken {display_path}"),
        _ => format!("{display_path} does not run git-harmonia"),
    };
    let hint = if hook_config.has_worktree_hooks_path {
        "this worktree sets its own core.hooksPath: run `git harmonia init` in it".to_owned()
    } else if directory.exists() && !directory.is_dir() {
        "core.hooksPath turns all hooks off: unset it with `git config --unset-all core.hooksPath`, \
         adding --global if it is set there, then run `git harmonia init`".to_owned()
    } else if hook_config.hooks_paths.iter().rev().skip(1).any(|path| is_forwarder_directory(path))
    {
        "a later core.hooksPath outranks ours: find it with `git config --show-origin \
         core.hooksPath`, remove it, then run `git harmonia init`"
            .to_owned()
    } else if hook_config.contains_directory(&hook_config.find_project_hooks_directory())
        || !is_executable(&script)
    {
        "run `git harmonia init`".to_owned()
    } else {
        format!(
            "that directory is outside this repository, so it is yours to edit. Make {display_path} an \
             executable shell script whose first command is this line:\n{CHAIN_LINE}"
        )
    };
    Some(Error::refused(format!("enforcement is off: {reason}")).hint(hint))
}
