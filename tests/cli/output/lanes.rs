//! Output at each stage of the quick lane and the full lane.

use super::transcript::Transcript;
use crate::sandbox::TestUser;

pub const SCOPE: &str = "## Goal\n\nGreet.\n\n## Success Criteria\n\n- run: test -e greet.py\n\
    - run: test -e README.md\n\n## Boundary\n\n- greet.py\n- tests/**\n";

/// A tree gate that fails while `broken` exists, a final gate, and coverage with one uncovered line.
const FULL_POLICY: &str = r"test: test ! -e broken
gates:
  e2e: {run: 'true', when: final}
models: {planner: opus}
depth: standard
coverage: |
  printf 'SF:greet.py\nDA:1,1\nDA:2,0\nend_of_record\n' >../cov.lcov; echo ../cov.lcov
";

const SOURCE: &str = "def greet():\n    print('hello')\n";

/// Creates a full-lane task with a scope, a design and locked tests.
fn create_locked_task() -> TestUser {
    let alice = TestUser::with_policy(FULL_POLICY);
    alice.run("start Greet").assert_ok();
    alice.run_with_stdin("put scope", SCOPE).assert_ok();
    alice.run_with_stdin("put design", "One file.\n").assert_ok();
    alice.write_file("tests/test_greet.py", "import greet\n").run("lock").assert_ok();
    alice
}

#[test]
fn quick_lane() {
    let alice = TestUser::with_default_policy();
    let mut transcript = Transcript::new(&alice);
    transcript.record_state(&alice, "no task");
    transcript.record_command(&alice, "start --quick Greet").assert_ok();
    transcript.record_state(&alice, "started");
    transcript.record_state(alice.write_file("broken", ""), "unchecked");
    transcript.record_formats(&alice, "check", "");
    transcript.record_state(&alice, "failing gate");
    alice.sh("mv broken greeting").assert_ok();
    transcript.record_command(&alice, "check").assert_ok();
    transcript.record_formats(&alice, "check", "");
    transcript.record_state(&alice, "passing gate");
    transcript.record_command(&alice, "verdict pass -m 'reads well'").assert_ok();
    transcript.record_state(&alice, "reviewed");
    transcript.record_state(alice.write_file("greeting", "hello\n"), "stale");
    transcript.record_queries(&alice, &["diff", "statusline", "tree"]);
    transcript.record_command(alice.write_file("greeting", ""), "done").assert_ok();
    transcript.record_state(&alice, "closed");
    transcript.assert_snapshot("quick_lane");
}

#[test]
fn six_failed_rounds() {
    let alice = TestUser::with_default_policy();
    let mut transcript = Transcript::new(&alice);
    alice.start_quick_task("Greet");
    for round in 1..=6 {
        alice.write_file("broken", round.to_string()).run("check").assert_exit_code(1);
    }
    transcript.record_state(&alice, "six failed rounds");
    transcript.record_command(&alice, "verdict fail -m 'still fails'").assert_ok();
    transcript.record_state(&alice, "failed verdict");
    transcript.record_confirmed(&alice, "reject -m 'remove the file'");
    transcript.record_state(&alice, "rejected");
    transcript.record_brief_headings(&alice, "implementer");
    transcript.record_queries(alice.commit_all("Greet"), &["report", "log", "verify"]);
    transcript.assert_snapshot("six_failed_rounds");
}

#[test]
fn full_lane_until_lock() {
    let alice = TestUser::with_policy(FULL_POLICY);
    let mut transcript = Transcript::new(&alice);
    transcript.record_command(&alice, "start Greet").assert_ok();
    transcript.record_state(&alice, "discuss");
    transcript.record_brief_headings(&alice, "scoper");
    alice.run_with_stdin("put scope", SCOPE).assert_ok();
    transcript.record_state(&alice, "plan");
    transcript.record_formats(&alice, "next", "discuss");
    transcript.record_formats(&alice, "show", "scope");
    transcript.record_command(&alice, "brief --json planner").assert_ok();
    alice.run_with_stdin("put design", "One file.\n").assert_ok();
    transcript.record_state(&alice, "implement, before the lock");
    transcript.record_brief_headings(&alice, "test-engineer");
    transcript
        .record_command(alice.write_file("tests/test_greet.py", "import greet\n"), "lock")
        .assert_ok();
    transcript.record_state(&alice, "implement, locked");
    transcript
        .record_command(alice.write_file("tests/test_greet.py", "# 2\n"), "lock --json")
        .assert_ok();
    transcript.record_command(alice.write_file("tests/test_greet.py", "# 3\n"), "lock").assert_ok();
    transcript.assert_snapshot("full_lane_until_lock");
}

#[test]
fn full_lane_with_failing_gates() {
    let alice = create_locked_task();
    let mut transcript = Transcript::new(&alice);
    alice.write_file("tests/test_greet.py", "").write_file("broken", "");
    transcript.record_formats(&alice, "check", "");
    transcript.record_state(&alice, "test, criteria, lock and boundary fail");
    transcript.record_command(&alice, "verdict pass -m ok").assert_exit_code(1);
    transcript.record_queries(&alice, &["report"]);
    transcript.assert_snapshot("full_lane_with_failing_gates");
}

#[test]
fn full_lane_from_review() {
    let alice = create_locked_task();
    let mut transcript = Transcript::new(&alice);
    alice.write_file("greet.py", SOURCE);
    transcript.record_formats(&alice, "check", "");
    transcript.record_state(&alice, "coverage gap");
    transcript.record_brief_headings(&alice, "reviewer");
    transcript.record_command(&alice, "verdict pass -m 'reads well'").assert_ok();
    transcript.record_state(&alice, "reviewed");
    transcript.record_command(&alice, "check");
    transcript.record_confirmed(&alice, "accept");
    transcript.record_state(&alice, "accepted");
    alice.run_with_stdin("put lessons", "None.\n").assert_ok();
    transcript.record_state(&alice, "lessons captured");
    transcript.record_state(alice.commit_all("Greet"), "committed");
    transcript.record_queries(&alice, &["report", "log", "verify", "tasks"]);
    transcript.assert_snapshot("full_lane_from_review");
}

#[test]
fn full_lane_with_passing_gates() {
    let alice = create_locked_task();
    let mut transcript = Transcript::new(&alice);
    alice.write_file("greet.py", SOURCE.replace(")\n", ")  # harmonia:exempt needs a terminal\n"));
    transcript.record_command(&alice, "check --json").assert_ok();
    transcript.record_state(&alice, "review");
    transcript.record_command(&alice, "verdict pass -m 'reads well'").assert_ok();
    transcript.record_command(&alice, "check").assert_ok();
    transcript.record_state(&alice, "capture, before the acceptance");
    transcript.record_command(&alice.as_agent(), "accept");
    transcript.record_queries(&alice, &["report"]);
    transcript.assert_snapshot("full_lane_with_passing_gates");
}

#[test]
fn reused_pass_and_gate_output() {
    let alice = TestUser::with_policy(
        "gates:\n  docs: {run: 'true', inputs: [README.md]}\n  unit: echo assertion failed; false\n",
    );
    let mut transcript = Transcript::new(&alice);
    alice.start_quick_task("Greet");
    alice.write_file("greeting", "hello\n").run("check docs").assert_ok();
    transcript
        .record_command(alice.write_file("greeting", "hi\n"), "check --json")
        .assert_exit_code(1);
    transcript.record_command(alice.write_file("greeting", "hey\n"), "check").assert_exit_code(1);
    transcript.assert_snapshot("reused_pass_and_gate_output");
}
