//! Renders evidence for people: the Markdown report, the log, explanations of lines and statistics.

pub(crate) mod artifacts;
pub(crate) mod fetch;
pub(crate) mod html;
pub(crate) mod log;
pub(crate) mod markdown;
pub(crate) mod overview;
pub(crate) mod screen;
pub(crate) mod sections;
pub(crate) mod stats;
pub(crate) mod style;
pub(crate) mod why;
