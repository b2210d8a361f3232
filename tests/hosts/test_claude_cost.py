"""What a small feature and a follow-up cost, when each agent does what its prompt asks."""

import json
import re
from dataclasses import dataclass

from claude_code import ClaudeTestCase, build_bash_call, build_dispatch, build_put_call, mock_role
from model import Agent, Call, Script, script_turns

POLICY = """\
test: >-
  node --test --experimental-test-coverage
  --test-reporter=spec --test-reporter-destination=stdout
  --test-reporter=junit --test-reporter-destination="$HARMONIA_OUT/junit.xml"
  --test-reporter=lcov --test-reporter-destination="$HARMONIA_OUT/lcov.info"
"""
REQUEST = "Timeouts should be written as 1h30m or 250ms, not as a number of milliseconds."
SCOPE = """\
## Goal
`parseDuration(text)` in `src/duration.js` returns the milliseconds in a duration such as `1h30m`,
so that a timeout can be written as people say it. The units are h, m, s and ms, largest first.
Any other text throws a `RangeError` that quotes it.

## Non-goals
Fractions, negative durations, days, and changing the callers.

## Assumptions
Spaces around the text and capital letters are accepted.

## Success Criteria
- run: node --test test/parse.test.js

## Boundary
- src/duration.js
- test/**"""
BASE_CODE = """\
export function formatDuration(milliseconds) {
  return `${milliseconds}ms`;
}
"""
TEST_HEADER = 'import assert from "node:assert/strict";\nimport test from "node:test";\n'
BASE_TEST = f"""{TEST_HEADER}import {{ formatDuration }} from "../src/duration.js";

test("formats milliseconds", () => assert.equal(formatDuration(5), "5ms"));
"""
FEATURE_CODE = """
const UNITS = new Map([
  ["h", 3_600_000],
  ["m", 60_000],
  ["s", 1_000],
  ["ms", 1],
]);

/** Returns the milliseconds in a duration such as `1h30m`. */
export function parseDuration(text) {
  const normalized = text.trim().toLowerCase();
  if (!/^(\\d+[a-z]+)+$/.test(normalized)) {
    throw new RangeError(`"${text}" is not a duration`);
  }
  let total = 0;
  let previousScale = Infinity;
  for (const [, count, unit] of normalized.matchAll(/(\\d+)([a-z]+)/g)) {
    const scale = UNITS.get(unit);
    if (scale === undefined) {
      throw new RangeError(`"${text}" has the unknown unit ${unit}`);
    }
    // A repeated or misplaced unit is usually a typo.
    if (scale >= previousScale) {
      throw new RangeError(`"${text}" has its units out of order`);
    }
    total += Number(count) * scale;
    previousScale = scale;
  }
  return total;
}
"""
FEATURE_TEST = f"""{TEST_HEADER}import {{ parseDuration }} from "../src/duration.js";

test("adds the parts", () => {{
  assert.equal(parseDuration("2h"), 7_200_000);
  assert.equal(parseDuration("1h30m5s250ms"), 5_405_250);
  assert.equal(parseDuration(" 3S "), 3_000);
}});

for (const [text, message] of [
  ["", '"" is not a duration'],
  ["1.5h", '"1.5h" is not a duration'],
  ["1d", '"1d" has the unknown unit d'],
  ["1m1h", '"1m1h" has its units out of order'],
  ["1m1m", '"1m1m" has its units out of order'],
]) {{
  test(`rejects "${{text}}"`, () => {{
    assert.throws(() => parseDuration(text), {{ name: "RangeError", message }});
  }});
}}
"""
STRONGER_TEST = """
test("rejects text around a duration", () => {
  assert.throws(() => parseDuration("-1h"), RangeError);
  assert.throws(() => parseDuration("1h30"), RangeError);
});
"""
TRY_COMMAND = (
    "node -e \"import('./src/duration.js').then(m => console.log(m.parseDuration('0s')))\""
)


@dataclass
class Cost:
    """The dispatches, and the bytes of tool calls and tool results, of all agents."""

    dispatch_count: int = 0
    byte_count: int = 0

    def measure_script(self, script: Script) -> Script:
        """Runs `script` and adds its cost."""
        turn = next(script)
        while True:
            result = yield turn
            if isinstance(turn, Call):
                self.dispatch_count += turn.tool == "Agent"
                self.byte_count += len((json.dumps(turn.input) + result).encode())
            try:
                turn = script.send(result)
            except StopIteration:
                return


def follow_printed_steps(stage: str = "") -> Script:
    """Takes each step that `next` prints until one is a person's or the task is closed."""
    for _ in range(20):
        output = yield build_bash_call(f"git harmonia next {stage}".strip())
        if role := re.search(r"Next: dispatch the (\S+) agent", output):
            yield build_dispatch(role[1])
        elif command := re.search(r"Next: (?!a person).* with `(.+)`", output):
            yield build_bash_call(command[1])
            if command[1] == "git harmonia done":
                break
        else:
            break
    yield "It is your turn."


class Proportion(ClaudeTestCase):
    def setUp(self) -> None:
        super().setUp()
        self.sh("git rm -rq greet.sh tests")
        self.write_file("package.json", '{"type": "module"}\n')
        self.write_file("src/duration.js", BASE_CODE)
        self.write_file("test/format.test.js", BASE_TEST)
        self.write_file(".harmonia/project.yaml", POLICY)
        self.init_harmonia()
        self.cost = Cost()
        self.review_briefs: list[str] = []

    def send_measured_prompt(self, prompt: str, main: Script, **roles: Script) -> None:
        agents = [
            mock_role(role.replace("_", "-"), self.cost.measure_script(script))
            for role, script in roles.items()
        ]
        self.send_prompt(prompt, *agents, Agent(self.cost.measure_script(main)))

    def build_edit_call(self, old: str, new: str) -> Call:
        path = str(self.repo / "src/duration.js")
        return Call("Edit", {"file_path": path, "old_string": old, "new_string": new})

    def script_reviewer(self) -> Script:
        brief = yield build_bash_call("git harmonia brief reviewer")
        self.review_briefs.append(brief)
        self.assertNotIn("## Panel", brief)
        self.assertNotIn("## Lenses", brief)
        yield self.build_read_call("src/duration.js")
        self.assertEqual((yield build_bash_call(TRY_COMMAND)), "0")
        tree = re.findall(r"Tree: (\w+)", brief)[0]
        yield build_bash_call(
            f"git harmonia verdict pass --tree {tree} -m - <<'EOF'\n"
            "It meets the goal. I ran it on a zero duration, and each error has a test.\nEOF"
        )
        yield "Pass, with no findings."

    def build_reviewed_feature(self) -> None:
        self.send_measured_prompt(
            f"/harmonia:discuss {REQUEST}",
            script_turns(
                build_bash_call("git harmonia next discuss"),
                build_bash_call("git harmonia start 'Parse durations'"),
                build_put_call("request", REQUEST),
                build_dispatch("scoper"),
                build_bash_call("git harmonia next discuss"),
                build_bash_call("git harmonia show scope"),
            ),
            scoper=script_turns(
                build_bash_call("git harmonia brief scoper"),
                self.build_read_call("src/duration.js"),
                build_put_call("scope", SCOPE),
                "Add `parseDuration`, proved by test/parse.test.js. No question is open.",
            ),
        )
        self.send_measured_prompt(
            "/harmonia:flow",
            follow_printed_steps(),
            test_engineer=script_turns(
                build_bash_call("git harmonia brief test-engineer"),
                self.build_read_call("test/format.test.js"),
                self.build_write_call("test/parse.test.js", FEATURE_TEST),
                build_bash_call("git harmonia check --affected"),
                build_bash_call("git harmonia lock"),
                "Six tests fail, because `parseDuration` is not exported.",
                # The second dispatch is for the mutants that survive.
                build_bash_call("git harmonia brief test-engineer"),
                self.build_read_call("test/parse.test.js"),
                self.build_write_call("test/parse.test.js", FEATURE_TEST + STRONGER_TEST),
                build_bash_call("git harmonia check --affected"),
                build_bash_call("git harmonia lock"),
                "I added a test for the surviving mutants.",
            ),
            implementer=script_turns(
                build_bash_call("git harmonia brief implementer"),
                self.build_read_call("test/parse.test.js"),
                self.build_read_call("src/duration.js"),
                self.build_edit_call(BASE_CODE, BASE_CODE + FEATURE_CODE),
                build_bash_call("git harmonia check --affected"),
                build_put_call("diff-summary", "`parseDuration` is new. No caller uses it yet."),
                "The affected tests pass.",
            ),
            reviewer=self.script_reviewer(),
        )
        self.assertEqual(self.get_claim_state("verdict"), "fresh", self.sh("git harmonia next"))

    def run_follow_up(self) -> None:
        def script_main() -> Script:
            yield self.build_read_call("src/duration.js")
            yield self.build_edit_call("= text.trim()", "= String(text).trim()")
            yield from follow_printed_steps()

        self.send_measured_prompt(
            "/harmonia:flow A number should get the RangeError too.",
            script_main(),
            reviewer=self.script_reviewer(),
        )

    def test_small_feature_and_follow_up_stay_within_their_budgets(self) -> None:
        self.assertEqual(FEATURE_CODE.count("\n"), 30)
        self.build_reviewed_feature()

        feature_cost, self.cost = self.cost, Cost()
        self.run_follow_up()
        follow_up_cost, self.cost = self.cost, feature_cost

        self.send_measured_prompt(
            "/harmonia:accept", script_turns(build_bash_call("git harmonia status"))
        )
        self.send_measured_prompt("/harmonia:capture", follow_printed_steps("capture"))

        brief_size = len(self.review_briefs[1].encode())
        print(f"feature: {feature_cost}; follow-up: {follow_up_cost}, brief of {brief_size} bytes")
        self.assertEqual(self.sh("git status --short; git log -1 --format=%s"), "Parse durations\n")
        self.sh("git push origin work")
        self.assertLessEqual(feature_cost.dispatch_count, 5)
        self.assertLessEqual(feature_cost.byte_count, 40_000)
        self.assertEqual(follow_up_cost.dispatch_count, 1)
        self.assertIn("+  const normalized = String(text)", self.review_briefs[1])
        self.assertLess(brief_size, 4_000)
