//! Publishes records to remotes, during a push and during `sync`.

mod baseline;
mod candidates;
mod destinations;
mod failures;
mod findings;
mod history;
mod notes;
mod pushed_work;
mod selection;
mod tasks;

pub(crate) use destinations::{
    build_destination, find_remote_by_url, list_primary_remotes, list_sync_remotes,
    list_unnamed_urls, resolve_destination,
};
pub(crate) use failures::{build_pending_error, build_rejection_error, build_unapproved_error};
pub(crate) use selection::PublishSelection;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use crate::error::Result;
use crate::model::ids::CommitId;
use crate::model::record::Body;
use crate::project::Project;
use crate::project::publish_state::{
    get_published_tips, list_pending_destinations, record_publish_result,
};
use crate::project::settings::LEARNINGS_REMOTE;
use crate::project::trunk::{exclude_record_branches, list_remote_branches};
use crate::store::{Destination, Edit, PublishOutcome};
use crate::text;

/// The maximum time for which publishing may delay a push.
pub(crate) const PUSH_TIMEOUT: Duration = Duration::from_secs(10);
/// How long `sync` and `init` wait for one remote.
pub(crate) const SYNC_TIMEOUT: Duration = Duration::from_secs(120);
/// Limits on the commits that a push searches for work that reached the remote without its
/// evidence.
const MAX_NEW_COMMITS: usize = 64;
const MAX_RECENT_COMMITS: usize = 2000;

/// Returns whether `remote` receives the project's learnings, given the `approved_urls`.
///
/// By default only `origin` does, or a remote that has every approved URL.
pub(crate) fn receives_learnings(
    project: &Project,
    remote: &str,
    approved_urls: &[String],
) -> Result<bool> {
    let configured_remotes = project.repo.config_strings(LEARNINGS_REMOTE);
    if !configured_remotes.is_empty() {
        return Ok(configured_remotes.iter().any(|name| name == remote));
    }
    let is_configured = project.repo.list_remotes().iter().any(|name| name == remote);
    Ok(remote == "origin"
        || is_configured && {
            let urls = project.repo.list_push_urls(remote)?;
            approved_urls.iter().all(|url| urls.contains(url))
        })
}

/// How much of the remote's history to search for work whose evidence it lacks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SearchDepth {
    /// The commits added since the last push, if that push published successfully.
    New,
    /// The remote's recent history.
    Recent,
    /// The remote's entire history.
    All,
}

/// Publishes `selection` and any other unpublished records to `remote`. `pushed_tips` are the
/// commits being pushed.
pub(crate) fn publish_records(
    project: &Project,
    remote: &str,
    destination: &Destination,
    mut selection: PublishSelection,
    pushed_tips: &[CommitId],
    search: SearchDepth,
) -> Result<PublishOutcome> {
    let deadline =
        Instant::now() + if search == SearchDepth::All { SYNC_TIMEOUT } else { PUSH_TIMEOUT };
    let mut tips: BTreeSet<_> =
        list_remote_branches(&project.repo, remote)?.into_iter().map(|(_, tip)| tip).collect();
    let published = (|| {
        match get_published_tips(project, &destination.name).filter(|_| search == SearchDepth::New)
        {
            Some(published_tips) => selection.add_history(
                project,
                &tips.difference(&published_tips).copied().collect::<Vec<_>>(),
                MAX_NEW_COMMITS,
            )?,
            None => {
                let depth = (search != SearchDepth::All).then_some(MAX_RECENT_COMMITS);
                selection.add_unpublished(project, remote, destination, depth)?;
            }
        }
        project.store.publish_records(destination, deadline, &|| {
            selection.build_batch(project, remote, destination)
        })
    })();
    tips.extend(pushed_tips);
    record_publish_result(
        project,
        &destination.name,
        matches!(published, Ok(PublishOutcome::UpToDate | PublishOutcome::Updated(_)))
            .then_some(tips),
    );
    published
}

/// Returns whether the last publication to `destination` failed, or it lacks a review decision or a
/// task that it should have.
///
/// Other records routinely wait for the next push, as when a task closes automatically.
pub(crate) fn has_unpublished(
    project: &Project,
    remote: &str,
    destination: &Destination,
) -> Result<bool> {
    let mut selection = PublishSelection::default();
    selection.add_unpublished(project, remote, destination, None)?;
    let mut batch = selection.build_batch(project, remote, destination)?;
    let is_significant = |line: &Vec<u8>| {
        let record = project.store.keyring().verify_line(line);
        record.is_ok_and(|record| {
            record.reviewed_change().is_some()
                || matches!(record.body(), Body::Task(_) | Body::Finding(_))
        })
    };
    for edits in batch.values_mut() {
        edits.0.retain(|_, edit| match edit {
            Edit::Add(lines) => {
                lines.retain(is_significant);
                true
            }
            Edit::Put(_) | Edit::Remove => false,
        });
    }
    Ok(list_pending_destinations(project).contains(&destination.name)
        || project.store.has_unpublished(destination, &batch)?)
}

/// The result of `sync` for one remote.
pub(crate) struct SyncResult {
    /// The remote's name, or its URL without credentials if it has no name.
    pub remote: String,
    /// The result of publishing to each approved URL; empty if there is none.
    pub published: Result<Vec<PublishOutcome>>,
    /// Whether the remote has a push URL that is not approved.
    pub has_unapproved_url: bool,
}

/// Fetches from `remote`, then publishes to each of its approved `destinations`.
fn sync_remote(
    project: &Project,
    remote: &str,
    destinations: &[Destination],
    selection: &PublishSelection,
) -> Result<Vec<PublishOutcome>> {
    project
        .store
        .fetch_records(&Destination::from_remote(remote), Instant::now() + SYNC_TIMEOUT)?;
    let publish = |destination: &Destination| {
        if destination.name != remote {
            project.store.fetch_records(destination, Instant::now() + SYNC_TIMEOUT)?;
        }
        publish_records(project, remote, destination, selection.clone(), &[], SearchDepth::All)
    };
    destinations.iter().map(publish).collect()
}

/// Publishes to a `destination` that no remote names. It has no remote-tracking branches, so it is
/// asked which work it has.
fn sync_url(project: &Project, destination: &Destination) -> Result<Vec<PublishOutcome>> {
    let (repo, deadline) = (&project.repo, Instant::now() + SYNC_TIMEOUT);
    project.store.fetch_records(destination, deadline)?;
    let branches = repo.list_remote_tips(&destination.address, deadline)?;
    let (names, mut tips): (_, Vec<_>) =
        exclude_record_branches(repo, branches).into_iter().unzip();
    tips.retain(|tip| repo.has_object(tip.0));
    let mut selection = PublishSelection::default();
    selection.pushed_refs = names;
    selection.add_history(project, &tips, MAX_RECENT_COMMITS)?;
    let name = &destination.name;
    Ok(vec![publish_records(project, name, destination, selection, &tips, SearchDepth::All)?])
}

/// Fetches state from each remote, then publishes `selection` and any other unpublished records.
/// A URL that no remote names is contacted only while its evidence is pending.
pub(crate) fn sync_remotes(project: &Project, selection: &PublishSelection) -> Vec<SyncResult> {
    let (mut results, primary_remotes) = (Vec::new(), list_primary_remotes(project));
    let empty_selection = PublishSelection::default();
    for remote in list_sync_remotes(project) {
        // An unfinished task is handed over to the team, and not to every fork.
        let selection =
            if primary_remotes.contains(&remote) { selection } else { &empty_selection };
        let mut has_unapproved_url = false;
        let published = project.repo.list_push_urls(&remote).and_then(|urls| {
            let resolve = |url: &String| resolve_destination(project, &remote, url);
            let destinations: Vec<_> = urls.iter().filter_map(resolve).collect();
            has_unapproved_url = destinations.len() < urls.len();
            sync_remote(project, &remote, &destinations, selection)
        });
        results.push(SyncResult { remote, published, has_unapproved_url });
    }
    let pending = list_pending_destinations(project);
    for url in list_unnamed_urls(project) {
        let destination = resolve_destination(project, &url, &url);
        if let Some(destination) = destination.filter(|candidate| pending.contains(&candidate.name))
        {
            let (remote, published) = (text::redact_url(&url), sync_url(project, &destination));
            results.push(SyncResult { remote, published, has_unapproved_url: false });
        }
    }
    project.store.rebuild_notes_view();
    project.store.warm_index();
    results
}
