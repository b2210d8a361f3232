//! The storage and trust properties of each record kind.

use super::Body;
use crate::model::task_record::State;

/// One of the record refs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Namespace {
    /// A note per tree.
    Notes,
    /// A directory per task.
    Tasks,
    /// The project's learnings.
    Learnings,
    /// Records that are local to this clone and never published.
    Journal,
}

/// The properties of a record that follow from its body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RecordKind {
    /// The namespace that stores the original, or `None` for an unknown kind.
    pub namespace: Option<Namespace>,

    /// Whether the record remains trusted after its signing key is retired.
    pub is_trusted_when_retired: bool,
}

impl Body {
    /// Returns the properties of this record. The match has no wildcard arm, so a new variant does
    /// not compile until its properties are stated.
    #[deny(clippy::wildcard_enum_match_arm)]
    pub(crate) fn kind(&self) -> RecordKind {
        use Namespace::{Journal, Learnings, Notes, Tasks};
        // A retired key can still restrict a push, but cannot clear one.
        let (namespace, is_trusted_when_retired) = match self {
            Self::Receipt(_) | Self::Acceptance(_) | Self::Waiver(_) => (Some(Notes), false),
            Self::Patch(_) => (Some(Notes), false),
            Self::Verdict(verdict) => (Some(Notes), !verdict.is_pass()),
            // A remark contains the reason for a veto.
            Self::Rejection(_) | Self::Remark(_) => (Some(Notes), true),
            Self::Finding(_) => (Some(Notes), true),
            Self::Reply(_) => (Some(Notes), false),
            // A task's start record determines its lane.
            Self::Task(_) | Self::AcceptanceRequired(_) => (Some(Tasks), true),
            Self::State(transition) => (Some(Tasks), transition.state == State::Abandoned),
            Self::Pushed(_)
            | Self::FailedRound(_)
            | Self::Split(_)
            | Self::Opened(_)
            | Self::Promoted(_)
            | Self::Lock(_)
            | Self::FailedCriteria(_)
            | Self::Artifact(_) => (Some(Tasks), false),
            Self::Checkpoint(_) | Self::Incident(_) | Self::Skip(_) | Self::Mode(_) => {
                (Some(Journal), false)
            }
            Self::Learning(_) | Self::Retraction(_) | Self::Purge(_) => (Some(Learnings), false),
            Self::Unknown => (None, false),
        };
        RecordKind { namespace, is_trusted_when_retired }
    }
}

#[cfg(test)]
mod tests;
