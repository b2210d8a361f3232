//! The section of a brief that lists the decisions of earlier tasks on the same code.

use std::ops::RangeInclusive;

use super::Section;
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::git::compute_hunks;
use crate::model::globs::Globs;
use crate::model::ids::{CommitId, TaskId};
use crate::model::rationale::Rationale;
use crate::model::task::Task;
use crate::provenance::{History, LineOrigin, ReviewedChange};
use crate::task::artifact::{DESIGN, load_scope, read_artifact};
use crate::text;

const TITLE: &str = "Earlier decisions on this code (`git harmonia why PATH` has more)";
/// Limits on the output: its tasks, their items, and the bytes of an item.
const MAX_TASKS: usize = 4;
const MAX_ITEMS: usize = 4;
const MAX_ITEM_BYTES: usize = 240;
/// Limits on the search: the changed files that are blamed, and the boundary's files and commits.
const MAX_BLAMED_FILES: usize = 12;
const MAX_BOUNDARY_FILES: usize = 500;
const MAX_BOUNDARY_COMMITS: usize = 40;

/// Earlier changes, each with a path that it has in common with the current task.
type Touched = Vec<(ReviewedChange, String)>;

/// Returns the changes that wrote the lines which the current change modifies or inserts beside.
fn list_touched_by_change(
    evaluation: &Evaluation<'_>,
    history: &History<'_>,
    base: CommitId,
) -> Result<Touched> {
    let (repo, change, mut touched) = (&evaluation.project.repo, evaluation.change(), Vec::new());
    let differences = repo.diff_trees(change.base, change.tree)?;
    for file in differences.iter().filter(|file| file.old.is_some()).take(MAX_BLAMED_FILES) {
        let texts =
            repo.read_diffable(file.old.as_ref())?.zip(repo.read_diffable(file.new.as_ref())?);
        let Some((old, new)) = texts.filter(|(old, _)| !old.is_empty()) else { continue };
        let hunks = compute_hunks(&old, &new).into_iter().map(|hunk| hunk.old);
        // `git blame` limits the end of a range to the length of the file.
        let ranges: Vec<RangeInclusive<u32>> = hunks
            .map(|old| {
                if old.is_empty() {
                    old.start.max(1)..=old.end + 1
                } else {
                    old.start + 1..=old.end
                }
            })
            .collect();
        if ranges.is_empty() {
            continue;
        }
        let path = file.path.to_string();
        for group in history.attribute_lines(&path, &ranges, Some(base))? {
            if let LineOrigin::Change(provenance, index) = group.origin {
                touched.push((provenance.changes[index].clone(), path.clone()));
            }
        }
    }
    Ok(touched)
}

/// Returns the newest changes to the files within the boundary of `task`.
fn list_touched_by_boundary(
    evaluation: &Evaluation<'_>,
    history: &History<'_>,
    base: CommitId,
    task: &Task,
) -> Result<Touched> {
    let (repo, boundary) =
        (&evaluation.project.repo, load_scope(evaluation.project, task)?.boundary);
    let (globs, mut touched) = (Globs::new_anchored(&boundary)?, Vec::new());
    let files =
        if boundary.is_empty() { Vec::new() } else { repo.list_files(evaluation.base.tree)? };
    let paths = files.iter().map(|file| file.name.to_string()).filter(|path| globs.matches(path));
    let mut pathspecs = Vec::from_iter(paths.map(|path| format!(":(literal){path}")));
    if pathspecs.is_empty() {
        return Ok(touched);
    }
    if pathspecs.len() > MAX_BOUNDARY_FILES {
        pathspecs.clear();
    }
    for commit in
        repo.list_modifying_commits(base, repo.root()?, &pathspecs, MAX_BOUNDARY_COMMITS)?
    {
        let Some(provenance) = history.attribute_commit(commit)? else { continue };
        for (index, change) in provenance.changes.iter().enumerate().rev() {
            let paths = history.list_changed_paths(&provenance, index)?;
            touched.extend(
                paths.into_iter().find(|it| globs.matches(it)).map(|it| (change.clone(), it)),
            );
        }
    }
    Ok(touched)
}

fn format_earlier_decisions(evaluation: &Evaluation<'_>, by_boundary: bool) -> Result<String> {
    let (project, mut output) = (evaluation.project, String::new());
    // A later round's brief repeats nothing that the first one had.
    let task = evaluation.task.as_ref().filter(|task| task.last_verdict().is_none());
    let Some((task, base)) = task.zip(evaluation.base.commit) else { return Ok(output) };
    let history = History::new(project, &[base])?;
    let touched = if by_boundary {
        list_touched_by_boundary(evaluation, &history, base, task)?
    } else {
        list_touched_by_change(evaluation, &history, base)?
    };
    let mut listed = Vec::<&TaskId>::new();
    for (change, path) in touched.iter().filter(|(change, _)| change.is_trusted) {
        if let Some(id) = change.task.as_ref().filter(|id| *id != task.id() && !listed.contains(id))
            && listed.len() < MAX_TASKS
            && let Some(earlier) = history.load_task(id)?
            && let Ok(Some(design)) = read_artifact(project, &earlier, DESIGN)
            && let Rationale { decisions, alternatives } = Rationale::parse(&design)
            && decisions.len() + alternatives.len() > 0
        {
            listed.push(id);
            let [title, path] = [&earlier.started.title, path].map(|it| text::escape_line(it));
            output += &format!("{path}: {title} (`git harmonia show design --task {id}`)\n");
            let rejected = alternatives.iter().map(|item| format!("Rejected: {item}"));
            let decision_count = MAX_ITEMS - alternatives.len().min(1);
            for item in decisions.into_iter().take(decision_count).chain(rejected).take(MAX_ITEMS) {
                let excerpt = &item[..item.floor_char_boundary(MAX_ITEM_BYTES)];
                output +=
                    &format!("- {excerpt}{}\n", if excerpt.len() < item.len() { "…" } else { "" });
            }
        }
    }
    Ok(output)
}

/// Returns the decisions behind the lines that the change touches or, if `by_boundary` is set, behind
/// the files within the task's boundary. The section is advisory, so an error leaves it empty.
pub(super) fn build_decisions_section(evaluation: &Evaluation<'_>, by_boundary: bool) -> Section {
    let decisions = format_earlier_decisions(evaluation, by_boundary)
        .inspect_err(|error| tracing::debug!(%error, "omitted the earlier decisions"));
    Section::quote(TITLE, decisions.unwrap_or_default())
}
