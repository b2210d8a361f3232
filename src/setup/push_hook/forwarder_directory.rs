//! `.git/harmonia-hooks`: git-harmonia's scripts and the git configuration that refers to them.
//!
//! The repository's configuration includes this one last, so its `core.hooksPath` takes precedence.
//! That remains true when husky sets its own value again, because git edits the existing line in
//! place.

use std::fs;
use std::path::{Path, PathBuf};

use super::chain::{list_file_names, move_to_backup};
use super::script::{
    CONFIG_HOOK_SCRIPT, FORWARDER_SCRIPT, HookOwner, detect_owner, read_script, write_script,
};
use crate::error::{Context, Result};

/// The value of `include.path` that loads git-harmonia's configuration.
pub(crate) const CONFIG_INCLUDE_PATH: &str = "harmonia-hooks/config";
/// The file that a worktree with its own `core.hooksPath` includes.
pub(super) const WORKTREE_INCLUDE_PATH: &str = "harmonia-hooks/worktree";
const FORWARDERS_PATH: &str = "harmonia-hooks/forward";

/// Hooks that are forwarded even if the project does not have them yet.
const ALWAYS_FORWARDED_HOOKS: &[&str] = &[
    "applypatch-msg",
    "pre-applypatch",
    "post-applypatch",
    "pre-commit",
    "pre-merge-commit",
    "prepare-commit-msg",
    "commit-msg",
    "post-commit",
    "pre-rebase",
    "post-checkout",
    "post-merge",
    "pre-push",
    "pre-auto-gc",
    "post-rewrite",
    "sendemail-validate",
];

/// Hooks that are forwarded only if the project has them: they run very often, or their mere
/// existence changes git's behaviour.
const OPTIONALLY_FORWARDED_HOOKS: &[&str] = &[
    "reference-transaction",
    "post-index-change",
    "pre-receive",
    "update",
    "proc-receive",
    "post-receive",
    "post-update",
    "push-to-checkout",
    "p4-changelist",
    "p4-prepare-changelist",
    "p4-post-changelist",
    "p4-pre-submit",
];

const CONFIG_HOOK_SECTION: &str = "[hook \"harmonia\"]\n\tevent = pre-push\n\t\
    command = \\\"$(git rev-parse --git-common-dir)/harmonia-hooks/backstop\\\"\n";

pub(super) struct ForwarderDirectory {
    common_dir: PathBuf,
    directory: PathBuf,
}

/// Returns whether `hooks_path`, a value of `core.hooksPath`, is the forwarder directory.
pub(super) fn is_forwarder_directory(hooks_path: &Path) -> bool {
    hooks_path.ends_with(FORWARDERS_PATH)
}

impl ForwarderDirectory {
    pub(super) fn new(common_dir: &Path) -> Self {
        Self { common_dir: common_dir.to_owned(), directory: common_dir.join("harmonia-hooks") }
    }

    pub(super) fn get_directory(&self) -> &Path {
        &self.directory
    }

    pub(super) fn script_path(&self) -> PathBuf {
        self.directory.join("pre-push")
    }

    pub(super) fn get_forwarders_path(&self) -> PathBuf {
        self.common_dir.join(FORWARDERS_PATH)
    }

    /// Writes the forwarders for a worktree whose hooks are in `hooks_directory`. Returns the path
    /// of the configuration file that selects them.
    pub(super) fn write_worktree_include(&self, hooks_directory: &Path) -> Result<PathBuf> {
        self.write_forwarders(hooks_directory)?;
        let path = self.common_dir.join(WORKTREE_INCLUDE_PATH);
        let setting = format_hooks_path_setting(&self.get_forwarders_path().to_string_lossy());
        write_script(&path, setting, 0o644)?;
        Ok(path)
    }

    /// Returns the forwarder directory if linked worktrees are configured to use it. They are not
    /// after the repository was moved.
    pub(super) fn find_linked_worktree_hooks_directory(&self) -> Option<PathBuf> {
        let forwarders_directory = self.get_forwarders_path();
        let setting = format_hooks_path_setting(&forwarders_directory.to_string_lossy());
        (read_script(&self.directory.join("linked")) == setting.as_bytes())
            .then_some(forwarders_directory)
    }

    /// Writes the scripts and the configuration. `forward_to` is the project's own hooks directory,
    /// if git is to reach it through forwarders. Returns the backup paths of other tools' files
    /// that were moved.
    pub(super) fn install(
        &self,
        script: &[u8],
        forward_to: Option<&Path>,
        has_config_hook: bool,
    ) -> Result<Vec<PathBuf>> {
        let backup_paths = self.back_up_foreign_files()?;
        write_script(&self.script_path(), script, 0o755)?;
        let mut config = "# Written by `git harmonia init`.\n".to_owned();
        if has_config_hook {
            write_script(&self.directory.join("backstop"), CONFIG_HOOK_SCRIPT, 0o755)?;
            config += CONFIG_HOOK_SECTION;
        }
        if let Some(project_hooks_directory) = forward_to {
            config += &self.write_forwarders(project_hooks_directory)?;
        }
        write_script(&self.common_dir.join(CONFIG_INCLUDE_PATH), config, 0o644)?;
        Ok(backup_paths)
    }

    /// Removes the directory. Returns the backup paths of other tools' files that were in it.
    pub(super) fn uninstall(&self) -> Result<Vec<PathBuf>> {
        let backup_paths = self.back_up_foreign_files()?;
        if self.directory.exists() {
            let action = format!("remove {}", self.directory.display());
            fs::remove_dir_all(&self.directory).context(action)?;
        }
        Ok(backup_paths)
    }

    /// Writes the forwarder scripts. Returns the configuration that makes git use them.
    fn write_forwarders(&self, project_hooks_directory: &Path) -> Result<String> {
        let forwarders_directory = self.get_forwarders_path();
        let optional_hooks = OPTIONALLY_FORWARDED_HOOKS
            .iter()
            .filter(|name| project_hooks_directory.join(name).exists());
        for name in ALWAYS_FORWARDED_HOOKS.iter().chain(optional_hooks) {
            write_script(&forwarders_directory.join(name), FORWARDER_SCRIPT, 0o755)?;
        }
        let absolute = format_hooks_path_setting(&forwarders_directory.to_string_lossy());
        if !self.common_dir.ends_with(".git") {
            return Ok(absolute);
        }
        // A relative path survives moving the repository, or mounting it in a container. Linked
        // worktrees, which survive neither, need the absolute one.
        write_script(&self.directory.join("linked"), absolute, 0o644)?;
        let relative = format_hooks_path_setting(&format!(".git/{FORWARDERS_PATH}"));
        Ok(relative + "[includeIf \"gitdir:**/.git/worktrees/*\"]\n\tpath = linked\n")
    }

    /// Moves other tools' files to backups. A forced installation by another tool writes into
    /// whichever hooks directory git uses.
    fn back_up_foreign_files(&self) -> Result<Vec<PathBuf>> {
        let forwarders_directory = self.get_forwarders_path();
        let files = list_file_names(&forwarders_directory)
            .into_iter()
            .map(|name| forwarders_directory.join(name));
        let foreign_files = files.filter(|file| detect_owner(file) != HookOwner::Forwarder);
        foreign_files.map(|file| move_to_backup(&file, &self.common_dir.join("hooks"))).collect()
    }
}

fn format_hooks_path_setting(path: &str) -> String {
    format_setting("core", "hooksPath", path)
}

/// Formats a section of git configuration that sets `key` to `value`.
pub(super) fn format_setting(section: &str, key: &str, value: &str) -> String {
    let quoted = value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    format!("[{section}]\n\t{key} = \"{quoted}\"\n")
}
