//! Codex. Its hook protocol is Claude Code's, with different tools and fewer reply types.

use std::path::Path;

use serde_json::{Value, json};

use super::adapter::{Capabilities, DisabledHooks, HostAdapter};
use super::claude;
use super::event::{Decision, Event, EventKind, Reply, Tool};
use super::hook_settings::{HookInstall, build_settings_file};
use super::managed_file::{GENERATED_MARKER, ManagedFile};
use super::payload::{build_tool_payload, get_string, parse_patch};
use super::prompts::{Prompt, quote_string, render_toml};
use crate::error::Result;
use crate::guard::approve;
use crate::model::specialist::Specialist;

/// The adapter for `codex`.
pub(crate) struct Codex;

impl HostAdapter for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn command_prefix(&self) -> &'static str {
        "$harmonia-"
    }

    fn headless_command(&self) -> &'static str {
        r#"codex exec --sandbox workspace-write --add-dir "$HARMONIA_GIT_DIR" "$HARMONIA_PROMPT""#
    }

    fn reviewer_command(&self) -> &'static str {
        // The read-only sandbox would also stop the reviewer's records.
        self.headless_command()
    }

    fn parse_event(&self, payload: &Value) -> Option<Event> {
        let mut event = claude::parse_event(payload)?;
        if let EventKind::BeforeTool(tool) | EventKind::AfterTool(tool) = &mut event.kind {
            let input = &payload["tool_input"];
            let codex_tool = match get_string(payload, "tool_name")? {
                "apply_patch" => parse_patch(input),
                name if name.ends_with("spawn_agent") => {
                    Some(Tool::Spawn(get_string(input, "agent_type").unwrap_or_default().into()))
                }
                _ => None,
            };
            *tool = codex_tool.unwrap_or_else(|| tool.clone());
        }
        Some(event).filter(|event| !matches!(event.kind, EventKind::SlashCommand { .. }))
    }

    fn build_reply(&self, _payload: &Value, event: &Event, decision: &Decision) -> Reply {
        claude::build_reply(event, decision)
    }

    fn build_probe_payload(&self, session: &str, command: &str) -> Value {
        build_tool_payload("PreToolUse", "Bash", session, command)
    }

    fn build_hook_files(&self, install: &HookInstall) -> Result<Vec<ManagedFile>> {
        let hooks = install.build_hooks(claude::map_common_event, |hook| {
            hook.build_group(hook.timeout_seconds, "apply_patch")
        })?;
        Ok(vec![build_settings_file("hooks.json", &hooks), build_sandbox_rules()])
    }

    fn render_command(&self, command: &Prompt) -> ManagedFile {
        command.render_skill()
    }

    fn render_charter(&self, charter: &Prompt) -> String {
        render_toml(
            &[("name", &charter.name), ("description", &charter.description)],
            "developer_instructions",
            &charter.body,
        )
    }

    fn render_specialist(&self, name: &str, comment: &str, specialist: &Specialist) -> String {
        let [name, description, prompt] =
            [name, &specialist.description, &specialist.prompt].map(quote_string);
        let restrictions = if specialist.readonly { "sandbox_mode = \"read-only\"\n" } else { "" };
        format!(
            "{comment}\nname = {name}\ndescription = {description}\n{restrictions}developer_instructions = {prompt}\n"
        )
    }

    fn get_capabilities(&self, _payload: &Value) -> Capabilities {
        // Codex accepts an approval only together with a rewritten call.
        Capabilities { can_allow: false, ..Capabilities::default() }
    }

    fn payload_marker(&self) -> Option<&'static str> {
        Some("turn_id")
    }

    fn agent_extension(&self) -> &'static str {
        "toml"
    }

    fn extra_instructions(&self) -> Option<&'static str> {
        Some(
            "If .git is read-only, run each `git harmonia` command alone, with no pipe or \
             redirection (give `put` a file), and ask for escalated permissions for `check` and `lock`.",
        )
    }

    fn find_disabled_hooks(
        &self,
        directory: &Path,
        user_directory: Option<&Path>,
    ) -> Option<DisabledHooks> {
        // Codex records trust in a hook under the path of the file that defines it.
        let trust_config =
            std::fs::read_to_string(user_directory?.join("config.toml")).unwrap_or_default();
        let hooks = directory.join("hooks.json");
        (!trust_config.contains(&*hooks.to_string_lossy())).then(|| DisabledHooks {
            problem: format!(
                "Codex skips the hooks in {}, which you have not trusted",
                hooks.display()
            ),
            hint: "start Codex, and review them with /hooks",
        })
    }
}

/// Returns rules that let state-only subcommands run outside Codex's sandbox, where `.git` is
/// read-only. Subcommands that can run the project's or the agent's commands stay sandboxed.
fn build_sandbox_rules() -> ManagedFile {
    let runs_nothing = |subcommand: &&str| !["lock", "verify", "coverage"].contains(subcommand);
    let subcommands: Vec<_> =
        approve::SAFE_SUBCOMMANDS.split_whitespace().filter(runs_nothing).collect();
    let rule = format!(
        "prefix_rule(pattern = [\"git\", \"harmonia\", {}], decision = \"allow\")",
        json!(subcommands)
    );
    // A prefix cannot tell whether `finding add` has `--run`.
    let finding_rule = r#"prefix_rule(pattern = ["git", "harmonia", "finding", ["list","resolve","dispute","import"]], decision = "allow")"#;
    ManagedFile::whole_file(
        "rules/harmonia.rules",
        format!("# {GENERATED_MARKER}\n{rule}\n{finding_rule}\n"),
    )
}
