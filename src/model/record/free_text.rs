//! The fields of each record kind that contain text that a person or an agent wrote.

use super::Body;

impl Body {
    /// Returns the name and the value of each free-text field. Ids, digests, paths and the names of
    /// branches and gates are not free text.
    #[deny(clippy::wildcard_enum_match_arm)]
    pub(crate) fn list_free_text(&self) -> Vec<(&'static str, &str)> {
        match self {
            Self::Remark(remark) => {
                let messages = remark.findings.iter().map(|finding| ("finding", &*finding.message));
                let commands =
                    remark.findings.iter().filter_map(|it| Some(("command", it.run.as_deref()?)));
                [("text", &*remark.text)].into_iter().chain(messages).chain(commands).collect()
            }
            Self::Task(started) => vec![("title", &started.title)],
            Self::Incident(incident) => vec![("text", &incident.text)],
            Self::Skip(skip) => vec![("reason", &skip.reason)],
            Self::Learning(learning) => {
                let content = &learning.content;
                let tags = content.tags.iter().map(|tag| ("tags", tag.as_str()));
                [("title", &*content.title), ("body", &*content.body)]
                    .into_iter()
                    .chain(tags)
                    .collect()
            }
            // `Store::write_text` scans the text of an artifact.
            Self::Artifact(_)
            | Self::Receipt(_)
            | Self::Finding(_)
            | Self::Reply(_)
            | Self::Patch(_)
            | Self::Verdict(_)
            | Self::Acceptance(_)
            | Self::Rejection(_)
            | Self::Waiver(_)
            | Self::State(_)
            | Self::Pushed(_)
            | Self::AcceptanceRequired(_)
            | Self::FailedRound(_)
            | Self::Split(_)
            | Self::Opened(_)
            | Self::Promoted(_)
            | Self::Lock(_)
            | Self::FailedCriteria(_)
            | Self::Mode(_)
            | Self::Retraction(_)
            | Self::Purge(_)
            | Self::Checkpoint(_)
            | Self::Unknown => Vec::new(),
        }
    }
}
