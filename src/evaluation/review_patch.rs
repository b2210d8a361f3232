//! The patch that a reviewer must be given, tests first, in pages that no host truncates.
//!
//! The pages depend only on the change, so recording a finding between two pages shifts nothing.

use std::collections::HashSet;

use bstr::ByteSlice;

use super::Evaluation;
use crate::error::Result;
use crate::git::TreeAttributes;
use crate::model::generated::has_generator_header;
use crate::model::host::{SAFE_OUTPUT_BYTES, measure_output};
use crate::model::ids::Change;
use crate::model::language::Languages;
use crate::model::manifest::is_lock_file;
use crate::model::test_paths::TestPaths;
use crate::project::file_patch::{FilePatch, list_file_patches};
use crate::text;

/// The size of a page without its heading and footer.
pub(crate) const PAGE_BYTES: usize = SAFE_OUTPUT_BYTES - 1000;
/// The size of a chunk, and of the patch on the first page, which also has the other sections.
const CHUNK_BYTES: usize = PAGE_BYTES / 2;
/// The size to which the patch of a deleted, generated or lock file is abridged.
const ABRIDGED_BYTES: usize = 3000;
/// The size of a file's patch above which a reviewer cannot be expected to read it.
const MAX_READABLE_BYTES: usize = 400 << 10;

/// A part of a file's patch.
#[derive(Clone, Debug)]
pub(crate) struct Chunk {
    /// Identifies the chunk in a read log.
    pub key: String,
    /// The text, with control characters escaped.
    pub text: String,
}

/// What a reviewer is given of one file.
#[derive(Clone, Debug)]
pub(crate) struct ReviewFile {
    /// The file's path.
    pub path: String,
    /// Identifies the whole patch in a read log.
    pub key: String,
    /// Whether `chunks` has only the start of the patch.
    pub is_abridged: bool,
    /// Whether `chunks` omits content that the author may have written by hand.
    pub is_unreadable: bool,
    /// The text to read.
    pub chunks: Vec<Chunk>,
}

impl ReviewFile {
    /// Returns whether `read_keys` has the whole patch or all chunks.
    pub(crate) fn is_read(&self, read_keys: &HashSet<String>) -> bool {
        read_keys.contains(&self.key)
            || self.chunks.iter().all(|chunk| read_keys.contains(&chunk.key))
    }
}

/// The files of a change, in reading order.
#[derive(Clone, Debug)]
pub(crate) struct ReviewPatch {
    pub files: Vec<ReviewFile>,
}

impl ReviewPatch {
    /// Loads the patch of `change`, which is the change of `evaluation` or its latest part.
    pub(crate) fn load(evaluation: &Evaluation<'_>, change: Change) -> Result<Self> {
        Self::from_patches(evaluation, &list_file_patches(evaluation.project, change)?)
    }

    /// Orders, abridges and splits `patches`.
    pub(crate) fn from_patches(evaluation: &Evaluation<'_>, patches: &[FilePatch]) -> Result<Self> {
        // Only the base says what is generated, so that a change cannot exempt its own code.
        let (repo, base) = (&evaluation.project.repo, evaluation.base.tree);
        let mut attributes = TreeAttributes::new(repo, base);
        let mut is_generated = |path: &str| -> Result<bool> {
            let read_source = || repo.read_file(base, path).ok().flatten().unwrap_or_default();
            Ok(is_lock_file(path)
                || attributes.read_flag(path, "linguist-generated")? == Some(true)
                || has_generator_header(path, &read_source().to_str_lossy()))
        };
        let mut files = Vec::new();
        for patch in patches {
            let is_skippable = patch.bytes.len() > ABRIDGED_BYTES
                && (patch.is_deleted || is_generated(&patch.path)?);
            files.push(build_review_file(patch, is_skippable));
        }
        let test_paths = TestPaths::new(&evaluation.policies.own.tests.0)?;
        files.sort_by_cached_key(|file| (!test_paths.contains(&file.path), file.is_abridged));
        Ok(Self { files })
    }

    /// Iterates over the chunks of all files.
    pub(crate) fn iter_chunks(&self) -> impl Iterator<Item = &Chunk> {
        self.files.iter().flat_map(|file| &file.chunks)
    }

    /// Returns the chunks of each page. There is at least one page.
    pub(crate) fn paginate(&self) -> Vec<Vec<&Chunk>> {
        let (mut pages, mut page, mut free_bytes) = (Vec::new(), Vec::new(), CHUNK_BYTES);
        for chunk in self.iter_chunks() {
            let size = measure_output(&chunk.text);
            if size > free_bytes && !page.is_empty() {
                pages.push(std::mem::take(&mut page));
                free_bytes = PAGE_BYTES;
            }
            free_bytes = free_bytes.saturating_sub(size);
            page.push(chunk);
        }
        pages.push(page);
        pages
    }
}

/// Prepares `patch`. `is_skippable` says that its start suffices.
fn build_review_file(patch: &FilePatch, is_skippable: bool) -> ReviewFile {
    let is_oversized = patch.bytes.len() > MAX_READABLE_BYTES;
    let is_abridged = is_skippable || is_oversized;
    let is_binary_code = patch.is_binary()
        && !patch.is_deleted
        && !Languages::from_paths([patch.path.as_bytes()]).is_empty();
    let shown_length = if is_abridged { ABRIDGED_BYTES } else { patch.bytes.len() };
    let mut content = text::escape_controls(&patch.bytes[..shown_length].to_str_lossy());
    // A code fence must be longer than any run of backticks in it.
    content = content.replace(&"`".repeat(64), &("`".repeat(63) + "\\u{60}"));
    let path = text::escape_line(&patch.path);
    if is_abridged {
        let count_lines = |sign| patch.bytes.lines().filter(|line| line.starts_with(sign)).count();
        content += &format!(
            "\n[abridged: {path} has {} added and {} removed lines in all]\n",
            count_lines(b"+").saturating_sub(1),
            count_lines(b"-").saturating_sub(1)
        );
    }
    let key = patch.compute_key();
    let header = format!("[{} continues]\n", &path[..path.floor_char_boundary(200)]);
    let chunks = split_text(&content, CHUNK_BYTES - 250).into_iter().enumerate();
    let chunks = chunks.map(|(index, part)| Chunk {
        key: format!("{key}/{index}"),
        text: format!("{}{}\n", if index == 0 { "" } else { &header }, part.trim_suffix('\n')),
    });
    ReviewFile {
        path: patch.path.clone(),
        chunks: chunks.collect(),
        key,
        is_abridged,
        is_unreadable: is_binary_code || is_oversized && !is_skippable,
    }
}

/// Splits `text` into parts of at most `max_size`, between lines unless one line is longer.
fn split_text(mut text: &str, max_size: usize) -> Vec<&str> {
    let mut parts = Vec::new();
    while !text.is_empty() {
        let window = &text[..text.floor_char_boundary(max_size)];
        let line_ends = window.match_indices('\n').map(|(index, _)| index + 1);
        let end = if window.len() == text.len() && measure_output(text) <= max_size {
            text.len()
        } else {
            line_ends.take(max_size / 10).last().unwrap_or(window.len())
        };
        parts.push(&text[..end]);
        text = &text[end..];
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn split_text_loses_nothing_and_respects_limit(text in "(é|a{0,150}|\n){0,60}") {
            let parts = split_text(&text, 100);
            proptest::prop_assert!(parts.iter().all(|part| measure_output(part) <= 100));
            proptest::prop_assert_eq!(parts.concat(), text);
        }
    }
}
