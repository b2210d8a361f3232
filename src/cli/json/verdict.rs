//! The output of `show verdict`.

use serde::Serialize;

use super::JsonOutput;
use crate::model::attribution::Attribution;
use crate::model::evidence;
use crate::model::ids::{TaskId, TreeId};
use crate::model::record::Record;

/// A verdict. It has the fields of an artifact too.
#[derive(Serialize)]
pub(crate) struct Verdict<'a> {
    name: &'static str,
    task: &'a TaskId,
    text: &'a str,
    outcome: String,
    tree: TreeId,
    /// Whether it applies to the current change.
    current: bool,
    by: &'a str,
    at: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    given_by: Option<&'a Attribution>,
    /// The text of the task's artifact `verdict`.
    #[serde(skip_serializing_if = "Option::is_none")]
    artifact: Option<&'a str>,
}

impl<'a> Verdict<'a> {
    pub(crate) fn new(
        verdict: &'a evidence::Verdict,
        record: &'a Record,
        is_current: bool,
        message: Option<&'a str>,
        artifact: Option<&'a str>,
    ) -> Self {
        Self {
            name: "verdict",
            task: &verdict.task,
            text: message.unwrap_or_default(),
            outcome: verdict.outcome.to_string(),
            tree: verdict.change.tree,
            current: is_current,
            by: &record.statement.author,
            at: &record.statement.timestamp,
            given_by: verdict.given_by.as_ref(),
            artifact,
        }
    }
}

impl JsonOutput for Verdict<'_> {}
