//! Task artifacts: the Markdown documents that agents pass between stages.

use super::record::ensure_not_abandoned;
use super::scope_history::ScopeHistory;
use crate::error::{Error, Result};
use crate::model::ids::{TaskId, is_plain_name};
use crate::model::record::{self, Body, Trust};
use crate::model::scope::Scope;
use crate::model::task::Task;
use crate::model::task_record::Artifact;
pub(crate) use crate::model::task_record::GATE_REPORT;
use crate::project::Project;
use crate::text;

/// The maximum size of an artifact, in bytes.
pub(crate) const MAX_ARTIFACT_BYTES: usize = 1 << 20;
/// The name of the artifact that contains the goal, the criteria and the boundary.
pub(crate) const SCOPE: &str = "scope";
/// The name of the artifact that describes how to implement the scope.
pub(crate) const DESIGN: &str = "design";
/// The author's summary of the change.
pub(crate) const DIFF_SUMMARY: &str = "diff-summary";

/// Normalizes `input` to an artifact name. Ignores case and a `.md` suffix.
pub(crate) fn parse_artifact_name(input: &str) -> Result<String> {
    let lowercase = input.to_ascii_lowercase();
    let name = lowercase.trim_suffix(".md");
    let error_message = || {
        format!(
            "`{}` cannot name an artifact: use letters, digits, `-` and `_`",
            text::escape_line(input)
        )
    };
    if is_plain_name(name) { Ok(name.to_owned()) } else { Err(Error::usage(error_message())) }
}

/// Fails if `name` is the gate report, which reviewers trust to be written only by the gates.
pub(crate) fn ensure_artifact_writable(name: &str) -> Result<()> {
    let refusal =
        Error::refused(format!("only the gates write `{name}`")).hint("run `git harmonia check`");
    if name == GATE_REPORT { Err(refusal) } else { Ok(()) }
}

/// Stores `content` as a new version that supersedes all known versions of `name`. Returns whether
/// anything changed.
pub(crate) fn put_artifact(
    project: &Project,
    task: &Task,
    name: &str,
    content: &str,
) -> Result<bool> {
    ensure_not_abandoned(task)?;
    let sha256 = text::sha256_hex(content);
    // Saving an unchanged design confirms that it also applies to the revised scope.
    let confirms_design =
        name == DESIGN && ScopeHistory::load(project, task).is_artifact_outdated(task, name);
    if !confirms_design
        && matches!(task.list_artifact_versions(name)[..], [(only, _)] if only.sha256 == sha256)
    {
        return Ok(false);
    }
    crate::store::reject_secrets(content, name)?;
    if name == SCOPE {
        Scope::parse(content).map_err(|error| {
            Error::refused(&error)
                .with_source(error)
                .hint("nothing was stored; fix that line and try again")
        })?;
    }
    let store = &project.store;
    let artifact = Artifact {
        task: task.id().clone(),
        name: name.into(),
        blob: store.write_text(content, name)?,
        sha256,
    };
    let superseded = task
        .effective_records()
        .filter(|old| matches!(old.body(), Body::Artifact(old) if old.name == name));
    store.add_task_records(
        task.id(),
        &[store.sign_record(Body::Artifact(artifact), record::collect_ids(superseded))?],
    )?;
    Ok(true)
}

/// Returns the text of each effective version of `name`. There are several after concurrent writes.
pub(crate) fn read_artifact_versions(
    project: &Project,
    task: &Task,
    name: &str,
) -> Result<Vec<String>> {
    task.list_artifact_versions(name)
        .iter()
        .map(|(artifact, _)| project.store.read_artifact_text(artifact))
        .collect()
}

/// Returns the text of the artifact `name`, if it exists. Conflicting versions are joined with
/// conflict markers.
pub(crate) fn read_artifact(project: &Project, task: &Task, name: &str) -> Result<Option<String>> {
    let mut versions = read_artifact_versions(project, task, name)?;
    if versions.len() < 2 {
        return Ok(versions.pop());
    }
    project.store.add_warning(format_conflict_warning(name, versions.len()));
    let versions: Vec<_> = versions.iter().map(|version| version.trim_end()).collect();
    Ok(Some(format!("<<<<<<<\n{}\n>>>>>>>\n", versions.join("\n=======\n"))))
}

fn format_conflict_warning(name: &str, version_count: usize) -> String {
    format!(
        "`{name}` has {version_count} conflicting versions; `git harmonia edit {name}` resolves them"
    )
}

/// Returns a warning for each artifact of `task` that has conflicting versions.
pub(crate) fn list_version_conflicts(task: &Task) -> Vec<String> {
    let artifacts = task.list_artifacts();
    let by_name = artifacts.chunk_by(|(a, _), (b, _)| a.name == b.name);
    by_name
        .filter(|versions| versions.len() > 1)
        .map(|versions| format_conflict_warning(&versions[0].0.name, versions.len()))
        .collect()
}

/// Returns the latest text stored under `name`, including by untrusted signers.
pub(crate) fn read_untrusted_artifact(
    project: &Project,
    task: &TaskId,
    name: &str,
) -> Result<Option<String>> {
    let records = project.store.read_task_records(task)?;
    let latest = records.iter().rev().find_map(|record| match record.body() {
        Body::Artifact(artifact) if artifact.name == name => Some(artifact),
        _ => None,
    });
    latest.map(|artifact| project.store.read_artifact_text(artifact)).transpose()
}

fn parse_task_scope(task: &Task, text: &str) -> Result<Scope> {
    Scope::parse(text).map_err(|error| {
        Error::indeterminate(format!("the scope of task {}, {error}", task.id()))
            .with_source(error)
            .hint(format!("run `git harmonia edit scope --task {}`", task.id()))
    })
}

/// Parses the scope of `task`. The criteria and boundaries of conflicting versions are merged.
pub(crate) fn load_scope(project: &Project, task: &Task) -> Result<Scope> {
    let mut merged = Scope::default();
    for version in read_artifact_versions(project, task, SCOPE)? {
        let scope = parse_task_scope(task, &version)?;
        merged.criteria.extend(scope.criteria);
        merged.boundary.extend(scope.boundary);
    }
    Ok(merged)
}

/// Returns the criteria that were written on another machine and therefore need consent to run.
pub(crate) fn list_foreign_criteria(project: &Project, task: &Task) -> Result<Vec<String>> {
    let (mut foreign, mut own) = (Vec::new(), Vec::new());
    let is_effective = |id| task.effective_records().any(|record| record.id == id);
    // Editing a teammate's scope does not transfer authorship of its commands, so superseded
    // versions are scanned too.
    if task.records.iter().all(|record| record.trust == Trust::Own) {
        return Ok(foreign);
    }
    for record in &task.records {
        let Body::Artifact(artifact) = record.body() else { continue };
        let text = (artifact.name == SCOPE).then(|| project.store.read_artifact_text(artifact));
        let criteria = match text.map(|text| parse_task_scope(task, &text?)) {
            Some(Ok(scope)) => scope.criteria,
            Some(Err(error)) if is_effective(record.id) => return Err(error),
            _ => continue,
        };
        for criterion in criteria {
            if record.trust == Trust::Own && !foreign.contains(&criterion) {
                own.push(criterion);
            } else if !own.contains(&criterion) && !foreign.contains(&criterion) {
                foreign.push(criterion);
            }
        }
    }
    let current_criteria = load_scope(project, task)?.criteria;
    foreign.retain(|criterion| current_criteria.contains(criterion));
    Ok(foreign)
}

/// Returns the id of the record of the task's current `diff-summary`.
pub(crate) fn find_summary_id(task: &Task) -> Option<crate::model::ids::RecordId> {
    task.list_artifact_versions(DIFF_SUMMARY).iter().map(|(_, record)| record.id).max()
}
