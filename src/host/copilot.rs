//! Copilot CLI.
//!
//! Its native payloads have no event name, so the event is inferred from their fields. It also runs
//! hooks written for Claude Code, and then sends Claude's field and tool names with its own tool
//! arguments.

use serde_json::{Value, json};

use super::adapter::{Capabilities, HostAdapter};
use super::claude;
use super::event::{Actor, Decision, Event, EventKind, Permission, Reply, Tool};
use super::hook_settings::HookInstall;
use super::managed_file::{GENERATED_MARKER, ManagedFile};
use super::payload::{
    build_permission, classify_prompt, get_first_string, get_string, join_context_and_notice,
    parse_edit, parse_patch, parse_read, parse_shell,
};
use super::prompts::Prompt;
use super::unknown_tool::parse_unknown_tool;
use crate::error::Result;

/// Copilot's names for Claude Code's tools.
const TOOL_NAMES: &[(&str, &str)] = &[
    ("Read", "read search"),
    ("Write", "edit"),
    ("Bash", "execute"),
    ("Agent", "agent"),
    ("WebFetch", "web"),
];

/// The adapter for `copilot`.
pub(crate) struct Copilot;

impl HostAdapter for Copilot {
    fn name(&self) -> &'static str {
        "copilot"
    }

    fn command_prefix(&self) -> &'static str {
        "/harmonia-"
    }

    fn headless_command(&self) -> &'static str {
        r#"copilot --allow-all-tools -p "$HARMONIA_PROMPT""#
    }

    fn reviewer_command(&self) -> &'static str {
        r#"copilot --allow-all-tools --deny-tool write -p "$HARMONIA_PROMPT""#
    }

    fn parse_event(&self, payload: &Value) -> Option<Event> {
        let has_any_key = |keys: &[&str]| keys.iter().any(|key| payload.get(key).is_some());
        let session = get_first_string(
            payload,
            &["parentAgentId", "parent_agent_id", "sessionId", "session_id"],
        )?;
        let name =
            get_first_string(payload, &["agentType", "agent_type", "agentName", "agent_name"]);
        let actor = match get_first_string(payload, &["agentId", "agent_id"]) {
            Some(id) => Actor::Subagent { id: id.into(), name: name.unwrap_or_default().into() },
            None => Actor::Main(None),
        };
        let kind = if has_any_key(&["toolResult", "tool_result"]) {
            EventKind::AfterTool(parse_tool(payload)?)
        } else if has_any_key(&["toolName", "tool_name"]) {
            EventKind::BeforeTool(parse_tool(payload)?)
        } else if has_any_key(&["agentName", "agent_name"]) {
            if has_any_key(&["stopReason", "stop_reason"]) {
                EventKind::SubagentStop
            } else {
                EventKind::SubagentStart
            }
        } else if actor.id().is_some() {
            // A subagent's initial prompt and completion are also reported as prompt and stop events.
            return None;
        } else if has_any_key(&["stopReason", "stop_reason"]) {
            EventKind::Stop { has_background_work: false }
        } else if has_any_key(&["source"]) {
            EventKind::SessionStart
        } else if has_any_key(&["reason"]) {
            EventKind::SessionEnd
        } else if has_any_key(&["prompt"]) {
            classify_prompt(payload)
        } else {
            return None;
        };
        Some(Event {
            session: session.into(),
            cwd: get_string(payload, "cwd").unwrap_or(".").into(),
            actor,
            kind,
        })
    }

    /// The exit code is always 0: any other would deny the call and discard the reason.
    fn build_reply(&self, payload: &Value, event: &Event, decision: &Decision) -> Reply {
        if payload["hook_event_name"] == "PreToolUse" {
            return claude::build_reply(event, decision);
        }
        let mut reply = match (&event.kind, &decision.permission) {
            (EventKind::BeforeTool(_), Permission::Allow(reason)) => {
                build_permission("allow", reason)
            }
            (EventKind::BeforeTool(_), Permission::Ask(reason)) => build_permission("ask", reason),
            (EventKind::BeforeTool(_), Permission::Deny(reason)) => {
                build_permission("deny", reason)
            }
            (_, Permission::Deny(reason)) => json!({"decision": "block", "reason": reason}),
            _ => json!({}),
        };
        if let Some(context) = join_context_and_notice(decision) {
            reply["additionalContext"] = json!(context);
        }
        Reply::from_json(&reply)
    }

    fn build_probe_payload(&self, session: &str, command: &str) -> Value {
        json!({"sessionId": session, "toolName": "bash", "toolArgs": {"command": command}})
    }

    fn build_hook_files(&self, install: &HookInstall) -> Result<Vec<ManagedFile>> {
        let powershell = format!(
            "if (Get-Command git-harmonia -ErrorAction Ignore) {{ git-harmonia {} }}",
            install.format_arguments()
        );
        let hooks = install.build_hooks(map_event, |hook| {
            json!({
                "type": "command",
                "bash": hook.command,
                "powershell": powershell,
                "timeoutSec": hook.timeout_seconds,
            })
        })?;
        let file = json!({"version": 1, "description": GENERATED_MARKER, "hooks": hooks});
        Ok(vec![ManagedFile::whole_file("hooks/harmonia.json", format!("{file:#}\n"))])
    }

    fn render_command(&self, command: &Prompt) -> ManagedFile {
        command.render_skill()
    }

    fn render_charter(&self, charter: &Prompt) -> String {
        charter.render_markdown_agent(&[("tools", json!(charter.map_granted_tools(TOOL_NAMES)))])
    }

    fn get_capabilities(&self, _payload: &Value) -> Capabilities {
        Capabilities { can_ask: true, ..Capabilities::default() }
    }

    fn payload_marker(&self) -> Option<&'static str> {
        Some("timestamp")
    }

    fn always_supports_sh(&self) -> bool {
        true
    }

    fn agent_extension(&self) -> &'static str {
        "agent.md"
    }
}

/// Returns the host's names for `plugin_event`.
fn map_event(plugin_event: &str) -> Vec<&str> {
    match plugin_event {
        "SessionStart" => vec!["sessionStart"],
        "SessionEnd" => vec!["sessionEnd"],
        "UserPromptSubmit" => vec!["userPromptSubmitted"],
        "PreToolUse" => vec!["preToolUse"],
        "PostToolUse" => vec!["postToolUse"],
        "SubagentStart" => vec!["subagentStart"],
        "SubagentStop" => vec!["subagentStop"],
        "Stop" => vec!["agentStop"],
        _ => Vec::new(),
    }
}

fn parse_tool(payload: &Value) -> Option<Tool> {
    let name = get_first_string(payload, &["toolName", "tool_name"])?;
    let raw_arguments = payload.get("toolArgs").unwrap_or(&payload["tool_input"]);
    // Some versions send the arguments as a string of JSON.
    let parsed: Option<Value> =
        raw_arguments.as_str().and_then(|json| serde_json::from_str(json).ok());
    let input = parsed.as_ref().unwrap_or(raw_arguments);
    let known_tool = match name.to_lowercase().as_str() {
        "bash" | "write_bash" => parse_shell(input),
        "powershell" | "write_powershell" => {
            get_first_string(input, &["command", "input"]).map(Tool::from_powershell)
        }
        "str_replace_editor" if input["command"] == "view" => parse_read(input),
        "create" | "write" | "edit" | "str_replace_editor" | "apply_patch" => {
            parse_edit(input).or_else(|| parse_patch(input))
        }
        "view" | "read" | "grep" | "rg" => parse_read(input),
        // Nested subagents are reported under their parent's id, so they would never claim their
        // reserved slots.
        "task" | "agent" if get_first_string(payload, &["agentId", "agent_id"]).is_none() => {
            Some(Tool::Spawn(get_string(input, "agent_type").unwrap_or_default().into()))
        }
        _ => None,
    };
    Some(known_tool.unwrap_or_else(|| parse_unknown_tool(name, input)))
}
