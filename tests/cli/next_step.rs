//! Every screen gives the same next step, and reading writes nothing.

use crate::sandbox::{POLICY, SCOPE, TestUser};

/// Asserts that `status` and `next` both give `expected`, to a person and to an agent.
fn assert_next_command(user: &TestUser, expected: &str) {
    for user in [user, &user.as_agent()] {
        assert_eq!(user.get_status()["next"]["command"], expected);
        assert_eq!(user.run("next --json").parse_json()["command"], expected);
    }
}

#[test]
fn status_and_next_agree_after_round_limit() {
    let alice = TestUser::with_default_policy();
    alice.start_quick_task("Greet");
    for round in 1..6 {
        alice.write_file("broken", round.to_string()).run("check").assert_exit_code(1);
    }
    let last_check = alice.write_file("broken", "last").run("check").assert_exit_code(1);
    last_check.assert_contains("`git harmonia brief reviewer`").assert_contains("6 rounds");
    assert_next_command(&alice, "git harmonia brief reviewer");
    alice.run("verdict fail -m 'still fails'").assert_contains("revise the scope");
    assert_next_command(&alice, "git harmonia report");
}

#[test]
fn status_next_and_footers_agree_in_full_lane() {
    let alice = TestUser::with_policy(&format!("{POLICY}depth: standard\n"));
    alice.run("start Greet").assert_ok();
    alice.run_with_stdin("put scope", SCOPE.replace("README.md", "greeting.txt")).assert_ok();
    assert_next_command(&alice, "git harmonia brief planner");
    alice.run("check").assert_contains("next: `git harmonia brief planner`");
    alice.run_with_stdin("put design", "Write the file.").assert_ok();
    assert_next_command(&alice, "git harmonia brief test-engineer");
    alice.write_file("tests/greeting_test.sh", "test -e greeting.txt\n");
    alice.run("lock").assert_contains("next: `git harmonia brief implementer`");
    assert_next_command(&alice, "git harmonia brief implementer");
}

#[test]
fn refused_push_sends_agent_to_reviewer_and_person_to_verdict() {
    let alice = TestUser::with_default_policy();
    alice.start_quick_task("Greet");
    alice.write_file("greeting.txt", "hello").commit_all("Greet").run("check").assert_ok();
    let refusal = alice.as_agent().git("push").assert_exit_code(1);
    refusal.assert_contains("`git harmonia brief reviewer`").assert_not_contains("verdict pass");
    alice.git("push").assert_exit_code(1).assert_contains("`git harmonia verdict pass -m TEXT`");
}

#[test]
fn quick_task_on_waived_tree_starts_with_implementer() {
    let alice = TestUser::with_default_policy();
    alice.write_file("urgent.txt", "x").commit_all("Hotfix").run_confirmed("waive -m urgent");
    assert!(alice.is_cleared());
    alice.start_quick_task("Greet");
    assert!(!alice.is_cleared());
    assert_eq!(alice.run("next --json").parse_json()["actor"], "implementer");
}

#[test]
fn reading_commands_write_no_record_and_next_write_closes_pushed_task() {
    let alice = TestUser::with_default_policy();
    alice.git("switch -c greeting").assert_ok();
    let task = alice.commit_reviewed_file("greeting.txt");
    alice.git("push -u origin greeting").assert_ok();
    let expected_refs = alice.list_refs();
    for command in ["status", "next", "tasks", "verify", "log", "report", "stats", "diff"] {
        alice.run(command).assert_ok();
        assert_eq!(alice.list_refs(), expected_refs, "{command}");
    }
    let step = alice.run(&format!("next --json --task {task}")).parse_json();
    assert_eq!(step["command"], "git harmonia start TITLE");
    alice.start_quick_task("Another");
    alice.git("push origin :greeting").assert_ok();
    let tasks = alice.run("tasks --json").parse_json();
    let listed = tasks.as_array().unwrap().iter().find(|listed| listed["id"] == task);
    assert_eq!(listed.unwrap()["state"], "done");
}
