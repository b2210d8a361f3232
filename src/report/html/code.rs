//! Splits the lines of a diff into spans: by token, and by the part of a line that was edited.

use std::ops::Range;

use crate::syntax::Language;
use crate::syntax::highlight::{Token, list_tokens};

/// The maximum number of bytes shown of one line, which limits the page for minified code.
const MAX_LINE_BYTES: usize = 2000;

/// A part of a line with one style.
pub(super) struct Span {
    pub text: String,
    /// The token's kind, or an empty string.
    pub kind: &'static str,
    /// Whether the span is in the part that differs from the line's other version.
    pub is_edited: bool,
}

/// One version of a file, with its tokens.
pub(super) struct HighlightedSource<'a> {
    source: &'a str,
    line_ranges: Vec<Range<usize>>,
    tokens: Vec<Token>,
}

impl<'a> HighlightedSource<'a> {
    /// Highlights the first `line_count` lines of `source`, the content of `path`.
    pub(super) fn new(path: &str, source: &'a str, line_count: usize) -> Self {
        let lines = source.lines().take(line_count);
        let line_ranges =
            Vec::from_iter(lines.filter_map(|line| source.substr_range(line).map(Range::from)));
        let end_offset = line_ranges.last().map_or(0, |range| range.end);
        let language = Language::from_path(path).or_else(|| Language::from_shebang(source));
        let tokens = language.map_or_default(|language| list_tokens(language, source, end_offset));
        Self { source, line_ranges, tokens }
    }

    /// Returns the spans of the line `number`. `other_version` is the line that it replaces, or
    /// that replaces it.
    pub(super) fn split_line(&self, number: u32, other_version: Option<&str>) -> Vec<Span> {
        let range = &self.line_ranges[number as usize - 1];
        let line = &self.source[range.clone()];
        let end = range.start + line.floor_char_boundary(MAX_LINE_BYTES);
        let edit = other_version.and_then(|other| find_edit(line, other)).unwrap_or_default();
        let edit = range.start + edit.start..range.start + edit.end;
        let mut tokens = &self.tokens[self.tokens.partition_point(|it| it.0.end <= range.start)..];
        let (mut spans, mut start) = (Vec::new(), range.start);
        while start < end {
            let token = tokens.first();
            let limits = token.into_iter().flat_map(|it| [it.0.start, it.0.end]);
            let next = limits.chain([edit.start, edit.end]).filter(|limit| *limit > start).min();
            let next = self.source.ceil_char_boundary(next.unwrap_or(end).min(end));
            spans.push(Span {
                text: self.source[start..next].into(),
                kind: token.filter(|it| it.0.contains(&start)).map_or("", |it| it.1),
                is_edited: edit.contains(&start),
            });
            tokens = &tokens[usize::from(token.is_some_and(|it| it.0.end <= next))..];
            start = next;
        }
        if end < range.end {
            let text = format!(" … {} more bytes", range.end - end);
            spans.push(Span { text, kind: "comment", is_edited: false });
        }
        spans
    }
}

/// Returns the range of `line` between the prefix and the suffix that it shares with `other`, or
/// `None` if most of the longer line differs.
fn find_edit(line: &str, other: &str) -> Option<Range<usize>> {
    let count_equal = |pairs: &mut dyn Iterator<Item = (char, char)>| -> usize {
        pairs.take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
    };
    let prefix = count_equal(&mut line.chars().zip(other.chars()));
    let suffix = count_equal(&mut line[prefix..].chars().rev().zip(other[prefix..].chars().rev()));
    (2 * (prefix + suffix) >= line.len().max(other.len())).then(|| prefix..line.len() - suffix)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_follow_tokens_across_lines_and_the_edit_within_one() {
        let source = HighlightedSource::new("a.py", "x = '''a\r\n\r\né''' + 120\n", 3);
        assert!(source.split_line(2, None).is_empty());
        let spans = source.split_line(3, Some("é''' + 150"));
        let actual = Vec::from_iter(spans.iter().map(|it| (&*it.text, it.kind, it.is_edited)));
        let expected = [
            ("é'''", "string", false),
            (" + ", "", false),
            ("1", "number", false),
            ("2", "number", true),
            ("0", "number", false),
        ];
        assert_eq!(actual, expected);
    }
}
