//! Tells the commands that record a review which agent runs them.

use std::path::{Path, PathBuf};

use super::context::{HookContext, resolve_target_path};
use super::{criteria, shell, tool};
use crate::env;
use crate::guard::Violation;
use crate::guard::agent_markers::has_shell_only_marker;
use crate::guard::git::{GitInvocation, HarmoniaInvocation};
use crate::guard::roles::{self, FileKind};
use crate::guard::writes;
use crate::host::event::{Decision, Event, EventKind, Permission, Tool};
use crate::model::attribution::AgentIdentity;
use crate::model::role::Role;
use crate::project::caller::observed_calls::{
    ArgumentPattern, ObservedCall, add_calls, remove_calls,
};
use crate::project::caller::read_log::clear_unobserved_reads;
use crate::project::caller::review_session::ReviewSession;
use crate::syntax::shell::Command;

/// The subcommands whose result depends on which agent runs them.
const ATTRIBUTED_SUBCOMMANDS: &str = "brief diff verdict finding";

/// Updates the observed calls for the event of `context`, on which the hook made `decision`.
pub(super) fn observe_event(
    context: &HookContext<'_>,
    host: &str,
    model: Option<&str>,
    decision: &Decision,
) {
    let (event, is_reviewer) = (context.event, context.role() == Some(Role::Reviewer));
    let Some(common_dir) = &context.paths.git_dir else { return };
    let get_agent = || format!("{}/{}", event.session, event.actor.id().unwrap_or_default());
    match &event.kind {
        EventKind::SubagentStart if is_reviewer => clear_unobserved_reads(common_dir),
        EventKind::SubagentStop if is_reviewer => remove_calls(common_dir, &get_agent()),
        EventKind::BeforeTool(Tool::Shell(line)) if is_attributable(line, decision) => {
            let identity = AgentIdentity::new(Some(host), context.role(), model);
            record_calls(context, common_dir, line, &get_agent(), &identity);
        }
        _ => {}
    }
}

/// Returns whether the allowed command `line` may need an `ObservedCall`, without parsing it. A
/// hook that an agent runs itself proves nothing.
fn is_attributable(line: &str, decision: &Decision) -> bool {
    line.contains("harmonia")
        && ATTRIBUTED_SUBCOMMANDS.split(' ').any(|subcommand| line.contains(subcommand))
        && !matches!(decision.permission, Permission::Deny(_))
        && !has_shell_only_marker()
}

fn record_calls(
    context: &HookContext<'_>,
    common_dir: &Path,
    line: &str,
    agent: &str,
    identity: &AgentIdentity,
) {
    let tool_call = fastrand::u64(..);
    let observe_command = |command: &Command| {
        let invocation = HarmoniaInvocation::from_command(command)
            .filter(|invocation| invocation.is_any_of(ATTRIBUTED_SUBCOMMANDS))?;
        let arguments = ArgumentPattern::new(GitInvocation::from_command(command)?.args);
        Some(ObservedCall {
            agent: agent.into(),
            identity: identity.clone(),
            tool_call,
            is_repeatable: !arguments.is_exact && !invocation.is_any_of("verdict"),
            cwd: invocation.cwd,
            arguments,
            is_output_diverted: command.is_output_diverted,
            minute: env::now_unix_minutes(),
        })
    };
    let script = shell::parse_command_line(context, line);
    let calls: Vec<_> = script.commands.iter().filter_map(observe_command).collect();
    if !calls.is_empty() {
        add_calls(common_dir, calls);
    }
}

/// Handles an event of the reviewer of `session`. It may edit nothing, and it has no turn for the
/// stop gate or the session context to guide.
pub(super) fn handle_reviewer_event(
    context: &HookContext<'_>,
    session: &ReviewSession,
    model: Option<&str>,
) -> Decision {
    let EventKind::BeforeTool(tool) = &context.event.kind else { return Decision::pass() };
    let roots = [&session.spec.checkout, &session.spec.root];
    let check_path = |path: PathBuf| {
        let relative_path = roots.iter().find_map(|root| path.strip_prefix(root).ok())?;
        roles::check_edit(Role::Reviewer, &relative_path.to_string_lossy(), FileKind::default())
    };
    let mut paths =
        tool.list_equivalents().iter().flat_map(|tool| list_edited_paths(context, tool));
    let violation =
        paths.find_map(check_path).or_else(|| check_new_findings(context, session, tool));
    if let Some(violation) = violation {
        return Decision::deny(format!("harmonia: {}", violation.reason));
    }
    let decision = tool::handle_before_tool(context, tool);
    if let (Tool::Shell(line), Some(common_dir)) = (tool, env::var(env::WORKER_GIT_DIR))
        && is_attributable(line, &decision)
    {
        // A call without a role is a subagent's, whose reads do not count for the reviewer.
        let is_subagent = context.event.actor.id().is_some();
        let role = (!is_subagent).then_some(Role::Reviewer);
        let identity =
            AgentIdentity { is_separate: false, ..AgentIdentity::new(None, role, model) };
        record_calls(context, common_dir.as_ref(), line, &session.id(), &identity);
    }
    decision
}

/// Checks the `finding add --run` commands in `tool` against the worktree of `session`, where they
/// run. The reviewer's checkout is not initialised, so most guards do not apply to it.
fn check_new_findings(
    context: &HookContext<'_>,
    session: &ReviewSession,
    tool: &Tool,
) -> Option<Violation> {
    let Tool::Shell(line) = tool else { return None };
    let event = Event { cwd: session.spec.root.clone(), ..context.event.clone() };
    let worktree_context = HookContext::new(&event);
    let script = shell::parse_command_line(context, line);
    let invocations = script.commands.iter().filter_map(HarmoniaInvocation::from_command);
    Violation::most_severe(
        invocations.filter_map(|it| criteria::check_new_finding(&worktree_context, &it)),
    )
}

fn list_edited_paths(context: &HookContext<'_>, tool: &Tool) -> Vec<PathBuf> {
    match tool {
        Tool::Edit(edits) => edits.iter().map(|edit| resolve_target_path(context, edit)).collect(),
        Tool::Shell(line) => {
            let script = shell::parse_command_line(context, line);
            let commands = script.commands.iter().filter(|command| !command.is_inferred);
            commands.flat_map(writes::list_changes).map(|change| change.path).collect()
        }
        _ => Vec::new(),
    }
}
