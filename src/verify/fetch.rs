//! Fetches what verification needs: the head, the trunk, the history between them and the evidence.

use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::forge::{CiEvent, is_ci};
use super::{NetworkMode, VerifyRequest};
use crate::error::{Error, Result};
use crate::git::{FetchDepth, Repo};
use crate::model::ids::CommitId;
use crate::project::Project;
use crate::project::commit_range::CommitRange;
use crate::project::trunk::{Trunk, find_main_remote};
use crate::publish::list_sync_remotes;
use crate::setup::trunk::{TrunkDetection, TrunkSelection, detect_trunk_at_depth};
use crate::store::Destination;

/// The pseudo-remote names for data fetched from repositories that are not configured remotes. They
/// cannot collide with a real remote name.
const FORK_REMOTE_NAME: &str = "@fork";
const TARGET_REMOTE_NAME: &str = "@target";

/// The timeout of one fetch. It only ends a hung job, since a large repository can take minutes.
const FETCH_TIMEOUT: Duration = Duration::from_mins(20);
/// The number of commits by which each successive fetch deepens a shallow clone.
const DEEPEN_STEPS: [u32; 8] = [2, 4, 12, 32, 96, 256, 1024, 4096];

fn compute_deadline() -> Instant {
    Instant::now() + FETCH_TIMEOUT
}

/// Returns the depth for fetching a commit that may be unrelated to those that `repo` has. The
/// default depth would give a shallow clone that commit's whole history.
fn select_initial_depth(repo: &Repo) -> FetchDepth {
    if repo.is_shallow() { FetchDepth::Tip } else { FetchDepth::Default }
}

/// A clone that has what verification needs.
pub(super) struct FetchedProject {
    /// The project, with the trunk to verify against.
    pub project: Project,
    /// The commit to verify.
    pub head: CommitId,
    /// Why the evidence of the head's fork could not be fetched.
    pub fork_error: Option<Error>,
}

/// Opens the clone that contains `directory`, and fetches what `request` needs and allows.
pub(super) fn open_project(
    directory: &Path,
    request: &VerifyRequest,
    event: Option<&CiEvent>,
) -> Result<FetchedProject> {
    let repo = Repo::discover(directory)?;
    let fetch_all =
        request.network == NetworkMode::Fetch || request.network == NetworkMode::Auto && is_ci();
    let remote = find_main_remote(&repo).filter(|_| fetch_all);
    let fork = event.and_then(|event| event.fork_url.as_deref());
    let sources: Vec<_> = remote.as_deref().into_iter().chain(fork.filter(|_| fetch_all)).collect();

    let head = match (&request.rev, event.and_then(|event| event.head)) {
        (None, Some(head)) if repo.has_object(head.0) => head,
        (None, Some(head)) => {
            fetch_from_any(&repo, &sources, head, select_initial_depth(&repo)).map(|()| head)?
        }
        (None, None)
            if let Some(number) = event.and_then(|event| event.queued_pull_request)
                && let Some(remote) = &remote =>
        {
            fetch_queued_head(&repo, remote, number)?
        }
        (rev, _) => repo.resolve_revision(rev.as_deref().unwrap_or("HEAD"))?,
    };
    let target = event.and_then(|event| event.target_url.as_deref()).filter(|_| fetch_all);
    let trunk = resolve_trunk(&repo, request, event, remote.as_deref(), target)?;
    for depth in DEEPEN_STEPS.map(FetchDepth::Deepen).into_iter().chain([FetchDepth::Unshallow]) {
        if sources.is_empty()
            || ensure_history_complete(&Repo::discover(directory)?, head, trunk.tip).is_ok()
        {
            break;
        }
        fetch_from_any(&repo, &sources, head, depth)?;
        let deepened_repo = Repo::discover(directory)?;
        if let Some(tip) = trunk.tip
            && ensure_history_complete(&deepened_repo, head, trunk.tip).is_err()
        {
            fetch_from_any(&repo, &[target.unwrap_or(sources[0])], tip, depth)?;
        }
    }

    // Opened again, since a fetch changes what is shallow and which packs there are.
    let project = Project::with_trunk(Rc::new(Repo::discover(directory)?), Ok(trunk))?;
    ensure_history_complete(&project.repo, head, project.trunk()?.tip)?;
    let mut fork_error = None;
    if fetch_all || request.network == NetworkMode::Auto && !project.is_initialised() {
        fetch_evidence(&project, fetch_all, target)?;
        fork_error = fork.and_then(|url| {
            let fork = make_destination(url, FORK_REMOTE_NAME);
            project.store.fetch_records(&fork, compute_deadline()).err()
        });
    }
    Ok(FetchedProject { project, head, fork_error })
}

/// Fetches the head of the pull request `number`, which is in a merge queue.
fn fetch_queued_head(repo: &Repo, remote: &str, number: u64) -> Result<CommitId> {
    let name = format!("refs/remotes/pull/{number}/head");
    let refspec = format!("+refs/pull/{number}/head:{name}");
    repo.fetch_code(remote, &refspec, select_initial_depth(repo), compute_deadline())?;
    repo.resolve_revision(&name)
}

fn fetch_from_any(
    repo: &Repo,
    sources: &[&str],
    commit: CommitId,
    depth: FetchDepth,
) -> Result<()> {
    let mut fetched = Err(Error::indeterminate(format!("commit {commit} is not in this clone"))
        .hint("run `git fetch`"));
    for source in sources {
        fetched = fetched
            .or_else(|_| repo.fetch_code(source, &commit.to_string(), depth, compute_deadline()));
    }
    fetched
}

fn resolve_trunk(
    repo: &Repo,
    request: &VerifyRequest,
    event: Option<&CiEvent>,
    remote: Option<&str>,
    target: Option<&str>,
) -> Result<Trunk> {
    let fetch_branch = |source: &str, name: &str, branch: &str| {
        let tracking_ref = format!("refs/remotes/{name}/{branch}");
        let depth = match repo.find_ref_target(&tracking_ref)? {
            Some(_) => FetchDepth::Default,
            None => select_initial_depth(repo),
        };
        let refspec = format!("+refs/heads/{branch}:{tracking_ref}");
        repo.fetch_code(source, &refspec, depth, compute_deadline())?;
        Trunk::from_branch(repo, Some(name.into()), branch)
    };
    match (&request.base, event.and_then(|event| event.target_branch.as_deref()), remote) {
        (Some(base), _, _) => Trunk::from_revision(repo, base).or_else(|not_found_error| {
            let remote = remote.ok_or(not_found_error.clone())?;
            match base.parse() {
                Ok(id) => fetch_from_any(repo, &[remote], id, select_initial_depth(repo))
                    .and_then(|()| Trunk::from_revision(repo, base)),
                Err(_) => fetch_branch(remote, remote, base.trim_prefix(&format!("{remote}/"))),
            }
            .map_err(|error| not_found_error.with_source(error))
        }),
        (None, Some(branch), Some(remote)) => match target {
            Some(url) => fetch_branch(url, TARGET_REMOTE_NAME, branch),
            None => fetch_branch(remote, remote, branch),
        },
        (None, Some(branch), None) => {
            let local_trunk = Trunk::from_branch(repo, find_main_remote(repo), branch)?;
            let not_found_error = || {
                Error::indeterminate(format!("{} is not in this clone", local_trunk.name()))
                    .hint("run `git fetch`")
            };
            local_trunk.tip.ok_or_else(not_found_error).map(|_| local_trunk.clone())
        }
        (None, None, None) => Trunk::load(repo),
        // A single-branch clone may mistake its branch for the default, so the remote is queried.
        (None, None, Some(_)) => match detect_trunk_at_depth(repo, select_initial_depth(repo))? {
            TrunkDetection::Unique(TrunkSelection {
                trunk: Trunk { remote: Some(remote), branch, tip: Some(_) },
                ..
            }) => fetch_branch(&remote, &remote, &branch),
            _ => Trunk::load(repo),
        },
    }
}

/// Fails if a shallow clone lacks the merge base or commits of the change, which may have a
/// rejection.
fn ensure_history_complete(repo: &Repo, head: CommitId, trunk: Option<CommitId>) -> Result<()> {
    let shallow_boundary = repo.list_shallow_boundary()?;
    if shallow_boundary.is_empty()
        || CommitRange::compute(repo, &[head], trunk)?
            .commits
            .iter()
            .all(|commit| !shallow_boundary.contains(&commit.id))
    {
        return Ok(());
    }
    Err(Error::indeterminate("this shallow clone hides some of the change's commits")
        .hint("run `git fetch --unshallow`"))
}

fn make_destination(url: &str, name: &str) -> Destination {
    Destination { address: url.into(), ..Destination::from_remote(name) }
}

/// Fetches the evidence. Stale evidence may lack a veto, so if `is_required` is set, a failed fetch
/// is an indeterminate error.
fn fetch_evidence(project: &Project, is_required: bool, target: Option<&str>) -> Result<()> {
    let remotes =
        list_sync_remotes(project).into_iter().map(|remote| Destination::from_remote(&remote));
    for source in remotes.chain(target.map(|url| make_destination(url, TARGET_REMOTE_NAME))) {
        match project.store.fetch_records(&source, compute_deadline()) {
            Err(error) if is_required => {
                return Err(
                    error.hint("give the job read access to the repository, and run it again")
                );
            }
            fetched => fetched.unwrap_or_else(|error| project.store.add_warning(error.message)),
        }
    }
    Ok(())
}
