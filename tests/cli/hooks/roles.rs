use super::AgentSession;
use crate::sandbox::{POLICY, SCOPE, TestUser};

fn setup_full_task() -> (TestUser, AgentSession) {
    let alice = TestUser::with_default_policy();
    alice.run("start 'a feature'").assert_ok();
    alice.run_with_stdin("put scope", SCOPE).assert_ok();
    alice.run_with_stdin("put design", "a design").assert_ok();
    alice.write_file(".gitignore", "target/\n").write_file("src/app.py", "x = 1\n");
    let session = AgentSession::new(&alice, "one");
    (alice, session)
}

#[test]
fn only_the_reviewer_records_a_verdict_and_only_on_its_tree() {
    let (alice, session) = setup_full_task();
    let verdict = "git harmonia verdict pass -m fine";
    session.send_bash(verdict).assert_decision("deny");
    session.spawn_subagent("implementer", "a").send_bash(verdict).assert_decision("deny");
    let reviewer = session.spawn_subagent("reviewer", "b");
    reviewer.send_bash(verdict).assert_decision("allow");
    reviewer.send_bash(&format!("git harmonia check && {verdict}")).assert_decision("none");
    reviewer.send_bash(&format!("python fix.py && {verdict}")).assert_decision("deny");
    let review_tree = alice.run("tree").trimmed_stdout();
    reviewer.send_bash(&format!("pytest && {verdict} --tree {review_tree}")).assert_silent();
    alice.write_file("src/app.py", "x = 2\n");
    reviewer.send_bash(verdict).assert_decision("deny").assert_contains("src/app.py");
}

#[test]
fn each_role_edits_only_its_allowed_paths() {
    let (_, session) = setup_full_task();
    let reviewer = session.spawn_subagent("reviewer", "a");
    reviewer.send_write("src/app.py", "").assert_decision("deny");
    reviewer.send_bash("cd src && sed -i s/1/2/ app.py").assert_decision("deny");
    reviewer.send_bash("pytest > ../log.txt; echo x > target/out").assert_silent();
    let tester = session.spawn_subagent("test-engineer", "b");
    tester.send_write("src/app.py", "").assert_decision("deny");
    tester.send_write("tests/test_app.py", "").assert_silent();
    tester.send_bash("git harmonia put scope < easier.md").assert_decision("deny");
    let writer = session.spawn_subagent("doc-producer", "c");
    writer.send_write("src/app.py", "").assert_decision("deny");
    writer.send_write("README.md", "").assert_silent();
    session.send_write("src/app.py", "").assert_silent();
}

#[test]
fn indirect_edit_blocks_subagent_stop_once_then_records_incident() {
    let (alice, session) = setup_full_task();
    let reviewer = session.spawn_subagent("reviewer", "a");
    reviewer.send_bash("python fix.py").assert_silent();
    alice.write_file("src/app.py", "x = 2\n");
    reviewer.send_stop().assert_decision("block").assert_contains("src/app.py");
    reviewer.send_stop().assert_decision("none").assert_contains("incident");
    alice.run("stats").assert_contains("src/app.py");
    alice.run("brief reviewer").assert_contains("Edits out of role");
}

#[test]
fn blocked_subagent_can_restore_uncommitted_work() {
    let (alice, session) = setup_full_task();
    let reviewer = session.spawn_subagent("reviewer", "a");
    alice.write_file("src/app.py", "x = 2\n");
    reviewer.send_stop().assert_decision("block").assert_contains("as-given");
    let backup = alice.sh("ls -d .git/harmonia/backups/*").trimmed_stdout();
    assert_eq!(alice.read_file(&format!("{backup}/as-found/src/app.py")), "x = 2\n");
    let restore = &format!("cp {backup}/as-given/src/app.py src/app.py");
    reviewer.send_bash(restore).assert_silent();
    alice.sh(restore).assert_ok();
    reviewer.send_stop().assert_silent();
    assert_eq!(alice.read_file("src/app.py"), "x = 1\n");
}

#[test]
fn no_incident_is_recorded_when_writer_is_ambiguous() {
    let (alice, session) = setup_full_task();
    let concurrent_actions: [&dyn Fn(&AgentSession); 3] = [
        &|reviewer| drop(reviewer.send_bash("git harmonia diff | head")),
        &|_| drop(session.send_write("src/app.py", "")),
        &|_| drop(session.spawn_subagent("implementer", "other")),
    ];
    for (index, action) in concurrent_actions.iter().enumerate() {
        let reviewer = session.spawn_subagent("reviewer", "a");
        action(&reviewer);
        alice.write_file("src/app.py", format!("y = {index}\n"));
        reviewer
            .send_stop()
            .assert_decision("none")
            .assert_contains("the author of the change is unknown");
    }
    assert_eq!(alice.run("stats --json").parse_json()["incidents"], 0);
}

#[test]
fn fifth_subagent_is_denied_until_one_stops() {
    let session = AgentSession::new(&TestUser::with_default_policy(), "one");
    for _ in 0..4 {
        session.send_event("PreToolUse.Agent").assert_silent();
    }
    session.send_event("PreToolUse.Agent").assert_decision("deny");
    let subagents = ["a", "b", "c", "d"].map(|id| session.spawn_subagent("simplifier", id));
    session.send_event("SubagentStop.compaction");
    session.send_event("PreToolUse.Agent").assert_decision("deny");
    subagents[0].send_stop();
    session.send_event("PreToolUse.Agent").assert_silent();
}

#[test]
fn policy_sets_subagent_limit_and_interrupted_subagent_frees_its_slot() {
    let session =
        AgentSession::new(&TestUser::with_policy(&format!("{POLICY}subagents: 1\n")), "one");
    session.spawn_subagent("planner", "a");
    session.send_event("PreToolUse.Agent").assert_decision("deny");
    session.send_stop();
    session.send_event("PreToolUse.Agent").assert_silent();
}

/// Starts a task in which the test engineer writes one test and stops, which locks the tests.
fn setup_locked_tests() -> (TestUser, AgentSession) {
    let (alice, session) = setup_full_task();
    let tester = session.spawn_subagent("test-engineer", "t");
    alice.write_file("tests/test_app.py", "assert x == 2\n");
    tester.send_stop().assert_contains("the tests are locked");
    (alice, session)
}

#[test]
fn test_engineer_stop_locks_tests_against_implementer() {
    let (alice, session) = setup_locked_tests();
    assert_eq!(alice.get_claim("lock")["state"], "fresh");
    let implementer = session.spawn_subagent("implementer", "i");
    implementer.send_write("src/app.py", "x = 2\n").assert_silent();
    implementer
        .send_write("tests/test_app.py", "")
        .assert_decision("deny")
        .assert_contains("locked");
    implementer.send_write("tests/conftest.py", "").assert_decision("deny");
    for line in ["rm -r tests", "sed -i /assert/d tests/*.py", "git harmonia lock"] {
        implementer.send_bash(line).assert_decision("deny");
    }
    implementer.send_bash("python weaken.py").assert_silent();
    alice.write_file("tests/test_app.py", "pass\n");
    implementer.send_stop().assert_decision("block").assert_contains("tests/test_app.py");
}

#[test]
fn locking_from_a_hook_runs_no_criterion() {
    let (alice, session) = setup_full_task();
    alice.run_with_stdin("put scope", format!("{SCOPE}- run: touch ../ran\n")).assert_ok();
    let tester = session.spawn_subagent("test-engineer", "t");
    tester.send_bash("git harmonia lock").assert_decision("none");
    alice.write_file("tests/test_app.py", "assert x == 2\n");
    tester.send_stop().assert_contains("the tests are locked");
    assert!(!alice.dir.join("../ran").exists());
}

#[test]
fn test_engineer_stop_does_not_lock_edits_by_another_role() {
    let (alice, session) = setup_locked_tests();
    alice.write_file("tests/test_app.py", "pass\n");
    let tester = session.spawn_subagent("test-engineer", "t2");
    alice.write_file("tests/test_more.py", "assert True\n");
    tester.send_stop().assert_contains("were not locked").assert_contains("tests/test_app.py");
    alice.run("check lock").assert_exit_code(1);

    let (alice, session) = setup_full_task();
    let implementer = session.spawn_subagent("implementer", "i");
    implementer.send_write("tests/test_app.py", "pass\n").assert_silent();
    alice.write_file("tests/test_app.py", "pass\n");
    implementer.send_stop().assert_silent();
    session.spawn_subagent("test-engineer", "t").send_stop().assert_contains("were not locked");
}

#[test]
fn test_engineer_stop_during_review_locks_nothing() {
    let (alice, session) = setup_full_task();
    alice.run("check").assert_ok();
    session.spawn_subagent("test-engineer", "t").send_stop().assert_silent();
    assert!(alice.get_claim("lock").is_null());
}

#[test]
fn test_engineer_may_edit_inline_tests_but_not_rest_of_file() {
    let (alice, session) = setup_full_task();
    let (code, tests) =
        ("fn one() -> u8 { 0 }\n", "#[cfg(test)]\nmod tests { fn t() { assert!(a) } }\n");
    alice.write_file("src/lib.rs", code);
    let tester = session.spawn_subagent("test-engineer", "t");
    tester
        .send_write("src/lib.rs", &format!("fn one() -> u8 {{ 1 }}\n{tests}"))
        .assert_decision("deny");
    tester.send_write("src/lib.rs", &format!("{code}\n{tests}")).assert_silent();
    alice.write_file("src/lib.rs", format!("{code}\n{tests}"));
    tester.send_stop().assert_decision("none").assert_contains("the tests are locked");
    let implementer = session.spawn_subagent("implementer", "i");
    implementer
        .send_write("src/lib.rs", &format!("fn one() -> u8 {{ 1 }}\n{tests}"))
        .assert_silent();
    implementer.send_write("src/lib.rs", code).assert_decision("deny");
}

#[test]
fn findings_are_closed_by_role_and_their_commands_are_guarded() {
    let (alice, session) = setup_full_task();
    let implementer = session.spawn_subagent("implementer", "a");
    let reviewer = session.spawn_subagent("reviewer", "b");
    for (agent, arguments, expected) in [
        (&session, "resolve 0123abcd -m fixed", "deny"),
        (&implementer, "resolve 0123abcd -m fixed", "deny"),
        (&implementer, "dispute 0123abcd -m wrong", "allow"),
        (&reviewer, "resolve 0123abcd -m fixed", "allow"),
        (&reviewer, "dismiss 0123abcd -m wrong", "deny"),
        (&reviewer, "add src/app.py:1 -m wrong", "allow"),
        (&reviewer, "add src/app.py:1 -m wrong --run=pytest", "none"),
        (&reviewer, "add src/app.py:1 -m wrong --run 'git push --no-verify'", "deny"),
        (&implementer, "add . -m x --run 'git harmonia finding resolve 0123abcd -m y'", "deny"),
    ] {
        agent.send_bash(&format!("git harmonia finding {arguments}")).assert_decision(expected);
    }
    alice.run("finding add . -m wrong --run 'false && git harmonia verdict pass -m x'").assert_ok();
    implementer.send_bash("git harmonia check").assert_decision("deny").assert_contains("finding");
    implementer.send_bash("git harmonia check test").assert_decision("allow");
    implementer.send_bash("git harmonia review --agent claude").assert_decision("deny");
}
