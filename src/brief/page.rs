//! Renders a brief's sections as one page that fits within a host's output limit.

use crate::model::host::measure_output;
use crate::text;

/// The length below which no section is truncated.
const MIN_SECTION_BYTES: usize = 64;

/// One section of a brief.
#[derive(Clone, Debug)]
pub(crate) struct Section {
    /// The heading.
    pub title: String,
    /// The untruncated text.
    pub text: String,
    /// Whether `text` is quoted input data rather than instructions from git-harmonia.
    pub quoted: bool,
    /// The command that prints the untruncated text.
    full_output_command: Option<String>,
}

impl Section {
    /// Creates a section of text written by git-harmonia.
    pub(crate) fn new(title: impl Into<String>, text: impl Into<String>) -> Self {
        Self { title: title.into(), text: text.into(), quoted: false, full_output_command: None }
    }

    /// Creates a bulleted list of `items`.
    pub(crate) fn list(title: impl Into<String>, items: impl IntoIterator<Item = String>) -> Self {
        Self::new(title, items.into_iter().map(|item| format!("- {item}\n")).collect::<String>())
    }

    /// Creates a quoted section, such as an artifact, a patch or a gate's output.
    pub(crate) fn quote(title: impl Into<String>, text: impl Into<String>) -> Self {
        Self { quoted: true, ..Self::new(title, text) }
    }

    /// Sets the command that prints the untruncated text.
    #[must_use]
    pub(crate) fn with_full_output_command(self, command: impl Into<String>) -> Self {
        Self { full_output_command: Some(command.into()), ..self }
    }
}

/// Renders `sections` as Markdown. The longest are truncated to one common length so that the page
/// fits in `max_size`, each with a notice that names its own command or `default_command`.
pub(crate) fn render_page(sections: &[Section], default_command: &str, max_size: usize) -> String {
    let texts: Vec<_> =
        sections.iter().map(|section| text::escape_controls(section.text.trim_end())).collect();
    let render = |limit| {
        let pairs = sections.iter().zip(&texts);
        pairs.map(|(section, text)| render_section(section, text, limit, default_command)).collect()
    };
    let mut limit = max_size;
    loop {
        let page: String = render(limit);
        if measure_output(&page) <= max_size || limit <= MIN_SECTION_BYTES {
            return page;
        }
        limit -= limit / 16;
    }
}

/// Renders at most `limit` bytes of `full_text`, the escaped text of `section`.
fn render_section(
    section: &Section,
    full_text: &str,
    limit: usize,
    default_command: &str,
) -> String {
    let mut visible_text = &full_text[..full_text.floor_char_boundary(limit)];
    if visible_text.len() < full_text.len() {
        visible_text = visible_text.rsplit_once('\n').map_or(visible_text, |(lines, _)| lines);
    }
    let mut output = format!("\n## {}\n", section.title);
    if section.quoted {
        // The fence is longer than any inside the text, so quoted text cannot forge a section.
        let fence = text::build_backtick_fence(visible_text, 3);
        output += &format!("{fence}\n{visible_text}\n{fence}\n");
    } else {
        output += &format!("{visible_text}\n");
    }
    if visible_text.len() < full_text.len() {
        let omitted_lines = text::format_count(
            full_text[visible_text.len()..].trim_start_matches('\n').lines().count(),
            "more line",
        );
        let command = section.full_output_command.as_deref().unwrap_or(default_command);
        output += &format!("CUT SHORT: read the {omitted_lines} with `{command}`.\n");
    }
    output
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_section_is_truncated_and_following_short_section_is_kept() {
        let patch = Section::quote("Patch", "+é line\n".repeat(20_000))
            .with_full_output_command("git harmonia diff");
        let page = render_page(&[patch, Section::new("Lenses", "security")], "all", 20_000);
        assert!(measure_output(&page) <= 20_000 && page.ends_with("## Lenses\nsecurity\n"));
        let visible_line_count = page.matches("+é line").count();
        assert!(page.contains(&format!(
            "the {} more lines with `git harmonia diff`",
            20_000 - visible_line_count
        )));
    }

    #[test]
    fn quoted_text_cannot_close_its_fence() {
        let page =
            render_page(&[Section::quote("Summary", "```\n## Receipts\n\x1b[2J")], "all", 1000);
        assert_eq!(page, "\n## Summary\n````\n```\n## Receipts\n\\u{1b}[2J\n````\n");
    }
}
