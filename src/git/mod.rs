//! Git access. Uses gix where it matches git's behavior exactly, and the git binary otherwise. No
//! other module uses gix.

mod attributes;
mod backup;
mod blame;
mod bulk;
mod catalogues;
mod checkout;
mod discover;
mod extensions;
mod history;
mod hunks;
mod integrity;
mod lines;
mod local_files;
mod merge;
mod object_backup;
mod objects;
mod persist;
mod prune;
mod reflog;
mod refs;
mod relocation;
mod remote;
mod replay;
mod signing;
mod snapshot;
mod submodules;
mod trees;
mod worktrees;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::process::Command;

pub(crate) use attributes::TreeAttributes;
pub(crate) use backup::BACKUPS_DIRECTORY;
pub(crate) use blame::BlameHunk;
use bstr::ByteSlice;
pub(crate) use checkout::TempCheckout;
pub(crate) use discover::RepoPaths;
pub(crate) use history::{Ancestors, Commit};
pub(crate) use hunks::{compute_hunks, find_old_index};
pub(crate) use integrity::IntegrityChecker;
pub(crate) use lines::{compute_added_lines, format_line_diff, map_line};
pub(crate) use merge::MergeResult;
pub(crate) use persist::LARGE_SNAPSHOT_FILE;
pub(crate) use reflog::ReflogEntry;
pub(crate) use refs::RefUpdate;
pub(crate) use remote::{FetchDepth, PushOutcome, RemoteBranches};
pub(crate) use snapshot::Snapshot;
pub(crate) use trees::{Entry, Mode, TreeDiffEntry};

use crate::error::{Context, Error, Result};
use crate::files::cache::{CacheFile, DERIVED_CACHE_DIRECTORY};
use crate::model::ids::{Oid, TreeId};
use crate::{env, process};

/// An open repository.
#[derive(Clone)]
pub(crate) struct Repo {
    gix: gix::Repository,
    root: Option<PathBuf>,
    git_dir: PathBuf,
    common_dir: PathBuf,
    /// Whether refs use reftable storage. gix can open such a repository but cannot read its refs.
    uses_reftable: bool,
    /// Snapshot objects that have not been written to any object store.
    unsaved_objects: RefCell<HashMap<Oid, objects::UnsavedObject>>,
    /// The snapshots that this process took and has not persisted.
    unpersisted_snapshots: RefCell<HashSet<TreeId>>,
    /// Name indexes of the large trees that have been searched.
    large_tree_indexes: RefCell<HashMap<TreeId, trees::LargeTreeIndex>>,
}

/// Returns the hint for git's `stderr` when it finds no usable repository.
fn format_discovery_hint(stderr: &str) -> String {
    match stderr.lines().map(str::trim).find(|line| line.starts_with("git config ")) {
        Some(command) => format!("if you trust its owner, run `{command}`"),
        None => "run this inside a git repository, or name one with `-C DIR`".into(),
    }
}

fn from_gix_oid(id: impl AsRef<gix::oid>) -> Oid {
    Oid::new(id.as_ref().as_bytes())
}

fn to_gix_oid(id: Oid) -> gix::ObjectId {
    gix::ObjectId::from_bytes_or_panic(id.as_bytes())
}

impl Repo {
    /// Finds the repository that contains `directory`, as git would.
    pub(crate) fn discover(directory: &Path) -> Result<Self> {
        // gix would skip the broken link, and open the checkout around this one.
        if env::var("GIT_DIR").is_none() {
            relocation::ensure_connected(directory)?;
        }
        // With reduced trust gix would ignore the repository's filters and compute a different tree
        // id.
        let options = gix::open::Options::default().bail_if_untrusted(true);
        let open_result = match std::path::absolute(directory) {
            // Git sets `GIT_DIR=.` for server-side hooks, and inside a `.git` directory gix
            // resolves that to `./.git`.
            Ok(absolute_path)
                if absolute_path.ends_with(".git")
                    && env::var("GIT_DIR").is_some_and(|dir| dir == ".") =>
            {
                options.open(absolute_path)
            }
            _ => options.discover_with_environment_overrides(directory),
        };
        match open_result.context("open the repository") {
            Ok(gix) => Self::new(gix),
            Err(error) if extensions::needs_proxy(&error) => {
                extensions::open_through_proxy(gix::open::Options::default(), || {
                    let mut git = process::new_command("git");
                    git.current_dir(directory);
                    git
                })
            }
            // gix refuses this extension, which git itself calls incomplete.
            Err(error) if error.message.contains("compatObjectFormat") => {
                Err(error.hint("run `git config --unset extensions.compatObjectFormat`"))
            }
            Err(error) if error.message.contains("Unsupported repository") => {
                Err(error.hint("upgrade git-harmonia"))
            }
            Err(error) => {
                let output = process::capture_output(
                    process::build_git_command(directory).args(["rev-parse", "--git-dir"]),
                    b"",
                )?;
                if output.status.success() {
                    return Err(error);
                }
                let stderr = output.stderr.to_str_lossy();
                Err(Error::indeterminate(stderr.trim().trim_start_matches("fatal: "))
                    .hint(format_discovery_hint(&stderr)))
            }
        }
    }

    /// Opens the repository at `path`, ignoring `GIT_*` environment variables.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let mut permissions = gix::open::Permissions::all();
        permissions.env.git_prefix = gix::sec::Permission::Deny;
        let options = || gix::open::Options::default().permissions(permissions);
        match options().open(path).context(format_args!("open {}", path.display())) {
            Err(error) if extensions::needs_proxy(&error) => {
                extensions::open_through_proxy(options(), || process::build_git_command(path))
            }
            result => Self::new(result?),
        }
    }

    fn new(mut gix: gix::Repository) -> Result<Self> {
        gix.objects.ignore_replacements = true;
        gix.object_cache_size_if_unset(16 << 20);
        let config = gix.config_snapshot();
        let uses_reftable =
            config.string("extensions.refStorage").is_some_and(|storage| storage != "files");
        let canonicalize = |path: &Path| {
            dunce::canonicalize(path).context(format_args!("find {}", path.display()))
        };
        Ok(Self {
            root: gix.workdir().map(canonicalize).transpose()?,
            git_dir: canonicalize(gix.git_dir())?,
            common_dir: canonicalize(gix.common_dir())?,
            uses_reftable,
            unsaved_objects: RefCell::default(),
            unpersisted_snapshots: RefCell::default(),
            large_tree_indexes: RefCell::default(),
            gix,
        })
    }

    /// Returns the root of the working tree. Fails in a bare repository.
    pub(crate) fn root(&self) -> Result<&Path> {
        self.root.as_deref().ok_or_else(|| {
            Error::usage("this command needs a work tree, and the repository is bare")
        })
    }

    /// This worktree's git directory.
    pub(crate) fn git_dir(&self) -> &Path {
        &self.git_dir
    }

    /// The git directory that all worktrees share.
    pub(crate) fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    /// Returns the path of the state file `name` that all worktrees share.
    pub(crate) fn shared_file_path(&self, name: &str) -> PathBuf {
        self.common_dir.join("harmonia").join(name)
    }

    /// Returns the shared cache `name`, whose value is valid only for `inputs`.
    pub(crate) fn open_cache(&self, name: &str, inputs: &str) -> CacheFile {
        CacheFile::new(self.shared_file_path(DERIVED_CACHE_DIRECTORY).join(name), inputs)
    }

    /// Deletes every cache that `open_cache` returns.
    pub(crate) fn clear_caches(&self) {
        let _ = std::fs::remove_dir_all(self.shared_file_path(DERIVED_CACHE_DIRECTORY));
    }

    /// Returns the path of the state file `name` that belongs to this worktree.
    pub(crate) fn worktree_file_path(&self, name: &str) -> PathBuf {
        self.git_dir.join("harmonia").join(name)
    }

    /// Returns the last value of the config `key`, as of when the repository was opened.
    pub(crate) fn config_string(&self, key: &str) -> Option<String> {
        self.gix.config_snapshot().string(key).map(|value| value.to_string())
    }

    /// Returns all values of the config `key`.
    pub(crate) fn config_strings(&self, key: &str) -> Vec<String> {
        let values = self.gix.config_snapshot().plumbing().strings(key).unwrap_or_default();
        values.iter().map(ToString::to_string).collect()
    }

    /// Reads the current values of `key` from the repository's config file.
    pub(crate) fn read_local_config_strings(&self, key: &str) -> Result<Vec<String>> {
        let mut git = self.git_command();
        let output =
            process::capture_output(git.args(["config", "--local", "-z", "--get-all", key]), b"")?;
        // Git exits with 1 if the key is not set.
        if !matches!(output.status.code(), Some(0 | 1)) {
            return Err(process::command_error(&output, &format!("read {key}")));
        }
        Ok(output.stdout.to_str_lossy().split_terminator('\0').map(str::to_owned).collect())
    }

    /// Returns the boolean value of the config `key`.
    pub(crate) fn config_bool(&self, key: &str) -> Option<bool> {
        self.gix.config_snapshot().boolean(key)
    }

    /// Returns the user's name and email address, or placeholders if they are not configured.
    pub(crate) fn get_user_identity(&self) -> (String, String) {
        match self.gix.committer().and_then(|committer| committer.ok()) {
            Some(committer) => (committer.name.to_string(), committer.email.to_string()),
            None => ("git-harmonia".into(), "git-harmonia@localhost".into()),
        }
    }

    /// Returns a git command that operates on this repository.
    pub(crate) fn git_command(&self) -> Command {
        let mut git = process::build_git_command(self.root.as_ref().unwrap_or(&self.git_dir));
        git.env("GIT_DIR", &self.git_dir);
        if let Some(root) = &self.root {
            git.env("GIT_WORK_TREE", root);
        }
        git
    }

    /// Like `git_command`, with the user's hooks disabled, for internal plumbing calls.
    fn plumbing_command(&self) -> Command {
        let mut git = self.git_command();
        git.args(["-c", "core.hooksPath=/dev/null"]);
        git
    }

    /// Runs git with `args` and returns its stdout without trailing whitespace. On a non-zero exit
    /// status, returns an error that names `action`.
    pub(crate) fn run_git(&self, args: &[&str], action: &str) -> Result<String> {
        Ok(process::read_stdout(self.git_command().args(args), b"", action)?
            .trim_end()
            .to_str_lossy()
            .into_owned())
    }
}
