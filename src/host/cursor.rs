//! Cursor, implemented from its documentation. It has not been tested against Cursor.
//!
//! Cursor ignores an `ask` reply in its sandbox and in auto-review, and a payload does not identify
//! the latter, so this adapter keeps the default capabilities and never asks.

use serde_json::{Value, json};

use super::adapter::HostAdapter;
use super::event::{Actor, Decision, Event, EventKind, Permission, Reply, Tool};
use super::hook_settings::{HookInstall, build_settings_file};
use super::managed_file::{GENERATED_MARKER, ManagedFile};
use super::payload::{
    classify_prompt, get_first_string, get_string, join_context_and_notice, parse_edit, parse_read,
    parse_shell,
};
use super::prompts::{Prompt, render_markdown_specialist};
use super::unknown_tool::parse_unknown_tool;
use crate::error::Result;
use crate::model::specialist::Specialist;
use crate::platform;

/// The event for shell commands.
const SHELL_EVENT: &str = "beforeShellExecution";
/// The event for MCP tools. Its `command` field starts the server, and is not part of the call.
const MCP_EVENT: &str = "beforeMCPExecution";

/// The adapter for `cursor`.
pub(crate) struct Cursor;

impl HostAdapter for Cursor {
    fn name(&self) -> &'static str {
        "cursor"
    }

    fn command_prefix(&self) -> &'static str {
        "/harmonia-"
    }

    fn headless_command(&self) -> &'static str {
        r#"cursor-agent --force -p "$HARMONIA_PROMPT""#
    }

    fn reviewer_command(&self) -> &'static str {
        // Without `--force`, Cursor runs no command.
        self.headless_command()
    }

    fn parse_event(&self, payload: &Value) -> Option<Event> {
        let kind = match get_string(payload, "hook_event_name")? {
            "sessionStart" => EventKind::SessionStart,
            "sessionEnd" => EventKind::SessionEnd,
            "beforeSubmitPrompt" => classify_prompt(payload),
            SHELL_EVENT => EventKind::BeforeTool(parse_shell(payload)?),
            "preToolUse" | MCP_EVENT => EventKind::BeforeTool(parse_tool(payload)?),
            "postToolUse" => EventKind::AfterTool(parse_tool(payload)?),
            // A turn that the user aborted must not be continued.
            "stop" if get_string(payload, "status").is_none_or(|status| status == "completed") => {
                EventKind::Stop { has_background_work: false }
            }
            _ => return None,
        };
        let is_tool_event = matches!(kind, EventKind::BeforeTool(_) | EventKind::AfterTool(_));
        Some(Event {
            session: get_first_string(payload, &["conversation_id", "session_id"])
                .unwrap_or_default()
                .into(),
            cwd: platform::convert_uri_path(
                get_string(payload, "cwd")
                    .or(payload["workspace_roots"][0].as_str())
                    .unwrap_or("."),
            ),
            actor: if is_tool_event { Actor::Unnamed } else { Actor::Main(None) },
            kind,
        })
    }

    fn build_reply(&self, _payload: &Value, event: &Event, decision: &Decision) -> Reply {
        let build_permission = |answer, reason| json!({"permission": answer, "agent_message": reason, "user_message": reason});
        Reply::from_json(&match (
            &event.kind,
            &decision.permission,
            join_context_and_notice(decision),
        ) {
            (EventKind::BeforeTool(_), Permission::Deny(reason), _) => {
                build_permission("deny", reason)
            }
            (EventKind::Stop { .. }, Permission::Deny(reason), _) => {
                json!({"followup_message": reason})
            }
            (EventKind::SessionStart | EventKind::AfterTool(_), _, Some(context)) => {
                json!({"additional_context": context})
            }
            (EventKind::Prompt | EventKind::Notification, ..) => json!({"continue": true}),
            _ => json!({}),
        })
    }

    fn build_probe_payload(&self, session: &str, command: &str) -> Value {
        json!({"hook_event_name": SHELL_EVENT, "conversation_id": session, "command": command})
    }

    fn build_hook_files(&self, install: &HookInstall) -> Result<Vec<ManagedFile>> {
        let hooks = install.build_hooks(map_event, |hook| {
            let mut entry = json!({"command": hook.command, "timeout": hook.timeout_seconds});
            if hook.edit_matcher.is_some() {
                entry["matcher"] = json!("Write|StrReplace|Edit");
            } else if hook.event == "preToolUse" {
                // `SHELL_EVENT` handles shell commands.
                entry["matcher"] = json!("Write|StrReplace|Edit|Delete|Read|Grep|MCP:.*");
            }
            entry
        })?;
        Ok(vec![build_settings_file("hooks.json", &hooks)])
    }

    fn render_command(&self, command: &Prompt) -> ManagedFile {
        let (description, body) = (&command.description, command.format_body_without_arguments());
        ManagedFile::whole_file(
            format!("commands/{}.md", command.name),
            format!("{description}\n\n{body}\n<!-- {GENERATED_MARKER} -->\n"),
        )
    }

    fn render_charter(&self, charter: &Prompt) -> String {
        charter.render_markdown_agent(&[])
    }

    fn render_specialist(&self, name: &str, comment: &str, specialist: &Specialist) -> String {
        let restrictions = if specialist.readonly { "readonly: true\n" } else { "" };
        render_markdown_specialist(name, comment, specialist, restrictions)
    }

    fn payload_marker(&self) -> Option<&'static str> {
        Some("cursor_version")
    }
}

/// Returns the host's names for `plugin_event`.
fn map_event(plugin_event: &str) -> Vec<&str> {
    match plugin_event {
        "SessionStart" => vec!["sessionStart"],
        "SessionEnd" => vec!["sessionEnd"],
        "UserPromptSubmit" => vec!["beforeSubmitPrompt"],
        "PreToolUse" => vec!["preToolUse", SHELL_EVENT, MCP_EVENT],
        "PostToolUse" => vec!["postToolUse"],
        "Stop" => vec!["stop"],
        _ => Vec::new(),
    }
}

fn parse_tool(payload: &Value) -> Option<Tool> {
    let (name, input) = (get_string(payload, "tool_name")?, &payload["tool_input"]);
    let known_tool = match name {
        "Shell" => parse_shell(input),
        "Write" | "StrReplace" | "Edit" | "Delete" => parse_edit(input),
        "Read" | "Grep" => parse_read(input),
        _ => None,
    };
    Some(known_tool.unwrap_or_else(|| parse_unknown_tool(name, input)))
}
