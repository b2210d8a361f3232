//! The text styles of terminal output.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};

use crate::evaluation::claims::ClaimState;

pub(crate) const SUCCESS: Style = AnsiColor::Green.on_default();
pub(crate) const WARNING: Style = AnsiColor::Yellow.on_default();
pub(crate) const ERROR: Style = AnsiColor::Red.on_default().bold();
pub(crate) const REMOVED: Style = AnsiColor::Red.on_default();
pub(crate) const HIGHLIGHT: Style = AnsiColor::Cyan.on_default();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();

/// Wraps `text` in the escape sequences for `style`. The output streams strip them if colour is
/// disabled.
pub(crate) fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// Returns the style and the symbol of a claim in `state`.
pub(crate) fn get_state_symbol(state: ClaimState) -> (Style, char) {
    match state {
        ClaimState::Fresh => (SUCCESS, '✓'),
        ClaimState::Stale => (WARNING, '~'),
        ClaimState::Failed => (ERROR, '✗'),
        ClaimState::Error => (ERROR, '!'),
        ClaimState::Missing => (WARNING, '·'),
        ClaimState::Unmeasured => (DIM, '?'),
    }
}
