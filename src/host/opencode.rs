//! OpenCode. Its events are forwarded by the plugin `hooks/opencode.js`.
//!
//! A payload contains the handler's `input` and `output`, the handler's name as `hook`, and a
//! `session` object with the `root` session id and the `agent`.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::adapter::HostAdapter;
use super::directories::resolve_user_directory;
use super::event::{Actor, Decision, Event, EventKind, Permission, Reply, Tool};
use super::hook_settings::HookInstall;
use super::managed_file::{GENERATED_MARKER, ManagedFile};
use super::payload::{
    get_string, parse_edit, parse_patch, parse_read, parse_shell, strip_command_prefix,
};
use super::prompts::{Prompt, render_markdown, render_markdown_specialist};
use super::unknown_tool::parse_unknown_tool;
use crate::assets;
use crate::error::Result;
use crate::model::specialist::Specialist;

/// The adapter for `opencode`.
pub(crate) struct OpenCode;

impl HostAdapter for OpenCode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn command_prefix(&self) -> &'static str {
        "/harmonia-"
    }

    fn headless_command(&self) -> &'static str {
        r#"opencode run "$HARMONIA_PROMPT""#
    }

    fn reviewer_command(&self) -> &'static str {
        r#"OPENCODE_PERMISSION='{"edit":"deny","external_directory":"allow"}' opencode run "$HARMONIA_PROMPT""#
    }

    /// A payload without `hook` is treated as a tool call.
    fn parse_event(&self, payload: &Value) -> Option<Event> {
        let input = &payload["input"];
        let id = get_string(input, "sessionID")?;
        let root = get_string(&payload["session"], "root").unwrap_or(id);
        let agent = get_string(&payload["session"], "agent").map(str::to_owned);
        let is_main = root == id;
        let kind = match get_string(payload, "hook").unwrap_or("tool.execute.before") {
            "session.started" if is_main => EventKind::SessionStart,
            "session.started" => EventKind::SubagentStart,
            "session.compacted" if is_main => EventKind::Compacted,
            "session.idle" if is_main => EventKind::Stop { has_background_work: false },
            "task.ended" => EventKind::SubagentStop,
            "chat.message" => EventKind::Prompt,
            // The model has no tool that runs commands, so this event always comes from user input.
            "command.execute.before" if is_main => EventKind::SlashCommand {
                command: strip_command_prefix(get_string(input, "command")?)?,
                arguments: get_string(input, "arguments").unwrap_or_default().trim().into(),
            },
            "tool.execute.before" => {
                EventKind::BeforeTool(parse_tool(input, payload["output"].get("args")?)?)
            }
            "tool.execute.after" => EventKind::AfterTool(parse_tool(input, &input["args"])?),
            _ => return None,
        };
        let actor = if is_main {
            Actor::Main(agent)
        } else {
            Actor::Subagent { id: id.into(), name: agent.unwrap_or_default() }
        };
        Some(Event {
            session: root.into(),
            cwd: get_string(payload, "cwd").unwrap_or(".").into(),
            actor,
            kind,
        })
    }

    fn build_reply(&self, _payload: &Value, _event: &Event, decision: &Decision) -> Reply {
        let mut reply = match &decision.permission {
            Permission::Deny(reason) => json!({"ruling": "deny", "reason": reason}),
            _ => json!({}),
        };
        for (key, text) in [("context", &decision.context), ("notice", &decision.notice)] {
            if let Some(text) = text {
                reply[key] = json!(text);
            }
        }
        Reply::from_json(&reply)
    }

    fn build_probe_payload(&self, session: &str, command: &str) -> Value {
        let input = json!({"tool": "bash", "sessionID": session});
        json!({"input": input, "output": {"args": {"command": command}}})
    }

    fn build_hook_files(&self, install: &HookInstall) -> Result<Vec<ManagedFile>> {
        let arguments: Vec<_> = install.format_arguments().split(' ').map(str::to_owned).collect();
        let directories = install.find_executable_directory()?;
        let options = json!({"arguments": arguments, "folders": directories.as_slice()});
        let plugin = assets::OPENCODE_PLUGIN.replacen(
            "{ arguments: [\"hook\", \"opencode\"], folders: [] }",
            &options.to_string(),
            1,
        );
        Ok(vec![ManagedFile::whole_file(
            "plugins/harmonia.js",
            format!("// {GENERATED_MARKER}\n{plugin}"),
        )])
    }

    fn render_command(&self, command: &Prompt) -> ManagedFile {
        ManagedFile::whole_file(
            format!("commands/{}.md", command.name),
            render_markdown(&[("description", json!(command.description))], &command.body),
        )
    }

    fn render_charter(&self, charter: &Prompt) -> String {
        let mut permission =
            json!({"task": if charter.grants_tool("Agent") { "allow" } else { "deny" }});
        if !charter.grants_tool("Write") {
            permission["edit"] = json!("deny");
        }
        charter.render_markdown_agent(&[("mode", json!("subagent")), ("permission", permission)])
    }

    fn render_specialist(&self, name: &str, comment: &str, specialist: &Specialist) -> String {
        let restrictions = if specialist.readonly { "permission: {edit: deny}\n" } else { "" };
        render_markdown_specialist(
            name,
            comment,
            specialist,
            &format!("mode: subagent\n{restrictions}"),
        )
    }

    fn can_witness(&self) -> bool {
        true
    }

    /// OpenCode loads `OPENCODE_CONFIG_DIR` in addition to its default user directory.
    fn list_extra_agent_directories(&self, _root: &Path) -> Vec<PathBuf> {
        let host = self.host();
        let default_directory = resolve_user_directory(host, &host.config_dir_env_vars[1..]);
        default_directory.into_iter().map(|directory| directory.join("agents")).collect()
    }
}

fn parse_tool(input: &Value, arguments: &Value) -> Option<Tool> {
    let name = get_string(input, "tool")?;
    let known_tool = match name {
        "bash" => parse_shell(arguments),
        "write" | "edit" | "multiedit" => parse_edit(arguments),
        "apply_patch" | "patch" => parse_patch(arguments),
        "read" | "grep" => parse_read(arguments),
        "task" => {
            Some(Tool::Spawn(get_string(arguments, "subagent_type").unwrap_or_default().into()))
        }
        "skill" => get_string(arguments, "name").and_then(strip_command_prefix).map(Tool::Command),
        _ => None,
    };
    Some(known_tool.unwrap_or_else(|| parse_unknown_tool(name, arguments)))
}
