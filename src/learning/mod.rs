//! Learnings in two tiers: remembering, recalling, sharing and purging them.
//!
//! A hook needs only `LearningStore::build_digest` and `LearningStore::find_by_paths`, and
//! `LearningEntry::format_line` to display the results.

mod candidates;
mod entry;
mod global;
mod import;
mod purge;
mod query;
mod recall;
mod retirement;
mod worktree_context;
mod write;

pub(crate) use entry::LearningEntry;
pub(crate) use import::{LearningDraft, LearningImportReport};
pub(crate) use purge::PurgeTarget;
pub(crate) use query::Query;
pub(crate) use recall::RecallResult;
pub(crate) use retirement::resign_learnings;
pub(crate) use write::Amendment;

use std::cell::{OnceCell, RefCell};
use std::path::Path;

use crate::env;
use crate::error::{Error, Result};
use crate::model::learning::Tier;
use crate::model::task::Task;
use crate::project::Project;
use crate::store::index::Index;
use crate::store::{Store, layout};
use crate::task::artifact::load_scope;

/// The directories of legacy learning files, relative to the repository root and to
/// `$HARMONIA_HOME`.
const PROJECT_DIRECTORIES: [&str; 2] = ["docs/learnings", "docs/solutions"];
const GLOBAL_DIRECTORIES: [&str; 1] = ["learnings"];

/// All accessible learnings: the project's, if there is a project, and the user's global ones.
pub(crate) struct LearningStore<'p> {
    project: Option<&'p Project>,
    global: OnceCell<Store>,
    /// The paths of the current change, if the caller already computed them.
    cached_changed_paths: Option<Vec<String>>,
    /// The globs of the current task's boundary, which rank the entries of a digest.
    boundary: Vec<String>,
    warnings: RefCell<Vec<String>>,
}

/// Returns the project that contains `directory`, or `None` outside any repository.
///
/// A repository that cannot be opened is an error, since it may be marked as client work.
pub(crate) fn discover_project(directory: &Path) -> Result<Option<Project>> {
    let is_in_repository = || {
        let directory = std::path::absolute(directory).unwrap_or_else(|_| directory.to_owned());
        env::var("GIT_DIR").is_some()
            || directory.ancestors().any(|ancestor| ancestor.join(".git").exists())
    };
    match Project::open(directory) {
        Err(_) if !is_in_repository() => Ok(None),
        opened => opened.map(Some),
    }
}

impl<'p> LearningStore<'p> {
    /// Creates the store for `project`, or for use outside any repository. Performs no I/O.
    pub(crate) fn new(project: Option<&'p Project>) -> Self {
        Self {
            project,
            global: OnceCell::new(),
            cached_changed_paths: None,
            boundary: Vec::new(),
            warnings: RefCell::default(),
        }
    }

    /// Supplies the paths of the current change, which avoids a second scan of the work tree.
    #[must_use]
    pub(crate) fn with_changed_paths(self, cached_changed_paths: Option<Vec<String>>) -> Self {
        Self { cached_changed_paths, ..self }
    }

    /// Ranks entries that are linked to a path inside the boundary of `task` as if that path had
    /// changed. An unreadable scope ranks nothing.
    #[must_use]
    pub(crate) fn with_task_boundary(self, task: Option<&Task>) -> Self {
        let scope =
            self.project.zip(task).and_then(|(project, task)| load_scope(project, task).ok());
        Self { boundary: scope.map_or_default(|scope| scope.boundary), ..self }
    }

    /// Removes and returns the pending warnings, excluding those of the project's store.
    pub(crate) fn take_warnings(&self) -> Vec<String> {
        let mut warnings = self.warnings.take();
        warnings.extend(self.global.get().map_or_default(Store::take_warnings));
        warnings
    }

    fn add_warning(&self, warning: String) {
        self.warnings.borrow_mut().push(warning);
    }

    /// Returns the project, or an error outside any repository.
    pub(crate) fn get_project(&self) -> Result<&'p Project> {
        self.project.ok_or_else(|| {
            Error::refused("this is not inside a git repository, so there is no project tier")
                .hint("run it in the repository, or name that with `-C DIR`")
        })
    }

    /// Returns the root of the work tree, if there is one.
    fn worktree_root(&self) -> Option<&'p Path> {
        self.project?.repo.root().ok()
    }

    /// Returns the store of `tier`, if it exists.
    fn find_store(&self, tier: Tier) -> Result<Option<&Store>> {
        match tier {
            Tier::Project => Ok(self.project.map(|project| &project.store)),
            Tier::Global => self.open_global_store(),
        }
    }

    /// Returns the store of `tier`, creating it if necessary. Fails if it may not be written from
    /// this repository.
    fn open_writable_store(&self, tier: Tier) -> Result<&Store> {
        match tier {
            Tier::Project => Ok(&self.get_project()?.store),
            Tier::Global => {
                self.ensure_not_client_work().and_then(|()| self.open_or_create_global_store())
            }
        }
    }

    /// Returns the indexes of `tier`: first that of its store, then that of its unimported files.
    fn load_indexes(&self, tier: Tier) -> Result<Vec<Index>> {
        let mut indexes =
            Vec::from_iter(self.find_store(tier)?.map(|store| store.load_index(tier)).transpose()?);
        let warn = |warning| self.add_warning(warning);
        if tier == Tier::Global {
            let home = env::find_harmonia_home()?;
            let cache = home.join(layout::LEGACY_FILE_CACHE);
            indexes.push(Index::load_from_directories(
                tier,
                &home,
                &GLOBAL_DIRECTORIES,
                &cache,
                &warn,
            )?);
        } else if let Some((project, root)) = self.project.zip(self.worktree_root()) {
            let cache = project.repo.worktree_file_path(layout::LEGACY_FILE_CACHE);
            indexes.push(Index::load_from_directories(
                tier,
                root,
                &PROJECT_DIRECTORIES,
                &cache,
                &warn,
            )?);
        }
        Ok(indexes)
    }
}

/// Retries `read` once on failure: a corrupt index deletes itself when read, and is rebuilt by the
/// retry.
fn retry_with_rebuild<T>(read: impl Fn() -> Result<T>) -> Result<T> {
    read().or_else(|_| read())
}
