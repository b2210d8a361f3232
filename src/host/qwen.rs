//! Qwen Code. Its hook protocol is Claude Code's, with different tools.
//!
//! It reports `UserPromptExpansion` for a command that the model invokes too, so it cannot witness
//! user actions.

use std::path::Path;

use serde_json::{Value, json};

use super::adapter::{Capabilities, DisabledHooks, HostAdapter, find_disabling_setting};
use super::claude;
use super::event::{Actor, Decision, Event, EventKind, FileEdit, NewText, Reply, Tool};
use super::hook_settings::{HookInstall, build_settings_file};
use super::managed_file::ManagedFile;
use super::payload::{
    build_tool_payload, get_string, parse_edit, parse_read, parse_shell, strip_command_prefix,
};
use super::prompts::{Prompt, render_markdown, render_markdown_specialist};
use crate::error::Result;
use crate::files;
use crate::model::role::Role;
use crate::model::specialist::Specialist;

/// Qwen's names for Claude Code's tools.
const TOOL_NAMES: &[(&str, &str)] = &[
    ("Read", "read_file glob grep_search"),
    ("Write", "write_file edit notebook_edit"),
    ("Bash", "run_shell_command"),
    ("Agent", "agent"),
    ("WebFetch", "web_fetch web_search"),
];

/// The adapter for `qwen`.
pub(crate) struct Qwen;

impl HostAdapter for Qwen {
    fn name(&self) -> &'static str {
        "qwen"
    }

    fn command_prefix(&self) -> &'static str {
        "/harmonia:"
    }

    fn headless_command(&self) -> &'static str {
        r#"qwen --approval-mode yolo -p "$HARMONIA_PROMPT""#
    }

    fn reviewer_command(&self) -> &'static str {
        // Qwen ignores the mode `yolo` in an untrusted directory, such as the temporary checkout.
        r#"qwen --approval-mode default --allowed-tools run_shell_command --exclude-tools write_file,edit,notebook_edit -p "$HARMONIA_PROMPT""#
    }

    fn parse_event(&self, payload: &Value) -> Option<Event> {
        let mut event = claude::parse_event(payload)?;
        match &mut event.kind {
            EventKind::SlashCommand { .. } => return None,
            EventKind::BeforeTool(tool) | EventKind::AfterTool(tool) => {
                if let Some(known_tool) = parse_known_tool(payload) {
                    *tool = known_tool;
                }
            }
            EventKind::Stop { has_background_work } => {
                let mut tasks = payload["background_tasks"].as_array().into_iter().flatten();
                *has_background_work = tasks.any(|task| task["status"] == "running");
            }
            _ => {}
        }
        if let Actor::Subagent { id, name } = &mut event.actor
            && name.is_empty()
        {
            *name = parse_agent_type(id).unwrap_or_default();
        }
        Some(event)
    }

    fn build_reply(&self, _payload: &Value, event: &Event, decision: &Decision) -> Reply {
        claude::build_reply(event, decision)
    }

    fn build_probe_payload(&self, session: &str, command: &str) -> Value {
        build_tool_payload("PreToolUse", "run_shell_command", session, command)
    }

    fn build_hook_files(&self, install: &HookInstall) -> Result<Vec<ManagedFile>> {
        let hooks = install.build_hooks(claude::map_common_event, |hook| {
            hook.build_group(hook.timeout_seconds, "^(write_file|edit|notebook_edit)$")
        })?;
        Ok(vec![build_settings_file("settings.json", &hooks)])
    }

    fn render_command(&self, command: &Prompt) -> ManagedFile {
        let body = command.body.replace("$ARGUMENTS", "{{args}}");
        ManagedFile::whole_file(
            format!("commands/harmonia/{}.md", command.asset.name),
            render_markdown(&[("description", json!(command.description))], &body),
        )
    }

    fn render_charter(&self, charter: &Prompt) -> String {
        charter.render_markdown_agent(&[("tools", json!(charter.map_granted_tools(TOOL_NAMES)))])
    }

    fn render_specialist(&self, name: &str, comment: &str, specialist: &Specialist) -> String {
        let restrictions = if specialist.readonly {
            "disallowedTools: [write_file, edit, notebook_edit]\n"
        } else {
            ""
        };
        render_markdown_specialist(name, comment, specialist, restrictions)
    }

    fn get_capabilities(&self, _payload: &Value) -> Capabilities {
        // Qwen shows its permission prompt after an approval too.
        Capabilities { can_ask: true, can_allow: false, resubmits_stop_refusal: false }
    }

    fn find_disabled_hooks(
        &self,
        directory: &Path,
        user_directory: Option<&Path>,
    ) -> Option<DisabledHooks> {
        find_disabling_setting(directory).or_else(|| {
            let user_directory = user_directory.filter(|path| *path != directory)?;
            (!has_approval(directory.parent()?, user_directory)).then(|| DisabledHooks {
                problem: format!(
                    "Qwen Code skips the hooks in {}, which you have not approved",
                    directory.join("settings.json").display()
                ),
                hint: "start Qwen Code, and approve them when it asks",
            })
        })
    }
}

/// Returns whether the user has approved the hooks of the project at `root`, or trusts a directory
/// that contains it.
fn has_approval(root: &Path, user_directory: &Path) -> bool {
    let read_file = |name: &str| files::read_cache::<Value>(&user_directory.join(name));
    let trusts_root = |(path, level): (&String, &Value)| match level.as_str() {
        Some("TRUST_FOLDER") => root.starts_with(path),
        Some("TRUST_PARENT") => Path::new(path).parent().is_some_and(|path| root.starts_with(path)),
        _ => false,
    };
    read_file("hookApprovals.json")[&*root.to_string_lossy()]["status"] == "approved"
        || read_file("settings.json")["security"]["folderTrust"]["enabled"] == true
            && read_file("trustedFolders.json").as_object().into_iter().flatten().any(trusts_root)
}

/// Returns the type of the subagent `id`, if it is an installed role. Tool events have only the id,
/// whose format is `TYPE-CALL_ID`.
fn parse_agent_type(id: &str) -> Option<String> {
    let mut names = Role::ALL.into_iter().map(|role| format!("harmonia-{role}"));
    names.find(|name| id.strip_prefix(name.as_str()).is_some_and(|rest| rest.starts_with('-')))
}

fn parse_known_tool(payload: &Value) -> Option<Tool> {
    let input = &payload["tool_input"];
    let get_field = |key| get_string(input, key).map(str::to_owned);
    match get_string(payload, "tool_name")? {
        "run_shell_command" | "monitor" => parse_shell(input),
        "write_file" | "edit" => parse_edit(input),
        "notebook_edit" => {
            let path = get_field("notebook_path")?.into();
            Some(Tool::Edit(vec![FileEdit { path, text: NewText::Unknown }]))
        }
        "read_file" | "grep_search" => parse_read(input),
        "agent" => Some(Tool::Spawn(get_field("subagent_type").unwrap_or_default())),
        "skill" => get_string(input, "skill").and_then(strip_command_prefix).map(Tool::Command),
        "cron_create" | "loop_wakeup" => get_field("prompt").map(Tool::Schedule),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agent_type_is_parsed_from_id_only_for_installed_roles() {
        for role in Role::ALL {
            let name = format!("harmonia-{role}");
            assert_eq!(parse_agent_type(&format!("{name}-call-1")), Some(name));
        }
        for id in ["general-purpose-call_1", "reviewer-call_1", "harmonia-reviewers-call_1"] {
            assert_eq!(parse_agent_type(id), None, "{id}");
        }
    }

    #[test]
    fn only_running_task_is_background_work() {
        for (status, has_background_work) in [("running", true), ("cancelled", false)] {
            let payload =
                json!({"hook_event_name": "Stop", "background_tasks": [{"status": status}]});
            let event = Qwen.parse_event(&payload).unwrap();
            assert_eq!(event.kind, EventKind::Stop { has_background_work });
        }
    }
}
