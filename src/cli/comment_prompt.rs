//! Reads the reason for a rejection and its comments on lines.

use super::console::Console;
use crate::error::{Error, Result};
use crate::evaluation::Evaluation;
use crate::model::finding::{Finding, PERSON_SOURCE};
use crate::report::style::{DIM, ERROR, paint};
use crate::task::remark::validate_review_message;
use crate::text;

const INSTRUCTIONS: &str = "Type each comment as PATH:LINE: TEXT. Any other line is part of the reason.\n\
                            An empty line ends the input.";
/// The maximum number of characters of a source line that is echoed.
const MAX_ECHO_CHARACTERS: usize = 60;
/// The maximum number of comments that a reason made from them quotes.
const MAX_QUOTED_COMMENTS: usize = 5;

/// A rejection that is not signed yet.
#[derive(Default)]
pub(crate) struct RejectionDraft {
    reason_lines: Vec<String>,
    pub comments: Vec<Finding>,
}

impl RejectionDraft {
    /// Adds lines from `console` until an empty one. An invalid line is reported and skipped.
    pub(crate) fn read_lines(&mut self, console: &mut Console, evaluation: &Evaluation<'_>) {
        console.write_line(INSTRUCTIONS);
        while let Some(line) = console.read_answer("> ").filter(|line| !line.is_empty()) {
            match validate_review_message(&line).and_then(|()| parse_comment(evaluation, &line)) {
                Ok(Some((comment, echo))) => {
                    console.write_line(&paint(DIM, format!("  {}", text::escape_line(&echo))));
                    self.comments.push(comment);
                }
                Ok(None) => self.reason_lines.push(line),
                Err(error) => {
                    let message = text::escape_line(&error.message);
                    console.write_line(&format!("{} {message}", paint(ERROR, "skipped:")));
                }
            }
        }
    }

    /// Returns the reason, which defaults to the first comments, or `None` if nothing was typed.
    pub(crate) fn format_reason(&self) -> Option<String> {
        let comments = self.comments.iter().map(|comment| {
            let line = comment.line.map_or_default(|line| format!(":{line}"));
            format!("{}{line}: {}", comment.path, comment.message)
        });
        let reason = match self.reason_lines.as_slice() {
            [] => Vec::from_iter(comments.take(MAX_QUOTED_COMMENTS)).join("\n"),
            lines => lines.join("\n"),
        };
        (!reason.is_empty()).then_some(reason)
    }
}

/// Splits `input` of the form `PATH:LINE: TEXT`. The second colon is optional, and a range of lines
/// stands for its first.
fn split_location(input: &str) -> Option<(&str, u32, &str)> {
    input.match_indices(':').find_map(|(index, _)| {
        let (path, rest) = (&input[..index], &input[index + 1..]);
        let (lines, message) = rest.split_once([':', ' ']).unwrap_or((rest, ""));
        Some((path, lines.split('-').next()?.parse().ok()?, message.trim()))
    })
}

/// Returns the comment in `input` and the source line that it is about, or `None` for plain text.
fn parse_comment(evaluation: &Evaluation<'_>, input: &str) -> Result<Option<(Finding, String)>> {
    let (query, line, message) = match (split_location(input), input.split_once(": ")) {
        (Some((query, line, message)), _) => (query, Some(line), message),
        (None, Some((query, message))) => (query, None, message.trim()),
        (None, None) => return Ok(None),
    };
    let Some((path, source)) = find_file(evaluation, query)? else {
        // A sentence may contain a colon and a number too.
        let is_location = line.is_some() && !query.contains(' ');
        return if is_location {
            Err(Error::usage(format!("there is no file `{query}`")))
        } else {
            Ok(None)
        };
    };
    if message.is_empty() {
        return Err(Error::usage(format!("the comment on `{path}` has no text")));
    }
    let mut echo = path.clone();
    if let Some(line) = line {
        let code = line.checked_sub(1).and_then(|index| source.lines().nth(index as usize));
        let code = code.ok_or_else(|| {
            let count = text::format_count(source.lines().count(), "line");
            Error::usage(format!("`{path}` has {count}, and no line {line}"))
        })?;
        echo += &format!(
            ":{line} | {}",
            String::from_iter(code.trim().chars().take(MAX_ECHO_CHARACTERS))
        );
    }
    let (message, source) = (message.into(), PERSON_SOURCE.into());
    Ok(Some((Finding { path, line, message, source, ..Finding::default() }, echo)))
}

/// Returns the path and the text of the file `query`: a path from the root, a path as a diff prints
/// it, or the unique end of a changed path.
fn find_file(evaluation: &Evaluation<'_>, query: &str) -> Result<Option<(String, String)>> {
    let query = query.trim_prefix("./");
    let mut matches = evaluation.list_changed_paths()?;
    matches.retain(|path| path.ends_with(&format!("/{query}")));
    let unique_match = matches.first().filter(|_| matches.len() == 1).map(String::as_str);
    for path in [Some(query), query.strip_prefix("b/"), unique_match].into_iter().flatten() {
        if let Ok(Some(bytes)) = evaluation.project.repo.read_file(evaluation.revision.tree, path) {
            return Ok(Some((path.into(), String::from_utf8_lossy(&bytes).into_owned())));
        }
    }
    if matches.len() > 1 {
        let paths = text::join_truncated(&matches, 3);
        return Err(Error::usage(format!("`{query}` is ambiguous: it matches {paths}")));
    }
    Ok(None)
}
