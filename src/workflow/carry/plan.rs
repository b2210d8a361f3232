//! Searches for reviewed changes that produce exactly the current tree when merged onto the new
//! base.

use std::collections::HashSet;
use std::rc::Rc;

use super::history::{PreviousTree, ReviewHistory, list_previous_trees};
use super::replay::{CarryStep, MergeCache, Replayer, Strategy};
use crate::error::{Error, Result};
use crate::evaluation::Evaluation;
use crate::evaluation::acceptance::list_branch_rejections;
use crate::model::ids::{Change, RecordId};
use crate::model::record::{Body, Record};

/// Returns the steps that carry review decisions to the tree of `current`, oldest first, or an
/// error that explains why none exist.
pub(super) fn find_carry_steps(
    current: &Evaluation<'_>,
    merges: &mut MergeCache,
) -> Result<Vec<CarryStep>> {
    let mut replayer = Replayer::new(current, merges)?;
    let previous_trees = list_previous_trees(current)?;
    let mut blocking_veto = None;
    for strategy in [Strategy::WholeBranch, Strategy::Combined, Strategy::Exhaustive] {
        for previous in &previous_trees {
            if !is_candidate(&mut replayer, previous, strategy)? {
                continue;
            }
            let history = ReviewHistory::load(current, previous)?;
            for approved in history.list_final_changes() {
                let Some(steps) = replayer.search_stacks(&history, &approved, strategy)? else {
                    continue;
                };
                match find_blocking_veto(&replayer, &steps, &history, &previous_trees)? {
                    Some(veto) => blocking_veto = Some(veto),
                    None => return Ok(steps),
                }
            }
        }
    }
    // Report a veto in preference to a mismatch, even if the change was never approved.
    let full_change = [Change { base: current.base.tree, tree: current.revision.tree }];
    match blocking_veto.map_or_else(
        || find_equivalent_veto(&replayer, &full_change, &previous_trees, &HashSet::new()),
        |found_veto| Ok(Some(found_veto)),
    )? {
        Some(veto) => Err(build_veto_error(&veto)),
        None => Err(replayer.build_failure_error()),
    }
}

/// Returns whether `strategy` searches the history of `previous`, which is costly to load.
fn is_candidate(
    replayer: &mut Replayer<'_, '_>,
    previous: &PreviousTree,
    strategy: Strategy,
) -> Result<bool> {
    if replayer.is_exhausted(strategy) {
        return Ok(false);
    }
    for record in &previous.decisions {
        if let Some(change) = record.reviewed_change()
            && replayer.is_related(change, record.task())?
        {
            return Ok(strategy != Strategy::WholeBranch
                || !replayer.base_trees.contains(&previous.tree) && {
                    let full_change = previous.find_full_change(replayer.current)?;
                    replayer.gives_current_tree(full_change)
                });
        }
    }
    Ok(false)
}

/// Returns the error for a carry that `veto` blocks.
pub(crate) fn build_veto_error(veto: &Record) -> Error {
    let kind =
        if matches!(veto.body(), Body::Rejection(_)) { "rejection" } else { "failed verdict" };
    let author = veto.format_author();
    Error::refused(format!("cannot carry: a {kind} by {author} blocks this work")).hint(
        "answer it and have the work reviewed again, or ask a person to run `git harmonia accept`",
    )
}

/// Returns a veto that carrying `steps` would bypass, if any.
fn find_blocking_veto(
    replayer: &Replayer<'_, '_>,
    steps: &[CarryStep],
    history: &ReviewHistory<'_>,
    previous_trees: &[PreviousTree],
) -> Result<Option<Rc<Record>>> {
    let superseded = history.list_superseded_vetoes()?;
    let mut vetoes = history.list_vetoes();
    vetoes.extend(list_branch_rejections(replayer.current)?);
    for step in steps {
        let note = replayer.current.project.store.read_note(step.from.change.tree)?;
        vetoes.extend(note.into_iter().filter(|record| record.is_trusted() && record.is_veto()));
    }
    if let Some(found_veto) = vetoes.into_iter().find(|record| !superseded.contains(&record.id)) {
        return Ok(Some(found_veto));
    }
    let mut changes: Vec<_> = steps.iter().map(|step| step.to).collect();
    // The last step may omit previously untracked files; the tree that includes them is
    // equivalent.
    if let Some(CarryStep { from, to }) = steps.last() {
        changes.push(Change {
            tree: replayer.current.project.repo.replay_change(from.change, to.base)?.tree,
            ..*to
        });
    }
    find_equivalent_veto(replayer, &changes, previous_trees, &superseded)
}

/// Returns a veto on an equivalent of `changes`, such as the tree between two rebases.
fn find_equivalent_veto(
    replayer: &Replayer<'_, '_>,
    changes: &[Change],
    previous_trees: &[PreviousTree],
    superseded: &HashSet<RecordId>,
) -> Result<Option<Rc<Record>>> {
    let repo = &replayer.current.project.repo;
    let result_trees: HashSet<_> = changes.iter().map(|change| change.tree).collect();
    let ancestor_trees: HashSet<_> =
        replayer.current.commit_range.list_trees().into_iter().collect();
    let bases: HashSet<_> = changes
        .iter()
        .map(|change| change.base)
        .chain(replayer.base_trees.iter().copied())
        .collect();
    for previous in previous_trees {
        let mut vetoes = previous.vetoes.iter().filter(|record| !superseded.contains(&record.id));
        // A rejection also blocks its descendants.
        let rejection = vetoes.clone().find(|record| matches!(record.body(), Body::Rejection(_)));
        let Some(veto) = rejection.or_else(|| vetoes.next()) else { continue };
        for change in previous.list_changes(replayer.current)? {
            if !replayer.is_related(change, None)? {
                continue;
            }
            // Unlike the search, this has no limit.
            for &base in &bases {
                let tree = repo.replay_change(change, base)?.tree;
                if tree != base
                    && (result_trees.contains(&tree)
                        || rejection.is_some() && ancestor_trees.contains(&tree))
                {
                    return Ok(Some(Rc::clone(veto)));
                }
            }
        }
    }
    Ok(None)
}
