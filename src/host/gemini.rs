//! Gemini CLI. Its payloads never identify the acting agent.

use std::path::Path;

use serde_json::{Value, json};

use super::adapter::HostAdapter;
use super::event::{Actor, Decision, Event, EventKind, Permission, Reply, Tool};
use super::hook_settings::{HookInstall, build_settings_file};
use super::managed_file::ManagedFile;
use super::payload::{
    build_tool_payload, classify_prompt, get_string, parse_edit, parse_read, parse_shell,
};
use super::prompts::{Prompt, render_toml};
use super::unknown_tool::parse_unknown_tool;
use crate::error::Result;
use crate::platform;

/// Gemini's names for Claude Code's tools.
const TOOL_NAMES: &[(&str, &str)] = &[
    ("Read", "read_file list_directory glob grep_search"),
    ("Write", "write_file replace"),
    ("Bash", "run_shell_command"),
    ("WebFetch", "web_fetch google_web_search"),
];

/// The adapter for `gemini`.
pub(crate) struct Gemini;

impl HostAdapter for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn command_prefix(&self) -> &'static str {
        "/harmonia:"
    }

    fn headless_command(&self) -> &'static str {
        r#"gemini --approval-mode yolo -p "$HARMONIA_PROMPT""#
    }

    fn reviewer_command(&self) -> &'static str {
        r#"printf '[[rule]]\ntoolName = ["write_file", "replace"]\ndecision = "deny"\npriority = 999\n' >.git/read-only.toml &&
gemini --skip-trust --approval-mode yolo --policy .git/read-only.toml -p "$HARMONIA_PROMPT""#
    }

    fn parse_event(&self, payload: &Value) -> Option<Event> {
        let kind = match get_string(payload, "hook_event_name")? {
            "SessionStart" if is_single_command_run() => return None,
            "BeforeAgent"
                if classify_prompt(payload) == EventKind::Prompt && is_single_command_run() =>
            {
                EventKind::SessionStart
            }
            "SessionStart" => EventKind::SessionStart,
            "SessionEnd" => EventKind::SessionEnd,
            "BeforeAgent" => classify_prompt(payload),
            "BeforeTool" => EventKind::BeforeTool(parse_tool(payload)?),
            "AfterTool" => EventKind::AfterTool(parse_tool(payload)?),
            "AfterAgent" => EventKind::Stop { has_background_work: false },
            _ => return None,
        };
        let is_tool_event = matches!(kind, EventKind::BeforeTool(_) | EventKind::AfterTool(_));
        Some(Event {
            session: get_string(payload, "session_id").unwrap_or_default().into(),
            cwd: get_string(payload, "cwd").unwrap_or(".").into(),
            actor: if is_tool_event { Actor::Unnamed } else { Actor::Main(None) },
            kind,
        })
    }

    fn build_reply(&self, payload: &Value, event: &Event, decision: &Decision) -> Reply {
        let mut reply = match (&event.kind, &decision.permission, &decision.git_hooks_directory) {
            (EventKind::Stop { .. }, Permission::Deny(reason), _) => {
                json!({"decision": "block", "reason": reason})
            }
            (_, Permission::Deny(reason), _) => json!({"decision": "deny", "reason": reason}),
            (_, _, Some(hooks_directory)) => {
                let input = enable_pre_push_hook(&payload["tool_input"], hooks_directory);
                json!({"hookSpecificOutput": {"hookEventName": "BeforeTool", "tool_input": input}})
            }
            _ => json!({}),
        };
        let accepts_context = matches!(
            event.kind,
            EventKind::SessionStart | EventKind::Prompt | EventKind::AfterTool(_)
        );
        if let Some(context) = decision.context.as_ref().filter(|_| accepts_context) {
            reply["hookSpecificOutput"] =
                json!({"hookEventName": payload["hook_event_name"], "additionalContext": context});
        }
        if let Some(notice) = &decision.notice {
            reply["systemMessage"] = json!(notice);
        }
        Reply::from_json(&reply)
    }

    fn build_probe_payload(&self, session: &str, command: &str) -> Value {
        build_tool_payload("BeforeTool", "run_shell_command", session, command)
    }

    fn build_hook_files(&self, install: &HookInstall) -> Result<Vec<ManagedFile>> {
        let hooks = install.build_hooks(map_event, |hook| {
            hook.build_group(hook.timeout_seconds * 1000, "write_file|replace")
        })?;
        Ok(vec![build_settings_file("settings.json", &hooks)])
    }

    fn render_command(&self, command: &Prompt) -> ManagedFile {
        let body = command.body.replace("$ARGUMENTS", "{{args}}");
        ManagedFile::whole_file(
            format!("commands/harmonia/{}.toml", command.asset.name),
            render_toml(&[("description", &command.description)], "prompt", &body),
        )
    }

    fn render_charter(&self, charter: &Prompt) -> String {
        charter.render_markdown_agent(&[
            ("tools", json!(charter.map_granted_tools(TOOL_NAMES))),
            ("max_turns", json!(200)),
            ("timeout_mins", json!(60)),
        ])
    }

    fn extra_instructions(&self) -> Option<&'static str> {
        Some(
            "If an agent is not found, follow `git harmonia brief ROLE` yourself, and say so. For the \
             review, run `git harmonia review --agent gemini`.",
        )
    }
}

/// Returns the host's names for `plugin_event`.
fn map_event(plugin_event: &str) -> Vec<&str> {
    match plugin_event {
        "SessionStart" => vec!["SessionStart"],
        "SessionEnd" => vec!["SessionEnd"],
        "UserPromptSubmit" => vec!["BeforeAgent"],
        "PreToolUse" => vec!["BeforeTool"],
        "PostToolUse" => vec!["AfterTool"],
        "Stop" => vec!["AfterAgent"],
        _ => Vec::new(),
    }
}

/// Returns whether Gemini was started as `gemini -p /COMMAND`. Gemini would prepend the
/// session-start context and no longer recognize the command, so that context is deferred to the
/// prompt event.
fn is_single_command_run() -> bool {
    let is_command = |pair: &[String]| {
        ["-p", "--prompt"].contains(&pair[0].as_str()) && pair[1].starts_with('/')
            || pair[1].starts_with("--prompt=/")
    };
    platform::HOSTS_RUN_HOOKS_IN_SH
        && platform::list_ancestor_command_lines()
            .take(2)
            .any(|arguments| arguments.windows(2).any(is_command))
}

fn parse_tool(payload: &Value) -> Option<Tool> {
    let (name, input) = (get_string(payload, "tool_name")?, &payload["tool_input"]);
    let known_tool = match name {
        "run_shell_command" => parse_shell(input),
        "write_file" | "replace" => parse_edit(input),
        "read_file" | "grep_search" | "search_file_content" => parse_read(input),
        _ => None,
    };
    Some(known_tool.unwrap_or_else(|| parse_unknown_tool(name, input)))
}

/// Returns `input` with its command rewritten to enable Harmonia's pre-push hook. Gemini's shell
/// disables git hooks, so a push would otherwise bypass the gate. The repository's other hooks stay
/// disabled.
fn enable_pre_push_hook(input: &Value, hooks_directory: &Path) -> Value {
    // Git reads this variable after those that Gemini sets, and requires single quotes in its
    // value.
    let setting =
        format!("'core.hooksPath={}'", hooks_directory.to_string_lossy().replace('\'', "'\\''"));
    let assignment = if platform::HOSTS_RUN_HOOKS_IN_SH {
        format!("export GIT_CONFIG_PARAMETERS={}", crate::text::quote_shell_word(&setting))
    } else {
        format!("$env:GIT_CONFIG_PARAMETERS = '{}'", setting.replace('\'', "''"))
    };
    let mut input = input.clone();
    input["command"] =
        json!(format!("{assignment}; {}", get_string(&input, "command").unwrap_or_default()));
    input
}
