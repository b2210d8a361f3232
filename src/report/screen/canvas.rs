//! Lays out untrusted text in lines of a fixed width.
//!
//! All text is escaped, and wrapped here rather than by the terminal. It therefore never starts in
//! the first column, where it could imitate a line of the screen.

use anstyle::Style;
use unicode_width::UnicodeWidthChar;

use crate::report::style::{DIM, paint};
use crate::text;

/// The width of the column of labels.
pub(super) const LABEL_WIDTH: usize = 11;
/// The minimum width of text beside a prefix, however narrow the terminal is.
const MIN_TEXT_WIDTH: usize = 10;

pub(super) struct Canvas {
    pub width: usize,
    pub lines: Vec<String>,
    /// Whether anything was left out.
    pub is_truncated: bool,
}

impl Canvas {
    pub(super) fn new(width: usize) -> Self {
        Self { width, lines: Vec::new(), is_truncated: false }
    }

    /// Adds `text` beside `label`, which is empty for a continuation.
    pub(super) fn push_row(&mut self, label: &str, style: Style, text: &str, max_lines: usize) {
        let prefix = format!("{label:LABEL_WIDTH$}");
        self.push_text((DIM, &prefix), LABEL_WIDTH, (style, text), max_lines);
    }

    /// Adds the trusted `prefix`, then `text` wrapped at spaces to at most `max_lines` lines.
    /// Continuation lines are indented by `indent`. Only unlimited text keeps its line breaks.
    pub(super) fn push_text(
        &mut self,
        (prefix_style, prefix): (Style, &str),
        indent: usize,
        (style, text): (Style, &str),
        max_lines: usize,
    ) {
        let paragraphs = match max_lines {
            usize::MAX => Vec::from_iter(text.trim_end().split('\n')),
            _ => vec![text],
        };
        let mut lines = Vec::new();
        let get_width = |is_first: bool| {
            let used_width = if is_first { measure_width(prefix) } else { indent };
            self.width.saturating_sub(used_width).max(MIN_TEXT_WIDTH)
        };
        for paragraph in paragraphs {
            let escaped =
                text::escape_line(&Vec::from_iter(paragraph.split_whitespace()).join(" "));
            let mut remainder = escaped.as_str();
            while lines.len() < max_lines {
                let width = get_width(lines.is_empty());
                let mut end = find_overflow(remainder, width);
                if end < remainder.len() && lines.len() + 1 == max_lines {
                    lines.push(format!("{}…", &remainder[..find_overflow(remainder, width - 1)]));
                    self.is_truncated = true;
                    break;
                }
                if !remainder[end..].starts_with(' ') && end < remainder.len() {
                    end = remainder[..end].rfind(' ').unwrap_or(end);
                }
                lines.push(remainder[..end].to_owned());
                remainder = remainder[end..].trim_start();
                if remainder.is_empty() {
                    break;
                }
            }
        }
        self.lines.extend(lines.iter().enumerate().map(|(index, line)| match index {
            0 => paint(prefix_style, prefix) + &paint(style, line),
            _ => format!("{:indent$}{}", "", paint(style, line)),
        }));
    }

    /// Adds the trusted `gutter`, then the source line `code` with its spacing, in at most
    /// `max_lines` lines.
    pub(super) fn push_code(&mut self, gutter: &str, style: Style, code: &str, max_lines: usize) {
        let (code, indent) =
            (text::escape_line(&code.replace('\t', "    ")), measure_width(gutter));
        let width = self.width.saturating_sub(indent).max(MIN_TEXT_WIDTH);
        let mut remainder = code.trim_end();
        for line_count in 1..=max_lines {
            let is_cut =
                line_count == max_lines && find_overflow(remainder, width) < remainder.len();
            let (line, rest) =
                remainder.split_at(find_overflow(remainder, width - usize::from(is_cut)));
            let gutter = if line_count == 1 { gutter } else { "" };
            let ellipsis = if is_cut { "…" } else { "" };
            self.lines.push(paint(style, format!("{gutter:indent$}{line}{ellipsis}")));
            self.is_truncated |= is_cut;
            remainder = rest;
            if remainder.is_empty() {
                break;
            }
        }
    }
}

/// Returns an upper bound on the columns of `character`. Terminals disagree about the width of
/// combining characters.
fn measure_character(character: char) -> usize {
    character.width().unwrap_or(1).max(1)
}

pub(super) fn measure_width(text: &str) -> usize {
    text.chars().map(measure_character).sum()
}

/// Returns the length in bytes of the longest prefix of `text` that fits in `width` columns.
fn find_overflow(text: &str, width: usize) -> usize {
    let mut used_width = 0;
    let is_overflowing = |character| {
        used_width += measure_character(character);
        used_width > width
    };
    text.find(is_overflowing).unwrap_or(text.len())
}
