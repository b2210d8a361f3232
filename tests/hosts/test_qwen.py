"""Qwen Code."""

from typing import ClassVar

import host_contract
from model import Agent, Call, script_turns


class Qwen(host_contract.RoleAwareHostContract):
    host = "qwen"
    flags: ClassVar = ["--yolo"]

    def build_shell_call(self, command: str) -> Call:
        return Call("run_shell_command", {"command": command})

    def build_write_call(self, path: str, text: str) -> Call:
        return Call("write_file", {"file_path": str(self.repo / path), "content": text})

    def build_dispatch(self, role: str) -> list[Call]:
        task = {"description": "Next step", "prompt": "Go on.", "run_in_background": False}
        return [Call("agent", task | {"subagent_type": f"harmonia-{role}"})]

    def send_command(self, name: str, arguments: str, *agents: Agent) -> None:
        self.send_prompt(f"/harmonia:{name} {arguments}", *agents)

    def test_background_subagent_has_its_role_and_settings_stay_unchanged(self) -> None:
        reviewer = self.mock_role("reviewer", script_turns(self.build_shell_call("echo x >a.txt")))
        task = {"subagent_type": "harmonia-reviewer", "description": "Review", "prompt": "Go on."}
        main = Agent(
            script_turns(
                Call("skill", {"skill": "harmonia:accept"}),
                self.build_shell_call("qwen hooks disable --all"),
                Call("agent", task | {"run_in_background": True}),
            )
        )

        self.send_prompt("Review it.", reviewer, main)

        self.assertIn("no agent may make it", main.results[0])
        self.assertIn("switches an agent's hooks off", main.results[1])
        self.assertIn("The reviewer changes no file", reviewer.results[0])
        self.assertEqual(self.sh("git status --porcelain"), "")
