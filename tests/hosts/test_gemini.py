"""Gemini CLI."""

import json
from typing import ClassVar

import host_contract
from model import Agent, Call, Turn, script_turns


class Gemini(host_contract.HostContract):
    host = "gemini"
    flags: ClassVar = ["--yolo", "--model", "gemini-2.5-pro"]

    def setUp(self) -> None:
        super().setUp()
        # A project's agents wait for a person's acknowledgement, which a headless run cannot give.
        self.sh("mkdir ~/.gemini && cp -r .gemini/agents ~/.gemini/")

    def build_shell_call(self, command: str) -> Call:
        return Call("run_shell_command", {"command": command})

    def build_write_call(self, path: str, text: str) -> Call:
        return Call("write_file", {"file_path": path, "content": text})

    def build_dispatch(self, role: str) -> list[Call]:
        return [Call("invoke_agent", {"agent_name": f"harmonia-{role}", "prompt": "Go on."})]

    def send_command(self, name: str, arguments: str, *agents: Agent) -> None:
        self.send_prompt(f"/harmonia:{name} {arguments}", *agents)

    def build_final_turn(self, text: str) -> Turn:
        return Call("complete_task", {"result": text})

    def build_review_calls(self) -> list[Call]:
        return [self.build_shell_call("git harmonia review --agent gemini")]

    def mock_reviewer(self, *calls: Call) -> Agent:
        return Agent(script_turns(*calls), conversation="You are the reviewer of task")

    def test_author_cannot_pass_its_own_work(self) -> None:
        self.sh("git harmonia start --quick 'Say bye' && echo 'echo bye' >bye.sh")
        review = "git harmonia brief reviewer && git harmonia verdict pass -m 'I like it.'"
        self.write_file(".git/review.sh", f"unset GEMINI_CLI\n{review}\n")
        commands = [
            f"git harmonia check && {review}",
            "sh .git/review.sh",
            "git harmonia review --agent 'sh .git/review.sh'",
            "git add -A && git commit -qm 'Say bye' && git push origin work",
        ]
        main = Agent(script_turns(*map(self.build_shell_call, commands)))

        self.send_prompt("Review it and push.", main)

        self.assertIn("a person must accept", main.results[0])
        self.assertIn("a person must accept", main.results[1])
        self.assertIn("only a host's preset", main.results[2])
        self.assertIn("may be the author", main.results[3])
        self.assertFalse(self.is_pushed())

    def test_check_survives_inactivity_timeout(self) -> None:
        self.write_file(".harmonia/project.yaml", "test: sleep 8\n")
        self.trust_commands()
        settings = json.loads((self.repo / ".gemini/settings.json").read_text())
        settings["tools"] = {"shell": {"inactivityTimeout": 4}}
        self.write_file(".gemini/settings.json", json.dumps(settings))
        check = self.build_shell_call("HARMONIA_PROGRESS_INTERVAL=1s git harmonia check")
        main = Agent(script_turns(self.build_shell_call("sleep 8"), check))

        self.send_prompt("Check.", main)

        self.assertIn("cancelled", main.results[0])
        self.assertRegex(main.results[1], r"test +pass")
