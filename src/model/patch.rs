//! The record that identifies a pushed patch after a forge rewrites its commits.

use serde::{Deserialize, Serialize};

use super::ids::{Change, TreeId};

/// A number of consecutive added lines, and the index of the change that added them, if known.
pub(crate) type LineRun = (u32, Option<usize>);

/// Describes the diff across one or more consecutive approved changes. It never affects clearing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PatchRecord {
    /// The trees of the two commits that the diff is between.
    #[serde(flatten)]
    pub change: Change,
    /// The digest of the diff, which does not depend on line numbers.
    pub digest: String,
    /// If the diff has several changes, the tree at which each ends.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<TreeId>,
    /// The diff's added lines in path order, each run with an index into `parts`.
    #[serde(default, skip_serializing_if = "Vec::is_empty", rename = "lines")]
    pub line_runs: Vec<LineRun>,
}
