//! Tests for `hook claude`, using payloads recorded from the real client.

mod attribution;
mod data_loss;
mod enforcement;
mod guards;
mod modes;
mod pushes;
mod roles;
mod session;
mod stop;
mod tickets;
mod unknown_tools;
mod user_actions;

use serde_json::{Value, json};

use crate::sandbox::{CommandOutput, TestUser};

const PAYLOADS_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/payloads/claude");

/// One agent (the main agent or a subagent) of one session.
#[derive(Clone)]
pub struct AgentSession {
    user: TestUser,
    identity: Value,
}

impl AgentSession {
    pub fn new(user: &TestUser, session_id: &str) -> Self {
        Self { user: user.as_agent(), identity: json!({"session_id": session_id, "cwd": user.dir}) }
    }

    /// Sends the recorded payload `payload_name`, with this agent's identity and `fields`
    /// overriding its fields.
    fn send_payload(&self, payload_name: &str, fields: Value) -> CommandOutput {
        let bytes = std::fs::read(format!("{PAYLOADS_DIRECTORY}/{payload_name}.json")).unwrap();
        let mut payload: Value = serde_json::from_slice(&bytes).unwrap();
        for overrides in [self.identity.clone(), fields] {
            payload.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
        }
        self.user.run_with_stdin("hook claude", payload.to_string())
    }

    fn send_event(&self, payload_name: &str) -> CommandOutput {
        self.send_payload(payload_name, json!({})).assert_ok()
    }

    fn submit_prompt(&self) -> &Self {
        self.send_event("UserPromptSubmit.typed").assert_silent();
        self
    }

    pub fn send_slash_command(&self, command: &str, arguments: &str) -> CommandOutput {
        let fields =
            json!({"command_name": format!("harmonia:{command}"), "command_args": arguments});
        self.send_payload("UserPromptExpansion.typed", fields).assert_ok()
    }

    fn send_bash(&self, command: &str) -> CommandOutput {
        self.send_payload("PreToolUse.Bash", json!({"tool_input": {"command": command}}))
            .assert_ok()
    }

    fn send_tool(&self, name: &str, input: &Value) -> CommandOutput {
        self.send_payload("PreToolUse.Bash", json!({"tool_name": name, "tool_input": input}))
            .assert_ok()
    }

    fn send_write(&self, path: &str, content: &str) -> CommandOutput {
        let input = json!({"file_path": self.user.dir.join(path), "content": content});
        self.send_payload("PreToolUse.Write", json!({"tool_input": input})).assert_ok()
    }

    /// Starts a subagent with the given `role` and `id`.
    fn spawn_subagent(&self, role: &str, id: &str) -> Self {
        let mut subagent = self.clone();
        subagent.identity["agent_id"] = id.into();
        subagent.identity["agent_type"] = format!("harmonia:{role}").into();
        subagent.send_event("SubagentStart");
        subagent
    }

    fn send_stop(&self) -> CommandOutput {
        self.send_event(if self.identity["agent_id"].is_null() { "Stop" } else { "SubagentStop" })
    }
}

impl CommandOutput {
    /// Asserts the reply's decision: `allow`, `ask`, `deny`, `block`, or `none`.
    #[track_caller]
    fn assert_decision(self, expected: &str) -> Self {
        let reply = if self.stdout.is_empty() { Value::Null } else { self.clone().parse_json() };
        let permission = reply["hookSpecificOutput"]["permissionDecision"].as_str();
        let decision = permission.or(reply["decision"].as_str()).unwrap_or("none");
        assert_eq!(decision, expected, "{}", self.combined_output());
        self
    }

    #[track_caller]
    fn assert_silent(&self) {
        assert_eq!((self.exit_code, self.combined_output().as_str()), (0, ""));
    }
}
