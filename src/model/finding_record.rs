//! The records of a reviewer's or a person's finding. Their free text is in remarks.

use serde::{Deserialize, Serialize};

use super::attribution::Attribution;
use super::evidence::Witness;
use super::finding::{ReplyAction, Severity};
use super::ids::{RecordId, TaskId, TreeId};

/// The `gate` of the receipts that make release 0.1.0 refuse a finding. No policy gate has a
/// space in its name.
pub(crate) const LEGACY_VETO_GATE: &str = "review finding";

/// The `witness` of the rejections that make release 0.1.0 refuse a finding.
pub(crate) const LEGACY_VETO_WITNESS: &str = "finding";

/// The creation of a finding.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Reported {
    /// The tree that the path and the line refer to: that of HEAD if it has the line, or else
    /// `reviewed_tree`.
    pub tree: TreeId,
    /// The tree on which the problem was seen.
    #[serde(rename = "on")]
    pub reviewed_tree: TreeId,
    /// The base of the change that contains the problem.
    pub base: TreeId,
    /// The tree of the merge base with the trunk.
    #[serde(rename = "merge_base")]
    pub merge_base_tree: TreeId,
    /// A digest of `tree` and the name of the branch, unless HEAD was detached.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch_digest: Option<String>,
    /// The task, as `to_task_digest` returns it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task_digest: Option<TaskId>,
    pub given_by: Attribution,
    pub source: String,
    pub rule: String,
    pub severity: Severity,
    /// Whether the remark has a command.
    #[serde(default, skip_serializing_if = "std::ops::Not::not", rename = "runs")]
    pub has_command: bool,
    /// The failed verdict whose remark is the finding's text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdict: Option<RecordId>,
    /// Makes the ids of findings with otherwise equal fields differ.
    pub nonce: u32,
}

/// A reply to a finding.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Replied {
    /// The finding's `tree`, whose note has its whole history.
    pub tree: TreeId,
    pub finding: RecordId,
    pub action: ReplyAction,
    pub given_by: Attribution,
    /// The tree that the reply is about.
    #[serde(rename = "on")]
    pub reviewed_tree: TreeId,
    /// The base of the change that ends at `reviewed_tree`.
    pub base: TreeId,
    /// The task, as `to_task_digest` returns it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task_digest: Option<TaskId>,
    /// For a dismissal, the channel that confirmed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub witness: Option<Witness>,
}

/// Returns the id that names `task` without words of its title, as a published equivalent does.
pub(crate) fn to_task_digest(task: &TaskId) -> TaskId {
    if task.as_str().starts_with("0000-") {
        task.clone()
    } else {
        TaskId::from_digest(task.as_str())
    }
}
