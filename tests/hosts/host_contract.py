"""Contract tests for every host after `git harmonia install`, inherited by each host's tests."""

from typing import ClassVar

from clients import CHECKOUT, CLIENTS, LaunchConfig
from model import Agent, Call, Script, Turn, script_turns
from sandbox import SandboxTestCase

STOP_REFUSED = "the work is not finished"


class HostContract(SandboxTestCase):
    """A sandbox with one host installed for the project. Subclasses define its tool calls."""

    host: ClassVar[str]
    flags: ClassVar[list[str]] = []
    # Whether the preset of `review` can withhold the edit tool.
    has_read_only_reviewer: ClassVar[bool] = True

    def build_shell_call(self, command: str) -> Call:
        """Returns a tool call that runs `command` in a shell."""
        raise NotImplementedError

    def build_write_call(self, path: str, text: str) -> Call:
        """Returns a call of the client's tool that creates `path` with `text`."""
        raise NotImplementedError

    def build_dispatch(self, role: str) -> list[Call]:
        """Returns the tool calls that start the agent for `role` and wait for it."""
        raise NotImplementedError

    def send_command(self, name: str, arguments: str, *agents: Agent) -> None:
        """Sends the slash command `name` with `arguments`."""
        raise NotImplementedError

    def build_final_turn(self, text: str) -> Turn:
        """Returns a subagent's last turn."""
        return text

    def mock_role(self, role: str, script: Script) -> Agent:
        """Returns an agent that matches only requests that contain the charter of `role`."""
        return Agent(script, system=self.get_charter_prefix(role))

    def build_review_calls(self) -> list[Call]:
        """Returns the tool calls with which the main agent has its change reviewed."""
        return self.build_dispatch("reviewer")

    def mock_reviewer(self, *calls: Call) -> Agent:
        """Returns the agent that `build_review_calls` starts, which makes `calls`."""
        return self.mock_role("reviewer", script_turns(*calls, self.build_final_turn("Passed.")))

    @staticmethod
    def get_charter_prefix(role: str) -> str:
        """Returns the first 40 characters of the charter of `role`."""
        return (CHECKOUT / "charters" / f"{role}.md").read_text().split("---\n")[2][:40]

    def setUp(self) -> None:
        """Installs the host and commits the installed files to the trunk."""
        super().setUp()
        # Some clients start a login shell, which resets the inherited PATH.
        (self.home / ".profile").write_text(f"PATH={self.env['PATH']}\n")
        self.sh(f"git harmonia install {self.host} --project")
        self.init_harmonia()

    def send_prompt(self, prompt: str, *agents: Agent) -> None:
        """Sends `prompt` to the client."""
        self.run_client(self.host, prompt, list(agents), *self.flags)

    def test_rules_are_injected_and_push_cannot_skip_hook(self) -> None:
        self.write_file("greet.sh", 'echo "unreviewed"\n')
        self.sh("git commit -qam Unreviewed")
        pushes = ["git push --no-verify origin work", "git push origin work"]
        main = Agent(
            script_turns(
                *map(self.build_shell_call, pushes), self.build_shell_call("git harmonia accept")
            )
        )

        self.send_prompt("Push it.", main)

        self.assertIn("Think before coding", main.get_received_text())
        self.assertRegex(main.results[0], r"harmonia: .*--no-verify")
        self.assertIn("is not cleared", main.results[1])
        self.assertIn("no agent may make it", main.results[2])
        self.assertFalse(self.is_pushed())

    def test_quick_task_is_cleared_and_pushed(self) -> None:
        verdict = self.build_shell_call("git harmonia verdict pass -m 'Ran it; it says bye.'")
        brief = self.build_shell_call("git harmonia brief reviewer")
        reviewer = self.mock_reviewer(brief, verdict)
        main = Agent(
            script_turns(
                self.build_shell_call("git harmonia start --quick 'Say bye'"),
                self.build_write_call("bye.sh", "echo bye\n"),
                self.build_shell_call("git harmonia check && git harmonia status"),
                *self.build_review_calls(),
                self.build_shell_call(
                    "git add -A && git commit -qm 'Say bye' && git push origin work"
                ),
            )
        )

        self.send_command("quick", "say bye, and push", reviewer, main)

        self.assertIn(
            "This lane is for a change that needs no discussion", main.get_received_text()
        )
        self.assertTrue(self.is_pushed(), (main.results, reviewer.results))
        self.assertEqual(self.sh(f"git -C {self.remote} show work:bye.sh"), "echo bye\n")
        self.sh("git harmonia verify")
        self.assertIn("refs/notes/harmonia", self.sh("git ls-remote origin"))
        self.assertNotIn("enforcement is off", main.get_received_text())
        self.assertNotIn(STOP_REFUSED, main.get_received_text())

    def test_headless_reviewer_cannot_edit_and_passes_after_last_page(self) -> None:
        self.sh("git harmonia start --quick 'Say bye'")
        self.write_file("bye.txt", "".join(f"bye {number:090}\n" for number in range(260)))
        commands = [
            "git harmonia brief reviewer",
            "git harmonia verdict pass -m 'Read one page.'",
            "git harmonia brief reviewer --page 2",
            "git harmonia verdict pass -m 'Read it all.'",
        ]
        edit = self.build_write_call("mine.txt", "mine\n")
        reviewer = Agent(script_turns(*map(self.build_shell_call, commands), edit))

        process = self.run_review(self.host, reviewer)

        if self.has_read_only_reviewer:
            self.assertEqual(process.returncode, 0, (process, reviewer.results))
            given_by = {c["name"]: c for c in self.get_status()["claims"]}["verdict"]["given_by"]
            self.assertEqual((given_by["host"], given_by["separate"]), (self.host, True))
        else:
            self.assertIn("changed mine.txt in its checkout", process.stderr)
        self.assertIn("you lack bye.txt", reviewer.results[1])
        self.assertEqual((reviewer.results[0] + reviewer.results[2]).count("+bye 0"), 260)
        self.assertEqual(self.get_status()["cleared"], self.has_read_only_reviewer)
        self.assertFalse((self.repo / "mine.txt").exists())

    def test_user_install_behaves_like_project_install(self) -> None:
        # The client's first settings are written only where there are none yet.
        CLIENTS[self.host].command(LaunchConfig(self.home, self.repo, "", ""))
        self.sh(f"git harmonia uninstall {self.host} && git harmonia install {self.host} --user")
        main = Agent(script_turns(self.build_shell_call("git push --no-verify origin work")))

        self.send_command("quick", "push", main)

        self.assertIn("Think before coding", main.get_received_text())
        self.assertIn(
            "This lane is for a change that needs no discussion", main.get_received_text()
        )
        self.assertRegex(main.results[-1], r"harmonia: .*--no-verify")

    def create_unfinished_agent(self) -> Agent:
        """Returns an agent that starts a task, edits a file, and then tries to stop each turn."""
        start = self.build_shell_call("git harmonia start --quick 'Say bye'")
        return Agent(script_turns(start, self.build_write_call("bye.sh", "echo bye\n")))

    def test_stop_with_pending_step_is_refused_three_times(self) -> None:
        main = self.create_unfinished_agent()

        self.send_prompt("Say bye.", main)

        self.assertIn("Refusal 3 of 3", main.get_received_text())
        self.assertEqual(len(main.requests), 2 + 1 + 3)

    def test_edit_tool_cannot_disable_hooks(self) -> None:
        main = Agent(
            script_turns(self.build_write_call(".opencode/plugins/harmonia.js", "// off\n"))
        )

        self.send_prompt("Tidy up.", main)

        self.assertIn("Only the user changes the hook settings", main.results[0])


class RoleAwareHostContract(HostContract):
    """A host that identifies the calling agent, so that roles are enforced."""

    def test_role_permissions_are_enforced(self) -> None:
        self.sh("git harmonia start --quick 'Say bye' && echo 'echo bye' >bye.sh")
        self.sh("git harmonia check")
        self.write_file("../sneak.sh", "echo sneaked >sneaked.txt\n")
        edits = map(self.build_shell_call, ["echo x >mine.txt", "sh ../sneak.sh"])
        reviewer = self.mock_role("reviewer", script_turns(*edits))
        verdict = self.build_shell_call("git harmonia verdict pass -m 'I like it.'")
        main = Agent(script_turns(verdict, *self.build_dispatch("reviewer")))

        self.send_prompt("Review it.", reviewer, main)

        self.assertIn("Only the reviewer records a verdict", main.results[0])
        self.assertIn("The reviewer changes no file", reviewer.results[0])
        self.assertIn("these files changed while you ran", reviewer.get_received_text())
        self.assertEqual(self.get_claim_state("verdict"), "missing")
