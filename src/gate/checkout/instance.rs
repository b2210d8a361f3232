//! One checkout: prepares it, runs gates in it, and verifies that its tree does not change.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::cargo::BuildCache;
use super::environment::Environment;
use super::ignored_sources::is_local_setting;
use super::lockfiles::find_uninstalled_lockfile;
use super::nested_worktrees::link_ignored_files;
use super::node::redirect_workspace_links;
use super::other_checkouts::OtherCheckouts;
use super::python::ImportRedirect;
use super::setup::{Setup, link_dependencies};
use super::tree_changes::format_tree_changes;
use crate::error::Result;
use crate::gate::progress::{Observer, Progress};
use crate::gate::result::{GateResult, TREE_CHANGED_DETAIL};
use crate::git::{Repo, Snapshot, TempCheckout, TreeDiffEntry};
use crate::model::evidence::Outcome;
use crate::model::gate::Gate;
use crate::model::ids::TreeId;
use crate::model::policy::Policy;
use crate::process::{self, SupervisedOutput};
use crate::task::consent::ensure_gates_trusted;
use crate::task::context::ChangeContext;
use crate::{files, text};

/// The cache file that lists, per gate, the files that the gate rewrites with identical content.
const KNOWN_REWRITES_FILE: &str = "habits";

type KnownRewrites = BTreeMap<String, BTreeSet<String>>;

/// Runs a gate once in a checkout.
pub(crate) type GateRunner<'r> =
    &'r dyn Fn(&ChangeContext<'_>, &Gate, &Checkout, Observer<'_>) -> Result<GateResult>;

/// A checkout of exactly the tree under test.
pub(crate) struct Checkout {
    /// The checkout's root directory.
    pub(crate) root: PathBuf,
    temp_checkout: Option<TempCheckout>,
    build_cache: Option<BuildCache>,
    /// Whether the checkout links the dependencies of the work tree instead of running `setup`.
    skips_setup: bool,
    /// The environment of commands, or `None` until `prepare` has run.
    environment: Option<Environment>,
    /// The most recent snapshot of the checkout.
    pub(super) last_snapshot: Snapshot,
    /// The error that makes the checkout unusable for further gates.
    pub(crate) error: Option<GateResult>,
}

/// Runs the `setup` of `policy`, which must have consent, in the new worktree `repo`.
pub(crate) fn set_up_worktree(
    repo: &Repo,
    policy: &Policy,
    observer: Observer<'_>,
) -> Result<GateResult> {
    let Some(script) = &policy.setup else { return Ok(GateResult::new(Outcome::Pass, "")) };
    let files = repo.list_files(repo.take_snapshot()?.tree)?;
    let others = OtherCheckouts::new(repo, repo.root()?, None);
    Setup { script: &script.0, repo, files: &files }.run(policy, None, &others, observer)
}

/// Returns the files that any gate is known to rewrite with identical content.
pub(crate) fn list_known_rewrites(repo: &Repo) -> BTreeSet<String> {
    let known_rewrites: KnownRewrites =
        files::read_cache(&repo.worktree_file_path(KNOWN_REWRITES_FILE));
    known_rewrites.into_values().flatten().collect()
}

fn build_error_result(detail: impl Into<String>, excerpt: String) -> GateResult {
    GateResult { output: excerpt.clone(), excerpt, ..GateResult::new(Outcome::Error, detail) }
}

impl Checkout {
    /// Wraps the working tree, whose `last_snapshot` is the tree under test.
    pub(crate) fn from_worktree(repo: &Repo, last_snapshot: Snapshot) -> Result<Self> {
        Ok(Self {
            root: repo.root()?.into(),
            temp_checkout: None,
            build_cache: None,
            skips_setup: false,
            environment: None,
            last_snapshot,
            error: None,
        })
    }

    /// Checks out `tree` in a temporary directory.
    pub(crate) fn create_temporary(context: &ChangeContext<'_>, tree: TreeId) -> Result<Self> {
        let repo = &context.project.repo;
        let build_cache = BuildCache::try_acquire(repo);
        let temp_checkout =
            repo.create_temp_checkout(tree, context.revision.heads.first().copied())?;
        // The patterns come from the trunk, so that a change cannot excuse its own ignored files.
        let patterns = repo.read_include_patterns(Some(context.commit_range.merge_base_tree))?;
        temp_checkout.repo.copy_included_files(repo, &patterns, is_local_setting)?;
        let checkout =
            Self::from_worktree(&temp_checkout.repo, temp_checkout.repo.take_snapshot()?)?;
        Ok(Self { temp_checkout: Some(temp_checkout), build_cache, ..checkout })
    }

    /// Creates a substitute for this work tree that lacks its nested worktrees, and links its other
    /// ignored files.
    pub(crate) fn create_substitute(
        &mut self,
        context: &ChangeContext<'_>,
        observer: Observer<'_>,
    ) -> Result<Self> {
        self.prepare(context, observer)?;
        let mut substitute = Self::create_temporary(context, self.last_snapshot.tree)?;
        if let Some(temp_checkout) = &substitute.temp_checkout {
            link_ignored_files(&context.project.repo, &temp_checkout.repo)?;
        }
        substitute.prefer_linked_dependencies();
        substitute.error = self.error.clone();
        Ok(substitute)
    }

    /// Makes `prepare` link the work tree's dependencies instead of running `setup`, if that is safe.
    pub(crate) fn prefer_linked_dependencies(&mut self) {
        // uv and pnpm would reinstall into linked directories, and install quickly from their caches.
        self.skips_setup =
            !["uv.lock", "pnpm-lock.yaml"].iter().any(|name| self.root.join(name).exists());
    }

    /// Installs the dependencies if they are not current, and isolates commands from other
    /// checkouts. Sets `self.error` if either fails. Must precede the first command.
    pub(crate) fn prepare(
        &mut self,
        context: &ChangeContext<'_>,
        observer: Observer<'_>,
    ) -> Result<()> {
        if self.environment.is_some() || self.error.is_some() {
            return Ok(());
        }
        let (project_repo, policy) = (&*context.project.repo, &context.policies.own);
        let repo = self.temp_checkout.as_ref().map_or(project_repo, |checkout| &checkout.repo);
        let files = repo.list_files(self.last_snapshot.tree)?;
        let others = OtherCheckouts::new(project_repo, &self.root, context.base.commit);
        if let Some(script) = policy.setup.as_ref().filter(|_| !self.skips_setup) {
            let setup = Setup { script: &script.0, repo, files: &files };
            if !setup.is_current()? {
                ensure_gates_trusted(context, &[], &[("setup", setup.script)])?;
                let result = setup.run(policy, self.build_cache.as_ref(), &others, observer)?;
                if result.outcome != Outcome::Pass {
                    let detail = format!("`setup` failed: {}", result.detail);
                    self.error = Some(GateResult { outcome: Outcome::Error, detail, ..result });
                    return Ok(());
                }
            }
        } else if self.temp_checkout.is_some()
            && let Ok(source_root) = project_repo.root()
        {
            link_dependencies(source_root, repo, &files, &others)?;
        }
        let paths = files.iter().map(|file| self.root.join(file.name.to_string()));
        let package_directories: Vec<_> = paths
            .filter(|path| path.ends_with("package.json"))
            .filter_map(|path| path.parent().map(Path::to_owned))
            .collect();
        if !package_directories.is_empty()
            && let Err(error) = redirect_workspace_links(repo, &package_directories, &others)
        {
            let excerpt = format!("{}\n{}\n", error.message, error.hint.unwrap_or_default());
            self.error =
                Some(build_error_result("node_modules links to another checkout", excerpt));
            return Ok(());
        }
        let mut environment = Environment::from_caller(&others);
        environment.redirect_cargo_output(&self.root, &files, self.build_cache.as_ref());
        if files.iter().any(|file| file.name.ends_with(b".py")) {
            environment.import_redirect = ImportRedirect::create(&others)?;
        }
        self.environment = Some(environment);
        Ok(())
    }

    /// Builds the command that runs `script` in the checkout's root directory.
    pub(crate) fn build_command(&self, script: &str) -> Command {
        let environment = self.environment.as_ref().expect("`prepare` precedes every command");
        environment.build_gate_command(script, &self.root)
    }

    /// Runs `script` in the checkout's root directory.
    pub(crate) fn run_script(
        &self,
        script: &str,
        timeout: Duration,
        observer: Observer<'_>,
    ) -> SupervisedOutput {
        process::run_supervised(self.build_command(script), timeout, &mut |line| {
            observer(Progress::OutputLine(line))
        })
    }

    fn get_repo<'a>(&'a self, context: &'a ChangeContext<'_>) -> &'a Repo {
        self.temp_checkout.as_ref().map_or(&*context.project.repo, |checkout| &checkout.repo)
    }

    /// Lists the files that differ from the checkout's most recent snapshot.
    pub(crate) fn list_edits(&self, context: &ChangeContext<'_>) -> Result<Vec<TreeDiffEntry>> {
        let repo = self.get_repo(context);
        let snapshot = repo.take_snapshot()?;
        repo.diff_trees(self.last_snapshot.tree, snapshot.tree)
    }

    /// Returns whether the results of `gates` can be verified if they run here at the same time.
    pub(super) fn supports_concurrency(
        &self,
        context: &ChangeContext<'_>,
        gates: &[&Gate],
    ) -> bool {
        let known_rewrites: KnownRewrites =
            files::read_cache(&context.project.repo.worktree_file_path(KNOWN_REWRITES_FILE));
        // The redirect's marker does not say which command loaded it.
        let needs_marker = |environment: &Environment| {
            environment.import_redirect.as_ref().is_some_and(|it| it.editable_install.is_some())
        };
        self.environment.as_ref().is_some_and(|environment| !needs_marker(environment))
            && self.error.is_none()
            && gates.iter().all(|gate| !known_rewrites.contains_key(&gate.name))
    }

    /// Returns whether files were written since the last gate, and have their earlier content.
    pub(crate) fn has_rewritten_files(&self, context: &ChangeContext<'_>) -> bool {
        self.get_repo(context).take_snapshot_after(&self.last_snapshot).is_ok_and(|snapshot| {
            snapshot.tree == self.last_snapshot.tree && !snapshot.touched_paths().is_empty()
        })
    }

    /// Returns the tree that the checkout contains.
    pub(crate) fn tree(&self) -> TreeId {
        self.last_snapshot.tree
    }

    /// Returns the file that installs another checkout, if the commands of `gate` may have imported
    /// that checkout since the last call.
    pub(crate) fn find_unredirected_install(&self, gate: &Gate) -> Option<&Path> {
        let redirect = self.environment.as_ref()?.import_redirect.as_ref()?;
        let runs_python = gate.name == "test"
            || gate.commands().iter().any(|run| run.contains("python") || run.contains("pytest"));
        let is_unredirected = !redirect.take_loaded_marker() && runs_python;
        redirect.editable_install.as_deref().filter(|_| is_unredirected)
    }

    /// Prepares the checkout if `gate` has commands, and runs `gate` in it.
    pub(crate) fn run_gate(
        &mut self,
        runner: GateRunner<'_>,
        context: &ChangeContext<'_>,
        gate: &Gate,
        observer: Observer<'_>,
    ) -> Result<GateResult> {
        if !gate.commands().is_empty() {
            self.prepare(context, observer)?;
        }
        observer(Progress::Started(&gate.name));
        match &self.error {
            Some(error) => Ok(error.clone()),
            None => self.run_and_verify_tree(runner, context, gate, observer),
        }
    }

    /// Runs `gate`. Its outcome is `Error` if it may have used stale dependencies or another
    /// checkout's code.
    fn run_isolated(
        &self,
        runner: GateRunner<'_>,
        context: &ChangeContext<'_>,
        gate: &Gate,
        observer: Observer<'_>,
    ) -> Result<GateResult> {
        let Some(environment) = self.environment.as_ref().filter(|_| !gate.commands().is_empty())
        else {
            return runner(context, gate, self, observer);
        };
        let policy = &context.policies.own;
        if policy.setup.is_none() {
            let test_gate = policy.list_gates().into_iter().find(|gate| gate.name == "test");
            let commands =
                [gate.commands(), test_gate.as_ref().map_or_default(Gate::commands)].concat();
            if let Some(path) = find_uninstalled_lockfile(context, &self.root, &commands)? {
                return Ok(build_error_result(
                    format!(
                        "the installed dependencies may not match {}",
                        text::escape_line(&path)
                    ),
                    "add the command that installs them to .harmonia/project.yaml as `setup:`\n"
                        .into(),
                ));
            }
        }
        let mut result = runner(context, gate, self, observer)?;
        result.checkout_root = Some(self.root.clone());
        if let Some(file) = self.find_unredirected_install(gate)
            && (result.outcome == Outcome::Pass || result.failure_base.is_some())
        {
            let excerpt = format!(
                "{} installs another checkout, and the command ignores PYTHONPATH\n\
                 activate a virtual environment that belongs to this checkout\n",
                file.display()
            );
            return Ok(build_error_result("Python may have imported another checkout", excerpt));
        }
        if !result.outcome.is_non_blocking() {
            result.excerpt += &environment.format_withheld_note();
        }
        Ok(result)
    }

    /// Runs `gate`, and replaces its outcome with `Error` if the tree changed during the run.
    fn run_and_verify_tree(
        &mut self,
        run_gate: GateRunner<'_>,
        context: &ChangeContext<'_>,
        gate: &Gate,
        observer: Observer<'_>,
    ) -> Result<GateResult> {
        let known_rewrites_path = context.project.repo.worktree_file_path(KNOWN_REWRITES_FILE);
        let mut known_rewrites: KnownRewrites = files::read_cache(&known_rewrites_path);
        let mut allowed_rewrites = known_rewrites.get(&gate.name).cloned().unwrap_or_default();
        for is_rerun in [false, true] {
            let result = self.run_isolated(run_gate, context, gate, observer)?;
            let repo = self.get_repo(context);
            let to_error = |detail: &str, hint: String| GateResult {
                outcome: Outcome::Error,
                detail: detail.into(),
                locations: Vec::new(),
                failure_base: None,
                excerpt: result.excerpt.clone() + &hint,
                ..result.clone()
            };
            let snapshot = match repo.take_snapshot_after(&self.last_snapshot) {
                Ok(snapshot)
                    if snapshot.tree == self.last_snapshot.tree
                        && repo.find_unhashed_changes(&snapshot)?.is_empty() =>
                {
                    snapshot
                }
                snapshot_result => {
                    let hint = match snapshot_result {
                        Ok(snapshot) => format_tree_changes(
                            &repo.diff_trees(self.last_snapshot.tree, snapshot.tree)?,
                            repo,
                            self.last_snapshot.tree,
                        )?,
                        Err(error) => format!("{error}\n"),
                    };
                    let error_result = to_error(TREE_CHANGED_DETAIL, hint);
                    return Ok(self.error.insert(error_result).clone());
                }
            };
            let rewritten_paths: BTreeSet<_> =
                snapshot.touched_paths().iter().map(ToString::to_string).collect();
            self.last_snapshot = snapshot;
            let can_clear = result.outcome == Outcome::Pass || result.failure_base.is_some();
            if !can_clear || rewritten_paths.is_subset(&allowed_rewrites) {
                if is_rerun && !rewritten_paths.is_empty() {
                    known_rewrites.insert(gate.name.clone(), rewritten_paths);
                    files::write_cache(&known_rewrites_path, &known_rewrites);
                }
                return Ok(result);
            }
            let names = text::join_truncated(&rewritten_paths.iter().collect::<Vec<_>>(), 3);
            if is_rerun {
                return Ok(to_error(
                    "files were rewritten while it ran",
                    format!("rewritten: {names}\n"),
                ));
            }
            // Both a reverted edit and a code generator leave the tree id unchanged. Only the
            // generator recurs in a rerun.
            observer(Progress::Notice(format!(
                "{names} changed and changed back during `{}`; running it again",
                gate.name
            )));
            allowed_rewrites.extend(rewritten_paths);
        }
        unreachable!("the second iteration always returns")
    }
}
