//! Tracks the current task, per worktree and branch.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::completion::resolve_task_state;
use super::review_tasks::find_review_task;
use crate::error::{Context, Error, Result};
use crate::files;
use crate::git::Repo;
use crate::model::ids::TaskId;
use crate::model::task::Task;
use crate::model::task_record::State;
use crate::project::Project;
use crate::project::revision::Revision;

pub(crate) const CURRENT_TASK_FILE: &str = "current";

#[derive(Default, Serialize, Deserialize)]
struct TaskByBranch {
    /// The task of each branch that existed when a task was last made current.
    branches: BTreeMap<String, Option<TaskId>>,
}

impl TaskByBranch {
    /// Loads the mapping. A corrupt file is an error, because ignoring it would leave a task
    /// without suspending it.
    fn load(repo: &Repo) -> Result<Self> {
        let path = repo.worktree_file_path(CURRENT_TASK_FILE);
        let task_by_branch = files::read_optional(&path)?
            .map_or(Ok(Self::default()), |bytes| serde_json::from_slice(&bytes));
        let hint = format!(
            "run `rm {}`, then select the task again with `git harmonia switch ID`",
            crate::text::quote_shell_word(&path.to_string_lossy())
        );
        task_by_branch
            .context(format_args!("read {}", path.display()))
            .map_err(|error| error.hint(hint))
    }

    /// Returns the task id of `branch`. An unlisted branch is new, and inherits the task of the
    /// branch it was created from.
    fn find_task_id(&self, repo: &Repo, branch: &str) -> Option<TaskId> {
        if self.branches.is_empty() {
            return None;
        }
        list_parent_branches(repo, branch).find_map(|name| self.branches.get(&name))?.clone()
    }
}

/// Iterates over `branch`, the branch it was created from, and so on.
pub(crate) fn list_parent_branches<'a>(
    repo: &'a Repo,
    branch: &str,
) -> impl Iterator<Item = String> + use<'a> {
    let mut previous = None::<String>;
    let first = branch.to_owned();
    let next_branch = move || {
        previous = match &previous {
            None => Some(first.clone()),
            Some(branch) => Some(repo.find_parent_branch(branch)?),
        };
        previous.clone()
    };
    // Reusing a branch name can form a cycle.
    let mut visited = BTreeSet::new();
    std::iter::from_fn(next_branch).take_while(move |name| visited.insert(name.clone()))
}

/// Returns the name of the checked-out branch, or `HEAD` if detached.
pub(crate) fn get_current_branch_name(repo: &Repo) -> Result<String> {
    Ok(repo.read_current_branch()?.unwrap_or_else(|| "HEAD".into()))
}

/// Returns the id of the task last made current on this branch, which may have been closed since.
/// Reads no records.
pub(crate) fn get_current_task_id(repo: &Repo) -> Result<Option<TaskId>> {
    get_branch_task_id(repo, &get_current_branch_name(repo)?)
}

fn get_branch_task_id(repo: &Repo, branch: &str) -> Result<Option<TaskId>> {
    Ok(TaskByBranch::load(repo)?.find_task_id(repo, branch))
}

/// Returns each `(branch, task id)` pair that is current in any worktree.
pub(crate) fn list_current_tasks_in_worktrees(repo: &Repo) -> BTreeSet<(String, TaskId)> {
    let files = repo.list_worktree_file_paths(CURRENT_TASK_FILE);
    let task_by_branch =
        files.iter().flat_map(|path| files::read_cache::<TaskByBranch>(path).branches);
    task_by_branch.filter_map(|(branch, id)| Some((branch, id?))).collect()
}

/// Returns the current task, if it is open.
pub(crate) fn load_current_task(project: &Project) -> Result<Option<Task>> {
    load_branch_task(project, &get_current_branch_name(&project.repo)?)
}

fn load_branch_task(project: &Project, branch: &str) -> Result<Option<Task>> {
    let task = get_branch_task_id(&project.repo, branch)?
        .map(|id| project.store.load_task(&id))
        .transpose()?
        .flatten();
    match task {
        Some(task) if resolve_task_state(project, &task)? == State::Open => Ok(Some(task)),
        _ => Ok(None),
    }
}

/// Returns the task of `revision`. A commit belongs to its branch's task unless the task's base
/// contains it, and otherwise to the task that `review` started for it.
pub(crate) fn find_revision_task(project: &Project, revision: &Revision) -> Result<Option<Task>> {
    let (Some(rev), &[commit]) = (&revision.rev, revision.heads.as_slice()) else {
        return load_current_task(project);
    };
    let repo = &project.repo;
    let branch = rev.trim_prefix("refs/heads/");
    let task = if repo.find_ref_target(&format!("refs/heads/{branch}"))? == Some(commit) {
        load_branch_task(project, branch)?
    } else if repo.read_head()?.map_or(Ok(false), |head| repo.has_ancestor(head, commit))? {
        load_current_task(project)?
    } else {
        None
    };
    let base =
        task.as_ref().and_then(|task| task.started.base).filter(|base| repo.has_object(base.0));
    if task.is_none() || base.map_or(Ok(false), |base| repo.has_ancestor(base, commit))? {
        return find_review_task(project, commit);
    }
    Ok(task)
}

/// Returns whether `find_revision_task` returns `task`. Walks no history for a task that is current
/// on no branch.
pub(crate) fn is_revision_task(
    project: &Project,
    revision: &Revision,
    task: &Task,
) -> Result<bool> {
    let mut current_ids = TaskByBranch::load(&project.repo)?.branches.into_values().flatten();
    Ok(current_ids.any(|id| id == *task.id())
        && find_revision_task(project, revision)?.is_some_and(|found| found.id() == task.id()))
}

/// Makes the task `id` current on the checked-out branch.
pub(crate) fn set_current_task(repo: &Repo, id: &TaskId) -> Result<()> {
    let _lock = files::acquire_lock(&repo.worktree_file_path("current.lock"))?;
    let old = TaskByBranch::load(repo)?;
    let mut new = TaskByBranch::default();
    let branches = repo
        .list_refs("refs/heads/")?
        .into_iter()
        .map(|(name, _)| name["refs/heads/".len()..].to_owned());
    for branch in branches.chain(["HEAD".into()]) {
        new.branches.insert(branch.clone(), old.find_task_id(repo, &branch));
    }
    new.branches.insert(get_current_branch_name(repo)?, Some(id.clone()));
    files::write_atomic(
        &repo.worktree_file_path(CURRENT_TASK_FILE),
        serde_json::to_vec(&new).expect("plain data"),
    )
}

/// Returns the error for a command that needs a current task and has none.
pub(crate) fn build_no_task_error() -> Error {
    Error::refused("there is no current task")
        .hint("run `git harmonia start TITLE`, or `git harmonia switch ID` for one that `git harmonia tasks` lists")
}
