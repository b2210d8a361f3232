//! Parses what `gh api` prints for the comments and the reviews of a pull request.

use serde::Deserialize;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::text;

pub(super) const HINT: &str = "pass the output of `gh api --paginate repos/OWNER/REPO/pulls/NUMBER/comments`, or lines of `path:line: text`";

#[derive(Debug, Deserialize)]
pub(super) struct User {
    pub login: Option<String>,
}

/// A review comment, a review, or a comment on the pull request as a whole.
#[derive(Debug, Deserialize)]
pub(super) struct Comment {
    pub id: Option<u64>,
    pub in_reply_to_id: Option<u64>,
    pub body: Option<String>,
    pub user: Option<User>,
    pub path: Option<String>,
    /// A review's state.
    pub state: Option<String>,
    line: Option<u32>,
    commit_id: Option<String>,
    original_line: Option<u32>,
    original_commit_id: Option<String>,
    side: Option<String>,
    subject_type: Option<String>,
}

impl Comment {
    /// Returns each known line of the comment with the commit that it refers to, newest first. An
    /// outdated comment has only its original line.
    pub(super) fn list_positions(&self) -> Vec<(u32, Option<&str>)> {
        let positions =
            [(self.line, &self.commit_id), (self.original_line, &self.original_commit_id)];
        let is_line_comment = self.subject_type.as_deref() != Some("file");
        let positions = positions.into_iter().filter(|_| is_line_comment);
        positions
            .filter_map(|(line, commit)| Some((line.filter(|it| *it > 0)?, commit.as_deref())))
            .collect()
    }

    /// Returns whether the line is one of the base's version of the file.
    pub(super) fn is_on_base(&self) -> bool {
        self.side.as_deref() == Some("LEFT")
    }
}

/// Returns whether `input` starts like JSON. A path may start with a bracket too, as `[id].js` does.
pub(super) fn is_json(input: &str) -> bool {
    let rest = input.trim_start_matches(|c: char| c == '[' || c.is_whitespace());
    input.trim_start().starts_with(['[', '{']) && (rest.is_empty() || rest.starts_with(['{', ']']))
}

/// Appends the comments in `value`, at any depth of arrays, to `comments`.
fn collect_comments(value: Value, comments: &mut Vec<Comment>) -> Result<(), String> {
    match value {
        Value::Array(values) => {
            values.into_iter().try_for_each(|it| collect_comments(it, comments))
        }
        value if value.get("body").is_some() => {
            let comment = serde_json::from_value(value);
            comments
                .push(comment.map_err(|error| format!("comment {}: {error}", comments.len() + 1))?);
            Ok(())
        }
        value => Err(match value["message"].as_str() {
            Some(message) => format!("it is an error from GitHub: {}", text::escape_line(message)),
            None => format!("comment {} has no `body`", comments.len() + 1),
        }),
    }
}

/// Parses a sequence of JSON values, each a comment or an array of comments or of pages.
pub(super) fn parse_comments(input: &str) -> Result<Vec<Comment>> {
    let mut comments = Vec::new();
    for value in serde_json::Deserializer::from_str(input).into_iter::<Value>() {
        let value = value.map_err(|error| format!("invalid JSON: {error}"));
        value.and_then(|value| collect_comments(value, &mut comments)).map_err(|problem| {
            Error::usage(format!("nothing was imported: {problem}")).hint(HINT)
        })?;
    }
    Ok(comments)
}
