//! A task's goal, and how its scope and its locked tests changed during the work.

use crate::error::Result;
use crate::gate::lock::{compute_change_since_lock, list_test_edits_since_lock, read_test_patch};
use crate::git::format_line_diff;
use crate::model::ids::Change;
use crate::model::rationale::extract_goal;
use crate::model::record::Body;
use crate::model::scope::Scope;
use crate::model::task::Task;
use crate::project::Project;
use crate::project::test_files::TestEdit;
use crate::task::artifact::{SCOPE, read_artifact_versions};

/// A lock that replaced an earlier one.
#[derive(Debug)]
pub(crate) struct Relock {
    pub timestamp: String,
    /// The tests that changed between the locks, or `None` if this clone lacks their snapshots.
    pub edits: Option<Vec<TestEdit>>,
    /// The change between the locks, which includes files other than tests.
    pub change: Option<Change>,
    /// Whether an ignored test configuration file changed, which no diff shows.
    pub has_ignored_config_edit: bool,
}

impl Relock {
    /// Returns the patch of the edited tests, which is empty if this clone lacks their snapshots.
    pub(crate) fn read_patch(&self, project: &Project) -> Result<String> {
        match (self.change, self.edits.as_deref()) {
            (Some(change), Some(edits @ [_, ..])) => read_test_patch(project, change, edits),
            _ => Ok(String::new()),
        }
    }
}

/// The differences between a version of the scope and the one before.
#[derive(Debug)]
pub(crate) struct ScopeChange {
    pub timestamp: String,
    pub is_goal_changed: bool,
    /// The criteria and the boundary globs that only the earlier version has.
    pub removed: Scope,
    /// Those that only the later version has.
    pub added: Scope,
    /// The hunks of a unified diff of the text.
    pub diff: String,
}

/// Returns the goal in the scope of `task`, unless it has none or the scope was purged.
pub(crate) fn read_goal(project: &Project, task: &Task) -> Option<String> {
    extract_goal(read_artifact_versions(project, task, SCOPE).ok()?.first()?)
}

pub(super) fn list_relocks(project: &Project, task: &Task) -> Result<Vec<Relock>> {
    let (repo, mut relocks) = (&project.repo, Vec::new());
    for [(earlier, _), (later, record)] in Vec::from_iter(task.lock_history()).array_windows() {
        let (mut edits, mut change) = (None, None);
        if earlier.digest == later.digest {
            edits = Some(Vec::new());
        } else if repo.has_tree(later.change.base) && repo.has_tree(later.change.tree) {
            edits = list_test_edits_since_lock(repo, earlier, later.change)?;
            change = compute_change_since_lock(repo, earlier, later.change)?;
        }
        let is_new = |digest| !earlier.ignored_config_digests.contains(digest);
        let has_ignored_config_edit = later.ignored_config_digests.iter().any(is_new);
        if has_ignored_config_edit || edits.as_ref().is_none_or(|edits| !edits.is_empty()) {
            let timestamp = record.statement.timestamp.clone();
            relocks.push(Relock { timestamp, edits, change, has_ignored_config_edit });
        }
    }
    Ok(relocks)
}

/// Returns the changes between the versions of the scope. A purged version is skipped.
pub(super) fn list_scope_changes(project: &Project, task: &Task) -> Vec<ScopeChange> {
    let versions = task.records.iter().filter_map(|record| match record.body() {
        Body::Artifact(artifact) if artifact.name == SCOPE => {
            Some((project.store.read_artifact_text(artifact).ok()?, &record.statement.timestamp))
        }
        _ => None,
    });
    let versions = Vec::from_iter(versions);
    let pairs = versions.array_windows().filter(|[(old, _), (new, _)]| old != new);
    let changes = pairs.map(|[(old, _), (new, timestamp)]| {
        let [old_scope, new_scope] = [old, new].map(|text| Scope::parse(text).unwrap_or_default());
        ScopeChange {
            timestamp: timestamp.to_string(),
            is_goal_changed: extract_goal(old) != extract_goal(new),
            removed: subtract_scope(&old_scope, &new_scope),
            added: subtract_scope(&new_scope, &old_scope),
            diff: format_line_diff(old, new),
        }
    });
    changes.collect()
}

fn subtract_scope(scope: &Scope, other: &Scope) -> Scope {
    let mut difference = scope.clone();
    difference.criteria.retain(|criterion| !other.criteria.contains(criterion));
    difference.boundary.retain(|glob| !other.boundary.contains(glob));
    difference
}
