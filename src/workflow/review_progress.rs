//! Determines which changed files the calling agent has not been given.

use std::collections::HashSet;

use crate::error::{Error, Result};
use crate::evaluation::Evaluation;
use crate::evaluation::review_patch::ReviewPatch;
use crate::evaluation::review_round::find_previous_review;
use crate::model::role::Role;
use crate::project::caller::review_session::ReviewSession;
use crate::status::command::{CommandLine, SuggestedCommand};
use crate::task::current::find_revision_task;
use crate::text;

/// How much of a change the calling agent has been given. The default is that of a person.
#[derive(Default)]
pub(super) struct ReviewProgress {
    /// The paths whose change the agent has not been given.
    pub unread_paths: Vec<String>,
    /// Whether the change has a file that no agent can be given.
    pub has_unreadable_file: bool,
    /// The numbers of the brief's pages that contain the unread changes.
    unread_pages: Vec<usize>,
}

impl ReviewProgress {
    /// Computes the progress of the caller on the change of `evaluation`.
    pub(super) fn compute(evaluation: &Evaluation<'_>) -> Result<Self> {
        let (project, caller) = (evaluation.project, evaluation.project.caller());
        if caller.as_agent().is_none() {
            return Ok(Self::default());
        }
        let read_keys = caller.load_read_keys(project)?;
        let whole_patch = ReviewPatch::load(evaluation, evaluation.change())?;
        let later_patch = find_previous_review(evaluation)?
            .map(|previous| ReviewPatch::load(evaluation, previous.change_since))
            .transpose()?;
        let patch = later_patch.as_ref().unwrap_or(&whole_patch);
        // A file's whole change includes its latest part.
        let read_files = whole_patch.files.iter().filter(|file| file.is_read(&read_keys));
        let read_paths: HashSet<_> = read_files.map(|file| &file.path).collect();
        let unread_files: Vec<_> = patch
            .files
            .iter()
            .filter(|file| !file.is_read(&read_keys) && !read_paths.contains(&file.path))
            .collect();
        let chunk_keys = unread_files.iter().flat_map(|file| &file.chunks).map(|chunk| &chunk.key);
        let unread_keys: HashSet<_> = chunk_keys.filter(|key| !read_keys.contains(*key)).collect();
        let unread_pages = (1..)
            .zip(patch.paginate())
            .filter(|(_, chunks)| chunks.iter().any(|chunk| unread_keys.contains(&chunk.key)));
        Ok(Self {
            unread_pages: unread_pages.map(|(number, _)| number).collect(),
            unread_paths: unread_files.iter().map(|file| file.path.clone()).collect(),
            has_unreadable_file: whole_patch.files.iter().any(|file| file.is_unreadable),
        })
    }

    /// Fails if any changed file is unread.
    pub(super) fn ensure_complete(&self, evaluation: &Evaluation<'_>) -> Result<()> {
        let Some((first_page, other_pages)) = self.unread_pages.split_first() else {
            return Ok(());
        };
        let other_pages: Vec<_> = other_pages.iter().map(|page| format!("--page {page}")).collect();
        let other_pages = match text::join_truncated(&other_pages, 10) {
            list if list.is_empty() => list,
            list => format!(", and likewise {list}"),
        };
        Err(Error::refused(format!(
            "a verdict cannot pass until you have been given every changed file; you lack {}",
            text::join_truncated(&self.unread_paths, 10)
        ))
        .hint(format!(
            "run `{}` in a call of its own, with no pipe or redirection{other_pages}",
            format_brief_command(evaluation, *first_page)?
        )))
    }
}

/// Returns the command that prints `page` of the reviewer's brief for `evaluation`.
pub(crate) fn format_brief_command(evaluation: &Evaluation<'_>, page: usize) -> Result<String> {
    let mut command = CommandLine::from(SuggestedCommand::Brief(Role::Reviewer));
    if ReviewSession::find_active().is_none() {
        let (project, revision) = (evaluation.project, &evaluation.revision);
        let task = evaluation.get_required_task()?;
        let is_implied =
            find_revision_task(project, revision)?.is_some_and(|it| it.id() == task.id());
        command.task = (!is_implied).then(|| task.id().clone());
        command.rev.clone_from(&revision.rev);
    }
    Ok(if page == 1 { command.to_string() } else { format!("{command} --page {page}") })
}
