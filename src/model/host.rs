//! The table of agent hosts: their directories, configuration files and environment variables.
//!
//! The behaviour of each host is in `crate::host`, which the guards cannot import.

use std::fmt;
use std::str::FromStr;

use crate::error::Error;
use crate::text;
use HookFileKind::{HookManager, HostHooks, HostSettings};
use Support::Instructions;

/// The size of a command's output that no host truncates. Copilot CLI has the lowest limit, 20 KiB.
pub(crate) const SAFE_OUTPUT_BYTES: usize = 19_500;

/// Returns the size of `output` for comparison with a host's limit. A line counts as at least ten
/// bytes on average, because OpenCode also truncates at 2,000 lines.
pub(crate) fn measure_output(output: impl AsRef<[u8]>) -> usize {
    let output = output.as_ref();
    output.len().max(bstr::ByteSlice::lines(output).count() * 10)
}

/// The scope of an installation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    /// All users of one repository. The installed files are meant to be committed.
    Project,
    /// One user, in every repository.
    User,
}

impl Scope {
    /// Returns the command-line flag that selects this scope, for `install` and the hooks that it
    /// writes.
    pub(crate) fn as_flag(self) -> &'static str {
        if self == Self::Project { "--project" } else { "--user" }
    }
}

/// The role of a file in the hook configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HookFileKind {
    /// A host's settings file, which contains hooks and other settings.
    HostSettings,
    /// A file that contains only harmonia hooks or prompts.
    HostHooks,
    /// A hook manager's file, which may contain a line that calls harmonia.
    HookManager,
    /// Git's configuration outside the repository.
    GitConfig,
    /// A file from which a shell or a host takes environment variables.
    Environment,
}

/// The level of integration with a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Support {
    /// Hooks, commands and agents.
    Hooks,
    /// Only an instructions file. The push gate enforces the instructions.
    Instructions {
        /// The file's path, relative to the project root.
        project: &'static str,
        /// The file's path, relative to the host's user directory.
        user: &'static str,
    },
}

/// One row of [`HOSTS`].
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Host {
    /// The host's name on the command line.
    pub name: &'static str,
    /// The host's display name.
    pub title: &'static str,
    /// The executable whose presence indicates that the host is installed, or an empty string.
    pub program: &'static str,
    /// The host's configuration directory, relative to the project root.
    pub project_directory: &'static str,
    /// The project files that configure the host's hooks, which `init` proposes to protect.
    pub protected_globs: &'static [&'static str],
    /// The host's configuration directory, relative to the home directory.
    pub user_directory: &'static str,
    /// Environment variables that override `user_directory`, each with a subpath to append to its
    /// value. The first one that is set takes precedence.
    pub config_dir_env_vars: &'static [(&'static str, &'static str)],
    /// An environment variable that makes the user scope the default for `install` when set.
    pub user_scope_env_var: Option<&'static str>,
    /// The subdirectory of `user_directory` that indicates that the host is installed.
    pub detection_subdirectory: &'static str,
    /// Whether `project_directory` also exists in projects that do not use this host.
    pub shares_project_directory: bool,
    /// The environment variables that the host sets in an agent's shell.
    pub agent_markers: &'static [&'static str],
    /// An environment variable that an agent's shell has, and that the host's hooks lack.
    pub shell_only_marker: Option<&'static str>,
    /// Whether the host's tool hooks name the subagent that makes a call.
    pub identifies_subagents: bool,
    /// The size up to which the host passes a command's output to the model whole.
    pub max_output_bytes: usize,
    /// If the host's shell disables git hooks, the environment variable that identifies that shell.
    pub git_hooks_disabled_marker: Option<&'static str>,
    /// The executable and package names that start the host's client.
    pub client_programs: &'static [&'static str],
    /// The lower-case path suffix and the kind of each file that configures the host's hooks.
    pub hook_files: &'static [(&'static str, HookFileKind)],
    /// The path components of the directory in which the host stores plugins.
    pub plugin_directory: Option<[&'static str; 2]>,
    /// The level of integration.
    pub support: Support,
    /// The instructions file that an install wrote before the host had hooks, in either scope.
    pub legacy_instructions_file: Option<&'static str>,
    /// Manual steps or caveats to print after installation.
    pub post_install_note: &'static str,
}

/// Returns a row for a host with hooks, with every optional field empty.
const fn define_host(name: &'static str, title: &'static str) -> Host {
    Host {
        name,
        title,
        program: name,
        project_directory: "",
        protected_globs: &[],
        user_directory: "",
        config_dir_env_vars: &[],
        user_scope_env_var: None,
        detection_subdirectory: "",
        shares_project_directory: false,
        agent_markers: &[],
        shell_only_marker: None,
        identifies_subagents: false,
        max_output_bytes: SAFE_OUTPUT_BYTES,
        git_hooks_disabled_marker: None,
        client_programs: &[],
        hook_files: &[],
        plugin_directory: None,
        support: Support::Hooks,
        legacy_instructions_file: None,
        post_install_note: "",
    }
}

/// All supported hosts. `other` represents any host that reads `AGENTS.md`.
pub(crate) const HOSTS: &[Host] = &[
    Host {
        project_directory: ".claude",
        protected_globs: &[".claude/settings.json"],
        user_directory: ".claude",
        config_dir_env_vars: &[("CLAUDE_CONFIG_DIR", "")],
        agent_markers: &["CLAUDECODE", "CLAUDE_CODE_SESSION_ID"],
        client_programs: &["claude", "claude-code"],
        hook_files: &[
            (".claude/settings.json", HostSettings),
            (".claude/settings.local.json", HostSettings),
            ("claude-code/managed-settings.json", HostSettings),
            (".claude/plugins/installed_plugins.json", HostHooks),
        ],
        plugin_directory: Some([".claude", "plugins"]),
        shell_only_marker: Some("CLAUDE_CODE_EXECPATH"),
        identifies_subagents: true,
        max_output_bytes: 29_500,
        ..define_host("claude", "Claude Code")
    },
    Host {
        project_directory: ".opencode",
        protected_globs: &[".opencode/plugins/**"],
        user_directory: ".config/opencode",
        config_dir_env_vars: &[("OPENCODE_CONFIG_DIR", ""), ("XDG_CONFIG_HOME", "opencode")],
        user_scope_env_var: Some("OPENCODE_CONFIG_DIR"),
        agent_markers: &["OPENCODE"],
        client_programs: &["opencode"],
        hook_files: &[
            (".opencode/plugins/harmonia.js", HostHooks),
            ("opencode/plugins/harmonia.js", HostHooks),
            ("plugins/harmonia.js", HostHooks),
        ],
        shell_only_marker: Some("HARMONIA_OPENCODE_SHELL"),
        identifies_subagents: true,
        ..define_host("opencode", "OpenCode")
    },
    Host {
        project_directory: ".codex",
        protected_globs: &[".codex/config.toml", ".codex/hooks.json", ".codex/rules/**"],
        user_directory: ".codex",
        config_dir_env_vars: &[("CODEX_HOME", "")],
        agent_markers: &[
            "CODEX_THREAD_ID",
            "CODEX_SANDBOX",
            "CODEX_SANDBOX_NETWORK_DISABLED",
            "CODEX_CI",
        ],
        client_programs: &["codex"],
        hook_files: &[
            (".codex/hooks.json", HostSettings),
            (".codex/rules/harmonia.rules", HostHooks),
            ("rules/harmonia.rules", HostHooks),
            (".codex/config.toml", HookManager),
        ],
        post_install_note: "Codex skips hooks until you trust them: start it and review them with \
            /hooks. Its sandbox makes .git read-only, so approve `git harmonia check`, commits and \
            pushes when it asks, or start it with `--add-dir .git`",
        shell_only_marker: Some("CODEX_TOOL_CALL_ID"),
        identifies_subagents: true,
        max_output_bytes: 29_500,
        ..define_host("codex", "Codex")
    },
    Host {
        project_directory: ".gemini",
        protected_globs: &[".gemini/settings.json"],
        user_directory: ".gemini",
        config_dir_env_vars: &[("GEMINI_CLI_HOME", ".gemini")],
        agent_markers: &["GEMINI_CLI"],
        git_hooks_disabled_marker: Some("GEMINI_CLI"),
        client_programs: &["gemini", "gemini-cli"],
        hook_files: &[(".gemini/settings.json", HostSettings)],
        post_install_note: "Gemini loads a project's hooks once you trust the directory, and its \
            agents once you acknowledge them",
        shell_only_marker: Some("GEMINI_CLI_IN_SHELL"),
        max_output_bytes: 29_500,
        ..define_host("gemini", "Gemini CLI")
    },
    Host {
        project_directory: ".github",
        protected_globs: &[".github/hooks/**"],
        user_directory: ".copilot",
        config_dir_env_vars: &[("COPILOT_HOME", "")],
        shares_project_directory: true,
        agent_markers: &["COPILOT_CLI", "COPILOT_AGENT", "COPILOT_AGENT_SESSION_ID"],
        client_programs: &["copilot"],
        hook_files: &[
            (".github/hooks/harmonia.json", HostHooks),
            (".copilot/hooks/harmonia.json", HostHooks),
            ("hooks/harmonia.json", HostHooks),
        ],
        post_install_note: "Copilot loads a project's hooks once you trust the directory",
        shell_only_marker: Some("COPILOT_AGENT_SESSION_ID"),
        identifies_subagents: true,
        ..define_host("copilot", "Copilot CLI")
    },
    Host {
        project_directory: ".cursor",
        protected_globs: &[".cursor/hooks.json"],
        user_directory: ".cursor",
        agent_markers: &["CURSOR_AGENT"],
        client_programs: &["cursor-agent"],
        hook_files: &[(".cursor/hooks.json", HostSettings)],
        post_install_note: "this integration follows Cursor's documentation and has never been run \
            against Cursor",
        ..define_host("cursor", "Cursor")
    },
    Host {
        project_directory: ".qwen",
        protected_globs: &[".qwen/settings.json"],
        user_directory: ".qwen",
        config_dir_env_vars: &[("QWEN_HOME", "")],
        agent_markers: &["QWEN_CODE", "QWEN_CODE_SESSION_ID"],
        client_programs: &["qwen", "qwen-code"],
        hook_files: &[
            (".qwen/settings.json", HostSettings),
            ("qwen-code/settings.json", HostSettings),
            (".qwen/hookapprovals.json", HostHooks),
            (".qwen/trustedfolders.json", HostHooks),
        ],
        legacy_instructions_file: Some("QWEN.md"),
        post_install_note: "Qwen Code loads a project's hooks once you approve them at its start",
        shell_only_marker: Some("QWEN_CODE"),
        identifies_subagents: true,
        max_output_bytes: 24_500,
        ..define_host("qwen", "Qwen Code")
    },
    Host {
        user_directory: ".codeium/windsurf",
        hook_files: &[(".windsurf/hooks.json", HostSettings)],
        support: Instructions {
            project: ".windsurf/rules/harmonia.md",
            user: "memories/global_rules.md",
        },
        ..define_host("windsurf", "Windsurf")
    },
    Host {
        user_directory: ".aider",
        support: Instructions { project: "CONVENTIONS.md", user: "CONVENTIONS.md" },
        post_install_note: "Aider reads that file only when told to: list it under `read:` in \
            .aider.conf.yml",
        ..define_host("aider", "Aider")
    },
    Host {
        support: Instructions { project: "AGENTS.md", user: "" },
        ..define_host("kimi", "Kimi")
    },
    Host {
        user_directory: ".openclaw/workspace",
        agent_markers: &["OPENCLAW_SHELL"],
        support: Instructions { project: "AGENTS.md", user: "AGENTS.md" },
        ..define_host("openclaw", "OpenClaw")
    },
    Host {
        user_directory: ".gemini",
        detection_subdirectory: "antigravity",
        agent_markers: &["ANTIGRAVITY_AGENT"],
        support: Instructions { project: ".agent/rules/harmonia.md", user: "GEMINI.md" },
        ..define_host("antigravity", "Antigravity")
    },
    Host {
        program: "",
        support: Instructions { project: "AGENTS.md", user: "" },
        ..define_host("other", "any host that reads AGENTS.md")
    },
];

impl FromStr for &'static Host {
    type Err = Error;

    fn from_str(input: &str) -> Result<Self, Error> {
        let lowercase = input.trim().to_lowercase();
        let name = match lowercase.trim_end_matches("-cli").trim_end_matches("-code") {
            "agents" | "agents.md" | "agents-md" | "generic" => "other",
            name => name,
        };
        HOSTS.iter().find(|host| host.name == name).ok_or_else(|| {
            let names: Vec<_> = HOSTS.iter().map(|host| host.name).collect();
            Error::usage(format!("unknown host `{}`", text::escape_line(input)))
                .hint(format!("name one of {}; `other` writes to AGENTS.md", names.join(", ")))
        })
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn host_is_parsed_from_aliases() {
        for (input, name) in
            [("Claude-Code", "claude"), ("gemini-cli", "gemini"), ("AGENTS.md", "other")]
        {
            assert_eq!(input.parse::<&Host>().unwrap().name, name);
        }
    }
}
