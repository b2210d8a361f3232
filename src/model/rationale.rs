//! Extracts the goal from a scope, and the decisions from a design.
//!
//! People and models write both freely, so a section can start with a heading, a bold label or a
//! `Label:` line.

use crate::text;

/// The maximum number of words in the title of a section.
const MAX_TITLE_WORDS: usize = 6;
/// The level of a section that starts with a label. It is below that of any heading.
const LABEL_LEVEL: usize = 7;
/// The number of items that summarize a design that marks no decision.
const SUMMARY_ITEM_COUNT: usize = 3;
/// Phrases that mark a decision outside a section of decisions.
const DECISION_PHRASES: [&str; 7] =
    ["rejected", "turned down", "instead of", "rather than", "decided", "chose", "because"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Section {
    Goal,
    Decisions,
    Alternatives,
    /// A standard section that is not extracted.
    Other,
}

fn classify_title(title: &str) -> Option<Section> {
    let title = title.to_lowercase();
    let words =
        Vec::from_iter(title.split(|c: char| !c.is_alphabetic()).filter(|it| !it.is_empty()));
    let has_any = |names: &str| names.split(' ').any(|name| words.contains(&name));
    let is_named = |names: &str| words.len() <= 2 && has_any(names);
    Some(match () {
        () if words.len() > MAX_TITLE_WORDS => return None,
        () if has_any("decisions") || is_named("decision rationale approach tradeoffs") => {
            Section::Decisions
        }
        () if has_any("alternatives") || is_named("alternative rejected turned") => {
            Section::Alternatives
        }
        () if matches!(words[..], ["goal" | "goals" | "objective"]) => Section::Goal,
        () if is_named("interface interfaces steps tests consulted risks files criteria")
            || is_named("boundary scope non assumptions") =>
        {
            Section::Other
        }
        () => return None,
    })
}

/// Returns `line` without its list marker, if it has one.
fn strip_list_marker(line: &str) -> Option<&str> {
    let (marker, content) = line.split_once(' ')?;
    let is_number = marker.strip_suffix(['.', ')']).is_some_and(|it| it.parse::<u32>().is_ok());
    (is_number || ["-", "*", "+"].contains(&marker)).then(|| content.trim_start())
}

/// Splits `**Title** text` or `Title: text` into the title and the text.
fn split_label(line: &str) -> (&str, &str) {
    let bold = line.strip_prefix("**").and_then(|line| line.split_once("**"));
    let (title, text) = bold.or_else(|| line.split_once(':')).unwrap_or((line, ""));
    (title, text.trim_start_matches([':', ',', '.', ' ']))
}

/// Splits `source` into paragraphs, top-level list items, table rows and subsections, each on one
/// line and with its section. Code blocks are omitted.
fn parse_items(source: &str) -> Vec<(Option<Section>, String)> {
    let source = text::normalize_markup_whitespace(source);
    let lines = Vec::from_iter(source.lines());
    let (mut items, mut sections) = (Vec::<(_, String)>::new(), Vec::<(usize, _)>::new());
    let (mut is_in_code, mut is_in_subsection, mut is_item_open) = (false, false, false);
    let (mut follows_blank, mut list_indent) = (false, None);
    let is_rule = |line: &str| !line.is_empty() && line.bytes().all(|it| b"|-=: ".contains(&it));
    for (index, line) in lines.iter().enumerate() {
        let (indent, mut content) = (line.len() - line.trim_start().len(), line.trim());
        let is_fence = content.starts_with("```") || content.starts_with("~~~");
        is_in_code ^= is_fence;
        let is_underlined = lines.get(index + 1).is_some_and(|next| is_rule(next.trim()));
        let is_table_row = content.starts_with('|');
        if is_fence
            || is_in_code
            || content.is_empty()
            || is_rule(content)
            || is_table_row && is_underlined
        {
            follows_blank = true;
            continue;
        }
        let list_content = strip_list_marker(content);
        let hash_count = content.bytes().take_while(|byte| *byte == b'#').count();
        let current = sections.last().copied().unwrap_or((0, None));
        let is_continuation = match list_content {
            Some(_) => indent > *list_indent.get_or_insert(indent),
            None => !is_table_row && (!follows_blank || indent > 0),
        };
        let mut starts_item = !is_in_subsection && !is_continuation;
        follows_blank = false;
        if content[hash_count..].starts_with(' ') || is_underlined && list_content.is_none() {
            let level = if hash_count == 0 { 2 } else { hash_count };
            content = content[hash_count..].trim_start();
            let (title, text) = split_label(content);
            sections.retain(|(other_level, _)| *other_level < level);
            let inherited = sections.last().and_then(|(_, section)| *section);
            // The title of the document is no section.
            let section = classify_title(title).filter(|_| level > 1 || text.is_empty());
            sections.push((level, section.or(inherited.filter(|_| level > 2))));
            let is_subsection = level > 2 && inherited.is_some();
            content = if section.is_some() {
                text
            } else if is_subsection {
                content
            } else {
                ""
            };
            (starts_item, is_in_subsection, list_indent) = (true, !content.is_empty(), None);
        } else if let (title, text) = split_label(list_content.unwrap_or(content))
            && let Some(section) = classify_title(title)
            && indent == 0
            && (title != list_content.unwrap_or(content) || !title.contains(' '))
            && (text.is_empty()
                || current.1.is_none()
                || current.0 == LABEL_LEVEL && section != Section::Alternatives
                || current.1 != Some(Section::Decisions) && section == Section::Decisions)
        {
            sections.retain(|(level, _)| *level < LABEL_LEVEL);
            sections.push((LABEL_LEVEL, Some(section)));
            (content, starts_item, is_in_subsection, list_indent) = (text, true, false, None);
        } else {
            content = list_content.unwrap_or(content);
        }
        let content = if is_table_row { content.trim_matches(['|', ' ']) } else { content };
        let content = content.replace("**", "");
        is_item_open &= !starts_item;
        match items.last_mut() {
            _ if content.is_empty() => {}
            Some((_, item)) if is_item_open => {
                let starts_sentence =
                    list_content.is_some() || is_in_subsection && !is_continuation;
                let needs_period = starts_sentence && item.ends_with(char::is_alphanumeric);
                *item += &format!("{} {content}", if needs_period { "." } else { "" });
            }
            _ => {
                items.push((sections.last().and_then(|(_, section)| *section), content));
                is_item_open = true;
            }
        }
    }
    items
}

fn select_items(items: &[(Option<Section>, String)], section: Option<Section>) -> Vec<String> {
    items.iter().filter(|item| item.0 == section).map(|item| item.1.clone()).collect()
}

/// Returns the goal of `scope`: its section of that name, or else its first paragraph.
pub(crate) fn extract_goal(scope: &str) -> Option<String> {
    let items = parse_items(scope);
    let goal = Some(select_items(&items, Some(Section::Goal)).join(" "));
    goal.filter(|goal| !goal.is_empty()).or_else(|| select_items(&items, None).into_iter().next())
}

/// The reasons that a design gives.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rationale {
    /// Each decision, with any alternative that its text mentions.
    pub decisions: Vec<String>,
    /// The rejected alternatives that have a section of their own.
    pub alternatives: Vec<String>,
}

impl Rationale {
    pub(crate) fn parse(design: &str) -> Self {
        let items = parse_items(design);
        let mut decisions = select_items(&items, Some(Section::Decisions));
        if decisions.is_empty() {
            let is_decision = |text: &String| {
                DECISION_PHRASES.iter().any(|phrase| text.to_lowercase().contains(phrase))
            };
            let other_items = items.iter().filter(|item| item.0 != Some(Section::Alternatives));
            decisions = other_items.map(|item| item.1.clone()).filter(is_decision).collect();
        }
        if decisions.is_empty() {
            decisions = select_items(&items, None);
            decisions.truncate(SUMMARY_ITEM_COUNT);
        }
        Self { decisions, alternatives: select_items(&items, Some(Section::Alternatives)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decisions_are_found_in_each_common_layout() {
        for (design, expected_decisions, expected_alternatives) in [
            (
                "## Decisions\n- A\n  wraps.\n  - Rejected: X\n- B\n## Steps\n1. S",
                "A wraps. Rejected: X|B",
                "",
            ),
            (
                "# Design: retry\n## 1. Key decisions\n1. **A**: r\n\n## Rejected alternatives\n* X",
                "A: r",
                "X",
            ),
            ("**Decisions**\n- **A**: r\n- B\n\n**Interfaces**\n- f()", "A: r|B", ""),
            ("- **Decisions**: A\n- **Steps**: S", "A", ""),
            ("Decision: A.\nRejected: X\n\nTests: T", "A. Rejected: X", ""),
            (
                "## Decisions\n### Use A\n\nFast.\n\n- Not X\n### Use B\n## Tests\nT",
                "Use A. Fast. Not X|Use B",
                "",
            ),
            ("Decisions\n---\n| What | Why |\n|---|---|\n| A | r |\n| B | s |", "A | r|B | s", ""),
            ("## Decisions\n```sh\n# Steps\n```\nA\n\nAlternatives considered:\n- X", "A", "X"),
            ("Edit f.\n\nUse A rather than X.", "Use A rather than X.", ""),
            ("Edit f.\n\n## Steps\n- S", "Edit f.", ""),
        ] {
            let Rationale { decisions, alternatives } = Rationale::parse(design);
            let actual = (decisions.join("|"), alternatives.join("|"));
            assert_eq!(
                (&*actual.0, &*actual.1),
                (expected_decisions, expected_alternatives),
                "{design}"
            );
        }
    }

    #[test]
    fn goal_is_its_section_or_the_first_paragraph() {
        for (scope, expected) in [
            ("# Retry\n## Goal\nG\nwraps.\n\nMore.\n## Non-goals\nN", Some("G wraps. More.")),
            ("Goal: G\n\nNon-goals: N", Some("G")),
            ("G\n\n## Success Criteria\n- run: true", Some("G")),
            ("## Success Criteria\n- run: true", None),
        ] {
            assert_eq!(extract_goal(scope).as_deref(), expected, "{scope}");
        }
    }
}
