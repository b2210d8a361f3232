//! Attributes commits, by the cheapest method that succeeds.

mod exact;
mod rebuilt;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use super::chain::ChainFinder;
use super::descendants::Descendants;
use super::location::{Location, Provenance};
use super::patch::Patch;
use crate::error::Result;
use crate::files::cache::CacheFile;
use crate::git::Commit;
use crate::model::ids::{Change, CommitId, TaskId};
use crate::model::policy;
use crate::model::record::Body;
use crate::model::task::Task;
use crate::project::Project;
use crate::store::ChangeIndex;

/// For each searched commit, the result, and a checksum of the inputs of the search. A trusted
/// result stays valid when the inputs change.
type SearchResults = HashMap<CommitId, (Option<Location>, u32)>;

/// The commits of a project, with the evidence that refers to them.
pub(crate) struct History<'p> {
    pub(super) project: &'p Project,
    tips: Vec<CommitId>,
    shallow_boundary: Vec<CommitId>,
    chains: ChainFinder<'p>,
    descendants: RefCell<Descendants<'p>>,
    index: OnceCell<ChangeIndex>,
    cache: CacheFile,
    results: OnceCell<RefCell<SearchResults>>,
    has_new_results: Cell<bool>,
}

impl Drop for History<'_> {
    fn drop(&mut self) {
        if let Some(results) = self.results.get().filter(|_| self.has_new_results.get()) {
            self.cache.save_value(&*results.borrow());
        }
    }
}

impl<'p> History<'p> {
    /// Opens the history of the trunk, HEAD and `extra_tips`.
    pub(crate) fn new(project: &'p Project, extra_tips: &[CommitId]) -> Result<Self> {
        let (repo, trunk_tip) = (&*project.repo, project.trunk().ok().and_then(|trunk| trunk.tip));
        let tips = [trunk_tip.as_slice(), repo.read_head()?.as_slice(), extra_tips].concat();
        Ok(Self {
            project,
            shallow_boundary: repo.list_shallow_boundary()?,
            chains: ChainFinder::new(&project.store),
            descendants: RefCell::new(Descendants::new(repo, tips.clone())),
            tips,
            index: OnceCell::new(),
            cache: project.store.open_cache("provenance", ""),
            results: OnceCell::new(),
            has_new_results: Cell::new(false),
        })
    }

    /// Loads task `id`. Returns `None` if it is unpublished or untrusted.
    pub(crate) fn load_task(&self, id: &TaskId) -> Result<Option<Rc<Task>>> {
        self.chains.load_task(id)
    }

    /// Returns the index of the reviewed changes, which is loaded on first use.
    pub(crate) fn load_index(&self) -> Result<&ChangeIndex> {
        if let Some(index) = self.index.get() {
            return Ok(index);
        }
        let index = self.project.store.load_change_index()?;
        Ok(self.index.get_or_init(|| index))
    }

    /// Returns whether this shallow clone lacks the parents of `commit`.
    pub(super) fn is_shallow_boundary(&self, commit: CommitId) -> bool {
        self.shallow_boundary.contains(&commit)
    }

    /// Returns the reviewed changes that the commit `id` is part of.
    pub(crate) fn attribute_commit(&self, id: CommitId) -> Result<Option<Provenance>> {
        let (repo, commit) = (&self.project.repo, &self.project.repo.read_commit(id)?);
        if self.is_shallow_boundary(id) {
            return Ok(None);
        }
        let own = self.validate_location(commit, self.locate_own_tree(commit)?)?;
        // A commit without a policy predates every task.
        if own.as_ref().is_some_and(Provenance::is_trusted)
            || !self.project.is_local() && repo.find_entry(commit.tree, policy::PATH)?.is_none()
        {
            return Ok(own);
        }
        let compute_checksum = || -> Result<u32> {
            let inputs = (self.load_index()?.entry_count(), &self.tips, &self.shallow_boundary);
            Ok(crc32fast::hash(format!("{inputs:?}").as_bytes()))
        };
        let results =
            self.results.get_or_init(|| RefCell::new(self.cache.load_value().unwrap_or_default()));
        let cached = results.borrow().get(&id).copied();
        if let Some((location, checksum)) = cached {
            let provenance = self.validate_location(commit, location)?;
            if provenance.as_ref().is_some_and(Provenance::is_trusted)
                || provenance.is_some() == location.is_some() && checksum == compute_checksum()?
            {
                return Ok(provenance);
            }
        }
        let provenance = self.search_commit(commit, own)?;
        let location = provenance.as_ref().map(|provenance| provenance.location);
        results.borrow_mut().insert(id, (location, compute_checksum()?));
        self.has_new_results.set(true);
        Ok(provenance)
    }

    /// Returns the first trusted result of any method, or else `fallback` or the first untrusted one.
    fn search_commit(
        &self,
        commit: &Commit,
        mut fallback: Option<Provenance>,
    ) -> Result<Option<Provenance>> {
        for locate in [Self::locate_descendant_tree, Self::locate_digest, Self::locate_rebuilt_tree]
        {
            match self.validate_location(commit, locate(self, commit)?)? {
                Some(provenance) if provenance.is_trusted() => return Ok(Some(provenance)),
                untrusted => fallback = fallback.or(untrusted),
            }
        }
        Ok(fallback)
    }

    /// Returns the changes of `location`, unless their records are gone, or their tasks began after
    /// `commit` and only repeated it.
    fn validate_location(
        &self,
        commit: &Commit,
        location: Option<Location>,
    ) -> Result<Option<Provenance>> {
        let repo = &self.project.repo;
        let Some(location) = location.filter(|it| repo.has_object(it.last_commit.0)) else {
            return Ok(None);
        };
        let Some(changes) = self.chains.find_span_chain(location.reviewed)? else {
            return Ok(None);
        };
        let task = changes[0].task.as_ref().map(|id| self.load_task(id)).transpose()?.flatten();
        // A task's base moves back when an earlier commit loses its approval. Its tree then differs.
        if let Some(base) = task.and_then(|task| task.started.base)
            && Some(base) != location.base_commit
            && repo.has_object(base.0)
            && repo.read_tree_id(base)? == location.reviewed.base
            && repo.has_ancestor(base, commit.id)?
        {
            return Ok(None);
        }
        Ok(Some(Provenance { location, changes }))
    }

    /// Finds the one pushed patch that has the digest of the diff from the first parent to `commit`.
    fn locate_digest(&self, commit: &Commit) -> Result<Option<Location>> {
        let (repo, base_commit) = (&self.project.repo, commit.parents.first().copied());
        let local = Change { base: repo.read_tree_id(base_commit)?, tree: commit.tree };
        let Some(patch) = Patch::compute(repo, local)? else { return Ok(None) };
        let (digest, mut matches) = (patch.digest.to_string(), Vec::new());
        for reviewed in self.load_index()?.list_patches(patch.digest) {
            let location =
                Location { base_commit, last_commit: commit.id, local, reviewed, base_shift: None };
            let Some(provenance) = self.validate_location(commit, Some(location))? else {
                continue;
            };
            let is_recorded = self.project.store.read_note(reviewed.tree)?.iter().any(|record| {
                (record.is_trusted() || !provenance.is_trusted())
                    && matches!(record.body(), Body::Patch(it) if it.change == reviewed && it.digest == digest)
            });
            matches.extend(is_recorded.then_some(provenance));
        }
        // A branch that was rebased and pushed again has several records for the same tasks.
        let is_unique = matches.windows(2).all(|it| it[0].iter_tasks().eq(it[1].iter_tasks()));
        let best = matches.iter().max_by_key(|provenance| provenance.is_trusted());
        Ok(best.filter(|_| is_unique).map(|provenance| provenance.location))
    }
}
