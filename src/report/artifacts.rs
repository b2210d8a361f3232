//! Finds the scopes and designs of tasks for `recall`.

use crate::error::Result;
use crate::model::ids::TaskId;
use crate::project::Project;
use crate::task::artifact::read_artifact;

/// A scope or a design that matches a query.
pub(crate) struct RecalledArtifact {
    pub task: TaskId,
    /// The artifact's name.
    pub name: String,
    /// The task's title.
    pub title: String,
    /// The email address in the task's start record.
    pub author: String,
    pub text: String,
}

/// Returns the best `limit` matches for `query` among the tasks that satisfy `is_included`, and the
/// number of further matches.
pub(crate) fn recall_artifacts(
    project: &Project,
    query: &str,
    limit: usize,
    is_included: impl Fn(&TaskId) -> bool,
) -> Result<(Vec<RecalledArtifact>, usize)> {
    let mut matches = project.store.search_artifacts(query)?;
    matches.retain(|(task, _)| is_included(task));
    let (omitted_count, mut artifacts) = (matches.len().saturating_sub(limit), Vec::new());
    for (id, name) in matches.into_iter().take(limit) {
        if let Some(task) = project.store.load_task(&id)?
            && let Ok(Some(text)) = read_artifact(project, &task, &name)
        {
            let (title, author) = (task.started.title, task.start_record.statement.author.clone());
            artifacts.push(RecalledArtifact { task: id, name, title, author, text });
        }
    }
    Ok((artifacts, omitted_count))
}
