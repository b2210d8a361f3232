//! Selects the trunk. Unlike later commands, this may query the remote.

use std::time::Instant;

use crate::error::{Error, Result};
use crate::git::{FetchDepth, RemoteBranches, Repo};
use crate::project::settings::{PINNED, TRUNK};
use crate::project::trunk::{Trunk, find_main_remote, list_remote_branches};
use crate::publish::SYNC_TIMEOUT;
use crate::text;

const DEFAULT_BRANCH_NAMES: [&str; 2] = ["main", "master"];

/// The trunk that `init` will store.
pub(crate) struct TrunkSelection {
    /// The trunk.
    pub trunk: Trunk,
    /// Whether the user specified it explicitly, so that a later `init` keeps it.
    pub pinned: bool,
    /// The error from querying its remote, if that was attempted and failed.
    pub unreachable: Option<Error>,
}

/// The result of trunk detection.
pub(crate) enum TrunkDetection {
    /// Exactly one branch qualifies.
    Unique(TrunkSelection),
    /// The user must select one of these branches.
    Ambiguous(Vec<String>),
}

/// The branches of a remote, or the local ones.
struct BranchListing {
    remote: Option<String>,
    branches: RemoteBranches,
    unreachable: Option<Error>,
}

impl BranchListing {
    fn load(repo: &Repo, remote: Option<String>) -> Result<Self> {
        let short_name = |(name, _): (String, _)| name.replacen("refs/heads/", "", 1);
        let (known_refs, unreachable) = match &remote {
            None => (repo.list_refs("refs/heads/")?, None),
            Some(name) => match repo.list_remote_branches(name, Instant::now() + SYNC_TIMEOUT) {
                Ok(branches) => return Ok(Self { remote, branches, unreachable: None }),
                Err(error) => (list_remote_branches(repo, name)?, Some(error)),
            },
        };
        let names = known_refs.into_iter().map(short_name).filter(|name| name != "HEAD").collect();
        Ok(Self { remote, branches: RemoteBranches { default: None, names }, unreachable })
    }

    fn has_branch(&self, branch: &str) -> bool {
        self.branches.names.iter().any(|name| name == branch)
    }

    fn find_default_branch(&self) -> Option<String> {
        let mut conventional_names =
            DEFAULT_BRANCH_NAMES.into_iter().filter(|name| self.has_branch(name));
        let only_match = conventional_names.next().filter(|_| conventional_names.next().is_none());
        self.branches.default.clone().or(only_match.map(str::to_owned))
    }

    fn list_qualified_names(&self) -> Vec<String> {
        let prefix = self.remote.as_ref().map_or_default(|remote| format!("{remote}/"));
        let mut names = self.branches.names.clone();
        names.sort_by_key(|name| !DEFAULT_BRANCH_NAMES.contains(&name.as_str()));
        names.into_iter().map(|name| format!("{prefix}{name}")).collect()
    }

    /// Selects `branch`, and fetches it if this clone has no ref for it: only its tip if `depth` is
    /// `FetchDepth::Tip`.
    fn select_branch(
        self,
        repo: &Repo,
        branch: &str,
        pinned: bool,
        depth: FetchDepth,
    ) -> Result<TrunkSelection> {
        let mut trunk = Trunk::from_branch(repo, self.remote.clone(), branch)?;
        if let (Some(remote), None, true) = (&self.remote, trunk.tip, self.has_branch(branch)) {
            let fetch_args =
                ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc"];
            let depth_arg = matches!(depth, FetchDepth::Tip).then_some("--depth=1");
            let remaining_args = ["--no-recurse-submodules", "--", remote, &format_refspec(&trunk)];
            repo.run_git(
                &[&fetch_args[..], depth_arg.as_slice(), &remaining_args].concat(),
                &format!("fetch {}", trunk.name()),
            )?;
            trunk = Trunk::from_branch(repo, self.remote, branch)?;
        }
        Ok(TrunkSelection { trunk, pinned, unreachable: self.unreachable })
    }
}

/// Returns the refspec that fetches `trunk`.
pub(super) fn format_refspec(trunk: &Trunk) -> String {
    format!("+refs/heads/{}:{}", trunk.branch, trunk.ref_name())
}

/// Returns the trunk that an earlier `init` stored if it is still valid, otherwise the default
/// branch.
pub(crate) fn detect_trunk(repo: &Repo) -> Result<TrunkDetection> {
    detect_trunk_at_depth(repo, FetchDepth::Default)
}

/// Detects the trunk as `detect_trunk` does, and fetches a missing one at `depth`.
pub(crate) fn detect_trunk_at_depth(repo: &Repo, depth: FetchDepth) -> Result<TrunkDetection> {
    let remote = find_main_remote(repo);
    let pinned = repo.config_bool(PINNED) == Some(true);
    let stored_trunk = repo.config_string(TRUNK).and_then(|_| Trunk::load(repo).ok());
    let stored_trunk = stored_trunk.filter(|trunk| pinned || trunk.remote == remote);
    let unique = |trunk, pinned| {
        Ok(TrunkDetection::Unique(TrunkSelection { trunk, pinned, unreachable: None }))
    };
    if let Some(trunk) = stored_trunk.clone().filter(|trunk| trunk.tip.is_some()) {
        return unique(trunk, pinned);
    }
    if let Some(trunk) = stored_trunk.as_ref().filter(|_| pinned) {
        let listing = BranchListing::load(repo, trunk.remote.clone())?;
        return listing.select_branch(repo, &trunk.branch, true, depth).map(TrunkDetection::Unique);
    }
    let remote_head = remote.as_ref().map(|name| format!("refs/remotes/{name}/HEAD"));
    if remote_head.map(|head| repo.find_ref_target(&head)).transpose()?.flatten().is_some()
        && let Some(trunk) = Trunk::detect(repo)?
    {
        return unique(trunk, false);
    }

    let listing = BranchListing::load(repo, remote)?;
    let mut branch = listing.find_default_branch().or(stored_trunk.map(|trunk| trunk.branch));
    let only_local = listing.remote.is_none() && listing.branches.names.len() == 1;
    if branch.is_none() && (listing.branches.names.is_empty() || only_local) {
        // Nothing is published yet, so the trunk is whatever will be pushed first.
        branch =
            BranchListing::load(repo, None)?.find_default_branch().or(repo.read_current_branch()?);
    }
    match branch {
        Some(branch) => {
            listing.select_branch(repo, &branch, false, depth).map(TrunkDetection::Unique)
        }
        None => Ok(TrunkDetection::Ambiguous(listing.list_qualified_names())),
    }
}

/// Resolves `name`, given as `REMOTE/BRANCH` or as a branch of the main remote, to a trunk.
pub(crate) fn resolve_trunk_name(repo: &Repo, name: &str) -> Result<TrunkSelection> {
    let name = name.trim();
    let name =
        name.strip_prefix("refs/remotes/").or(name.strip_prefix("refs/heads/")).unwrap_or(name);
    let not_a_branch =
        || format!("the trunk cannot be `{}`: there is no such branch", text::escape_line(name));
    if repo.run_git(&["check-ref-format", &format!("refs/heads/{name}")], "check a name").is_err() {
        return Err(Error::usage(not_a_branch()).hint("name it as in `--trunk origin/main`"));
    }
    let (remote, branch) = match Trunk::from_ref_name(repo, &format!("refs/remotes/{name}"))? {
        Some(trunk) if trunk.tip.is_some() && trunk.branch != "HEAD" => {
            return Ok(TrunkSelection { trunk, pinned: true, unreachable: None });
        }
        Some(trunk) => (trunk.remote, trunk.branch),
        None => (find_main_remote(repo), name.to_owned()),
    };
    let listing = BranchListing::load(repo, remote)?;
    let exists_locally = BranchListing::load(repo, None)?.has_branch(&branch)
        || repo.read_current_branch()?.as_ref() == Some(&branch);
    // Treating a misspelled name as an unpushed branch would hide the real trunk's policy.
    let unborn = listing.find_default_branch().is_none() && exists_locally
        || listing.branches.names.is_empty() && !branch.contains('/');
    if listing.has_branch(&branch) || unborn {
        return listing.select_branch(repo, &branch, true, FetchDepth::Default);
    }
    Err(listing.unreachable.clone().unwrap_or_else(|| {
        let branch_names = listing.list_qualified_names();
        let hint = format!("choose one of {}", text::join_truncated(&branch_names, 5));
        Error::usage(not_a_branch()).hint(if branch_names.is_empty() {
            "check `git remote`".into()
        } else {
            hint
        })
    }))
}
