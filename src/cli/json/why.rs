//! The output of `why`.

use serde::Serialize;

use super::finding::Finding;
use super::learning::Learning;
use super::report::{MatchKind, Record};
use super::{JsonOutput, convert_all};
use crate::learning::LearningEntry;
use crate::model::ids::{CommitId, TaskId, TreeId};
use crate::model::task_record::Lane;
use crate::provenance::{LineGroup, LineOrigin};
use crate::report::why::{ChangeDetails, Explanation};

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Origin {
    Uncommitted,
    Shallow,
    Unreviewed,
    Ambiguous,
    Reviewed,
}

#[derive(Serialize)]
struct RoundRecord<'a> {
    tree: TreeId,
    #[serde(flatten)]
    record: Record<'a>,
}

/// An element of the output of `why`.
#[derive(Serialize)]
pub(crate) struct WhyEntry<'a> {
    commit: Option<CommitId>,
    task: Option<&'a TaskId>,
    subject: Option<&'a str>,
    path: String,
    lines: Vec<(u32, u32)>,
    origin: Origin,
    #[serde(rename = "match")]
    match_kind: Option<MatchKind>,
    trusted: Option<bool>,
    tree: Option<TreeId>,
    candidates: Vec<&'a TaskId>,
    title: Option<&'a str>,
    lane: Option<Lane>,
    goal: Option<&'a str>,
    decisions: &'a [String],
    rejected: &'a [String],
    findings: Vec<Finding<'a>>,
    tests: &'a [String],
    criteria: &'a [String],
    gates: Vec<Record<'a>>,
    judgements: Vec<Record<'a>>,
    rounds: Vec<RoundRecord<'a>>,
    learnings: Vec<Learning<'a>>,
}

impl JsonOutput for WhyEntry<'_> {}

impl<'a> WhyEntry<'a> {
    fn new(
        group: &'a LineGroup,
        details: Option<&'a ChangeDetails>,
        file_learnings: &'a [LearningEntry],
    ) -> Self {
        let (origin, provenance, index) = match &group.origin {
            LineOrigin::Uncommitted => (Origin::Uncommitted, None, None),
            LineOrigin::ShallowBoundary => (Origin::Shallow, None, None),
            LineOrigin::Unreviewed => (Origin::Unreviewed, None, None),
            LineOrigin::Ambiguous(provenance) => (Origin::Ambiguous, Some(provenance), None),
            LineOrigin::Change(provenance, index) => {
                (Origin::Reviewed, Some(provenance), Some(*index))
            }
        };
        let task_learnings = details.map_or_default(|details| &details.learnings[..]);
        let is_new = |it: &&LearningEntry| task_learnings.iter().all(|other| other.id() != it.id());
        let learnings = task_learnings.iter().chain(file_learnings.iter().filter(is_new));
        let rounds = details.iter().flat_map(|details| &details.other_decisions);
        Self {
            commit: group.commit.as_ref().map(|commit| commit.id),
            task: details.and_then(|details| details.task.as_ref()),
            subject: group.commit.as_ref().map(|commit| commit.subject.as_str()),
            path: group.original_path.to_string(),
            lines: group.list_ranges(),
            origin,
            match_kind: provenance.map(|provenance| (&provenance.location).into()),
            trusted: details.map(|it| it.is_trusted).or(provenance.map(|it| it.is_trusted())),
            tree: provenance.zip(index).map(|(it, index)| it.changes[index].change.tree),
            candidates: provenance
                .filter(|_| index.is_none())
                .map_or_default(|it| it.iter_tasks().collect()),
            title: details.and_then(|details| details.title.as_deref()),
            lane: details.and_then(|details| details.lane),
            goal: details.and_then(|details| details.goal.as_deref()),
            decisions: details.map_or_default(|details| &details.rationale.decisions[..]),
            rejected: details.map_or_default(|details| &details.rationale.alternatives[..]),
            findings: details.map_or_default(|details| convert_all(&details.findings)),
            tests: details.map_or_default(|details| &details.test_files[..]),
            criteria: details.map_or_default(|details| &details.criteria[..]),
            gates: details.map_or_default(|details| convert_all(&details.gates)),
            judgements: details.map_or_default(|details| convert_all(&details.decisions)),
            rounds: rounds
                .map(|(tree, it)| RoundRecord { tree: *tree, record: it.into() })
                .collect(),
            learnings: learnings.map(Learning::from).collect(),
        }
    }
}

/// Returns an entry for each group of lines of `explanation`.
pub(crate) fn list_why_entries(explanation: &Explanation) -> Vec<WhyEntry<'_>> {
    let groups = explanation.groups.iter();
    let entries = groups.map(|(group, index)| {
        let details = index.map(|index| &explanation.changes[index]);
        WhyEntry::new(group, details, &explanation.file_learnings)
    });
    entries.collect()
}
