//! Identifies the revisions of a scope that changed only its boundary. They restart neither the
//! design, the tests nor the count of rounds. A verdict still requires the exact scope.

use crate::model::record::Body;
use crate::model::scope::extract_requirements;
use crate::model::task::Task;
use crate::model::task_record::Artifact;
use crate::project::Project;

/// The current scope, and the consecutive earlier versions that differ only in their boundary.
pub(crate) struct ScopeHistory {
    /// The digest of each version, oldest first.
    digests: Vec<String>,
    /// The index of the oldest version in the task's records.
    first_index: Option<usize>,
}

impl ScopeHistory {
    /// Loads the history of `task`. A version whose text cannot be read counts as different.
    pub(crate) fn load(project: &Project, task: &Task) -> Self {
        let mut versions = iter_versions(task, "scope").rev();
        let latest = versions.next();
        let mut history = Self {
            digests: Vec::from_iter(task.scope_digest()),
            first_index: latest.map(|(index, _)| index),
        };
        let mut versions = versions.peekable();
        // Conflicting versions have no single predecessor.
        let is_single =
            |(_, latest): &(usize, &Artifact)| history.digests == [latest.sha256.clone()];
        let Some((_, latest)) = latest.filter(|it| versions.peek().is_some() && is_single(it))
        else {
            return history;
        };
        let read_requirements = |version: &Artifact| {
            project.store.read_artifact_text(version).ok().map(|text| extract_requirements(&text))
        };
        let requirements = read_requirements(latest);
        for (index, version) in versions.take_while(|(_, version)| {
            requirements.is_some() && read_requirements(version) == requirements
        }) {
            history.digests.insert(0, version.sha256.clone());
            history.first_index = Some(index);
        }
        history
    }

    /// Returns the digest of the oldest version, or `None` if the task has no scope.
    pub(crate) fn get_first_digest(&self) -> Option<&str> {
        self.digests.first().map(String::as_str)
    }

    /// Returns whether `digest` is that of one of the versions. `None` matches the absence of a
    /// scope.
    pub(crate) fn contains(&self, digest: Option<&String>) -> bool {
        digest.map_or(self.digests.is_empty(), |digest| self.digests.contains(digest))
    }

    /// Returns whether the artifact `name` was last written before all of the versions.
    pub(crate) fn is_artifact_outdated(&self, task: &Task, name: &str) -> bool {
        let last_write = iter_versions(task, name).next_back();
        last_write.is_some_and(|(index, _)| Some(index) < self.first_index)
    }
}

/// Returns every version of the artifact `name` with the index of its record, oldest first.
fn iter_versions<'t>(
    task: &'t Task,
    name: &str,
) -> impl DoubleEndedIterator<Item = (usize, &'t Artifact)> {
    task.records.iter().enumerate().filter_map(move |(index, record)| match record.body() {
        Body::Artifact(artifact) if artifact.name == name => Some((index, artifact)),
        _ => None,
    })
}
