//! Claude Code. The embedded hooks and prompts are in its format.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::adapter::{Capabilities, HostAdapter, PLUGIN_COMMAND_PREFIX};
use super::directories::find_user_directory;
use super::event::{Actor, Decision, Event, EventKind, FileEdit, NewText, Permission, Reply, Tool};
use super::hook_settings::{HookInstall, build_settings_file};
use super::managed_file::{GENERATED_MARKER, ManagedFile};
use super::payload::{build_permission, build_tool_payload, get_string, strip_command_prefix};
use super::prompts::{Prompt, quote_string, render_markdown_specialist};
use super::unknown_tool::parse_unknown_tool;
use crate::assets::Asset;
use crate::error::Result;
use crate::files;
use crate::model::specialist::Specialist;

/// The longest `timeout` of the Bash tool. A command that exceeds the limit for the foreground
/// continues in the background for the remainder. In the sandbox no process outlives the command.
const MAX_TIMEOUT_MS: u64 = 2 * 60 * 60 * 1000;

/// The adapter for `claude`.
pub(crate) struct Claude;

impl HostAdapter for Claude {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn command_prefix(&self) -> &'static str {
        PLUGIN_COMMAND_PREFIX
    }

    fn headless_command(&self) -> &'static str {
        r#"claude -p "$HARMONIA_PROMPT" --permission-mode acceptEdits --allowedTools Bash"#
    }

    fn reviewer_command(&self) -> &'static str {
        r#"claude -p "$HARMONIA_PROMPT" --permission-mode dontAsk --allowedTools Bash --disallowedTools Edit,Write,NotebookEdit"#
    }

    fn parse_event(&self, payload: &Value) -> Option<Event> {
        parse_event(payload)
    }

    fn build_reply(&self, payload: &Value, event: &Event, decision: &Decision) -> Reply {
        if decision.runs_gates && get_string(payload, "tool_name") == Some("Bash") {
            let mut reply = encode_decision(event, decision);
            let mut input = payload["tool_input"].clone();
            input["timeout"] = json!(input["timeout"].as_u64().unwrap_or(0).max(MAX_TIMEOUT_MS));
            reply["hookSpecificOutput"]["hookEventName"] = json!("PreToolUse");
            reply["hookSpecificOutput"]["updatedInput"] = input;
            return Reply::from_json(&reply);
        }
        build_reply(event, decision)
    }

    fn build_probe_payload(&self, session: &str, command: &str) -> Value {
        build_tool_payload("PreToolUse", "Bash", session, command)
    }

    fn build_hook_files(&self, install: &HookInstall) -> Result<Vec<ManagedFile>> {
        let hooks = install.build_hooks(
            |event| vec![event],
            |hook| hook.build_group(hook.timeout_seconds, hook.edit_matcher.unwrap_or_default()),
        )?;
        Ok(vec![build_settings_file("settings.json", &hooks)])
    }

    fn render_command(&self, command: &Prompt) -> ManagedFile {
        ManagedFile::whole_file(
            format!("commands/harmonia/{}.md", command.asset.name),
            render_renamed_asset(command.asset, ""),
        )
    }

    fn render_charter(&self, charter: &Prompt) -> String {
        render_renamed_asset(charter.asset, &format!("name: {}\n", charter.name))
    }

    fn render_specialist(&self, name: &str, comment: &str, specialist: &Specialist) -> String {
        let restrictions = if !specialist.tools.is_empty() {
            format!("tools: {}\n", quote_string(&specialist.tools.join(", ")))
        } else if specialist.readonly {
            "disallowedTools: Edit, Write, NotebookEdit\n".into()
        } else {
            String::new()
        };
        render_markdown_specialist(name, comment, specialist, &restrictions)
    }

    fn get_capabilities(&self, _payload: &Value) -> Capabilities {
        Capabilities { can_ask: true, can_allow: true, resubmits_stop_refusal: false }
    }

    fn payload_marker(&self) -> Option<&'static str> {
        Some("prompt_id")
    }

    fn can_witness(&self) -> bool {
        true
    }

    fn always_supports_sh(&self) -> bool {
        true
    }

    /// Returns the agent directories of the installed plugins that apply to `root`.
    fn list_extra_agent_directories(&self, root: &Path) -> Vec<PathBuf> {
        let Ok(user_directory) = find_user_directory(self.host()) else { return Vec::new() };
        let installed: Value =
            files::read_cache(&user_directory.join("plugins/installed_plugins.json"));
        let plugins = installed["plugins"].as_object().into_iter().flatten();
        plugins
            .filter(|(name, _)| !name.starts_with("harmonia@"))
            .filter_map(|(_, value)| value.as_array())
            .flatten()
            .filter(|installation| {
                installation["projectPath"].as_str().is_none_or(|path| Path::new(path) == root)
            })
            .filter_map(|installation| {
                Some(Path::new(installation["installPath"].as_str()?).join("agents"))
            })
            .collect()
    }
}

/// Returns the plugin's file with its `name` line replaced by `name_line`, preserving every other
/// frontmatter key.
fn render_renamed_asset(asset: &Asset, name_line: &str) -> String {
    let text = Claude.translate_command_names(asset.text);
    text.replacen(
        &format!("name: {}\n", asset.name),
        &format!("# {GENERATED_MARKER}\n{name_line}"),
        1,
    )
}

/// Returns `plugin_event` if the other hosts that use this protocol need a hook for it.
pub(super) fn map_common_event(plugin_event: &str) -> Vec<&str> {
    match plugin_event {
        "SessionStart" | "SessionEnd" | "UserPromptSubmit" | "PreToolUse" | "PostToolUse"
        | "SubagentStart" | "SubagentStop" | "Stop" => vec![plugin_event],
        _ => Vec::new(),
    }
}

/// Parses `payload`. Returns `None` for unknown or irrelevant events.
pub(crate) fn parse_event(payload: &Value) -> Option<Event> {
    let kind = match get_string(payload, "hook_event_name")? {
        "SessionStart" if get_string(payload, "source") == Some("compact") => EventKind::Compacted,
        "SessionStart" => EventKind::SessionStart,
        "SessionEnd" => EventKind::SessionEnd,
        "UserPromptSubmit" => classify_prompt(get_string(payload, "prompt").unwrap_or_default()),
        "UserPromptExpansion" => EventKind::SlashCommand {
            command: strip_command_prefix(get_string(payload, "command_name")?)?,
            arguments: get_string(payload, "command_args").unwrap_or_default().trim().to_owned(),
        },
        "PreToolUse" => EventKind::BeforeTool(parse_tool(payload)?),
        "PostToolUse" => EventKind::AfterTool(parse_tool(payload)?),
        // Compaction reports the stop of an unnamed subagent that never started.
        "SubagentStop" if get_string(payload, "agent_type").is_none() => return None,
        "SubagentStart" => EventKind::SubagentStart,
        "SubagentStop" => EventKind::SubagentStop,
        "Stop" => EventKind::Stop { has_background_work: has_background_work(payload) },
        "ConfigChange" => EventKind::SettingsChanged(get_string(payload, "file_path")?.into()),
        _ => return None,
    };
    let name = get_string(payload, "agent_type").map(str::to_owned);
    let actor = match get_string(payload, "agent_id") {
        Some(id) => Actor::Subagent { id: id.to_owned(), name: name.unwrap_or_default() },
        None => Actor::Main(name),
    };
    Some(Event {
        session: get_string(payload, "session_id").unwrap_or_default().to_owned(),
        cwd: get_string(payload, "cwd").unwrap_or(".").into(),
        actor,
        kind,
    })
}

/// Encodes `decision` as the reply to `event`.
pub(crate) fn build_reply(event: &Event, decision: &Decision) -> Reply {
    match (&event.kind, &decision.permission) {
        // Only the exit code prevents the session from loading changed settings.
        (EventKind::SettingsChanged(_), Permission::Deny(reason)) => {
            Reply { stderr: format!("{reason}\n"), exit_code: 2, ..Reply::default() }
        }
        _ => Reply::from_json(&encode_decision(event, decision)),
    }
}

fn encode_decision(event: &Event, decision: &Decision) -> Value {
    let mut reply = json!({});
    let mut hook_output = json!({});
    match (&event.kind, &decision.permission) {
        (EventKind::BeforeTool(_), Permission::Allow(reason)) => {
            hook_output = build_permission("allow", reason)
        }
        (EventKind::BeforeTool(_), Permission::Ask(reason)) => {
            hook_output = build_permission("ask", reason)
        }
        (EventKind::BeforeTool(_), Permission::Deny(reason)) => {
            hook_output = build_permission("deny", reason)
        }
        (_, Permission::Deny(reason)) => reply = json!({"decision": "block", "reason": reason}),
        _ => {}
    }
    if let Some(name) = get_context_event_name(&event.kind) {
        if let Some(context) = &decision.context {
            hook_output["additionalContext"] = json!(context);
        }
        if hook_output != json!({}) {
            hook_output["hookEventName"] = json!(name);
            reply["hookSpecificOutput"] = hook_output;
        }
    }
    if let Some(notice) = &decision.notice {
        reply["systemMessage"] = json!(notice);
    }
    reply
}

/// Returns the host's name for `kind`, if that event accepts context. A stop does not, because
/// context would continue the turn.
fn get_context_event_name(kind: &EventKind) -> Option<&'static str> {
    Some(match kind {
        EventKind::SessionStart | EventKind::Compacted => "SessionStart",
        EventKind::Prompt | EventKind::Notification => "UserPromptSubmit",
        EventKind::SlashCommand { .. } => "UserPromptExpansion",
        EventKind::BeforeTool(_) => "PreToolUse",
        EventKind::AfterTool(_) => "PostToolUse",
        EventKind::SubagentStart => "SubagentStart",
        EventKind::SubagentStop
        | EventKind::Stop { .. }
        | EventKind::SessionEnd
        | EventKind::SettingsChanged(_) => {
            return None;
        }
    })
}

fn classify_prompt(prompt: &str) -> EventKind {
    let agent_message_tags = ["<task-notification", "<agent-message"];
    if agent_message_tags.iter().any(|tag| prompt.trim_start().starts_with(tag)) {
        EventKind::Notification
    } else {
        EventKind::Prompt
    }
}

fn has_background_work(payload: &Value) -> bool {
    let has_ended = |task: &Value| {
        matches!(get_string(task, "status"), Some("completed" | "failed" | "killed" | "stopped"))
    };
    payload["background_tasks"].as_array().is_some_and(|tasks| !tasks.iter().all(has_ended))
}

fn parse_tool(payload: &Value) -> Option<Tool> {
    let name = get_string(payload, "tool_name")?;
    let input = &payload["tool_input"];
    let get_field = |key| get_string(input, key).map(str::to_owned);
    let build_edit =
        |key, text| Some(Tool::Edit(vec![FileEdit { path: get_field(key)?.into(), text }]));
    let known_tool = match name {
        "Bash" | "Monitor" => get_field("command").map(Tool::Shell),
        "PowerShell" => get_field("command").map(|line| Tool::from_powershell(&line)),
        "Write" => {
            build_edit("file_path", NewText::Whole(get_field("content").unwrap_or_default()))
        }
        "Edit" => build_edit("file_path", parse_replacements(std::slice::from_ref(input))),
        "MultiEdit" => build_edit(
            "file_path",
            input["edits"].as_array().map_or(NewText::Unknown, |e| parse_replacements(e)),
        ),
        "NotebookEdit" => build_edit("notebook_path", NewText::Unknown),
        "Read" => get_field("file_path").map(PathBuf::from).map(Tool::Read),
        "Grep" => get_field("path").map(PathBuf::from).map(Tool::Read),
        "Agent" | "Task" => Some(Tool::Spawn(get_field("subagent_type").unwrap_or_default())),
        "Skill" => get_string(input, "skill").and_then(strip_command_prefix).map(Tool::Command),
        "CronCreate" | "ScheduleWakeup" => get_field("prompt").map(Tool::Schedule),
        _ => None,
    };
    Some(known_tool.unwrap_or_else(|| parse_unknown_tool(name, input)))
}

fn parse_replacements(edits: &[Value]) -> NewText {
    let get_text = |edit, key| get_string(edit, key).unwrap_or_default().to_owned();
    NewText::Replaced(
        edits.iter().map(|e| (get_text(e, "old_string"), get_text(e, "new_string"))).collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_fixture(name: &str) -> Option<Event> {
        let path = format!("{}/tests/payloads/claude/{name}.json", env!("CARGO_MANIFEST_DIR"));
        parse_event(&serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap())
    }

    #[test]
    fn only_expansion_event_is_slash_command() {
        let expected =
            EventKind::SlashCommand { command: "accept".into(), arguments: "by-human".into() };
        assert_eq!(parse_fixture("UserPromptExpansion.typed").unwrap().kind, expected);
        assert_eq!(parse_fixture("UserPromptSubmit.typed-slash").unwrap().kind, EventKind::Prompt);
        assert_eq!(
            parse_fixture("UserPromptSubmit.agent-message").unwrap().kind,
            EventKind::Notification
        );
    }

    #[test]
    fn monitor_parses_as_shell_and_notebook_edit_as_edit() {
        let monitor = parse_fixture("PreToolUse.Monitor").unwrap().kind;
        std::assert_matches!(monitor, EventKind::BeforeTool(Tool::Shell(_)));
        let notebook = parse_fixture("PreToolUse.NotebookEdit.subagent").unwrap();
        std::assert_matches!(notebook.kind, EventKind::BeforeTool(Tool::Edit(_)));
        assert_eq!(notebook.actor.name(), Some("harmonia:reviewer"));
    }

    #[test]
    fn compaction_subagent_stop_is_ignored() {
        assert_eq!(parse_fixture("SubagentStop.compaction"), None);
    }

    #[test]
    fn stop_reply_never_includes_context() {
        let stop = parse_fixture("Stop").unwrap();
        assert_eq!(build_reply(&stop, &Decision::from_context("more")), Reply::default());
        let refused = build_reply(&stop, &Decision::deny("why")).stdout;
        assert_eq!(refused, "{\"decision\":\"block\",\"reason\":\"why\"}\n");
    }
}
