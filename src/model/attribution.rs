//! Who wrote a record: a person, or an agent with its host, role and model.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::role::Role;
use crate::text;

const MAX_MODEL_BYTES: usize = 200;

/// Who wrote a record. It contains no free text, so it is published under every `share:` policy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub(crate) enum Attribution {
    /// A shell without any agent marker.
    Person,
    /// An agent.
    Agent(AgentIdentity),
    /// A kind written by a later release.
    #[serde(other)]
    Unknown,
}

/// What is known about an agent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct AgentIdentity {
    /// The host's name, such as `claude`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// The name of the agent's lifecycle role.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// The model's id, which satisfies `is_model_id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Whether the host's hook or `review` shows that the agent is a reviewer other than the author.
    #[serde(rename = "separate")]
    pub is_separate: bool,
}

impl AgentIdentity {
    /// Creates the identity of an agent that a hook or `review` has identified. An invalid `model`
    /// is omitted.
    pub(crate) fn new(host: Option<&str>, role: Option<Role>, model: Option<&str>) -> Self {
        Self {
            host: host.map(Into::into),
            role: role.map(|role| role.name().into()),
            model: model.filter(|model| is_model_id(model)).map(Into::into),
            is_separate: role == Some(Role::Reviewer),
        }
    }
}

/// Returns whether `model` has the syntax of a model id, such as `openai/gpt-6:high`.
pub(crate) fn is_model_id(model: &str) -> bool {
    model.len() <= MAX_MODEL_BYTES
        && model.starts_with(|first: char| first.is_ascii_alphanumeric())
        && model.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/@[]+#".contains(c))
}

impl Attribution {
    /// Returns whether this is a person or a separate reviewer, and so not the authoring agent.
    pub(crate) fn is_independent(&self) -> bool {
        match self {
            Self::Person => true,
            Self::Agent(agent) => agent.is_separate,
            Self::Unknown => false,
        }
    }
}

impl fmt::Display for AgentIdentity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut details: Vec<_> = [&self.host, &self.role, &self.model]
            .into_iter()
            .flatten()
            .map(|detail| text::escape_line(detail))
            .collect();
        details.extend((!self.is_separate).then(|| "possibly the author".into()));
        match details.join(", ") {
            details if details.is_empty() => f.write_str("an agent"),
            details => write!(f, "an agent ({details})"),
        }
    }
}

/// Formats who wrote a record, to follow "by". `email` is the record's author, and `attribution` is
/// `None` if the record has none. Control characters are escaped.
pub(crate) fn format_attribution(attribution: Option<&Attribution>, email: &str) -> String {
    match attribution {
        Some(Attribution::Agent(agent)) => agent.to_string(),
        Some(Attribution::Person) => format!("{} (a person)", text::escape_line(email)),
        Some(Attribution::Unknown) | None => text::escape_line(email),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_attribution_is_parsed_and_formatted() {
        for (json, expected, is_independent) in [
            (r#"{"kind":"person"}"#, "a@example.com (a person)", true),
            (
                r#"{"kind":"agent","host":"codex","role":"reviewer","model":"m","separate":true}"#,
                "an agent (codex, reviewer, m)",
                true,
            ),
            (
                r#"{"kind":"agent","host":"gemini"}"#,
                "an agent (gemini, possibly the author)",
                false,
            ),
            (r#"{"kind":"panel"}"#, "a@example.com", false),
        ] {
            let attribution: Attribution = serde_json::from_str(json).unwrap();
            assert_eq!(format_attribution(Some(&attribution), "a@example.com"), expected);
            assert_eq!(attribution.is_independent(), is_independent, "{json}");
        }
    }

    #[test]
    fn model_id_is_neither_an_option_nor_free_text() {
        assert!(["opus[1m]", "openai/gpt-6.3:high"].into_iter().all(is_model_id));
        assert!(!["", "--yolo", "two words", "$(id)"].into_iter().any(is_model_id));
    }
}
