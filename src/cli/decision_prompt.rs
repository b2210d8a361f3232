//! The screen and the prompt at which a person decides on a change.

use std::io::{self, IsTerminal};

use super::console::Console;
use super::pager::{Pager, colorize_patch};
use crate::error::{Error, Result};
use crate::evaluation::Evaluation;
use crate::gate::progress::get_gate_log_path;
use crate::model::evidence::Witness;
use crate::model::ids::Change;
use crate::project::diff::read_diff_text;
use crate::report::html::open_page;
use crate::report::overview::Overview;
use crate::report::screen::{
    DEFAULT_WIDTH, Limits, compute_override_digest, fit_screen, render_screen,
};
use crate::report::sections::Report;
use crate::report::style::{BOLD, DIM, HIGHLIGHT, paint};
use crate::{files, text};

/// The lines below the screen: the notice or a blank line, the keys and the question.
const PROMPT_HEIGHT: usize = 3;
const TRUNCATION_NOTICE: &str = "(shortened to fit; `v` shows everything)";

/// A key at the prompt, with the word that also selects it and its description.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Key(pub &'static str, pub &'static str, pub &'static str);

const DIFF: Key = Key("d", "diff", "diff");
const SINCE: Key = Key("s", "since", "diff since last");
const OPEN: Key = Key("o", "open", "open page");
const VIEW: Key = Key("v", "view", "view all");

/// A change that the prompt shows.
pub(crate) struct Subject<'a, 'p> {
    pub evaluation: &'a Evaluation<'p>,
    pub overview: &'a Overview,
    /// The escaped lines above the screen.
    pub heading: Vec<String>,
}

/// A person's answer.
pub(crate) enum Answer {
    Yes(Witness),
    No,
    /// The key that the caller added.
    ExtraKey,
}

/// Shows each of `subjects`, so that they fit the terminal together with the prompt.
pub(crate) fn show_screens(console: &mut Console, subjects: &[Subject<'_, '_>]) -> Result<()> {
    let mut lines = Vec::new();
    for Subject { overview, heading, .. } in subjects {
        lines.extend(heading.iter().cloned());
        let screen = match Console::get_size() {
            Some((width, height)) => {
                let height = height.saturating_sub(PROMPT_HEIGHT) / subjects.len();
                fit_screen(overview, width, height.saturating_sub(heading.len()))
            }
            None => render_screen(overview, DEFAULT_WIDTH, Limits::DEFAULT),
        };
        lines.extend(screen.lines);
        lines.push(if screen.is_truncated { paint(DIM, TRUNCATION_NOTICE) } else { String::new() });
    }
    console.write_line(&lines.join("\n")).ok_or_else(build_declined_error)
}

pub(crate) fn build_declined_error() -> Error {
    Error::refused("nothing was recorded")
}

/// Asks `question` until the answer is not a request to see more of `subjects`.
pub(crate) fn ask_decision(
    console: &mut Console,
    subjects: &[Subject<'_, '_>],
    question: &str,
    extra_key: Option<Key>,
) -> Answer {
    let has_earlier = subjects.iter().any(|it| find_change_since(it.overview).is_some());
    let keys = [DIFF]
        .into_iter()
        .chain(has_earlier.then_some(SINCE))
        .chain([VIEW])
        .chain((subjects.len() == 1).then_some(OPEN));
    let keys = Vec::from_iter(keys.chain(extra_key));
    let legend = keys
        .iter()
        .map(|Key(key, _, description)| format!("{} {description}", paint(HIGHLIGHT.bold(), key)));
    let legend = Vec::from_iter(legend).join(&paint(DIM, " · "));
    loop {
        let answer = match console.ask_question(&format!("{legend}\n{}", paint(BOLD, question))) {
            Ok(witness) => return Answer::Yes(witness),
            Err(answer) => answer,
        };
        let result = match keys.iter().find(|Key(key, word, _)| answer == *key || answer == *word) {
            None => return Answer::No,
            Some(&key @ (DIFF | SINCE | VIEW)) => show_in_pager(console, subjects, key),
            Some(&OPEN) => subjects.iter().try_for_each(|subject| {
                let report = Report::load_with_overview(subject.evaluation)?;
                console.write_line(&open_page(subject.evaluation.project, &report)?);
                Ok(())
            }),
            Some(_) => return Answer::ExtraKey,
        };
        if let Err(error) = result {
            console.write_line(&text::escape_controls(&error.message));
        }
        console.write_line("");
    }
}

/// Fails if a record that was added while the prompt waited changed what a signature overrides.
pub(crate) fn ensure_overrides_unchanged(
    evaluation: &mut Evaluation<'_>,
    shown: &Overview,
) -> Result<()> {
    evaluation.project.store.invalidate_ref_tips();
    evaluation.reload_evidence()?;
    if compute_override_digest(&Overview::load(evaluation)?) == compute_override_digest(shown) {
        return Ok(());
    }
    Err(Error::refused("the evidence changed while the prompt waited, so nothing was recorded")
        .hint("run the command again to see it"))
}

fn find_change_since(overview: &Overview) -> Option<Change> {
    overview.previous_decision.as_ref()?.change.filter(|change| change.base != change.tree)
}

fn show_in_pager(console: &mut Console, subjects: &[Subject<'_, '_>], key: Key) -> Result<()> {
    let Some(first) = subjects.first() else { return Ok(()) };
    let (project, mut content) = (first.evaluation.project, String::new());
    let pager = Pager::find(project)?;
    for subject in subjects {
        let change = match key {
            DIFF => Some(subject.overview.change),
            SINCE => find_change_since(subject.overview),
            _ => {
                content += &format_details(subject)?;
                None
            }
        };
        if let Some(change) = change {
            content += &colorize_patch(&read_diff_text(project, change, &[])?, pager.is_plain());
        }
    }
    if io::stdout().is_terminal() || io::stderr().is_terminal() {
        return pager.show_text(&content);
    }
    console.write_line(&content);
    Ok(())
}

/// Formats the untruncated screen, the edits of the scope and of the locked tests, and the log of
/// each gate whose receipt abbreviates its locations.
fn format_details(Subject { evaluation, overview, .. }: &Subject<'_, '_>) -> Result<String> {
    let width = Console::get_size().map_or(DEFAULT_WIDTH, |(width, _)| width);
    let mut details = render_screen(overview, width, Limits::NONE).lines.join("\n") + "\n";
    let mut push_section = |title: String, body: String| {
        details += &format!("\n{}\n", paint(BOLD, text::escape_line(&title)));
        details.extend(body.lines().map(|line| format!("  {line}\n")));
    };
    for change in &overview.scope_changes {
        push_section(
            format!("Scope revised at {}", change.timestamp),
            colorize_patch(&change.diff, false),
        );
    }
    for relock in &overview.relocks {
        let patch = relock.read_patch(evaluation.project)?;
        push_section(
            format!("Tests relocked at {}", relock.timestamp),
            colorize_patch(&patch, false),
        );
    }
    for gate in overview.list_abbreviated_gates() {
        let log = files::read_optional(&get_gate_log_path(evaluation, gate))?.unwrap_or_default();
        push_section(
            format!("The log of the last run of `{gate}` in this worktree"),
            text::escape_controls(&String::from_utf8_lossy(&log)),
        );
    }
    Ok(details)
}
