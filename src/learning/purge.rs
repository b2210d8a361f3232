//! Purging: removes a learning, an artifact or a remark that should not have been published.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Instant;

use bstr::ByteSlice;

use super::entry::make_unknown_id_error;
use super::{LearningEntry, LearningStore};
use crate::error::{Error, Result};
use crate::model::finding_record::to_task_digest;
use crate::model::ids::{RecordId, TaskId};
use crate::model::learning::{LearningId, Tier};
use crate::model::purge::{Purge, compute_artifact_digest};
use crate::model::record::{Body, Record};
use crate::model::task::Task;
use crate::model::task_record::Artifact;
use crate::project::Project;
use crate::publish::{SYNC_TIMEOUT, build_destination, list_sync_remotes, list_unnamed_urls};
use crate::store::{Destination, Store};
use crate::task::artifact::parse_artifact_name;
use crate::task::current::get_current_task_id;
use crate::task::lookup::resolve_task_id;
use crate::text;

/// The target name for the text of verdicts, rejections and waivers.
const REMARKS: &str = "remarks";
/// The minimum number of digits in an abbreviated record id.
const MIN_ID_PREFIX_LENGTH: usize = 7;

/// What the user asked to purge.
#[derive(Clone, Debug, Default)]
pub(crate) struct PurgeTarget {
    /// The id of a learning, a record or a task; an artifact's name; or `remarks`.
    pub name: String,
    /// The task that has the artifact or the remarks, if not the current one.
    pub task: Option<String>,
    /// The commit that has the remarks.
    pub rev: Option<String>,
    /// Whether to keep the current version and purge only earlier ones.
    pub earlier_only: bool,
}

/// The result of a purge.
#[derive(Debug)]
pub(crate) struct PurgeReport {
    /// Each remote, and whether it had any of the text.
    pub remotes: Vec<(String, Result<bool>)>,
    /// Whether other clones will hide the text, which requires a listed signer.
    pub is_trusted_by_other_clones: bool,
}

impl LearningStore<'_> {
    /// Removes the text of `target` from this clone, from its remotes and from the history of
    /// git-harmonia's refs there. The operation is idempotent.
    pub(crate) fn purge(&self, target: &PurgeTarget) -> Result<PurgeReport> {
        let is_global = self
            .find_by_id_prefix(&target.name)?
            .first()
            .is_some_and(|entry| entry.tier == Tier::Global)
            || target.name.parse().is_ok_and(|id| {
                self.list_purged_ids(Tier::Global).is_ok_and(|ids| ids.contains(&id))
            });
        let (tier, store, remotes) = match self.open_global_store()?.filter(|_| is_global) {
            Some(store) => {
                (Tier::Global, store, Vec::from_iter(Self::find_global_destination(store)))
            }
            None if self.project.is_none() => {
                return Err(make_unknown_id_error(&target.name));
            }
            None => (Tier::Project, &self.get_project()?.store, list_remotes(self.get_project()?)?),
        };
        let remotes = self.purge_everywhere(tier, store, &remotes, target);
        store.delete_temporary_refs()?;
        let remotes = remotes?;
        store.clear_derived_data()?;
        let keyring = store.keyring();
        let is_listed =
            keyring.own_key.as_ref().is_some_and(|key| keyring.signers.is_active_key(key));
        Ok(PurgeReport { remotes, is_trusted_by_other_clones: is_listed || tier == Tier::Global })
    }

    /// Purges `target` from `store` and from every ref prefix of `remotes`. Returns each remote's
    /// name and whether it had any of the text.
    fn purge_everywhere(
        &self,
        tier: Tier,
        store: &Store,
        remotes: &[Destination],
        target: &PurgeTarget,
    ) -> Result<Vec<(String, Result<bool>)>> {
        // Versions that exist only on a remote must be purged too.
        let fetched: Vec<_> = remotes
            .iter()
            .map(|remote| store.fetch_all_prefixes(remote, Instant::now() + SYNC_TIMEOUT))
            .collect();
        let purge = self.resolve_purge(tier, store, target)?;
        if purge.is_empty() {
            return Err(Error::refused(format!("there is nothing to purge under `{}`", text::escape_line(&target.name))).hint(
                "name a learning's or a task's id, an artifact with `--task ID`, or `remarks` with `--task ID` or `--rev REV`",
            ));
        }
        store.purge_locally(&purge)?;
        let purge_prefixes = |destinations: Vec<Destination>| {
            // A prefix that rejects the rewrite must not stop the others.
            let results: Vec<_> = destinations
                .iter()
                .map(|destination| store.purge_remotely(destination, Instant::now() + SYNC_TIMEOUT))
                .collect();
            results.into_iter().try_fold(false, |had_text, result| Ok(result? || had_text))
        };
        let results = fetched.into_iter().map(|destinations| destinations.and_then(purge_prefixes));
        Ok(remotes.iter().map(|remote| remote.name.clone()).zip(results).collect())
    }

    fn resolve_purge(&self, tier: Tier, store: &Store, target: &PurgeTarget) -> Result<Purge> {
        let name = target.name.trim().to_ascii_lowercase();
        let is_unqualified = target.task.is_none() && target.rev.is_none();
        if is_unqualified {
            let purged = store.load_trusted_purges()?.learnings;
            let already_purged_id = name.parse().ok().filter(|id| purged.contains(id));
            if let Some(id) =
                self.find_by_id_prefix(&name)?.first().map(LearningEntry::id).or(already_purged_id)
            {
                return build_learning_purge(store, tier, id, target.earlier_only);
            }
            if name.len() >= MIN_ID_PREFIX_LENGTH
                && name.bytes().all(|byte| byte.is_ascii_hexdigit())
            {
                return build_record_purge(store, &name);
            }
        }
        let project = self.get_project()?;
        if let Some(rev) = &target.rev {
            let note =
                store.read_note(project.repo.read_tree_id(project.repo.resolve_revision(rev)?)?)?;
            return build_remark_purge(store, if name == REMARKS { &note } else { &[] });
        }
        if let Some(task) =
            store.list_task_ids()?.iter().find(|id| is_unqualified && id.as_str() == name)
        {
            return build_task_purge(store, task, None, target.earlier_only);
        }
        let task = match &target.task {
            Some(task_query) => Some(resolve_task_id(project, task_query)?),
            None => get_current_task_id(&project.repo)?,
        };
        let name = parse_artifact_name(&name)?;
        task.map_or(Ok(Purge::default()), |task| {
            build_task_purge(store, &task, Some(&name), target.earlier_only)
        })
    }
}

/// Selects the artifact or the remarks called `name` in `task`, or all of its text if `name` is
/// `None`.
fn build_task_purge(
    store: &Store,
    task: &TaskId,
    name: Option<&str>,
    earlier_only: bool,
) -> Result<Purge> {
    let mut purge = Purge::default();
    if name.is_none_or(|name| name == REMARKS) && !earlier_only {
        let mut task_records = store.search_records(|line| line.contains_str(task.as_str()))?;
        task_records.retain(|record| record.task() == Some(task));
        let digest = to_task_digest(task);
        let mut finding_records =
            store.search_records(|line| line.contains_str(digest.as_str()))?;
        finding_records.retain(|record| matches!(record.body(), Body::Finding(_) | Body::Reply(_)));
        purge = build_remark_purge(store, &[task_records, finding_records].concat())?;
    }
    let current_task = if earlier_only { store.load_task(task)? } else { None };
    let retained_blobs: Vec<_> = current_task
        .iter()
        .flat_map(Task::list_artifacts)
        .map(|(version, _)| version.blob)
        .collect();
    let mut versions = Vec::new();
    for record in store.read_task_records(task)? {
        if let Body::Artifact(version) = record.body()
            && name.is_none_or(|name| name == version.name)
            && !retained_blobs.contains(&version.blob)
        {
            versions.push(version.clone());
        }
    }
    add_artifacts(store, &versions, &mut purge)?;
    Ok(purge)
}

/// Adds the artifact `versions` to `purge`, leaving identical text in other artifacts.
fn add_artifacts(store: &Store, versions: &[Artifact], purge: &mut Purge) -> Result<()> {
    let compute_digest = |version: &Artifact| {
        compute_artifact_digest(version.task.as_str(), &version.name, version.blob)
    };
    purge.artifacts.extend(versions.iter().map(compute_digest));
    let mut unshared_blobs: BTreeSet<_> = versions.iter().map(|version| version.blob).collect();
    let has_same_text =
        |line: &[u8]| versions.iter().any(|version| line.contains_str(&version.sha256));
    for record in store.search_records(has_same_text)? {
        if let Body::Artifact(other) = record.body()
            && !purge.artifacts.contains(&compute_digest(other))
        {
            unshared_blobs.remove(&other.blob);
        }
    }
    purge.texts.extend(unshared_blobs);
    Ok(())
}

/// Selects the remarks that are in `records` or refer to one of them, and every carried copy and
/// original of those remarks.
fn build_remark_purge(store: &Store, records: &[Rc<Record>]) -> Result<Purge> {
    let mut pending: Vec<_> = records
        .iter()
        .filter_map(|record| match record.body() {
            Body::Remark(remark) => Some((remark.tree, remark.subject)),
            _ => Some((record.tree()?, record.id)),
        })
        .collect();
    let copies = store.search_records(|line| line.contains_str("\"carries\""))?;
    let (mut visited, mut ids) = (BTreeSet::new(), BTreeSet::new());
    while let Some((tree, decision_id)) = pending.pop() {
        if !visited.insert(decision_id) {
            continue;
        }
        for copy in &copies {
            let Some((origin, copy_tree)) = copy.statement.carried_from.zip(copy.tree()) else {
                continue;
            };
            pending.extend((origin.record == decision_id).then_some((copy_tree, copy.id)));
            pending.extend((copy.id == decision_id).then_some((origin.tree, origin.record)));
        }
        let note = store.read_note(tree)?;
        let decision = note.iter().find(|record| record.id == decision_id);
        for record in &note {
            match record.body() {
                Body::Remark(remark) if remark.subject == decision_id => {
                    ids.extend([record.id, decision_id]);
                }
                Body::Reply(reply) if reply.finding == decision_id => {
                    pending.push((tree, record.id))
                }
                Body::Finding(reported) if record.id == decision_id => {
                    pending.extend(reported.verdict.map(|verdict| (tree, verdict)));
                }
                Body::Finding(_) | Body::Reply(_) => {}
                _ if decision.is_some_and(|decision| are_equivalent(decision, record)) => {
                    pending.push((tree, record.id));
                }
                _ => {}
            }
        }
    }
    Ok(Purge { records: ids.into_iter().collect(), ..Purge::default() })
}

/// Returns whether `left` and `right` are the same review decision, apart from redacted fields.
fn are_equivalent(left: &Record, right: &Record) -> bool {
    let [left, right] = [left, right].map(|record| {
        let body = record.body().redact(TaskId::clone);
        (
            &record.key,
            &record.statement.timestamp,
            body.and_then(|it| serde_json::to_string(&it).ok()),
        )
    });
    left == right && left.2.is_some()
}

/// Returns the default ref location of each push URL that may have this clone's records. There is
/// none after `init --local`.
fn list_remotes(project: &Project) -> Result<Vec<Destination>> {
    let mut destinations = Vec::new();
    for remote in list_sync_remotes(project).iter().filter(|_| !project.is_local()) {
        let urls = project.repo.list_push_urls(remote)?;
        destinations.extend(urls.iter().map(|url| build_destination(project, remote, url)));
    }
    for url in list_unnamed_urls(project).iter().filter(|_| !project.is_local()) {
        destinations.push(build_destination(project, url, url));
    }
    Ok(destinations)
}

fn build_learning_purge(
    store: &Store,
    tier: Tier,
    id: LearningId,
    earlier_only: bool,
) -> Result<Purge> {
    let history = store.load_learning_history(id)?;
    let current_versions = if earlier_only { history.list_versions(true) } else { Vec::new() };
    let mut purge =
        Purge { learnings: Vec::from_iter((!earlier_only).then_some(id)), ..Purge::default() };
    for record in &history.records {
        let Body::Learning(version) = record.body() else { continue };
        if current_versions.iter().any(|(retained, _)| retained.content == version.content) {
            continue;
        }
        // An amended text would get a different id if it were remembered or imported again.
        let content_id = version.content.compute_id(tier);
        if earlier_only {
            purge.records.push(record.id);
            purge.texts.push(store.repo().compute_blob_id(version.to_markdown().as_bytes())?);
        } else if record.is_trusted() && !purge.learnings.contains(&content_id) {
            purge.learnings.push(content_id);
        }
    }
    Ok(purge)
}

/// Selects the text of the record whose id starts with `prefix`: a remark, the remark on a review
/// decision, or an artifact.
fn build_record_purge(store: &Store, prefix: &str) -> Result<Purge> {
    let matches_prefix = |id: &RecordId| id.to_string().starts_with(prefix);
    let matching_records =
        store.search_records(|line| matches_prefix(&RecordId::from_line(line)))?;
    if matching_records.len() > 1 {
        return Err(Error::usage(format!(
            "`{prefix}` starts the ids of {} records",
            matching_records.len()
        ))
        .hint("give more digits"));
    }
    let mut purge = build_remark_purge(store, &matching_records)?;
    match matching_records.first().map(|record| record.body()) {
        Some(Body::Artifact(version)) => {
            add_artifacts(store, std::slice::from_ref(version), &mut purge)?
        }
        Some(_) => {}
        // Already purged locally, but a remote that was unreachable may still have it.
        None => purge
            .records
            .extend(store.load_trusted_purges()?.records.into_iter().filter(matches_prefix)),
    }
    Ok(purge)
}
