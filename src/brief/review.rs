//! The reviewer's brief: which sections a later round keeps, and the pages of the patch.

use super::page::{Section, render_page};
use crate::error::{Error, Result};
use crate::evaluation::Evaluation;
use crate::evaluation::review_patch::{Chunk, PAGE_BYTES, ReviewPatch};
use crate::evaluation::review_round::{PreviousReview, find_previous_review};
use crate::model::host::measure_output;
use crate::model::record::Body;
use crate::task::artifact::SCOPE;
use crate::text;
use crate::workflow::review_progress::format_brief_command;

/// The part of a brief that only the reviewer gets.
#[derive(Clone, Debug)]
pub(super) struct ReviewRound {
    /// The review that this round builds on, if it is a later one.
    pub previous: Option<PreviousReview>,
    /// The whole change, or the change since `previous`.
    patch: ReviewPatch,
    /// The command that prints the first page.
    command: String,
}

/// One page of a brief.
pub(crate) struct Page {
    /// The Markdown text.
    pub text: String,
    /// The read log's keys of the patches in `text`.
    pub keys: Vec<String>,
}

impl ReviewRound {
    /// Loads the round that the caller would review.
    pub(super) fn load(evaluation: &Evaluation<'_>) -> Result<Self> {
        let previous = find_previous_review(evaluation)?;
        let change = previous.as_ref().map_or(evaluation.change(), |review| review.change_since);
        let patch = ReviewPatch::load(evaluation, change)?;
        Ok(Self { previous, patch, command: format_brief_command(evaluation, 1)? })
    }

    /// Returns whether the round needs the artifact `name`, whose text is `content`. A later round
    /// needs only a changed scope, and the implementer's dispute of a test.
    pub(super) fn needs_artifact(
        &self,
        evaluation: &Evaluation<'_>,
        name: &str,
        content: &str,
    ) -> bool {
        let Some(Body::Verdict(verdict)) =
            self.previous.as_ref().map(|review| review.record.body())
        else {
            return true;
        };
        match name {
            SCOPE => {
                evaluation.task.as_ref().is_some_and(|task| task.scope_digest() != verdict.scope)
            }
            _ => content.lines().any(|line| line.trim_end() == "## Dispute"),
        }
    }

    fn build_patch_section(&self, chunks: &[&Chunk]) -> Section {
        let title = match &self.previous {
            None => "The change".into(),
            Some(previous) => format!(
                "What changed since the review of tree {} (`git harmonia diff PATH` shows a file's whole change)",
                previous.record.tree().map_or_default(|tree| tree.short())
            ),
        };
        let patch: String = chunks.iter().map(|chunk| chunk.text.as_str()).collect();
        Section::quote(title, if patch.is_empty() { "Nothing.".into() } else { patch })
    }

    /// Returns the section with the whole patch, and its keys.
    pub(super) fn build_whole_patch(&self) -> (Section, Vec<String>) {
        let chunks: Vec<_> = self.patch.iter_chunks().collect();
        (self.build_patch_section(&chunks), list_keys(&chunks))
    }

    /// Renders page `number`. The first page has `sections`, of which the first `leading_count` get
    /// the most room.
    pub(super) fn render_page(
        &self,
        sections: &[Section],
        leading_count: usize,
        number: usize,
    ) -> Result<Page> {
        let json_command = format!("{} --json", self.command);
        let render =
            |sections: &[Section], max_size| render_page(sections, &json_command, max_size);
        let (whole_patch, keys) = self.build_whole_patch();
        let whole_text = render(&[sections, &[whole_patch]].concat(), usize::MAX);
        if number == 1 && measure_output(&whole_text) <= PAGE_BYTES {
            return Ok(Page { text: whole_text, keys });
        }
        let pages = self.patch.paginate();
        let chunks = pages.get(number - 1).ok_or_else(|| {
            Error::usage(format!("the brief has {}", text::format_count(pages.len(), "page")))
                .hint(format!("run `{}`", self.command))
        })?;
        let mut text = render(&[self.build_patch_section(chunks)], usize::MAX);
        if number == 1 {
            let (leading, others) = sections.split_at(leading_count);
            let free_size = PAGE_BYTES.saturating_sub(measure_output(&text));
            let leading = render(leading, free_size * 2 / 3);
            let others = render(others, free_size.saturating_sub(measure_output(&leading)));
            text = leading + &others + &text;
        }
        if number < pages.len() {
            text += &format!(
                "\nPage {number} of {}. A pass needs every page: run `{} --page {}` next, in a call of its own, or read the rest by path with `git harmonia diff`.\n",
                pages.len(),
                self.command,
                number + 1
            );
        } else if number > 1 {
            text += &format!("\nPage {number} of {number}: that is the whole change.\n");
        }
        Ok(Page { text, keys: list_keys(chunks) })
    }
}

fn list_keys(chunks: &[&Chunk]) -> Vec<String> {
    chunks.iter().map(|chunk| chunk.key.clone()).collect()
}
