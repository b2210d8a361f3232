//! Lenses: single-concern reviews, and the triggers that match them to a change.

#[cfg(test)]
mod tests;

use std::collections::HashMap;

use bstr::ByteSlice;
use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use super::depth::Depth;
use super::frontmatter;
use super::globs::Globs;
use super::policy::values::Patterns;
use crate::error::{Error, Result};
use crate::text;

/// A parsed lens file.
#[derive(Clone, Debug, Default)]
pub(crate) struct Lens {
    /// The file name without `.md`.
    pub name: String,
    /// A one-line description of the concern.
    pub description: String,
    /// Whether a passing verdict must address the lens when it matches.
    pub auto: bool,
    /// The minimum depth of a review that the lens matches, if the file sets one.
    depth: Option<Depth>,
    /// What to look for and how to report it.
    pub text: String,
    /// The conditions under which the lens matches.
    pub triggers: Triggers,
}

/// The conditions under which a lens matches. Any one is sufficient.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Triggers {
    paths: Patterns,
    patterns: Vec<String>,
    ignore: Patterns,
    /// Whether the lens matches when a learning is associated with a changed path.
    pub learnings: bool,
}

/// The frontmatter of a lens file. Unknown keys are rejected, because a misspelled trigger would
/// silently never match.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct LensFrontmatter {
    #[serde(rename = "lens", alias = "name")]
    _name: Option<String>,
    description: Option<String>,
    auto: Option<bool>,
    depth: Option<Depth>,
    triggers: Option<Triggers>,
}

/// The old and new content of one changed file. A missing or binary side is empty.
#[derive(Clone, Debug, Default)]
pub(crate) struct Edit {
    /// The file's path.
    pub path: String,
    /// The content before the change.
    pub old: Vec<u8>,
    /// The content after the change.
    pub new: Vec<u8>,
}

impl Lens {
    /// Parses the lens `name` from `source`. Omitted fields are inherited from `overridden`.
    pub(crate) fn parse(name: &str, source: &str, overridden: Option<Self>) -> Result<Self> {
        let (metadata, body) = frontmatter::parse::<LensFrontmatter>(source)?;
        // A new lens is automatic by default, since its author expects its triggers to apply.
        let defaults = overridden.unwrap_or_else(|| Self { auto: true, ..Self::default() });
        let body = body.trim().replace("\r\n", "\n");
        let lens = Self {
            name: name.into(),
            description: metadata.description.unwrap_or(defaults.description),
            auto: metadata.auto.unwrap_or(defaults.auto),
            depth: metadata.depth.or(defaults.depth),
            text: if body.is_empty() { defaults.text } else { body },
            triggers: metadata.triggers.unwrap_or(defaults.triggers),
        };
        if lens.text.is_empty() {
            return Err(Error::indeterminate(
                "it has no text to say what the reviewer should look for",
            ));
        }
        Ok(lens)
    }

    /// Returns the minimum depth of a review that the lens matches.
    pub(crate) fn get_depth(&self) -> Depth {
        self.depth.unwrap_or(if self.auto { Depth::Deep } else { Depth::Light })
    }

    /// Returns whether `verdict` reports on this lens: as `NAME: ...`, in a sentence containing
    /// `NAME lens`, or under a heading of that name. An incidental use of the word does not
    /// qualify.
    pub(crate) fn is_addressed_by(&self, verdict: &str) -> bool {
        let name = self.name.replace(['-', '_'], " ");
        let normalize_separators = |text: &str| text.replace(['-', '_'], " ");
        let verdict = verdict.to_lowercase();
        let has_content = |text: &str| text.contains(char::is_alphanumeric);
        let is_markup = |c: char| " \t*_`]#)".contains(c);
        // `normalize_separators` preserves length, so its offsets are valid in `verdict`.
        normalize_separators(&verdict).match_indices(&name).any(|(offset, _)| {
            let (before, after) = (&verdict[..offset], &verdict[offset + name.len()..]);
            let line_prefix = before.rsplit('\n').next().unwrap_or_default();
            let remainder = after.trim_start_matches(is_markup);
            let (line, following_lines) = remainder.split_once('\n').unwrap_or((remainder, ""));
            if before.ends_with(char::is_alphanumeric) || after.starts_with(char::is_alphanumeric) {
                false
            } else if line.starts_with([':', '—', '–', '(']) || line.starts_with("- ") {
                has_content(remainder)
            } else if let Some(after_keyword) = remainder.strip_prefix("lens") {
                has_content(after_keyword) || has_content(line_prefix)
            } else {
                !has_content(line_prefix) && line.trim().is_empty() && has_content(following_lines)
            }
        })
    }
}

/// The compiled triggers of a lens.
pub(crate) struct Matcher {
    paths: Globs,
    ignore: Globs,
    patterns: Vec<Regex>,
}

impl Matcher {
    /// Compiles `triggers`. The error names the invalid pattern.
    pub(crate) fn new(triggers: &Triggers) -> Result<Self> {
        // Unicode classes take far longer to compile than a change takes to search.
        let compile = |pattern: &String| {
            let regex = RegexBuilder::new(pattern).unicode(false).build();
            regex.map_err(|error| {
                Error::indeterminate(format!("`{pattern}` is not a pattern: {error}"))
                    .with_source(error)
            })
        };
        Ok(Self {
            paths: Globs::new(&triggers.paths.0)?,
            ignore: Globs::new(&triggers.ignore.0)?,
            patterns: triggers.patterns.iter().map(compile).collect::<Result<_, _>>()?,
        })
    }

    /// Returns a description of the trigger that `edit` matches, if any.
    pub(crate) fn find_match_reason(&self, edit: &Edit) -> Option<String> {
        if self.ignore.matches(&edit.path) {
            return None;
        }
        let path = text::escape_line(&edit.path);
        if self.paths.matches(&edit.path) {
            return Some(format!("{path} changed"));
        }
        if self.patterns.is_empty() {
            return None;
        }
        // Removed lines are searched too: removing a check is as relevant as adding risky code.
        [("adds", &edit.new, &edit.old), ("removes", &edit.old, &edit.new)].into_iter().find_map(
            |(verb, content, baseline)| {
                find_unmatched_lines(content, baseline).find_map(|(line_number, line)| {
                    let matched = self.patterns.iter().find_map(|pattern| pattern.find(line))?;
                    let excerpt: String =
                        matched.as_bytes().trim_ascii().chars().take(24).collect();
                    Some(format!("{path}:{line_number} {verb} `{}`", text::escape_line(&excerpt)))
                })
            },
        )
    }
}

/// Returns the numbered lines of `content` that have no remaining counterpart in `baseline`,
/// ignoring indentation.
fn find_unmatched_lines<'a>(
    content: &'a [u8],
    baseline: &'a [u8],
) -> impl Iterator<Item = (usize, &'a [u8])> {
    let mut line_counts = HashMap::<&[u8], usize>::new();
    for line in baseline.lines() {
        *line_counts.entry(line.trim_ascii()).or_default() += 1;
    }
    (1..).zip(content.lines()).filter(move |(_, line)| {
        match line_counts.get_mut(line.trim_ascii()) {
            Some(remaining @ 1..) => {
                *remaining -= 1;
                false
            }
            _ => true,
        }
    })
}
