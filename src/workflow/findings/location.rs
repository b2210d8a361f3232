//! Parses and validates the `PATH[:LINE]` of a new finding.

use crate::error::{Error, Result};
use crate::evaluation::Evaluation;
use crate::gate::source_files::read_source;
use crate::git::Entry;
use crate::text;

/// Returns the entry at `path` in the revision or, if the change deletes it, in the base.
fn find_entry(evaluation: &Evaluation<'_>, path: &str) -> Result<Option<Entry>> {
    let repo = &evaluation.project.repo;
    match repo.find_entry(evaluation.revision.tree, path)? {
        Some(entry) => Ok(Some(entry)),
        None => repo.find_entry(evaluation.display_base().tree, path),
    }
}

/// Returns `input` as a path from the root, if it exists relative to the working directory or to
/// the root. The root itself is the empty path.
fn resolve_path(evaluation: &Evaluation<'_>, input: &str) -> Result<Option<String>> {
    if input.is_empty() {
        return Ok(None);
    }
    let project = evaluation.project;
    let from_root = project.repo.root()?.join(input).to_string_lossy().into_owned();
    for candidate in [input, from_root.as_str()] {
        let Ok(path) = project.resolve_path(candidate) else { continue };
        if path == "." {
            return Ok(Some(String::new()));
        }
        if find_entry(evaluation, &path)?.is_some() {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

/// Splits a trailing `:NUMBER` from `input`.
fn split_number(input: &str) -> Option<(&str, &str)> {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    input.rsplit_once(':').filter(|(_, number)| is_number(number))
}

/// Parses `PATH[:LINE[:COLUMN]]`. Fails unless the change has that path and that line.
pub(crate) fn parse_location(
    evaluation: &Evaluation<'_>,
    input: &str,
) -> Result<(String, Option<u32>)> {
    let with_line = split_number(input);
    let with_column = with_line.and_then(|(rest, _)| split_number(rest));
    let candidates =
        with_line.into_iter().chain(with_column).map(|(path, line)| (path, Some(line)));
    for (path, line) in [(input, None)].into_iter().chain(candidates) {
        let Some(path) = resolve_path(evaluation, path)? else { continue };
        let Some(line) = line else { return Ok((path, None)) };
        let source = read_source(&evaluation.project.repo, &path, find_entry(evaluation, &path)?)?;
        let line_count = source.map_or(0, |source| source.lines().count().max(1));
        return match line.parse::<u32>() {
            Ok(line) if (1..=line_count).contains(&(line as usize)) => Ok((path, Some(line))),
            _ => Err(Error::usage(format!(
                "{} has no line {line}: it has {} of text",
                text::escape_line(&path),
                text::format_count(line_count, "line")
            ))
            .hint("give a line of the new version, counted from 1, or the path alone")),
        };
    }
    let path = with_column.or(with_line).map_or(input, |(path, _)| path);
    Err(Error::usage(format!("neither the tree nor its base has `{}`", text::escape_line(path)))
        .hint("give PATH[:LINE] as `git harmonia diff` shows it, or `.` for the whole change"))
}
