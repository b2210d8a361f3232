//! Builds the context that an agent receives when a session starts, resumes or is compacted.

use super::context::HookContext;
use super::sessions::begin_turn;
use super::truncation::{collapse_whitespace, json_len, truncate};
use super::{format_error, modes};
use crate::assets::RULES;
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::host::event::{Decision, EventKind};
use crate::host::install::format_drift_notice;
use crate::host::registry::Caller;
use crate::learning::{LearningStore, Query, RecallResult};
use crate::model::learning::{Kind as LearningKind, Tier};
use crate::model::task::Task;
use crate::project::revision::Revision;
use crate::setup::executable::update_user_link;
use crate::status::next_step::NextStep;
use crate::task::audit::take_unseen_incidents;
use crate::task::current::load_current_task;
use crate::{env, files, text};

/// Keeps the whole reply, including the host's JSON envelope, within 4 KB.
const MAX_CONTEXT_BYTES: usize = 3700;
const MAX_LEARNINGS: usize = 12;
const MAX_INCIDENTS: usize = 3;
const MAX_LINE_BYTES: usize = 300;

pub(crate) fn handle_session_start(context: &HookContext<'_>, caller: Caller) -> Decision {
    export_executable_directory();
    let mut buffer = BoundedText::default();
    RULES.lines().for_each(|rule| buffer.push_line(rule, MAX_LINE_BYTES));
    if !caller.is_plugin() {
        buffer.push_line(&caller.adapter.format_agent_instructions(), 2 * MAX_LINE_BYTES);
    }
    let repo = context
        .is_initialised()
        .then(|| context.open_project().ok())
        .flatten()
        .map(|project| &*project.repo);
    let mut notices = Vec::from_iter(format_drift_notice(caller.host(), repo));
    notices.iter().for_each(|drift| buffer.push_line(drift, 2 * MAX_LINE_BYTES));
    let mut task_summary = TaskSummary::default();
    if context.is_initialised() {
        let id = &context.event.session;
        // The new context window no longer contains the learnings shown earlier.
        context.update_registry(|registry| {
            registry.touch_session(id, &context.paths.root).shown_learnings.clear()
        });
        let mut revision = None;
        if context.event.kind == EventKind::SessionStart {
            context.update_registry(|registry| {
                registry.subagents.retain(|_, subagent| subagent.session != *id)
            });
            revision = context.open_project().and_then(Revision::snapshot_worktree).ok();
            begin_turn(context, revision.as_ref().map(|revision| revision.tree), false);
        }
        match append_incidents(context, &mut buffer) {
            Ok(0) | Err(_) => {}
            Ok(count) => {
                let count = text::format_count(count, "new incident");
                notices.push(format!("harmonia: {count}; see `git harmonia stats`"));
            }
        }
        task_summary =
            append_current_task(context, revision, &mut buffer).unwrap_or_else(|error| {
                buffer.push_heading(&format!(
                    "Harmonia cannot read this project's state: {}",
                    format_error(&error)
                ));
                TaskSummary::default()
            });
    }
    if let Err(error) = append_learnings(context, task_summary, &mut buffer) {
        buffer
            .push_heading(&format!("Harmonia cannot read the learnings: {}", format_error(&error)));
    }
    let notice = notices.into_iter().reduce(|joined, next| format!("{joined}\n{next}"));
    Decision { context: Some(buffer.text), notice, ..Decision::pass() }
}

/// Puts an executable that pip or npm installed on the `PATH` of Claude Code's shells.
fn export_executable_directory() -> Option<()> {
    let environment_file = env::var("CLAUDE_ENV_FILE")?;
    let link = update_user_link(&env::find_current_exe().ok()?)?;
    let directory = text::quote_shell_word(&link.parent()?.to_string_lossy()).to_string();
    files::append_lines(environment_file.as_ref(), format!("export PATH={directory}:\"$PATH\"\n"))
        .ok()
}

fn append_incidents(context: &HookContext<'_>, buffer: &mut BoundedText) -> Result<usize> {
    let unseen = take_unseen_incidents(context.open_project()?)?;
    if !unseen.is_empty() {
        let count = text::format_count(unseen.len(), "incident");
        buffer.push_heading(&format!(
            "{count} since the last start, which the user should hear of (`git harmonia stats`):"
        ));
    }
    for entry in unseen.iter().rev().take(MAX_INCIDENTS) {
        buffer.push_line(&format!("- {}", entry.incident.text), 220);
    }
    Ok(unseen.len())
}

/// The inputs for selecting relevant learnings: the current task's title, changed paths and boundary.
#[derive(Default)]
struct TaskSummary {
    title: String,
    changed_paths: Option<Vec<String>>,
    task: Option<Task>,
}

/// Appends the current task to `buffer`. Passing `revision` avoids a second snapshot of the working
/// tree.
fn append_current_task(
    context: &HookContext<'_>,
    revision: Option<Revision>,
    buffer: &mut BoundedText,
) -> Result<TaskSummary> {
    let project = context.open_project()?;
    let Some(task) = load_current_task(project)? else {
        buffer.push_heading("No task is current. A push needs one: /harmonia:quick for a small change, /harmonia:discuss for a larger.");
        return Ok(TaskSummary::default());
    };
    buffer.push_heading(&format!(
        "Current task {} ({} lane): {}",
        task.id(),
        task.started.lane,
        task.started.title
    ));
    modes::format_reminder(context)?.inspect(|reminder| buffer.push_line(reminder, MAX_LINE_BYTES));
    let title = task.started.title.clone();
    let revision = revision.map_or_else(|| Revision::snapshot_worktree(project), Ok)?;
    let change_context = Evaluation::load(project, revision, Some(task))?;
    let step = NextStep::compute(&change_context)?;
    let stage = step.stage.map_or_default(|stage| format!("Stage: {stage}. "));
    buffer.push_line(&format!("{stage}Next step: {step}"), 400);
    let changed_paths = change_context.list_changed_paths().ok();
    Ok(TaskSummary { title, changed_paths, task: change_context.task.clone() })
}

/// Appends the last handoff and the learnings most relevant to `task_summary`.
fn append_learnings(
    context: &HookContext<'_>,
    task_summary: TaskSummary,
    buffer: &mut BoundedText,
) -> Result<()> {
    let store = LearningStore::new(context.open_project().ok())
        .with_changed_paths(task_summary.changed_paths)
        .with_task_boundary(task_summary.task.as_ref());
    let RecallResult { mut entries, handoff, .. } = if context.is_initialised() {
        store.build_digest(&task_summary.title, MAX_LEARNINGS)?
    } else {
        let global_query =
            Query { tier: Some(Tier::Global), limit: Some(MAX_LEARNINGS), ..Query::default() };
        store.recall(&global_query)?
    };
    if let Some(handoff) = handoff {
        buffer.push_heading(&format!("Last handoff: {}", handoff.format_line()));
        buffer.push_line(&collapse_whitespace(&handoff.content().body), 500);
    }
    entries.retain(|entry| entry.content().kind != LearningKind::Handoff);
    if !entries.is_empty() {
        buffer.push_heading("Learnings from earlier work (`git harmonia show ID` prints one):");
    }
    for (index, entry) in entries.iter().enumerate() {
        // Each entry gets an equal share of the remaining bytes, so that long titles displace no
        // entry.
        let share = buffer.remaining_bytes() / (entries.len() - index);
        buffer.push_line(&format!("- {}", entry.format_line()), share.min(MAX_LINE_BYTES));
    }
    Ok(())
}

/// A text buffer limited to `MAX_CONTEXT_BYTES`. Append the most important content first.
#[derive(Default)]
struct BoundedText {
    text: String,
}

impl BoundedText {
    fn push_heading(&mut self, heading: &str) {
        self.text.push('\n');
        self.push_line(heading, MAX_LINE_BYTES);
    }

    fn remaining_bytes(&self) -> usize {
        MAX_CONTEXT_BYTES.saturating_sub(self.text.chars().map(json_len).sum())
    }

    /// Appends `line`, truncated to `max_bytes` or to the remaining capacity.
    fn push_line(&mut self, line: &str, max_bytes: usize) {
        self.text += &truncate(
            &text::escape_line(line),
            max_bytes.min(self.remaining_bytes()).saturating_sub(json_len('\n')),
        );
        self.text.push('\n');
    }
}
