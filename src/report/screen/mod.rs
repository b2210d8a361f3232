//! Renders an `Overview` as styled text that fits a terminal or a host's message.

mod canvas;
mod facts;
mod overrides;

use canvas::Canvas;
pub(crate) use overrides::format_entries;

use super::overview::Overview;
use crate::text;

/// The width of text that is not wrapped for a terminal. It limits minified source lines.
pub(crate) const DEFAULT_WIDTH: usize = 1000;

/// How much of each part is rendered.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// The lines of each fact, such as the goal.
    fact_lines: usize,
    /// The files listed one per line. With 0, their paths share the summary's line.
    file_count: usize,
    /// The lines of each finding's message and reply.
    message_lines: usize,
    /// The source lines of each entry. Context is left out first.
    excerpt_lines: usize,
    /// The overrides and the advisory findings that are listed.
    override_count: usize,
    advisory_count: usize,
}

impl Limits {
    pub(crate) const NONE: Self = Self::new(usize::MAX, usize::MAX, usize::MAX, usize::MAX);
    /// For output whose height is unknown.
    pub(crate) const DEFAULT: Self = Self::new(5, 40, usize::MAX, 40);
    /// For a host's message, with and without source lines.
    pub(crate) const COMPACT: Self = Self::new(1, 0, 3, 6);
    pub(crate) const MINIMAL: Self = Self::new(1, 0, 3, 0);

    const fn new(
        fact_lines: usize,
        file_count: usize,
        message_lines: usize,
        excerpt_lines: usize,
    ) -> Self {
        let (override_count, advisory_count) = (usize::MAX, usize::MAX);
        Self {
            fact_lines,
            file_count,
            message_lines,
            excerpt_lines,
            override_count,
            advisory_count,
        }
    }
}

/// The rendered lines, which contain escape sequences for their styles.
pub(crate) struct Screen {
    pub lines: Vec<String>,
    /// Whether `Limits::NONE` shows more.
    pub is_truncated: bool,
}

/// Renders the facts of `overview`, without its overrides and findings.
pub(crate) fn render_facts(overview: &Overview, width: usize, limits: Limits) -> Vec<String> {
    let mut canvas = Canvas::new(width);
    facts::draw_facts(&mut canvas, overview, limits);
    canvas.lines
}

/// Renders `overview` in `width` columns.
pub(crate) fn render_screen(overview: &Overview, width: usize, limits: Limits) -> Screen {
    let mut canvas = Canvas::new(width);
    facts::draw_facts(&mut canvas, overview, limits);
    overrides::draw_advisory_findings(&mut canvas, overview, limits);
    overrides::draw_overrides(&mut canvas, overview, limits);
    Screen { lines: canvas.lines, is_truncated: canvas.is_truncated }
}

/// Renders as much of `overview` as fits in `height` lines. The result is taller only if the facts,
/// one override and the secrets do not fit.
pub(crate) fn fit_screen(overview: &Overview, width: usize, height: usize) -> Screen {
    // No more entries than lines can fit, which bounds the cost of each attempt.
    let bound = |limits: Limits, advisory_count: usize, override_count: usize| Limits {
        override_count,
        advisory_count: advisory_count.min(height),
        ..limits
    };
    let complete = [
        (Limits::new(8, 40, 12, 40), height),
        (Limits::new(3, 8, 6, 14), height),
        (Limits::new(2, 4, 4, 8), height),
        (Limits::new(2, 0, 4, 6), 3),
        (Limits::new(2, 0, 3, 4), 2),
        (Limits::new(1, 0, 3, 3), 2),
    ];
    let complete = complete.map(|(limits, advisory_count)| bound(limits, advisory_count, height));
    let counts = (2..=overview.overrides.len().clamp(2, height.max(2))).rev();
    let partial = counts.map(|count| bound(Limits::new(1, 0, 2, 2), 1, count));
    let mut screens =
        complete.into_iter().chain(partial).map(|limits| render_screen(overview, width, limits));
    screens
        .find(|screen| screen.lines.len() <= height)
        .unwrap_or_else(|| render_screen(overview, width, bound(Limits::new(1, 0, 2, 1), 0, 1)))
}

/// Returns a digest of the change and of everything that an acceptance of it overrides.
pub(crate) fn compute_override_digest(overview: &Overview) -> String {
    let entries = format_entries(&overview.overrides, Limits::new(0, 0, usize::MAX, 0));
    let task = overview.task.as_ref().map(|(id, _)| id);
    text::sha256_hex(format!("{:?}", (overview.change, task, entries)))
}
