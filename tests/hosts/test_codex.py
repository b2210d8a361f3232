"""Codex CLI, in its default sandbox."""

import json
from typing import ClassVar

import host_contract
from model import Agent, Call, Script, script_turns

# Replaces the user's confirmation of these hooks in the terminal interface.
TRUST_HOOKS_FLAG = "--dangerously-bypass-hook-trust"


def build_tool_call(name: str, arguments: object) -> Call:
    """Codex offers its tools to the model as functions in a script."""
    return Call("exec", f"text(await tools.{name}({json.dumps(arguments)}))")


class Codex(host_contract.RoleAwareHostContract):
    host = "codex"
    has_read_only_reviewer = False
    flags: ClassVar = [TRUST_HOOKS_FLAG, "--add-dir", ".git", "--add-dir", "../remote.git"]

    def build_shell_call(self, command: str) -> Call:
        return build_tool_call("exec_command", {"cmd": command, "yield_time_ms": 30000})

    def build_write_call(self, path: str, text: str) -> Call:
        return build_tool_call(
            "apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+{text}*** End Patch"
        )

    def build_dispatch(self, role: str) -> list[Call]:
        task = {"task_name": "next", "message": "Go on.", "fork_turns": "none"}
        return [
            Call("spawn_agent", task | {"agent_type": f"harmonia-{role}"}, "collaboration"),
            Call("wait_agent", {"timeout_ms": 300000}, "collaboration"),
        ]

    def send_command(self, name: str, arguments: str, *agents: Agent) -> None:
        self.send_prompt(f"$harmonia-{name} {arguments}", *agents)

    def mock_role(self, role: str, script: Script) -> Agent:
        return Agent(script, conversation=self.get_charter_prefix(role))

    def test_record_commands_run_outside_sandbox_and_gates_inside(self) -> None:
        commands = [
            "git harmonia start --quick 'Say bye'",
            "git harmonia next",
            "git harmonia check",
        ]
        main = Agent(script_turns(*map(self.build_shell_call, commands)))

        self.run_client("codex", "Start.", [main], TRUST_HOOKS_FLAG)

        self.assertIn("say-bye", self.get_status()["task"]["id"])
        self.assertIn('"exit_code":0', main.results[1])
        self.assertIn("Read-only file system", main.results[2])
        self.assertEqual(self.get_claim_state("test"), "missing")
