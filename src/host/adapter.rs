//! The interface that each host with hooks implements.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::event::{Decision, Event, Reply};
use super::hook_settings::HookInstall;
use super::managed_file::ManagedFile;
use super::prompts::{Prompt, render_markdown_specialist};
use crate::error::Result;
use crate::guard::settings::disables_hooks;
use crate::model::host::{HOSTS, Host};
use crate::model::role::Role;
use crate::model::specialist::Specialist;

/// The prefix of command names in the embedded prompts and in all messages.
pub(crate) const PLUGIN_COMMAND_PREFIX: &str = "/harmonia:";

/// The replies that a host accepts for one event.
#[derive(Clone, Copy)]
pub(crate) struct Capabilities {
    /// The host can prompt the user to confirm a tool call.
    pub can_ask: bool,
    /// The host accepts an approval that skips its permission prompt.
    pub can_allow: bool,
    /// The host may resubmit a stop refusal as a prompt, so the refusal needs a marker.
    pub resubmits_stop_refusal: bool,
}

impl Default for Capabilities {
    fn default() -> Self {
        Self { can_ask: false, can_allow: true, resubmits_stop_refusal: true }
    }
}

/// A host setting that prevents the installed hooks from running.
pub(crate) struct DisabledHooks {
    pub problem: String,
    pub hint: &'static str,
}

/// Returns the setting in the settings files of `directory` that disables the hooks, if any.
pub(super) fn find_disabling_setting(directory: &Path) -> Option<DisabledHooks> {
    let files = ["settings.json", "settings.local.json"].map(|name| directory.join(name));
    let file = files
        .iter()
        .find(|file| std::fs::read_to_string(file).is_ok_and(|text| disables_hooks(&text)))?;
    let problem = format!("{} switches the hooks off", file.display());
    Some(DisabledHooks { problem, hint: "remove that setting" })
}

/// The behaviour of one host. Its data is the row of `HOSTS` with the same name.
pub(crate) trait HostAdapter: Sync {
    /// The host's name in `HOSTS`.
    fn name(&self) -> &'static str;

    /// The prefix of a command name.
    fn command_prefix(&self) -> &'static str;

    /// The shell command that runs `$HARMONIA_PROMPT` without a user. It must allow edits and
    /// commands, because a headless agent cannot prompt for permission.
    fn headless_command(&self) -> &'static str;

    /// The shell command that runs `$HARMONIA_PROMPT` in a temporary checkout, without a user. It
    /// must allow commands and no edit tool, and accept `--model` as its last option.
    fn reviewer_command(&self) -> &'static str;

    /// Parses `payload`. Returns `None` for unknown or irrelevant events.
    fn parse_event(&self, payload: &Value) -> Option<Event>;

    /// Encodes `decision` as the reply to `event`, which was parsed from `payload`.
    fn build_reply(&self, payload: &Value, event: &Event, decision: &Decision) -> Reply;

    /// Returns the payload of a tool call in `session` that runs the shell command `command`.
    fn build_probe_payload(&self, session: &str, command: &str) -> Value;

    /// Returns the files that register the hooks, relative to the host's directory.
    fn build_hook_files(&self, install: &HookInstall) -> Result<Vec<ManagedFile>>;

    /// Renders `command` as a file relative to the host's directory.
    fn render_command(&self, command: &Prompt) -> ManagedFile;

    /// Renders the agent file of a lifecycle role.
    fn render_charter(&self, charter: &Prompt) -> String;

    /// Renders the agent file of `specialist` under `name`, with `comment` as its first line. Only
    /// fields that describe or restrict the agent are copied.
    fn render_specialist(&self, name: &str, comment: &str, specialist: &Specialist) -> String {
        render_markdown_specialist(name, comment, specialist, "")
    }

    /// Returns the replies that the host accepts for the event in `payload`.
    fn get_capabilities(&self, _payload: &Value) -> Capabilities {
        Capabilities::default()
    }

    /// A payload field that identifies this host when it runs the hooks of the plugin's host.
    fn payload_marker(&self) -> Option<&'static str> {
        None
    }

    /// Returns whether the host distinguishes commands typed by a person from those issued by an
    /// agent.
    fn can_witness(&self) -> bool {
        false
    }

    /// Returns whether the hook command may use `sh` syntax on every platform.
    fn always_supports_sh(&self) -> bool {
        false
    }

    /// The extension of agent files, without the leading dot.
    fn agent_extension(&self) -> &'static str {
        "md"
    }

    /// Host-specific sentences for the session-start context.
    fn extra_instructions(&self) -> Option<&'static str> {
        None
    }

    /// Returns the agent directories that the host loads for the project at `root`, other than
    /// `agents` in its project and user directories.
    fn list_extra_agent_directories(&self, _root: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Returns the setting that disables the hooks installed in `directory`, if any.
    /// `user_directory` contains the user settings that apply to that installation.
    fn find_disabled_hooks(
        &self,
        directory: &Path,
        _user_directory: Option<&Path>,
    ) -> Option<DisabledHooks> {
        find_disabling_setting(directory)
    }

    /// The host's row of `HOSTS`.
    fn host(&self) -> &'static Host {
        HOSTS
            .iter()
            .find(|host| host.name == self.name())
            .expect("`HOSTS` has a row for every adapter")
    }

    /// Returns the path of the agent `name`, relative to the host's directory.
    fn get_agent_path(&self, name: &str) -> String {
        format!("agents/{name}.{}", self.agent_extension())
    }

    /// Translates the plugin-style command and agent names in `text` to this host's syntax. Only a
    /// plugin's agent names may contain a colon.
    fn translate_command_names(&self, text: &str) -> String {
        let translated = text.replace(PLUGIN_COMMAND_PREFIX, self.command_prefix());
        Role::ALL.iter().fold(translated, |text, role| {
            text.replace(&format!("harmonia:{role}"), &format!("harmonia-{role}"))
        })
    }

    /// Returns host-specific instructions for the agent that command output does not provide.
    fn format_agent_instructions(&self) -> String {
        let mut instructions =
            "Here, the agent that Harmonia prints as harmonia:ROLE is harmonia-ROLE.".to_owned();
        if self.command_prefix() != PLUGIN_COMMAND_PREFIX {
            instructions += &format!(" /harmonia:NAME is {}NAME.", self.command_prefix());
        }
        if !self.can_witness() {
            instructions += " The user accepts, rejects, waives, abandons and trusts with \
                `git harmonia` in a terminal of their own.";
        }
        instructions + &self.extra_instructions().map_or_default(|extra| format!(" {extra}"))
    }
}
