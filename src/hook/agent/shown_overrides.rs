//! Shows what a slash command would override before it may sign. A slash command has no prompt, so
//! typing it again is the confirmation.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::files;
use crate::project::Project;
use crate::report::overview::Overview;
use crate::report::screen::{Limits, compute_override_digest, format_entries};

const STATE_FILE: &str = "overrides-shown";
/// The maximum size of the entries in one message. Claude Code shows 10,000 characters of it.
const MAX_PAGE_BYTES: usize = 7000;

/// The list that was last shown in this worktree.
#[derive(Default, Serialize, Deserialize)]
struct ShownState {
    digest: String,
    /// The number of its entries that were shown.
    entry_count: usize,
}

/// Entries that the person has not seen.
pub(super) struct Page {
    pub text: String,
    /// The number of entries on later pages.
    pub remaining_count: usize,
}

/// Returns the next page of the overrides of `overview` and records it as shown. Returns `None` if
/// `command_name` has shown them all for exactly this change.
pub(super) fn take_unseen_page(
    project: &Project,
    command_name: &str,
    overview: &Overview,
) -> Result<Option<Page>> {
    if let Some(gate) = overview.list_abbreviated_gates().first() {
        return Err(Error::refused(format!("`{gate}` has more locations than a message can show"))
            .hint(format!("run `git harmonia {command_name}` in a terminal")));
    }
    let path = project.repo.worktree_file_path(STATE_FILE);
    let digest = format!("{command_name} {}", compute_override_digest(overview));
    let state: ShownState = files::read_cache(&path);
    let shown_count = if state.digest == digest { state.entry_count } else { 0 };
    let Some(unseen @ [_, ..]) = overview.overrides.get(shown_count..) else { return Ok(None) };

    // Source lines are left out if that saves the person a page.
    let mut entries = Vec::new();
    for limits in [Limits::DEFAULT, Limits::COMPACT, Limits::MINIMAL] {
        entries = format_entries(unseen, limits);
        if entries.join("\n").len() <= MAX_PAGE_BYTES {
            break;
        }
    }
    let mut byte_count = 0;
    let is_on_page = |entry: &&String| {
        byte_count += entry.len() + 1;
        byte_count <= MAX_PAGE_BYTES + 1
    };
    let count = entries.iter().take_while(is_on_page).count().max(1);
    files::write_cache(&path, &ShownState { digest, entry_count: shown_count + count });
    Ok(Some(Page { text: entries[..count].join("\n"), remaining_count: entries.len() - count }))
}
