//! Work tree state needed by recall: its languages, its changed paths and which files exist.

use std::path::Path;

use bstr::{BString, ByteSlice};

use super::{LearningEntry, LearningStore};
use crate::error::{Context, Result};
use crate::evaluation::Evaluation;
use crate::files;
use crate::model::globs::Globs;
use crate::model::language::Languages;
use crate::model::learning::{Tier, is_glob};
use crate::platform::FileStat;
use crate::project::revision::Selector;
use crate::store::layout;

impl LearningStore<'_> {
    /// Returns the paths of the current change. Before `init`, these are all paths changed since
    /// the merge base with the trunk.
    pub(crate) fn list_changed_paths(&self) -> Result<Vec<String>> {
        if let Some(cached_paths) = &self.cached_changed_paths {
            return Ok(cached_paths.clone());
        }
        let project = self.get_project()?;
        if let Ok(evaluation) = Evaluation::load_selected(project, &Selector::default()) {
            return evaluation.list_changed_paths();
        }
        let (repo, trunk) = (&project.repo, project.trunk().ok().and_then(|trunk| trunk.tip));
        let merge_base =
            trunk.map(|tip| repo.find_merge_base(tip, &repo.list_heads()?)).transpose()?.flatten();
        repo.list_changed_paths(
            repo.read_tree_id(merge_base.or(repo.read_head()?))?,
            repo.take_snapshot()?.tree,
        )
    }

    /// Returns the languages of the tracked files and of the files in the root directory. Takes a
    /// snapshot only if no tracked file has a language.
    pub(super) fn detect_languages(&self) -> Result<Languages> {
        let repo = &self.get_project()?.repo;
        // Dot directories contain tool settings, including git-harmonia's, which do not indicate
        // the project's languages.
        let languages_of_paths = |paths: &[BString]| {
            let is_source =
                |path: &&BString| !path.starts_with(b".") || path.starts_with(b".github/");
            Languages::from_paths(paths.iter().filter(is_source).map(|path| path.as_bytes()))
        };
        let cache_key = repo
            .git_dir()
            .join("index")
            .metadata()
            .map(|index| format!("{:?}", FileStat::from_metadata(&index)));
        let (cache_key, cache) =
            (cache_key.unwrap_or_default(), repo.worktree_file_path(layout::LANGUAGE_CACHE));
        let cache_key = format!("{} {cache_key}", env!("CARGO_PKG_VERSION"));
        let (cached_key, mut tracked_languages): (String, u64) = files::read_cache(&cache);
        if cached_key != cache_key {
            tracked_languages = languages_of_paths(&repo.list_tracked_paths()?).0;
            if tracked_languages != 0 {
                files::write_cache(&cache, &(cache_key, tracked_languages));
            }
        }
        let untracked: Vec<BString> = if tracked_languages == 0 {
            repo.list_files(repo.take_snapshot()?.tree)?.into_iter().map(|file| file.name).collect()
        } else {
            let root_entries = repo.root()?.read_dir().context("list the work tree")?.flatten();
            let files =
                root_entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
            files.map(|entry| entry.file_name().into_encoded_bytes().into()).collect()
        };
        Ok(Languages(tracked_languages | languages_of_paths(&untracked).0))
    }

    /// Sets `outdated` on the project-tier `entries` whose linked files no longer exist.
    pub(super) fn mark_outdated(&self, entries: &mut [LearningEntry]) -> Result<()> {
        let Some((project, root)) = self.project.zip(self.worktree_root()) else { return Ok(()) };
        let mut entries: Vec<_> =
            entries.iter_mut().filter(|entry| entry.tier == Tier::Project).collect();
        entries.retain(|entry| {
            let linked_paths = &entry.content().paths;
            !linked_paths.is_empty()
                && !linked_paths
                    .iter()
                    .any(|linked_path| root.join(linked_path).symlink_metadata().is_ok())
        });
        let is_sparse = project.repo.config_bool("core.sparseCheckout") == Some(true);
        let needs_listing = |entry: &LearningEntry| {
            is_sparse || entry.content().paths.iter().any(|linked_path| is_glob(linked_path))
        };
        let mut listing = Vec::new();
        if entries.iter().any(|entry| needs_listing(entry)) {
            listing = project.repo.list_files(project.repo.take_snapshot()?.tree)?;
        }
        for entry in entries {
            let globs = needs_listing(entry)
                .then(|| Globs::new_anchored(&entry.content().paths).unwrap_or_default());
            entry.outdated = globs.is_none_or(|globs| {
                !listing.iter().any(|file| globs.matches(&file.name.to_str_lossy()))
            });
        }
        Ok(())
    }

    /// Converts the paths in `input` from relative to the working directory to relative to the
    /// repository root.
    pub(crate) fn resolve_paths(&self, input: &[String]) -> Result<Vec<String>> {
        let Some(project) = self.project.filter(|_| self.worktree_root().is_some()) else {
            return Ok(input.to_vec());
        };
        let resolve = |input: &String| {
            // Compilers and agents cite a location as `file:line:column`.
            let file = input.trim().split_once(':').filter(|(file, position)| {
                position.bytes().all(|byte| b"0123456789:-".contains(&byte))
                    && Path::new(file).is_file()
            });
            project.resolve_path(file.map_or(input.trim(), |(file, _)| file))
        };
        input.iter().map(resolve).collect()
    }
}
