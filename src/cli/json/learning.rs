//! The output of `recall`, and of `show` for a learning.

use serde::Serialize;

use super::{JsonOutput, convert_all};
use crate::learning::LearningEntry;
use crate::model::ids::{TaskId, TreeId};
use crate::model::learning::{Kind, LearningId, Tier};
use crate::report::artifacts::RecalledArtifact;
use crate::store::index::EntryStatus;

/// An element of the output of `recall`, or the output of `show` for a learning.
#[derive(Serialize)]
pub(crate) struct Learning<'a> {
    body: &'a str,
    by: Option<&'a str>,
    date: Option<String>,
    file: Option<&'a str>,
    held: bool,
    id: LearningId,
    kind: Kind,
    outdated: bool,
    paths: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    rivals: Option<Vec<Learning<'a>>>,
    tags: &'a [String],
    task: Option<&'a TaskId>,
    tier: Tier,
    title: &'a str,
    tree: Option<TreeId>,
    trusted: bool,
}

impl<'a> From<&'a LearningEntry> for Learning<'a> {
    fn from(learning: &'a LearningEntry) -> Self {
        let (entry, content) = (&learning.entry, learning.content());
        Self {
            body: &content.body,
            by: entry.by.as_deref(),
            date: learning.format_date(),
            file: entry.file.as_deref(),
            held: learning.status == EntryStatus::Held,
            id: learning.id(),
            kind: content.kind,
            outdated: learning.outdated,
            paths: &content.paths,
            rivals: None,
            tags: &content.tags,
            task: entry.learning.task.as_ref(),
            tier: learning.tier,
            title: &content.title,
            tree: entry.learning.tree,
            trusted: learning.status != EntryStatus::Untrusted,
        }
    }
}

impl JsonOutput for Learning<'_> {}

impl<'a> Learning<'a> {
    /// Adds the `rivals` key, which only `show` prints.
    pub(crate) fn with_conflicting_versions(self, versions: &'a [LearningEntry]) -> Self {
        Self { rivals: Some(convert_all(versions)), ..self }
    }
}

/// An element of the output of `recall`.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Recalled<'a> {
    Learning(Learning<'a>),
    /// A scope or a design, with the keys of a learning.
    Artifact {
        body: &'a str,
        by: &'a str,
        date: &'a str,
        file: (),
        held: bool,
        id: &'a TaskId,
        kind: &'a str,
        outdated: bool,
        paths: [(); 0],
        tags: [(); 0],
        task: &'a TaskId,
        tier: Tier,
        title: &'a str,
        tree: (),
        trusted: bool,
    },
}

impl JsonOutput for Recalled<'_> {}

/// Returns `learnings`, then `artifacts`.
pub(crate) fn list_recalled<'a>(
    learnings: &'a [LearningEntry],
    artifacts: &'a [RecalledArtifact],
) -> Vec<Recalled<'a>> {
    let artifacts = artifacts.iter().map(|artifact| Recalled::Artifact {
        body: &artifact.text,
        by: &artifact.author,
        date: artifact.task.date(),
        file: (),
        held: false,
        id: &artifact.task,
        kind: &artifact.name,
        outdated: false,
        paths: [],
        tags: [],
        task: &artifact.task,
        tier: Tier::Project,
        title: &artifact.title,
        tree: (),
        trusted: true,
    });
    learnings.iter().map(|learning| Recalled::Learning(learning.into())).chain(artifacts).collect()
}
