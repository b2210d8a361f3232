//! Host-independent handling of agent events.

mod attribution;
mod authorship;
mod cloud;
mod context;
mod criteria;
mod edit;
mod enforcement;
pub(crate) mod guard_result;
mod locks;
mod modes;
mod path_learnings;
mod pushes;
mod registry;
pub(crate) mod sessions;
mod shell;
mod shown_overrides;
mod slash_command;
mod start;
mod stop;
mod subagent;
mod tickets;
mod tool;
pub(crate) mod truncation;

use crate::env;
use crate::guard::settings;
use crate::host::event::{Decision, Event, EventKind};
use crate::host::registry::Caller;
use crate::model::host::Scope;
use crate::project::caller::review_session::ReviewSession;
use context::HookContext;
use sessions::{begin_turn, register_subagent};

/// Returns the decision for `event`. The host of `caller` is recorded as the witness of user
/// actions. `model` is the agent's model, if the host reports it.
///
/// An internal error never blocks the agent, because the push gate still applies. It is reported to
/// the user unless it would recur on every tool call.
pub(crate) fn handle_event(event: &Event, caller: Caller, model: Option<&str>) -> Decision {
    if env::are_hooks_disabled() {
        return Decision::pass();
    }
    if let Err(error) = cloud::initialise_fresh_clone(event) {
        return Decision::pass().with_notice(format!("harmonia: {}", format_error(&error)));
    }
    let context = HookContext::new(event);
    if let Some(session) = ReviewSession::find_active() {
        return attribution::handle_reviewer_event(&context, session, model);
    }
    let context = tickets::find_assigned_worktree(&context).unwrap_or(context);
    let decision = dispatch_event(&context, caller);
    attribution::observe_event(&context, caller.adapter.name(), model, &decision);
    decision
}

fn dispatch_event(context: &HookContext<'_>, caller: Caller) -> Decision {
    let (event, host) = (context.event, caller.adapter.name());
    // Project hooks are present in every clone, including those of users who have not run `init`.
    if caller.scope == Some(Scope::Project) && !context.is_initialised() {
        return match &event.kind {
            EventKind::BeforeTool(tool) => tool::check_uninitialised_push(context, tool),
            _ => Decision::pass(),
        };
    }
    let result = match &event.kind {
        EventKind::SessionStart | EventKind::Compacted => {
            return start::handle_session_start(context, caller);
        }
        EventKind::SlashCommand { command, arguments } => {
            return slash_command::handle_command(context, host, command, arguments);
        }
        EventKind::BeforeTool(tool) => {
            let ticket_context =
                tool.list_equivalents().iter().find_map(|tool| tickets::join_ticket(context, tool));
            return tool::handle_before_tool(ticket_context.as_ref().unwrap_or(context), tool);
        }
        _ if !context.is_initialised() => return Decision::pass(),
        EventKind::AfterTool(tool) => return tool::handle_after_tool(context, tool),
        EventKind::SettingsChanged(path) => return handle_settings_change(path),
        // Repository errors are ignored here because the stop handler reports them.
        EventKind::Prompt => {
            let snapshot = context.open_project().and_then(|project| project.repo.take_snapshot());
            begin_turn(context, snapshot.ok().map(|snapshot| snapshot.tree), true);
            Ok(Decision::pass())
        }
        EventKind::Notification => Ok(Decision::pass()),
        EventKind::SubagentStart => register_subagent(context),
        EventKind::SubagentStop => subagent::handle_stop(context),
        EventKind::Stop { has_background_work: background_work } => {
            stop::handle_stop(context, *background_work)
        }
        EventKind::SessionEnd => {
            context.update_registry(|registry| registry.remove_session(&event.session));
            Ok(Decision::pass())
        }
    };
    result.unwrap_or_else(|error| {
        Decision::pass().with_notice(format!("harmonia: {}", format_error(&error)))
    })
}

/// Denies reloading the settings file `path` if it disables the hooks. Its author is unknown, and
/// the user can still apply it by starting a new session.
fn handle_settings_change(path: &std::path::Path) -> Decision {
    if !std::fs::read_to_string(path).is_ok_and(|text| settings::disables_hooks(&text)) {
        return Decision::pass();
    }
    Decision::deny(format!(
        "harmonia: {} now switches the hooks off, so this session keeps its earlier settings. \
         If you made that change, start a new session.",
        crate::text::escape_line(&path.to_string_lossy())
    ))
}

/// Formats `error` and its hint for display in a host.
fn format_error(error: &crate::error::Error) -> String {
    let hint = error.hint.as_ref().map_or_default(|hint| format!("; {hint}"));
    crate::text::escape_controls(&format!("{error}{hint}"))
}
