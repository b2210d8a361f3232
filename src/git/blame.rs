//! `git blame`, and the commits that modify given paths.

use std::ops::{Range, RangeInclusive};
use std::path::Path;

use bstr::{BString, ByteSlice};

use super::Repo;
use crate::error::{Error, Result};
use crate::model::ids::CommitId;
use crate::{files, process};

/// Consecutive lines that one commit introduced. Line numbers are 1-based.
#[derive(Clone, Debug)]
pub(crate) struct BlameHunk {
    /// The commit, or `None` for uncommitted lines.
    pub commit: Option<CommitId>,
    /// The path of the file in `commit`.
    pub original_path: BString,
    /// The number of the first line in `commit`.
    pub original_start: u32,
    /// The lines in the blamed version.
    pub lines: Range<u32>,
}

/// Parses the output of `git blame --incremental`.
fn parse_blame(output: &[u8]) -> Option<Vec<BlameHunk>> {
    let (mut hunks, mut lines) = (Vec::new(), output.lines());
    while let Some(header) = lines.next() {
        let mut fields = header.to_str().ok()?.split(' ');
        let id = fields.next()?;
        let mut parse_number = || fields.next()?.parse::<u32>().ok();
        let (original_start, start, count) = (parse_number()?, parse_number()?, parse_number()?);
        let path = lines.find_map(|line| line.strip_prefix(b"filename "))?;
        hunks.push(BlameHunk {
            commit: id.parse().ok().filter(|_| id.bytes().any(|digit| digit != b'0')),
            original_path: gix::quote::ansi_c::undo(path.as_bstr()).ok()?.0.into_owned(),
            original_start,
            lines: start..start + count,
        });
    }
    Some(hunks)
}

impl Repo {
    /// Blames `ranges` of `path`, or all lines if there is no range, at `commit` or in the work
    /// tree. A commit's hunks precede those of its ancestors.
    pub(crate) fn blame_file(
        &self,
        path: &str,
        ranges: &[RangeInclusive<u32>],
        commit: Option<CommitId>,
    ) -> Result<Vec<BlameHunk>> {
        let run_blame = |options: &[&str]| {
            let mut git = self.git_command();
            git.env("LC_ALL", "C").args(["blame", "--incremental", "--no-textconv"]).args(options);
            git.args(ranges.iter().map(|range| format!("-L{},{}", range.start(), range.end())));
            git.args(commit.map(|commit| commit.to_string())).args(["--", path]);
            process::capture_output(&mut git, b"")
        };
        let mut output = run_blame(&[])?;
        // A global `blame.ignoreRevsFile` names a file that most repositories lack.
        if output.stderr.contains_str("could not open object name list") {
            output = run_blame(&["--no-ignore-revs-file"])?;
        }
        if output.status.success() {
            return parse_blame(&output.stdout)
                .ok_or_else(|| Error::indeterminate("cannot parse the output of `git blame`"));
        }
        let stderr = output.stderr.to_str_lossy();
        if stderr.contains(" has only ") {
            return Err(Error::usage(stderr.trim().trim_prefix("fatal: ")));
        }
        if commit.is_none() && (stderr.contains("no such path") || self.read_head()?.is_none()) {
            return self.blame_untracked_file(path, ranges);
        }
        Err(process::command_error(&output, "run `git blame`"))
    }

    /// Returns `ranges` of `path`, which git refuses to blame, as uncommitted lines.
    fn blame_untracked_file(
        &self,
        path: &str,
        ranges: &[RangeInclusive<u32>],
    ) -> Result<Vec<BlameHunk>> {
        let content = files::read_optional(&self.root()?.join(path))?.unwrap_or_default();
        let line_count = content.lines().count() as u32;
        let build_hunk = |range: &RangeInclusive<u32>| {
            if *range.start() > line_count {
                return Err(Error::usage(format!("file {path} has only {line_count} lines")));
            }
            let (original_start, lines) =
                (*range.start(), *range.start()..line_count.min(*range.end()) + 1);
            Ok(BlameHunk { commit: None, original_path: path.into(), original_start, lines })
        };
        let whole_file = (ranges.is_empty() && line_count > 0).then_some(1..=line_count);
        ranges.iter().chain(&whole_file).map(build_hunk).collect()
    }

    /// Returns the newest `limit` ancestors of `tip` that modify `pathspecs`, which are relative to
    /// `directory`.
    pub(crate) fn list_modifying_commits(
        &self,
        tip: CommitId,
        directory: &Path,
        pathspecs: &[String],
        limit: usize,
    ) -> Result<Vec<CommitId>> {
        let mut git = self.git_command();
        git.arg("-C").arg(directory).arg("rev-list");
        git.arg(format!("--max-count={}", limit.min(i32::MAX as usize)));
        git.arg(tip.to_string()).arg("--").args(pathspecs);
        let output = process::read_stdout(&mut git, b"", "list the commits")?;
        Ok(output.to_str_lossy().lines().filter_map(|line| line.parse().ok()).collect())
    }
}
