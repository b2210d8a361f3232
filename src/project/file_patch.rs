//! Splits the diff of a change by file.

use bstr::ByteSlice;

use super::Project;
use super::diff::{build_diff_command, read_diff_bytes};
use crate::error::{Error, Result};
use crate::model::ids::Change;
use crate::{process, text};

/// The part of a diff that concerns one file.
#[derive(Clone, Debug)]
pub(crate) struct FilePatch {
    /// The file's path in the new tree, or in the base if it was deleted.
    pub path: String,
    /// The path in the base, if the file was renamed.
    pub old_path: Option<String>,
    /// Whether the file was deleted.
    pub is_deleted: bool,
    /// The output of `git diff`.
    pub bytes: Vec<u8>,
}

impl FilePatch {
    /// Returns the digest of the patch, which covers its paths, modes and blob ids.
    pub(crate) fn compute_key(&self) -> String {
        text::sha256_hex(&self.bytes)[..24].into()
    }

    /// Returns whether git shows no content, because the file is binary.
    pub(crate) fn is_binary(&self) -> bool {
        self.bytes.lines().any(|line| line.starts_with(b"Binary files "))
    }
}

/// Returns the patch of each file of `change`, in git's order.
pub(crate) fn list_file_patches(project: &Project, change: Change) -> Result<Vec<FilePatch>> {
    let diff = read_diff_bytes(project, change, &[])?;
    let (mut parts, mut header) = (Vec::<Vec<u8>>::new(), &b""[..]);
    for line in diff.lines_with_terminator() {
        // A change of type is a deletion and an addition under the same header.
        if line.starts_with(b"diff --git ") && line != header {
            header = line;
            parts.push(Vec::new());
        }
        parts.last_mut().into_iter().for_each(|part| part.extend(line));
    }
    let listing = read_diff_bytes(project, change, &["--name-status", "-z"])?;
    let mut fields = listing.split_str("\0").map(|field| field.to_str_lossy().into_owned());
    let parse_entry = |bytes| {
        let status = fields.next()?;
        let old_path = if status.starts_with(['R', 'C']) { fields.next() } else { None };
        Some(FilePatch { path: fields.next()?, old_path, is_deleted: status == "D", bytes })
    };
    let patches: Option<Vec<_>> = parts.into_iter().map(parse_entry).collect();
    patches.filter(|_| fields.all(|field| field.is_empty())).ok_or_else(|| {
        Error::indeterminate("`git diff` lists other files than it shows")
            .hint("check the `diff.*` settings in `git config --list`")
    })
}

/// Returns the output of `git diff OPTIONS` for the `pathspecs` of `change`, which are relative to
/// the root.
pub(crate) fn read_selected_diff(
    project: &Project,
    change: Change,
    options: &[&str],
    pathspecs: &[String],
) -> Result<Vec<u8>> {
    let mut git = build_diff_command(project, change, options)?;
    process::read_stdout(git.arg("--").args(pathspecs), b"", "show the change")
}

/// Returns the patches of `change` whose old or new path matches one of `pathspecs`, or all patches
/// if there is no pathspec.
pub(crate) fn select_file_patches(
    project: &Project,
    change: Change,
    pathspecs: &[String],
) -> Result<Vec<FilePatch>> {
    let mut patches = list_file_patches(project, change)?;
    if !pathspecs.is_empty() {
        // A pathspec on the whole diff would show one side of a rename as a new file.
        let options = ["--name-only", "--no-renames", "-z"];
        let listing = read_selected_diff(project, change, &options, pathspecs)?;
        let paths: std::collections::HashSet<_> =
            listing.split_str("\0").map(ByteSlice::to_str_lossy).collect();
        patches.retain(|patch| {
            patch.old_path.iter().chain([&patch.path]).any(|path| paths.contains(path.as_str()))
        });
    }
    Ok(patches)
}
