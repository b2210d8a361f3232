//! A finding: one problem at one location.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::attribution::Attribution;
use super::ids::RecordId;
use crate::text;

/// The prefix of the location that stands for a blocking finding in a receipt and an acceptance.
const LOCATION_PREFIX: &str = "finding#";

/// The `source` of a finding that a person wrote.
pub(crate) const PERSON_SOURCE: &str = "person";

/// The `rule` of a finding from `finding add`.
pub(crate) const REVIEW_RULE: &str = "review";

/// The `rule` of a finding from `finding import`.
pub(crate) const IMPORTED_RULE: &str = "imported";

/// The `rule` of a finding that is the message of a failed verdict.
pub(crate) const VERDICT_RULE: &str = "verdict";

/// Returns the `source` of a finding that `caller` writes.
pub(crate) fn select_source(caller: &Attribution) -> &'static str {
    if *caller == Attribution::Person { PERSON_SOURCE } else { "reviewer" }
}

/// Whether a finding stops a push.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Severity {
    /// Only a person's acceptance clears the change.
    #[default]
    Blocking,
    /// The finding stops nothing.
    Advisory,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Blocking { "blocking" } else { "advisory" })
    }
}

/// Whether a finding still needs an answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum FindingState {
    #[default]
    Open,
    /// The author disagrees.
    Disputed,
    /// A reviewer or a person closed it, or its command passed.
    Resolved,
    /// A person overruled it.
    Dismissed,
}

impl fmt::Display for FindingState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// What a reply to a recorded finding does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ReplyAction {
    Disputed,
    /// A verdict failed while the finding was disputed.
    Upheld,
    Resolved,
    Dismissed,
    /// The finding's command passed.
    Passed,
    /// The finding's command failed.
    Failed,
    /// An imported reply, or an action of a later release. It changes no state.
    #[serde(other)]
    Commented,
}

impl ReplyAction {
    /// Returns whether the reply is the result of the finding's command.
    pub(crate) fn is_result(self) -> bool {
        matches!(self, Self::Passed | Self::Failed)
    }
}

/// One reply in the history of a recorded finding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Reply {
    pub action: ReplyAction,
    pub author: String,
    /// Free text. It is empty if there is none, or if it was not shared with this clone.
    pub message: String,
}

/// Formats the reply on one line, with its text escaped.
impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let action = format!("{:?}", self.action).to_lowercase();
        let separator = if self.message.is_empty() { "" } else { ": " };
        let line = match self.action.is_result() {
            true => format!("its command {action}"),
            false => format!("{action} by {}{separator}{}", self.author, self.message),
        };
        f.write_str(&text::escape_line(&line))
    }
}

/// One problem at one location. `path`, `message`, `run` and `author` are free text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Finding {
    /// Identifies the problem in every run, and after its lines move.
    pub id: String,
    /// The name of the gate that found it, `reviewer` or `person`.
    pub source: String,
    /// The id of the violated rule or, for a recorded finding, `review`, `imported` or `verdict`.
    pub rule: String,
    pub severity: Severity,
    /// The file, or an empty string if the finding is about no single file.
    pub path: String,
    /// The 1-based line, or `None` if the finding is about the whole file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// What is wrong. It is empty if the text was not shared with this clone.
    pub message: String,
    /// Whether an earlier run for the same task reported it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not", rename = "repeated")]
    pub is_repeated: bool,
    /// The author's summary of the change at the time. A later summary answers the finding.
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "summary")]
    pub known_summary: Option<RecordId>,
    /// A command that fails while the problem exists.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// Who wrote a recorded finding. It is empty for a gate's finding.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub author: String,
    /// Identifies the comment that an imported finding came from.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub origin: String,
    /// The state on the evaluated tree.
    #[serde(skip)]
    pub state: FindingState,
    /// The replies, oldest first.
    #[serde(skip)]
    pub replies: Vec<Reply>,
}

impl Finding {
    pub(crate) fn is_blocking(&self) -> bool {
        self.severity == Severity::Blocking
    }

    /// Returns whether a reviewer or a person wrote the finding.
    pub(crate) fn is_recorded(&self) -> bool {
        [REVIEW_RULE, IMPORTED_RULE, VERDICT_RULE].contains(&self.rule.as_str())
    }

    /// Returns `message`, or what stands in for one that this clone lacks.
    pub(crate) fn get_message(&self) -> &str {
        if self.message.is_empty() { "its text was not shared" } else { &self.message }
    }

    /// Formats `path:line`, escaped.
    pub(crate) fn format_path(&self) -> String {
        let line = self.line.map_or_default(|line| format!(":{line}"));
        match self.path.as_str() {
            "" => "the change".into(),
            path => text::escape_line(&format!("{path}{line}")),
        }
    }

    /// Returns whether the finding is open or disputed.
    pub(crate) fn is_unresolved(&self) -> bool {
        matches!(self.state, FindingState::Open | FindingState::Disputed)
    }

    /// Returns the location that an acceptance must list to override the finding. It contains no
    /// free text.
    pub(crate) fn format_location(&self) -> String {
        format!("{LOCATION_PREFIX}{}#{}", self.rule, self.id)
    }

    /// Returns what `location`, in a receipt of the gate `source`, says about its finding.
    pub(crate) fn from_location(source: &str, location: &str) -> Option<Self> {
        let (rule, id) = location.strip_prefix(LOCATION_PREFIX)?.split_once('#')?;
        Some(Self { id: id.into(), source: source.into(), rule: rule.into(), ..Self::default() })
    }
}

/// Formats the finding on one line, with its text escaped.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map_or_default(|line| format!(":{line}"));
        let location = if self.path.is_empty() { line } else { format!("{}{line}: ", self.path) };
        let label = match &self.run {
            _ if !self.is_recorded() => self.rule.clone(),
            None => format!("{}, {}", self.id, self.state),
            Some(run) => format!("{}, {}, run: {run}", self.id, self.state),
        };
        f.write_str(&text::escape_line(&format!("{location}{} [{label}]", self.get_message())))
    }
}
