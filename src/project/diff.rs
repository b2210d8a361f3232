//! Displays a change with `git diff`.

use std::process::Command;

use super::Project;
use crate::error::Result;
use crate::model::ids::Change;
use crate::{process, text};

/// Builds a `git diff` command for `change` whose output no project configuration or attribute can
/// suppress.
pub(crate) fn build_diff_command(
    project: &Project,
    change: Change,
    options: &[&str],
) -> Result<Command> {
    project.repo.persist_snapshot(change.tree)?;
    let mut git = project.repo.snapshot_read_command();
    // Git before 2.41 ignores `GIT_ATTR_SOURCE` and reads `.gitattributes` from the working tree
    // and the index, so it gets a working tree and an index that have none.
    let git_dir = project.repo.git_dir();
    git.env("GIT_ATTR_SOURCE", project.repo.empty_tree().to_string());
    git.current_dir(git_dir).env("GIT_WORK_TREE", git_dir);
    git.env("GIT_INDEX_FILE", project.repo.worktree_file_path("nonexistent-index"));
    git.env("GIT_ATTR_NOSYSTEM", "1").args(["-c", "core.attributesFile=/dev/null"]);
    git.args(["-c", "core.quotePath=false", "diff", "--no-ext-diff", "--no-textconv"]);
    git.args(["--no-color", "--no-relative", "--find-renames", "--ignore-submodules=none"]);
    // These override settings that refer to the real working tree.
    git.args(["--submodule=short", "-O/dev/null"]);
    git.args(options).args([change.base.to_string(), change.tree.to_string()]);
    Ok(git)
}

/// Runs `build_diff_command` and returns its output.
pub(crate) fn read_diff_bytes(
    project: &Project,
    change: Change,
    options: &[&str],
) -> Result<Vec<u8>> {
    process::read_stdout(&mut build_diff_command(project, change, options)?, b"", "show the change")
}

/// Returns the output of `read_diff_bytes`, decoded lossily as UTF-8.
pub(crate) fn read_diff_text(
    project: &Project,
    change: Change,
    options: &[&str],
) -> Result<String> {
    Ok(String::from_utf8_lossy(&read_diff_bytes(project, change, options)?).into_owned())
}

/// Returns the diffstat of `change`, with control characters escaped.
pub(crate) fn format_diffstat(project: &Project, change: Change) -> Result<String> {
    let stat = read_diff_text(project, change, &["--stat=100,60,40"])?;
    Ok(if stat.is_empty() {
        " no files changed".into()
    } else {
        text::escape_controls(stat.trim_end())
    })
}

/// The size of the change to one file.
#[derive(Debug)]
pub(crate) struct FileStat {
    pub path: String,
    /// The path in the base, if the file was renamed.
    pub old_path: Option<String>,
    /// The numbers of added and of removed lines, or `None` for a binary file.
    pub line_counts: Option<(usize, usize)>,
}

/// Returns the size of each file's change in `change`.
pub(crate) fn list_file_stats(project: &Project, change: Change) -> Result<Vec<FileStat>> {
    let output = read_diff_text(project, change, &["--numstat", "-z"])?;
    let mut fields = output.split('\0');
    let parse_entry = || {
        let (added, remainder) = fields.next()?.split_once('\t')?;
        let (removed, path) = remainder.split_once('\t')?;
        let (old_path, path) =
            if path.is_empty() { (fields.next(), fields.next()?) } else { (None, path) };
        let line_counts = added.parse().ok().zip(removed.parse().ok());
        Some(FileStat { path: path.into(), old_path: old_path.map(Into::into), line_counts })
    };
    Ok(std::iter::from_fn(parse_entry).collect())
}
