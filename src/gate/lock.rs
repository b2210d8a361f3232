//! The `lock` gate: fails if the tests changed since they were locked.

use super::checkout::Checkout;
use super::kind::{FailureHandling, GateKind};
use super::progress::Observer;
use super::report_section::{SectionInput, format_code_block};
use super::result::GateResult;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::model::evidence::Outcome;
use crate::model::gate::{ChangeGateDefinition, Gate};
use crate::model::ids::Change;
use crate::model::lock::Lock;
use crate::model::policy::Policy;
use crate::model::record::Trust;
use crate::model::scope::Scope;
use crate::model::task::Task;
use crate::model::task_record::Lane;
use crate::model::test_paths::is_test_config;
use crate::project::Project;
use crate::project::diff::build_diff_command;
use crate::project::test_files::{TestEdit, TestFiles};
use crate::task::context::ChangeContext;
use crate::{files, process, text};

/// The number of most recent relocks whose patch the gate report includes.
const MAX_RELOCK_PATCHES: usize = 5;
/// The number of files in such a patch, whose paths must fit on a command line.
const MAX_PATCH_FILES: usize = 500;

pub(crate) struct LockGate;

impl GateKind for LockGate {
    fn name(&self) -> &'static str {
        "lock"
    }

    fn define(
        &self,
        context: &ChangeContext<'_>,
        _scope: &Scope,
    ) -> Result<Option<ChangeGateDefinition>> {
        Ok(context.task.as_ref().and_then(define_lock_gate))
    }

    fn run(
        &self,
        context: &ChangeContext<'_>,
        _gate: &Gate,
        _checkout: &Checkout,
        _observer: Observer<'_>,
    ) -> Result<GateResult> {
        let task = context.task.as_ref().ok_or_else(|| Error::usage("a lock needs a task"))?;
        for (lock, _) in task.locks() {
            let (detail, paths) =
                match list_test_edits_since_lock(&context.project.repo, lock, context.change())? {
                    Some(edits) if edits.is_empty() => continue,
                    Some(edits) => {
                        let edits: Vec<_> = edits.iter().map(ToString::to_string).collect();
                        (
                            format!("changed since the lock: {}", text::join_truncated(&edits, 5)),
                            edits,
                        )
                    }
                    None => ("the tests are not those that were locked".to_owned(), Vec::new()),
                };
            let hint = "restore them; if they had to change, their owner runs `git harmonia lock`";
            return Ok(GateResult::from_failing_paths(detail, &paths, hint));
        }
        Ok(GateResult::new(Outcome::Pass, ""))
    }

    fn failure_handling(&self) -> FailureHandling {
        FailureHandling::RequiresRelock
    }

    fn check_preconditions(&self, context: &ChangeContext<'_>) -> Result<()> {
        ensure_ignored_test_config_unchanged(context)
    }

    fn find_rerun_blocker(&self, context: &ChangeContext<'_>) -> Result<Option<String>> {
        let Some(task) = &context.task else { return Ok(None) };
        // After the trunk edits a locked file, only the locked snapshot can distinguish that edit
        // from the task's.
        for (lock, _) in task.locks() {
            if list_test_edits_since_lock(&context.project.repo, lock, context.change())?.is_none()
            {
                return Ok(Some(format!(
                    "the lock of {} was not rerun, since its snapshot is not published",
                    task.id()
                )));
            }
        }
        Ok(None)
    }

    fn report_title(&self) -> &'static str {
        "Test lock"
    }

    fn format_report_section(
        &self,
        context: &ChangeContext<'_>,
        input: &SectionInput<'_>,
    ) -> Result<String> {
        let task = input.task;
        let history: Vec<_> = task.lock_history().collect();
        let mut section = match history.first() {
            Some((_, first)) => {
                format!("Locked at {}.\n", text::escape_line(&first.statement.timestamp))
            }
            None if task.started.lane == Lane::Full => "The tests were never locked.\n".to_owned(),
            None => return Ok(String::new()),
        };
        for (index, pair) in history.windows(2).enumerate() {
            let [(earlier, _), (later, record)] = pair else { continue };
            let with_patch = index + 1 + MAX_RELOCK_PATCHES >= history.len();
            let description = format_relock(context, earlier, later, with_patch)?;
            section += &format!(
                "\nRelocked at {}: {description}",
                text::escape_line(&record.statement.timestamp)
            );
        }
        Ok(section)
    }
}

fn define_lock_gate(task: &Task) -> Option<ChangeGateDefinition> {
    let mut lock_ids: Vec<_> = task.locks().map(|(_, record)| record.id).collect();
    lock_ids.sort();
    (!lock_ids.is_empty()).then(|| ChangeGateDefinition::default().with_field("locks", lock_ids))
}

/// Returns the gate that enforces the effective locks of `task`, or `None` if there are none.
pub(crate) fn build_lock_gate(task: &Task, policy: &Policy) -> Option<Gate> {
    Some(Gate::for_change(LockGate.name(), define_lock_gate(task)?, policy.timeout()))
}

pub(crate) fn hash_test_edits(edits: &[TestEdit]) -> String {
    let entries: Vec<_> = edits.iter().map(|edit| (&edit.path, &edit.old, &edit.new)).collect();
    text::sha256_hex(serde_json::to_string(&entries).expect("strings are plain data"))
}

/// Returns the change from the locked tree, replayed onto `current_change.base`, to
/// `current_change.tree`. The replay excludes the trunk's changes. Returns `None` if the locked
/// snapshot is not in this clone.
pub(crate) fn compute_change_since_lock(
    repo: &Repo,
    lock: &Lock,
    current_change: Change,
) -> Result<Option<Change>> {
    if !repo.has_tree(lock.change.base) || !repo.has_tree(lock.change.tree) {
        return Ok(None);
    }
    Ok(Some(Change {
        base: repo.replay_change(lock.change, current_change.base)?.tree,
        tree: current_change.tree,
    }))
}

/// Returns the test edits since `lock`, or `None` if the tests changed but the locked snapshot is
/// not in this clone.
pub(crate) fn list_test_edits_since_lock(
    repo: &Repo,
    lock: &Lock,
    current_change: Change,
) -> Result<Option<Vec<TestEdit>>> {
    let files = TestFiles::new(repo, &lock.tests)?;
    if hash_test_edits(&files.list_test_edits(current_change)?) == lock.digest {
        return Ok(Some(Vec::new()));
    }
    compute_change_since_lock(repo, lock, current_change)?
        .map(|change| files.list_test_edits(change))
        .transpose()
}

/// Returns the path and lock digest of each ignored file that can configure the tests.
pub(crate) fn list_ignored_test_config(repo: &Repo) -> Result<Vec<(String, String)>> {
    let Ok(root) = repo.root() else { return Ok(Vec::new()) };
    let mut paths = Vec::new();
    for path in &repo.list_ignored_paths()? {
        match path.strip_suffix('/').and_then(|directory| directory.rsplit('/').next()) {
            None => paths.push(path.to_owned()),
            Some(".cargo" | ".config" | "__mocks__") => {
                let entries = std::fs::read_dir(root.join(path)).into_iter().flatten().flatten();
                paths.extend(entries.map(|entry| format!("{path}{}", entry.file_name().display())));
            }
            // Other ignored directories contain dependencies and build output, but pytest collects
            // from them too.
            Some(_) => paths.push(format!("{path}conftest.py")),
        }
    }
    paths.retain(|path| is_test_config(path) && root.join(path).is_file());
    paths.sort();
    paths.dedup();
    let with_digest = |path: String| {
        let content = files::read_optional(&root.join(&path))?.unwrap_or_default();
        let digest = text::sha256_hex([path.as_bytes(), b"\0", &content].concat());
        Ok((path, digest))
    };
    paths.into_iter().map(with_digest).collect()
}

/// Fails if an ignored test configuration file was added or modified after the lock.
///
/// Ignored files do not affect the tree id, so the lock gate's pass stays fresh. This check must
/// therefore block every gate.
fn ensure_ignored_test_config_unchanged(context: &ChangeContext<'_>) -> Result<()> {
    // A lock from another machine applies to this checkout only if its task is continued here.
    let is_active_here = context.revision.rev.is_none() && !context.project.is_unattended();
    let locks = context.task.iter().flat_map(Task::locks);
    let locks: Vec<_> =
        locks.filter(|(_, record)| is_active_here || record.trust == Trust::Own).collect();
    if locks.is_empty() {
        return Ok(());
    }
    let mut changed_config = list_ignored_test_config(&context.project.repo)?;
    changed_config.retain(|(_, digest)| {
        !locks.iter().all(|(lock, _)| lock.ignored_config_digests.contains(digest))
    });
    let paths: Vec<_> = changed_config.iter().map(|(path, _)| text::escape_line(path)).collect();
    paths.is_empty().ok_or_else(|| {
        Error::refused(format!(
            "ignored test configuration {} was added or changed after `git harmonia lock`",
            text::join_truncated(&paths, 5)
        ))
        .hint("undo that; if the tests need it, their owner runs `git harmonia lock`")
    })
}

/// Describes the test changes between the locks `earlier` and `later`, with their diff if `patch`
/// is set.
fn format_relock(
    context: &ChangeContext<'_>,
    earlier: &Lock,
    later: &Lock,
    patch: bool,
) -> Result<String> {
    const SNAPSHOTS_MISSING: &str = "the snapshots that show what changed are not in this clone.\n";
    let repo = &context.project.repo;
    if !repo.has_tree(later.change.base) || !repo.has_tree(later.change.tree) {
        return Ok(SNAPSHOTS_MISSING.into());
    }
    let Some(edits) = list_test_edits_since_lock(repo, earlier, later.change)? else {
        return Ok(SNAPSHOTS_MISSING.into());
    };
    let mut names: Vec<_> = edits.iter().map(ToString::to_string).collect();
    if later
        .ignored_config_digests
        .iter()
        .any(|digest| !earlier.ignored_config_digests.contains(digest))
    {
        names.insert(0, "an ignored test configuration file, which no diff shows".into());
    }
    if names.is_empty() {
        return Ok("no test changed.\n".into());
    }
    let mut description = format!("{}.\n", text::join_truncated(&names, 50));
    let patch = patch && !edits.is_empty();
    if let Some(change) = compute_change_since_lock(repo, earlier, later.change)?.filter(|_| patch)
    {
        let patch = read_test_patch(context.project, change, &edits)?;
        description += &format!("\n{}", format_code_block(&patch));
        if edits.len() > MAX_PATCH_FILES {
            description +=
                &format!("\nThe patch is limited to the first {MAX_PATCH_FILES} files.\n");
        }
    }
    Ok(description)
}

/// Returns the patch of `change` for the files of the first `MAX_PATCH_FILES` of `edits`.
pub(crate) fn read_test_patch(
    project: &Project,
    change: Change,
    edits: &[TestEdit],
) -> Result<String> {
    let mut git = build_diff_command(project, change, &["--no-color"])?;
    git.env("GIT_LITERAL_PATHSPECS", "1").arg("--");
    git.args(edits.iter().take(MAX_PATCH_FILES).map(|edit| &edit.path));
    let patch = process::read_stdout(&mut git, b"", "show what a relock changed")?;
    Ok(String::from_utf8_lossy(&patch).into_owned())
}
