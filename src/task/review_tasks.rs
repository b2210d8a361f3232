//! Links the commits that had no task to the tasks that `review` started for them.

use serde::{Deserialize, Serialize};

use crate::error::{Context, Result};
use crate::files;
use crate::model::ids::{CommitId, TaskId};
use crate::model::task::Task;
use crate::model::task_record::State;
use crate::project::Project;

const LINKS_FILE: &str = "review-tasks.json";
const MAX_LINKS: usize = 200;

#[derive(Serialize, Deserialize)]
struct Link {
    commit: CommitId,
    /// The user's name for `commit`.
    rev: String,
    task: TaskId,
}

fn load_links(project: &Project) -> Vec<Link> {
    files::read_cache(&project.repo.shared_file_path(LINKS_FILE))
}

/// Returns the task of the newest link that satisfies `predicate`, unless it was abandoned.
fn find_linked_task(project: &Project, predicate: impl Fn(&Link) -> bool) -> Result<Option<Task>> {
    let Some(link) = load_links(project).into_iter().rfind(predicate) else { return Ok(None) };
    Ok(project.store.load_task(&link.task)?.filter(|task| task.state() != State::Abandoned))
}

/// Returns the task that `review` started for `commit`, unless the trunk has that commit by now.
pub(super) fn find_review_task(project: &Project, commit: CommitId) -> Result<Option<Task>> {
    let Some(task) = find_linked_task(project, |link| link.commit == commit)? else {
        return Ok(None);
    };
    Ok((!is_on_trunk(project, commit)?).then_some(task))
}

fn is_on_trunk(project: &Project, commit: CommitId) -> Result<bool> {
    project.trunk()?.tip.map_or(Ok(false), |tip| project.repo.has_ancestor(tip, commit))
}

/// Returns the task that `review` started for an earlier, unmerged commit of the branch `rev`.
pub(crate) fn find_earlier_review_task(
    project: &Project,
    rev: &str,
    commit: CommitId,
) -> Result<Option<Task>> {
    find_linked_task(project, |link| {
        link.rev == rev
            && project.repo.has_ancestor(commit, link.commit).unwrap_or(false)
            && !is_on_trunk(project, link.commit).unwrap_or(true)
    })
}

/// Makes `task` the task of `commit`, which the user named `rev`.
pub(crate) fn link_review_task(
    project: &Project,
    rev: &str,
    commit: CommitId,
    task: &TaskId,
) -> Result<()> {
    let path = project.repo.shared_file_path(LINKS_FILE);
    let _lock = files::acquire_lock(&path.with_extension("lock"))?;
    let mut links = load_links(project);
    links.push(Link { commit, rev: rev.into(), task: task.clone() });
    links.drain(..links.len().saturating_sub(MAX_LINKS));
    files::write_atomic(&path, serde_json::to_vec(&links).context("encode the review tasks")?)
}
