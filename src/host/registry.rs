//! The list of host adapters.

use serde_json::Value;

use super::adapter::HostAdapter;
use super::{claude, codex, copilot, cursor, gemini, opencode, qwen};
use crate::model::host::{Host, Scope};

/// The adapter of every host that has hooks, in the order of precedence for `detect_calling_host`.
pub(crate) static ADAPTERS: &[&dyn HostAdapter] = &[
    &claude::Claude,
    &cursor::Cursor,
    &codex::Codex,
    &copilot::Copilot,
    &gemini::Gemini,
    &opencode::OpenCode,
    &qwen::Qwen,
];

/// The host that loads the plugin. The embedded hooks and prompts are in its format.
pub(crate) static PLUGIN_HOST: &dyn HostAdapter = &claude::Claude;

/// Returns the adapter of the host `name`, or `None` if that host has no hooks.
pub(crate) fn find_adapter(name: &str) -> Option<&'static dyn HostAdapter> {
    ADAPTERS.iter().copied().find(|adapter| adapter.name() == name)
}

/// The host and installation that invoke a hook.
#[derive(Clone, Copy)]
pub(crate) struct Caller {
    pub adapter: &'static dyn HostAdapter,
    /// The scope of the installation that the hook belongs to, or `None` for the plugin's hooks.
    pub scope: Option<Scope>,
}

impl Caller {
    pub(crate) fn host(self) -> &'static Host {
        self.adapter.host()
    }

    /// Returns whether the caller is the plugin, whose command and agent names need no translation.
    pub(crate) fn is_plugin(self) -> bool {
        self.is_plugin_host() && self.scope.is_none()
    }

    fn is_plugin_host(self) -> bool {
        self.adapter.name() == PLUGIN_HOST.name()
    }

    /// Returns the host that sent `payload`, if it is not the configured one. Several hosts also
    /// load the hooks of `PLUGIN_HOST`.
    pub(crate) fn detect_calling_host(self, payload: &Value) -> Option<&'static dyn HostAdapter> {
        let has_marker = |adapter: &&dyn HostAdapter| {
            adapter.payload_marker().is_some_and(|field| payload.get(field).is_some())
        };
        self.is_plugin_host().then_some(())?;
        ADAPTERS
            .iter()
            .copied()
            .find(has_marker)
            .filter(|adapter| adapter.name() != self.adapter.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::event::{EventKind, Tool};
    use crate::model::host::{HOSTS, Support};

    #[test]
    fn exactly_the_hosts_with_hooks_have_an_adapter() {
        for host in HOSTS {
            assert_eq!(find_adapter(host.name).is_some(), host.support == Support::Hooks, "{host}");
        }
        assert_eq!(
            ADAPTERS.len(),
            HOSTS.iter().filter(|host| host.support == Support::Hooks).count()
        );
    }

    #[test]
    fn every_probe_payload_parses_as_its_shell_command() {
        for adapter in ADAPTERS {
            let event = adapter.parse_event(&adapter.build_probe_payload("id", "ls")).unwrap();
            let expected = ("id".into(), EventKind::BeforeTool(Tool::Shell("ls".into())));
            assert_eq!((event.session, event.kind), expected, "{}", adapter.name());
        }
    }

    #[test]
    fn translation_changes_commands_and_agents_but_not_exemption_marker() {
        let text = "/harmonia:review by `harmonia:reviewer`; harmonia:exempt why";
        assert_eq!(
            codex::Codex.translate_command_names(text),
            "$harmonia-review by `harmonia-reviewer`; harmonia:exempt why"
        );
    }
}
