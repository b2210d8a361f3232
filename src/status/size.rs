//! Measures a change, and estimates the size of one from its scope.

use std::collections::HashSet;

use crate::error::{Error, Result};
use crate::git::{Entry, Repo, compute_added_lines};
use crate::model::depth::{Depth, MAX_STANDARD_LINES};
use crate::model::documentation::is_documentation_path;
use crate::model::generated::has_generator_header;
use crate::model::globs::Globs;
use crate::model::ids::Change;
use crate::model::lens::Edit;
use crate::model::manifest::is_lock_file;
use crate::model::task::Task;
use crate::model::test_paths::TestPaths;
use crate::task::artifact::{SCOPE, load_scope, read_artifact_versions};
use crate::task::context::ChangeContext;

/// The maximum size of a file whose content is read.
const MAX_FILE_BYTES: u64 = 16 << 20;
/// The limits of a scope that needs no design: its criteria, its words, and the existing code files
/// inside its boundary.
const MAX_CRITERIA: usize = 3;
const MAX_SCOPE_WORDS: usize = 400;
const MAX_BOUNDARY_FILES: usize = 25;

/// Returns the edits of `change`, reading each file on demand. The content of a binary or oversized
/// file is empty, as is that of a file that was only renamed.
pub(super) fn iter_edits(
    repo: &Repo,
    change: Change,
) -> Result<impl Iterator<Item = Result<Edit>>> {
    let differences = repo.diff_trees(change.base, change.tree)?;
    let old_blobs: HashSet<_> =
        differences.iter().filter_map(|file| file.old.as_ref()?.blob_id()).collect();
    let new_blobs = differences.iter().filter_map(|file| file.new.as_ref()?.blob_id());
    let moved_blobs: HashSet<_> = new_blobs.filter(|blob| old_blobs.contains(blob)).collect();
    Ok(differences.into_iter().map(move |file| {
        let is_move = file.old.is_none() || file.new.is_none();
        let read_content = |side: &Option<Entry>| {
            let blob = side
                .as_ref()
                .and_then(Entry::blob_id)
                .filter(|blob| !(is_move && moved_blobs.contains(blob)));
            let bytes = blob.map(|blob| repo.read_blob_with_limit(blob, MAX_FILE_BYTES));
            let is_text = |bytes: &Vec<u8>| !bytes[..bytes.len().min(8000)].contains(&0);
            Ok::<_, Error>(bytes.transpose()?.flatten().filter(is_text).unwrap_or_default())
        };
        let (old, new) = (read_content(&file.old)?, read_content(&file.new)?);
        Ok(Edit { path: file.path.to_string(), old, new })
    }))
}

fn is_code_path(path: &str, test_paths: &TestPaths) -> bool {
    !(test_paths.contains(path) || is_documentation_path(path) || is_lock_file(path))
}

/// Returns the number of lines that `change` edits outside tests, documentation, lockfiles and
/// generated files: for each file, the greater of those added and those removed. Stops counting
/// above `MAX_STANDARD_LINES`.
pub(super) fn count_code_lines(context: &ChangeContext<'_>, change: Change) -> Result<usize> {
    let (test_paths, mut line_count) = (TestPaths::new(&context.policies.own.tests.0)?, 0);
    for edit in iter_edits(&context.project.repo, change)? {
        let Edit { path, old, new } = edit?;
        let (old, new) = (String::from_utf8_lossy(&old), String::from_utf8_lossy(&new));
        // The change controls the header of the new version, so only the old one is evidence.
        if is_code_path(&path, &test_paths) && !has_generator_header(&path, &old) {
            line_count +=
                compute_added_lines(&old, &new).len().max(compute_added_lines(&new, &old).len());
        }
        if line_count > MAX_STANDARD_LINES {
            break;
        }
    }
    Ok(line_count)
}

/// Returns why `task` needs a design, or `None` if its scope is small.
pub(super) fn find_design_reason(
    context: &ChangeContext<'_>,
    task: &Task,
) -> Result<Option<String>> {
    let (project, floor) = (context.project, context.policies.get_minimum_depth());
    if floor > Depth::Light {
        return Ok(Some(format!("the policy sets `depth: {floor}`")));
    }
    let scope = load_scope(project, task)?;
    if scope.criteria.len() > MAX_CRITERIA {
        return Ok(Some(format!("the scope has {} criteria", scope.criteria.len())));
    }
    let versions = read_artifact_versions(project, task, SCOPE)?;
    let word_count = versions.iter().flat_map(|text| text.split_whitespace()).count();
    if word_count > MAX_SCOPE_WORDS {
        return Ok(Some(format!("the scope has {word_count} words")));
    }
    let (boundary, test_paths) =
        (Globs::new_anchored(&scope.boundary)?, TestPaths::new(&context.policies.own.tests.0)?);
    let files = project.repo.list_files(context.base.tree)?;
    let mut code_paths = files.iter().map(|file| file.name.to_string()).filter(|path| {
        (scope.boundary.is_empty() || boundary.matches(path)) && is_code_path(path, &test_paths)
    });
    Ok(code_paths.nth(MAX_BOUNDARY_FILES).map(|_| match scope.boundary[..] {
        [] => "the scope has no boundary".into(),
        _ => format!("the boundary includes over {MAX_BOUNDARY_FILES} code files"),
    }))
}
