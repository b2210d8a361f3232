"""A task goes from a slash command to the remote, through real subagents."""

from claude_code import (
    ClaudeTestCase,
    build_bash_call,
    build_dispatch,
    build_put_call,
    follow_next,
    mock_role,
    pass_review,
)
from greeting import CODE, FAILING_CODE, PUSH, SCOPE, TEST
from model import Agent, Call, script_turns

# Whatever else runs in these tests was approved by our own hook.
TESTS_ONLY = "Bash(sh tests/run.sh)"


def build_brief_call(role: str) -> Call:
    return build_bash_call(f"git harmonia brief {role}")


class Lifecycle(ClaudeTestCase):
    def test_a_full_task_goes_from_discuss_to_a_push(self) -> None:
        self.write_file(".harmonia/project.yaml", "test: sh tests/run.sh\ndepth: deep\n")
        self.init_harmonia()
        self.run_discuss_stage()
        self.run_flow()
        self.assertFalse(self.get_status()["cleared"])

        self.send_prompt("/harmonia:accept", Agent(script_turns("Accepted.")), allow=TESTS_ONLY)
        self.assertTrue(self.get_status()["cleared"])

        self.run_capture_stage()
        self.send_prompt("Push it.", Agent(script_turns(build_bash_call("git push origin work"))))
        self.assertTrue(self.is_pushed())
        self.sh(
            "git clone -q -b work ../remote.git ../teammate && git -C ../teammate harmonia init"
        )
        self.sh("git -C ../teammate harmonia verify")
        self.assertIn("Keep the plain greeting", self.sh("git -C ../teammate harmonia recall"))

    def run_discuss_stage(self) -> None:
        blindspot = build_bash_call("git harmonia lenses blindspot")
        scoper = mock_role(
            "scoper",
            script_turns(
                build_brief_call("scoper"), blindspot, build_put_call("scope", SCOPE), "Scoped."
            ),
        )
        main = Agent(
            script_turns(
                build_bash_call("git harmonia next discuss"),
                build_bash_call("git harmonia start 'Greet by name'"),
                build_put_call("request", "Greet people by their name."),
                build_dispatch("scoper"),
                build_bash_call("git harmonia show scope"),
            )
        )
        self.send_prompt("/harmonia:discuss greet by name", scoper, main, allow=TESTS_ONLY)
        self.assertIn("Think before coding", main.get_received_text())
        self.assertIn("Greet people by their name.", scoper.results[0])
        self.assertEqual(self.get_status()["task"]["stage"], "plan")

    def run_flow(self) -> None:
        planner = mock_role(
            "planner",
            script_turns(
                build_brief_call("planner"), build_put_call("design", "Use `$1`."), "Planned."
            ),
        )
        tester = mock_role(
            "test-engineer",
            script_turns(
                # The SubagentStop hook locks the tests.
                *(
                    build_brief_call("test-engineer"),
                    self.build_write_call("tests/test_name.sh", TEST),
                    "It fails.",
                ),
                *(build_brief_call("test-engineer"), "The tests hold."),
            ),
        )
        summary = build_put_call("diff-summary", "The greeting takes a name.")
        implementer = mock_role(
            "implementer",
            script_turns(
                *(
                    build_brief_call("implementer"),
                    self.build_read_call("greet.sh"),
                    self.build_write_call("greet.sh", FAILING_CODE),
                ),
                *(summary, "Built."),
                *(
                    build_brief_call("implementer"),
                    self.build_read_call("greet.sh"),
                    self.build_write_call("greet.sh", CODE),
                ),
                "Fixed.",
            ),
        )
        panel = [
            mock_role(role, script_turns(build_brief_call(role), "Clean."))
            for role in ("simplifier", "doc-reviewer")
        ]
        panel_calls = map(build_dispatch, ("test-engineer", "simplifier", "doc-reviewer"))
        reviewer = mock_role("reviewer", pass_review(*panel_calls))
        step_names: list[str] = []
        agents = [
            planner,
            tester,
            implementer,
            reviewer,
            *panel,
            Agent(follow_next("", step_names)),
        ]

        self.send_prompt("/harmonia:flow", *agents, allow=TESTS_ONLY)

        self.assertEqual(step_names, ["design", "test", "build", "check", "fix", "check", "review"])
        self.assertIn("`test` failed", "".join(implementer.results))
        self.assertIn("edit nothing", "".join(tester.results))
        for member in panel:
            self.assertIn(f"+{CODE}", member.results[0])
        for name in ("test", "criteria", "lock", "boundary", "verdict"):
            self.assertEqual(self.get_claim_state(name), "fresh", name)

    def run_capture_stage(self) -> None:
        remember = build_bash_call(
            "git harmonia remember --tier project --title 'Keep the plain greeting'"
            " --tags shell --path greet.sh <<'EOF'\nAn empty name left a space behind.\nEOF"
        )
        curator = mock_role(
            "knowledge-curator",
            script_turns(
                build_brief_call("knowledge-curator"),
                remember,
                build_put_call("lessons", "One."),
                "Filed.",
            ),
        )
        commit = build_bash_call("git add -A && git commit -qm 'Greet by name'")
        committer = mock_role(
            "committer", script_turns(build_brief_call("committer"), commit, "Committed.")
        )
        step_names: list[str] = []
        main = Agent(follow_next("capture", step_names))
        self.send_prompt("/harmonia:capture", curator, committer, main)
        self.assertEqual(step_names, ["curate", "commit", "close"])

    def test_the_test_engineer_locks_without_a_prompt(self) -> None:
        self.init_harmonia()
        self.sh(f"git harmonia start Greet && git harmonia put scope <<'EOF'\n{SCOPE}\nEOF")
        lock = build_bash_call("git harmonia lock")
        tester = mock_role(
            "test-engineer", script_turns(self.build_write_call("tests/test_name.sh", TEST), lock)
        )
        main = Agent(
            script_turns(
                build_dispatch("test-engineer"),
                build_bash_call("git harmonia skip -m 'Only tests.'"),
            )
        )

        self.send_prompt("/harmonia:implement", tester, main, allow=TESTS_ONLY)

        self.assertIn("tests/test_name.sh", tester.results[1])
        self.assertIn("seen to fail", self.sh("git harmonia brief reviewer"))
        self.assertIn("dispatch the implementer", self.sh("git harmonia next"))

    def test_a_quick_task_is_pushed_without_a_person(self) -> None:
        self.init_harmonia()
        self.sh("git harmonia start --quick 'Greet by name'")
        edit = script_turns(
            self.build_read_call("greet.sh"), self.build_write_call("greet.sh", CODE), "Built."
        )
        step_names: list[str] = []
        agents = mock_role("implementer", edit), mock_role("reviewer", pass_review())

        self.send_prompt(
            "/harmonia:quick", *agents, Agent(follow_next("quick", step_names)), allow=TESTS_ONLY
        )
        self.send_prompt("Push it.", Agent(script_turns(build_bash_call(PUSH))))

        self.assertEqual(step_names, ["build", "check", "review", "close"])
        self.assertTrue(self.is_pushed())
