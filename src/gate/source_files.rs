//! Reads the changed files of a change as source text.

use std::borrow::Cow;
use std::collections::HashMap;

use bstr::{BString, ByteSlice};

use crate::error::Result;
use crate::git::{Entry, Repo, TreeDiffEntry};
use crate::model::ids::Change;
use crate::project::Project;
use crate::project::diff::read_diff_bytes;
use crate::syntax::runnable::detect_language_family;
use crate::{files, text};

const MAX_SOURCE_FILE_BYTES: u64 = 32 << 20;
/// The size limit for a file without a known source extension or a shebang, which may still be a
/// measured template.
const MAX_OTHER_FILE_BYTES: usize = 1 << 20;

/// Returns a map from the new path to the old path of each renamed file.
pub(crate) fn detect_renames(
    project: &Project,
    change: Change,
    differences: &[TreeDiffEntry],
) -> Result<HashMap<BString, BString>> {
    if differences.iter().all(|difference| difference.old.is_some())
        || differences.iter().all(|difference| difference.new.is_some())
    {
        return Ok(HashMap::new());
    }
    let output = read_diff_bytes(project, change, &["--name-status", "--diff-filter=R", "-z"])?;
    let fields: Vec<_> = output.split_str("\0").collect();
    Ok(fields.as_chunks().0.iter().map(|&[_, old, new]| (new.into(), old.into())).collect())
}

/// Returns the text of `entry`, or `None` if it is binary, or is oversized and not source code.
pub(crate) fn read_source(repo: &Repo, path: &str, entry: Option<Entry>) -> Result<Option<String>> {
    let Some(blob) = entry.and_then(|entry| entry.blob_id()) else { return Ok(None) };
    let is_source_code = detect_language_family(path, "").is_some();
    let is_oversized = |bytes: &[u8]| {
        !is_source_code && bytes.len() > MAX_OTHER_FILE_BYTES && !bytes.starts_with(b"#!")
    };
    match repo.read_blob_with_limit(blob, MAX_SOURCE_FILE_BYTES)? {
        Some(bytes) if is_oversized(&bytes) => Ok(None),
        Some(bytes) if bytes.contains(&0) => Ok(text::decode(&bytes).map(Cow::into_owned)),
        Some(bytes) => Ok(Some(normalize_line_endings(path, decode_lossy(&bytes).into_owned()))),
        None if is_source_code => Err(files::size_limit_error(
            format_args!("the source file {}", text::escape_line(path)),
            MAX_SOURCE_FILE_BYTES,
        )),
        None => Ok(None),
    }
}

/// Replaces each lone carriage return with a line feed in languages where it ends a line, and
/// therefore a comment.
fn normalize_line_endings(path: &str, source: String) -> String {
    const EXTENSIONS: &str = "py js jsx mjs cjs ts tsx mts cts java kt cs c h cc cpp hpp swift php";
    let extension = path.rsplit('.').next().unwrap_or_default();
    if !source.contains('\r') || !EXTENSIONS.split(' ').any(|known| known == extension) {
        return source;
    }
    source.split("\r\n").map(|line| line.replace('\r', "\n")).collect::<Vec<_>>().join("\r\n")
}

/// Decodes `bytes`, replacing invalid sequences, so that line numbers in legacy encodings still
/// match the report.
pub(super) fn decode_lossy(bytes: &[u8]) -> Cow<'_, str> {
    text::decode(bytes).unwrap_or_else(|| String::from_utf8_lossy(bytes))
}
