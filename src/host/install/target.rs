//! The location of an installation.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::git::Repo;
use crate::host::adapter::HostAdapter;
use crate::host::directories::{expand_directory, find_user_directory};
use crate::host::hook_settings::HookInstall;
use crate::host::managed_file::{GENERATED_MARKER, read_text_file};
use crate::host::registry::find_adapter;
use crate::model::host::{HOSTS, Host, Scope, Support};
use crate::project::settings::LOCAL;
use crate::{env, files, platform, text};

/// The file in a user-scope target's backup directory that records the target's root.
const ROOT_FILE: &str = "root";

/// One installation location of one host.
#[derive(Clone, Debug)]
pub(crate) struct InstallTarget {
    /// The host.
    pub host: &'static Host,
    /// Whether the installation is for a project or for the user.
    pub scope: Scope,
    /// The base of its paths: the work tree's root, or the host's user directory.
    pub root: PathBuf,
    /// The directory for backups of replaced files.
    pub(super) backup_directory: PathBuf,
}

impl InstallTarget {
    /// Returns the target in the work tree of `repo`.
    pub(crate) fn for_project(host: &'static Host, repo: &Repo) -> Result<Self> {
        let backup_directory = repo.worktree_file_path("installs").join(host.name);
        Ok(Self { host, scope: Scope::Project, root: repo.root()?.into(), backup_directory })
    }

    /// Returns the target in the user directory of `host`.
    pub(crate) fn for_user(host: &'static Host) -> Result<Self> {
        if host.user_directory.is_empty() {
            return Err(Error::usage(format!("`{host}` has no settings for the whole user"))
                .hint(format!("run `git harmonia install {host} --project` in each repository")));
        }
        Self::for_directory(host, &find_user_directory(host)?)
    }

    /// Returns the user-scope target that uses `directory` as the host's user directory.
    pub(crate) fn for_directory(host: &'static Host, directory: &Path) -> Result<Self> {
        let root = expand_directory(directory)?;
        let name =
            format!("{host}-{}", &text::sha256_hex(root.as_os_str().as_encoded_bytes())[..12]);
        Ok(Self {
            host,
            scope: Scope::User,
            root,
            backup_directory: env::find_harmonia_home()?.join("installs").join(name),
        })
    }

    /// Returns the default target: the project, unless there is no repository, it was initialized
    /// with `--local`, or the host's `user_scope_env_var` is set.
    pub(crate) fn select_default(host: &'static Host, repo: Option<&Repo>) -> Result<Self> {
        let has_directory_override = host.user_scope_env_var.and_then(env::var).is_some();
        match repo.filter(|repo| !has_directory_override && repo.config_bool(LOCAL) != Some(true)) {
            Some(repo) => Self::for_project(host, repo),
            None => Self::for_user(host),
        }
    }

    /// Returns the installed targets that `host` loads in `repo`.
    pub(crate) fn list_installed(host: &'static Host, repo: Option<&Repo>) -> Vec<Self> {
        let project = repo.and_then(|repo| Self::for_project(host, repo).ok());
        let targets = project.into_iter().chain(Self::for_user(host).ok());
        targets.filter(Self::is_installed).collect()
    }

    /// Returns the targets of `list_installed`, plus every other directory in which this user
    /// installed `host`, such as a `--target`.
    pub(crate) fn list_all_installed(host: &'static Host, repo: Option<&Repo>) -> Vec<Self> {
        let mut targets = Self::list_installed(host, repo);
        let backup_entries = env::find_harmonia_home()
            .into_iter()
            .flat_map(|home| fs::read_dir(home.join("installs")));
        for backup_entry in backup_entries.flatten().flatten() {
            let root = fs::read_to_string(backup_entry.path().join(ROOT_FILE));
            let target =
                root.ok().and_then(|root| Self::for_directory(host, Path::new(&root)).ok());
            let is_new =
                |target: &Self| targets.iter().all(|known_target| known_target.root != target.root);
            let target = target
                .filter(|target| target.backup_directory == backup_entry.path() && is_new(target));
            targets.extend(target.filter(Self::is_installed));
        }
        targets
    }

    /// The host's adapter, or `None` if the host supports only instructions.
    pub(crate) fn adapter(&self) -> Option<&'static dyn HostAdapter> {
        find_adapter(self.host.name)
    }

    /// The host's configuration directory in this target.
    pub(crate) fn host_directory(&self) -> PathBuf {
        match self.scope {
            Scope::Project => self.root.join(self.host.project_directory),
            Scope::User => self.root.clone(),
        }
    }

    pub(super) fn to_hook_install(&self, adapter: &dyn HostAdapter) -> HookInstall {
        let uses_sh = platform::HOSTS_RUN_HOOKS_IN_SH || adapter.always_supports_sh();
        HookInstall { host: self.host, scope: self.scope, uses_sh }
    }

    /// Records the root of a user-scope target, for `list_all_installed`.
    pub(super) fn register_root(&self) -> Result<()> {
        match self.scope {
            Scope::Project => Ok(()),
            Scope::User => files::write_atomic(
                &self.backup_directory.join(ROOT_FILE),
                &*self.root.to_string_lossy(),
            ),
        }
    }

    /// Returns whether the manifest or the generated reviewer agent exists. Without the second
    /// check, deleting the manifest would hide every edit.
    fn is_installed(&self) -> bool {
        let has_reviewer = |adapter: &dyn HostAdapter| {
            let path = self.host_directory().join(adapter.get_agent_path("harmonia-reviewer"));
            read_text_file(&path).ok().flatten().is_some_and(|file| file.contains(GENERATED_MARKER))
        };
        self.root.join(self.manifest_path()).exists() || self.adapter().is_some_and(has_reviewer)
    }

    /// Returns the manifest's path relative to `root`. In a project it is a protected path.
    pub(super) fn manifest_path(&self) -> String {
        match self.scope {
            Scope::Project => format!(".harmonia/hosts/{}.json", self.host),
            Scope::User => format!("harmonia-{}.manifest.json", self.host),
        }
    }

    /// Returns whether an install of this host could have written `path`. A manifest arrives with a
    /// clone, so it must not be able to refer to any other file.
    pub(super) fn is_installable_path(&self, path: &str) -> bool {
        let inner_path = match (self.host.support, self.scope) {
            (Support::Instructions { project, user }, _) => return path == project || path == user,
            _ if self.host.legacy_instructions_file == Some(path) => return true,
            (_, Scope::Project) => path.strip_prefix(&format!("{}/", self.host.project_directory)),
            (_, Scope::User) => Some(path),
        };
        let is_plain_name =
            |name: &str| !name.is_empty() && !name.starts_with('.') && !name.contains(['\\', ':']);
        inner_path.is_some_and(|inner_path| match inner_path.split_once('/') {
            Some((directory, relative_path)) => {
                ["agents", "commands", "hooks", "plugins", "rules", "skills"].contains(&directory)
                    && relative_path.starts_with("harmonia")
                    && relative_path.split('/').all(is_plain_name)
            }
            None => ["settings.json", "hooks.json"].contains(&inner_path),
        })
    }

    /// Formats `path` for display: relative in a project, absolute in user scope.
    pub(crate) fn format_path(&self, path: &str) -> String {
        match self.scope {
            Scope::Project => text::escape_line(path),
            Scope::User => text::escape_line(&self.root.join(path).to_string_lossy()),
        }
    }

    /// Returns the command line that runs `subcommand` on this target.
    pub(crate) fn format_command(&self, subcommand: &str) -> String {
        let option = match self.scope {
            Scope::Project => "--project".into(),
            Scope::User if Self::for_user(self.host).is_ok_and(|user| user.root == self.root) => {
                "--user".into()
            }
            Scope::User => {
                format!("--target {}", text::quote_shell_word(&self.root.to_string_lossy()))
            }
        };
        format!("git harmonia {subcommand} {} {option}", self.host)
    }
}

/// Returns the hosts whose executable is on `PATH` or whose user directory exists.
pub(crate) fn detect_hosts() -> Vec<&'static Host> {
    let has_directory = |host: &'static Host| {
        InstallTarget::for_user(host)
            .is_ok_and(|target| target.root.join(host.detection_subdirectory).is_dir())
    };
    let is_present =
        |host: &&'static Host| which::which(host.program).is_ok() || has_directory(host);
    HOSTS.iter().filter(|host| !host.program.is_empty()).filter(is_present).collect()
}
