//! Parses the criteria and the boundary from a task's Markdown scope.

mod boundary;
mod outline;
#[cfg(test)]
mod tests;

use super::globs::Globs;
use outline::{Block, BlockKind, Section};

/// The parts of a scope that define gates.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Scope {
    /// The commands under `## Success Criteria`, as written.
    pub criteria: Vec<String>,
    /// The globs under `## Boundary`. If empty, any path may change.
    pub boundary: Vec<String>,
}

/// An invalid line in a scope.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line} of the scope {problem}: {text}")]
pub(crate) struct ScopeError {
    /// The line number, starting at 1.
    pub line: usize,
    /// A description of the error.
    pub problem: String,
    /// The line, escaped for printing.
    pub text: String,
}

const INVALID_CRITERION_MESSAGE: &str = "is not a criterion of the form `- run: <command>`";
const AMBIGUOUS_COMMAND_MESSAGE: &str =
    "does not show where its command ends (put all of it in backticks)";
const FORBIDDEN_PATHS_MESSAGE: &str =
    "forbids paths, and a boundary's globs allow them (list each as `!glob`)";

impl Scope {
    /// Parses the scope `text`. Anything that resembles a criterion is either accepted or rejected,
    /// never ignored.
    pub(crate) fn parse(text: &str) -> Result<Self, ScopeError> {
        let text = crate::text::normalize_markup_whitespace(text);
        let build_error = |line: usize, problem: &str| ScopeError {
            line,
            problem: problem.to_owned(),
            text: crate::text::escape_line(text.lines().nth(line - 1).unwrap_or_default().trim()),
        };
        let blocks = outline::parse_blocks(&text);
        let mut scope = Self::default();
        for (index, block) in blocks.iter().enumerate() {
            match (block.section, block.kind) {
                (_, BlockKind::UnclosedFence) if block.text.lines().any(looks_like_criterion) => {
                    return Err(build_error(block.line, "opens a code fence that is never closed"));
                }
                (Section::Criteria, BlockKind::Bullet) => {
                    let command = parse_criterion(block, &blocks[index + 1..]);
                    scope
                        .criteria
                        .extend(command.map_err(|problem| build_error(block.line, problem))?);
                }
                (Section::Criteria, BlockKind::Prose) => {
                    if let Some(offset) = block.text.lines().position(looks_like_criterion) {
                        return Err(build_error(block.line + offset, INVALID_CRITERION_MESSAGE));
                    }
                }
                _ => {}
            }
        }
        let boundary_section: Vec<_> =
            blocks.iter().filter(|b| b.section == Section::Boundary).collect();
        if let Some(block) = boundary::find_forbidding_block(&boundary_section) {
            return Err(build_error(block.line, FORBIDDEN_PATHS_MESSAGE));
        }
        let boundary_blocks =
            || boundary_section.iter().filter(|block| block.kind != BlockKind::Heading);
        let has_bullets = boundary_blocks().any(|block| block.kind == BlockKind::Bullet);
        for block in
            boundary_blocks().filter(|block| block.kind == BlockKind::Bullet || !has_bullets)
        {
            let globs = parse_globs(block).map_err(|problem| build_error(block.line, problem))?;
            Globs::new_anchored(&globs).map_err(|reason| {
                build_error(block.line, &format!("has an invalid glob ({reason})"))
            })?;
            scope.boundary.extend(globs);
        }
        Ok(scope)
    }
}

/// Returns the words of the scope `text` outside `## Boundary`, without section headings.
pub(crate) fn extract_requirements(text: &str) -> Vec<String> {
    let blocks = outline::parse_blocks(&crate::text::normalize_markup_whitespace(text));
    let blocks = blocks.iter().filter(|block| block.section != Section::Boundary);
    blocks.flat_map(|block| block.text.split_whitespace()).map(str::to_owned).collect()
}

fn looks_like_criterion(line: &str) -> bool {
    let is_marker = |c: char| c.is_whitespace() || c.is_ascii_digit() || "-*+•–.)`".contains(c);
    line.split('|').any(|cell| {
        strip_run_prefix(cell.trim_start_matches(is_marker))
            .is_some_and(|remainder| !remainder.is_empty())
    })
}

/// Returns the text after a leading `run:`, which may be in any case and emphasized.
fn strip_run_prefix(text: &str) -> Option<&str> {
    let unemphasized = text.trim_start_matches(['*', '_']);
    let emphasis = &text[..text.len() - unemphasized.len()];
    let remainder =
        unemphasized.get(3..).filter(|_| unemphasized[..3].eq_ignore_ascii_case("run"))?;
    let remainder = match remainder.strip_prefix(emphasis) {
        Some(remainder) => remainder.trim_start().strip_prefix(':')?,
        None => remainder.strip_prefix(':')?.strip_prefix(emphasis)?,
    };
    Some(remainder.trim())
}

/// Parses the command of `bullet`. Returns `None` if `bullet` only introduces nested bullets.
fn parse_criterion(bullet: &Block, following: &[Block]) -> Result<Option<String>, &'static str> {
    let mut nested = following.iter().take_while(|block| block.depth > bullet.depth);
    let text = bullet.text.as_str();
    let text = ["[ ]", "[x]", "[X]"].iter().find_map(|b| text.strip_prefix(b)).unwrap_or(text);
    let (span_text, trailing_text) = split_code_span(text.trim()).unwrap_or_default();
    let command = if let Some(command) = strip_run_prefix(&span_text) {
        if command.is_empty() {
            parse_command(trailing_text)?
        } else {
            validate_quoted_command(command, trailing_text)?
        }
    } else if let Some(remainder) = strip_run_prefix(text.trim()) {
        parse_command(remainder)?
    } else if nested.any(|block| block.kind == BlockKind::Bullet) && !looks_like_criterion(text) {
        return Ok(None);
    } else {
        return Err(INVALID_CRITERION_MESSAGE);
    };
    let command = match nested.next() {
        Some(fence) if command.is_empty() && fence.kind == BlockKind::Fence => {
            fence.text.trim().into()
        }
        _ => command,
    };
    // A command that consists only of comments would always pass.
    if command.lines().all(|line| line.trim().is_empty() || line.trim().starts_with('#')) {
        return Err("has no command after `run:`");
    }
    Ok(Some(command))
}

/// Parses the bare or backticked command that follows `run:`.
fn parse_command(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    if let Some((command, trailing_text)) = split_code_span(text) {
        return validate_quoted_command(&command, trailing_text);
    }
    let has_continuation =
        |line: &str| ["\\", "&&", "|"].iter().any(|end| line.trim_end().ends_with(end));
    let is_single_command =
        !text.starts_with('`') && text.lines().rev().skip(1).all(has_continuation);
    is_single_command.then(|| text.to_owned()).ok_or(AMBIGUOUS_COMMAND_MESSAGE)
}

/// Returns the backticked `command`, or an error if `trailing_text` may continue it rather than
/// annotate it.
fn validate_quoted_command(command: &str, trailing_text: &str) -> Result<String, &'static str> {
    let trailing_text = trailing_text.trim();
    let is_annotation =
        ["(", "#", ":", "—", "–", "- ", "-- "].iter().any(|s| trailing_text.starts_with(s));
    let continues = trailing_text.starts_with(['&', '|', ';', '>', '<', '-', '/'])
        || trailing_text.contains('`');
    if continues && !is_annotation || trailing_text.lines().any(looks_like_criterion) {
        return Err(AMBIGUOUS_COMMAND_MESSAGE);
    }
    Ok(command.to_owned())
}

/// Splits `text` into its leading code span and the remainder.
fn split_code_span(text: &str) -> Option<(String, &str)> {
    let mut events = pulldown_cmark::Parser::new(text).into_offset_iter();
    match events.nth(1)? {
        (pulldown_cmark::Event::Code(code), span) if span.start == 0 => {
            Some((code.trim().to_owned(), &text[span.end..]))
        }
        _ => None,
    }
}

/// Parses the globs in the boundary block `block`, dropping trailing annotations.
fn parse_globs(block: &Block) -> Result<Vec<String>, &'static str> {
    let max_lines = if block.kind == BlockKind::Bullet { 1 } else { usize::MAX };
    let glob_lines = block.text.lines().take(max_lines).filter(|line| !line.starts_with('#'));
    let mut globs: Vec<_> = glob_lines.flat_map(parse_glob_line).collect();
    let is_path = |text: &str| text.trim_end_matches('.').contains(['/', '*', '.']);
    if block.kind == BlockKind::Prose {
        globs.retain(|glob| is_path(glob) && !glob.contains(' '));
        if globs.is_empty() && block.text.contains(['`', '/']) {
            return Err("describes the boundary in prose; list its globs as bullets");
        }
    } else if globs.iter().any(|glob| glob.contains('`')) {
        return Err("does not start with a glob");
    }
    Ok(globs)
}

fn parse_glob_line(line: &str) -> Vec<String> {
    let mut globs = Vec::new();
    let mut remainder = line.trim();
    while let Some((glob, after)) = split_code_span(remainder) {
        globs.push(glob);
        remainder = after.trim_start_matches([',', ' ']).trim_start_matches("and ");
    }
    if globs.is_empty() {
        let annotation_offsets =
            [" (", " #", ": ", " —", " –", " - ", " -- "].map(|start| remainder.find(start));
        let glob_list =
            &remainder[..annotation_offsets.into_iter().flatten().min().unwrap_or(remainder.len())];
        globs.extend(glob_list.split(", ").map(|glob| glob.trim().to_owned()));
    }
    globs.iter().map(|glob| normalize_glob(glob)).filter(|glob| !glob.is_empty()).collect()
}

/// Removes the quotes around `glob` and converts Windows path separators to `/`.
fn normalize_glob(glob: &str) -> String {
    let strip_quotes = |quote| glob.strip_circumfix(quote, quote);
    let glob = strip_quotes('"').or_else(|| strip_quotes('\'')).unwrap_or(glob);
    let is_windows = glob.split('\\').skip(1).any(|name| name.starts_with(char::is_alphanumeric));
    if is_windows { glob.replace('\\', "/") } else { glob.to_owned() }
}
