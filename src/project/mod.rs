//! A repository with its trunk, records and policies: the context of every use case.

pub(crate) mod caller;
pub(crate) mod code_map;
pub(crate) mod commit_range;
pub(crate) mod diff;
pub(crate) mod file_patch;
pub(crate) mod gc;
pub(crate) mod overrides;
mod paths;
pub(crate) mod policies;
pub(crate) mod publish_state;
pub(crate) mod recent_trees;
pub(crate) mod revision;
pub(crate) mod secret_scan;
pub(crate) mod seen_criteria;
pub(crate) mod settings;
pub(crate) mod shared_run;
pub(crate) mod test_files;
pub(crate) mod test_modules;
pub(crate) mod trunk;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use crate::error::{Error, Result};
use crate::files;
use crate::git::Repo;
use crate::model::ids::{BlobId, CommitId, TreeId};
use crate::model::policy::{self, Policy};
use crate::store::Store;
use crate::trust::{SIGNERS_PATH, Signers};
use caller::Caller;
use policies::{Policies, parse_policy};
use settings::{HAS_LOCAL_POLICY, LOCAL, LOCAL_POLICY, TRUNK};
use trunk::Trunk;

/// An open project.
pub(crate) struct Project {
    /// The git repository.
    pub repo: Rc<Repo>,
    /// The record store, which trusts the signers listed on the trunk.
    pub store: Store,
    trunk: Result<Trunk>,
    policy_cache: RefCell<HashMap<BlobId, Rc<Policy>>>,
    unattended: Cell<bool>,
    caller: OnceCell<Caller>,
}

impl Project {
    /// Opens the project that contains `directory`. It need not be initialised or have a known
    /// trunk.
    pub(crate) fn open(directory: &Path) -> Result<Self> {
        let repo = Rc::new(Repo::discover(directory)?);
        let trunk = Trunk::load(&repo);
        Self::with_trunk(repo, trunk)
    }

    /// Opens a project with an explicit `trunk` instead of the configured one.
    pub(crate) fn with_trunk(repo: Rc<Repo>, trunk: Result<Trunk>) -> Result<Self> {
        let tip = trunk.as_ref().ok().and_then(|trunk| trunk.tip);
        let signers = Signers::parse(
            &repo.read_file(repo.read_tree_id(tip)?, SIGNERS_PATH)?.unwrap_or_default(),
        );
        let warnings = signers.describe_invalid_lines("on the trunk");
        let store = Store::new(Rc::clone(&repo), signers)?;
        warnings.into_iter().for_each(|warning| store.add_warning(warning));
        Ok(Self {
            repo,
            store,
            trunk,
            policy_cache: RefCell::default(),
            unattended: Cell::default(),
            caller: OnceCell::new(),
        })
    }

    /// Returns this project with its records attributed to `caller`.
    pub(crate) fn with_caller(self, caller: Caller) -> Self {
        Self { caller: caller.into(), ..self }
    }

    /// Returns who runs this process.
    pub(crate) fn caller(&self) -> &Caller {
        self.caller.get_or_init(|| Caller::detect(self.repo.common_dir(), self.repo.root().ok()))
    }

    /// Returns the trunk, or the error from resolving it.
    pub(crate) fn trunk(&self) -> Result<&Trunk> {
        self.trunk.as_ref().map_err(Clone::clone)
    }

    /// Returns whether `init` has run in this clone.
    pub(crate) fn is_initialised(&self) -> bool {
        self.repo.config_string(TRUNK).is_some()
    }

    /// Fails unless `init` has run in this clone.
    pub(crate) fn ensure_initialised(&self) -> Result<()> {
        let refusal = || {
            Error::refused("this clone is not set up for git-harmonia")
                .hint("run `git harmonia init`")
        };
        if self.is_initialised() { Ok(()) } else { Err(refusal()) }
    }

    /// Sets whether commands may run without consent, for this process only.
    pub(super) fn set_unattended(&self, unattended: bool) {
        self.unattended.set(unattended);
    }

    /// Returns whether gates run without consent, as requested by a CI job.
    pub(super) fn is_unattended(&self) -> bool {
        self.unattended.get()
    }

    /// Returns whether the clone was set up with `init --local` and publishes nothing.
    pub(crate) fn is_local(&self) -> bool {
        self.repo.config_bool(LOCAL) == Some(true)
    }

    /// Loads the policy of `init --local`, which takes precedence over any policy in a tree.
    fn load_local_policy(&self) -> Result<Option<Rc<Policy>>> {
        let path = self.repo.shared_file_path(LOCAL_POLICY);
        match files::read_optional(&path)? {
            Some(bytes) => parse_policy(&bytes, &path.to_string_lossy()).map(Some),
            None if self.repo.config_bool(HAS_LOCAL_POLICY) == Some(true) => {
                Err(self.build_missing_policy_error())
            }
            None => Ok(None),
        }
    }

    /// Returns the error for a clone whose `init --local` policy file is gone.
    pub(crate) fn build_missing_policy_error(&self) -> Error {
        let path = self.repo.shared_file_path(LOCAL_POLICY);
        Error::indeterminate(format!("the policy of `init --local` is missing: {}", path.display()))
            .hint(
                "restore that file, or have a person run `git harmonia init --local` for a new one",
            )
    }

    /// Loads the local policy, or else the policy in `tree`. `display_path` names it in errors.
    pub(crate) fn load_tree_policy(
        &self,
        tree: TreeId,
        display_path: &str,
    ) -> Result<Option<Rc<Policy>>> {
        if let Some(local) = self.load_local_policy()? {
            return Ok(Some(local));
        }
        let Some(entry) = self.repo.find_entry(tree, policy::PATH)? else { return Ok(None) };
        let blob = entry
            .blob_id()
            .ok_or_else(|| Error::indeterminate(format!("{display_path} is not a plain file")))?;
        if let Some(policy) = self.policy_cache.borrow().get(&blob) {
            return Ok(Some(Rc::clone(policy)));
        }
        let oversized = || vec![0; policy::MAX_FILE_BYTES + 1];
        let policy = parse_policy(
            &self
                .repo
                .read_blob_with_limit(blob, policy::MAX_FILE_BYTES as u64)?
                .unwrap_or_else(oversized),
            display_path,
        )?;
        self.policy_cache.borrow_mut().insert(blob, Rc::clone(&policy));
        Ok(Some(policy))
    }

    /// Loads the policy at the trunk commit `tip`.
    pub(crate) fn load_trunk_policy(&self, tip: Option<CommitId>) -> Result<Option<Rc<Policy>>> {
        self.load_tree_policy(
            self.repo.read_tree_id(tip)?,
            &format!("{} on the trunk", policy::PATH),
        )
    }

    /// Loads the policies that apply to `tree`. Returns `None` if neither `tree` nor `trunk` has
    /// one.
    pub(crate) fn load_policies(
        &self,
        tree: TreeId,
        trunk: Option<CommitId>,
    ) -> Result<Option<Policies>> {
        let (own, trunk) =
            match (self.load_tree_policy(tree, policy::PATH)?, self.load_trunk_policy(trunk)) {
                // A change that fixes an invalid trunk policy must remain pushable.
                (Some(own), Err(error)) => {
                    self.store.add_warning(format!(
                        "{error}; until that is fixed, every change needs an acceptance"
                    ));
                    (Some(own), Some(Rc::new(Policy::strictest())))
                }
                (own, trunk) => (own, trunk?),
            };
        if own.is_none() && trunk.is_none() && self.is_local() {
            return Err(self.build_missing_policy_error());
        }
        let resolved = own.clone().or(trunk.clone()).zip(trunk.or(own));
        Ok(resolved.map(|(own, trunk)| Policies { own, trunk }))
    }

    /// Loads the policy from the working tree on disk, or else from the trunk. Takes no snapshot.
    pub(crate) fn load_worktree_policy(&self) -> Result<Option<Rc<Policy>>> {
        if let Some(local) = self.load_local_policy()? {
            return Ok(Some(local));
        }
        match files::read_prefix(
            &self.repo.root()?.join(policy::PATH),
            policy::MAX_FILE_BYTES as u64 + 1,
        )? {
            Some(bytes) => parse_policy(&bytes, policy::PATH).map(Some),
            // A sparse checkout may leave the file out.
            None => match self
                .load_tree_policy(self.repo.read_tree_id(self.repo.read_head()?)?, policy::PATH)?
            {
                Some(committed) if self.repo.config_bool("core.sparseCheckout") == Some(true) => {
                    Ok(Some(committed))
                }
                _ => self.load_trunk_policy(self.trunk().ok().and_then(|trunk| trunk.tip)),
            },
        }
    }
}
