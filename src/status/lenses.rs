//! Loads the lenses and matches them against a change.

use std::collections::BTreeMap;

use super::size::iter_edits;
use crate::error::{Error, Result};
use crate::evaluation::Evaluation;
use crate::learning::{LearningStore, Query};
use crate::model::depth::Depth;
use crate::model::ids::{Change, TreeId};
use crate::model::learning::{Kind, Tier};
use crate::model::lens::{Lens, Matcher};
use crate::project::Project;
use crate::project::overrides::read_overrides;
use crate::{assets, text};

/// A lens and the reasons why it matched.
#[derive(Clone, Debug)]
pub(crate) struct LensMatch {
    /// The lens's name.
    pub name: String,
    /// The lens's description.
    pub description: String,
    /// Whether a passing verdict must address the lens.
    pub auto: bool,
    /// The minimum depth of a review that the lens matches.
    pub depth: Depth,
    /// One reason per matching file or learning.
    pub reasons: Vec<String>,
    /// The file or learning of each reason, in a form that is comparable between changes.
    pub subjects: Vec<String>,
}

/// Returns the built-in lenses merged with the project's overrides and additions in `tree`.
pub(crate) fn load_lenses(project: &Project, tree: TreeId) -> Result<Vec<Lens>> {
    let mut lenses = BTreeMap::new();
    for asset in assets::LENSES {
        let lens =
            Lens::parse(asset.name, asset.text, None).expect("a test parses each built-in lens");
        lenses.insert(lens.name.clone(), lens);
    }
    for (name, file) in read_overrides(project, tree, "lenses")? {
        let lens = Lens::parse(&text::escape_line(&name), &file.text, lenses.remove(&name));
        let lens = lens.and_then(|lens| Matcher::new(&lens.triggers).map(|_| lens));
        lenses.insert(name, lens.map_err(|reason| file.build_error(&reason))?);
    }
    Ok(lenses.into_values().collect())
}

/// Returns the lens called `name`, ignoring case.
pub(crate) fn find_lens(project: &Project, tree: TreeId, name: &str) -> Result<Lens> {
    let lenses = load_lenses(project, tree)?;
    let names: Vec<_> = lenses.iter().map(|lens| lens.name.clone()).collect();
    lenses.into_iter().find(|lens| lens.name.eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
        Error::usage(format!("there is no lens `{}`", text::escape_line(name)))
            .hint(format!("the lenses are {}", names.join(", ")))
    })
}

/// Matches `lenses` against each of `changes`. Returns one result per change and lens, automatic
/// lenses first. `reasons` is empty if a lens does not match.
pub(crate) fn match_lenses<const N: usize>(
    evaluation: &Evaluation<'_>,
    lenses: &[Lens],
    changes: [Change; N],
) -> Result<[Vec<LensMatch>; N]> {
    let matchers = lenses.iter().map(|lens| Ok((lens, Matcher::new(&lens.triggers)?)));
    let matchers = matchers.collect::<Result<Vec<_>>>()?;
    let mut results: [Vec<LensMatch>; N] = std::array::from_fn(|_| Vec::new());
    for (index, change) in changes.iter().enumerate() {
        results[index] = match changes[..index].iter().position(|earlier| earlier == change) {
            Some(earlier_index) => results[earlier_index].clone(),
            None => match_change(evaluation, &matchers, *change)?,
        };
    }
    Ok(results)
}

fn match_change(
    evaluation: &Evaluation<'_>,
    matchers: &[(&Lens, Matcher)],
    change: Change,
) -> Result<Vec<LensMatch>> {
    let build_empty_match = |(lens, _): &(&Lens, Matcher)| LensMatch {
        name: lens.name.clone(),
        description: lens.description.clone(),
        auto: lens.auto,
        depth: lens.get_depth(),
        reasons: Vec::new(),
        subjects: Vec::new(),
    };
    let mut matches: Vec<_> = matchers.iter().map(build_empty_match).collect();
    let mut paths = Vec::new();
    for edit in iter_edits(&evaluation.project.repo, change)? {
        let edit = edit?;
        for ((_, matcher), matched) in matchers.iter().zip(&mut matches) {
            if let Some(reason) = matcher.find_match_reason(&edit) {
                matched.reasons.push(reason);
                matched.subjects.push(edit.path.clone());
            }
        }
        paths.push(edit.path);
    }
    for ((lens, _), matched) in matchers.iter().zip(&mut matches) {
        if lens.triggers.learnings && !paths.is_empty() {
            let reasons = list_learning_reasons(evaluation.project, paths.clone())?;
            matched.subjects.extend(reasons.clone());
            matched.reasons.extend(reasons);
        }
    }
    matches.sort_by_key(|matched| !matched.auto);
    Ok(matches)
}

/// Returns a reason for each project learning that is associated with one of `paths`.
fn list_learning_reasons(project: &Project, paths: Vec<String>) -> Result<Vec<String>> {
    let query = Query {
        tier: Some(Tier::Project),
        kind: Some(Kind::Learning),
        paths: Some(paths),
        ..Query::default()
    };
    let learnings = LearningStore::new(Some(project)).recall(&query)?.entries;
    Ok(learnings
        .iter()
        .map(|entry| format!("a changed path is tied to {}", entry.format_line()))
        .collect())
}
