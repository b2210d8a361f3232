//! Tests for `next`, `brief` and `statusline` in a ticket and in its parent task.

use crate::sandbox::{POLICY, TestUser};
use crate::tickets::{complete_ticket, open_ticket, setup_parent_task};

/// Asserts that the next step is named `expected`, and returns its command.
#[track_caller]
fn assert_next_step(user: &TestUser, expected: &str) -> String {
    let step = user.run("next --json").parse_json();
    assert_eq!(step["step"], expected, "{step:#}");
    step["command"].as_str().unwrap().into()
}

#[test]
fn a_ticket_is_built_checked_reviewed_committed_and_merged_with_no_acceptance() {
    let alice = setup_parent_task(&format!("{POLICY}protect: [ci/]\n"));
    let id = alice.run("ticket add \"Ada's git job\" --run 'test -s ci/job'").trimmed_stdout();
    let worker = open_ticket(&alice, &id);
    assert_next_step(&worker, "build");
    worker.write_file("ci/job", "").sh(&assert_next_step(&worker, "check")).assert_exit_code(1);
    assert_next_step(&worker, "fix");
    worker.write_file("ci/job", "run").sh(&assert_next_step(&worker, "check")).assert_ok();
    assert_next_step(&worker, "review");
    worker.pass_review().run("statusline").assert_contains("ticket · fresh, approved");
    worker.sh(&assert_next_step(&worker, "save")).assert_ok();
    assert_eq!(worker.git("log -1 --format=%s").trimmed_stdout(), "Ada's git job");
    worker.sh(&assert_next_step(&worker, "merge")).assert_ok();
}

#[test]
fn parent_runs_ticket_steps_from_its_worktree_before_its_own_steps() {
    let alice =
        setup_parent_task(&format!("{POLICY}gates:\n  e2e: {{run: 'true', when: final}}\n"));
    let first_id = alice.run("ticket add one").trimmed_stdout();
    alice.run(&format!("ticket add two --after {first_id}")).assert_ok();
    alice.run("next --task=-two-").assert_contains(&format!("{first_id} has to be merged first"));
    alice.run("statusline").assert_contains("0 of 2 tickets merged");
    for name in ["one", "two"] {
        let worker =
            alice.in_directory(alice.sh(&assert_next_step(&alice, "open")).trimmed_stdout());
        alice
            .sh(&assert_next_step(&alice, "build"))
            .assert_ok()
            .assert_contains("Your step: make the change");
        worker.write_file(name, "work");
        alice.sh(&assert_next_step(&alice, "check")).assert_ok();
        assert_next_step(&alice, "review");
        worker.pass_review();
        alice.sh(&assert_next_step(&alice, "save")).assert_ok();
        alice.sh(&assert_next_step(&alice, "merge")).assert_ok();
    }
    alice.sh(&assert_next_step(&alice, "check")).assert_ok().assert_not_contains("e2e");
    alice.sh(&assert_next_step(&alice, "review")).assert_contains(&first_id);
    alice.run("verdict pass -m fits").assert_ok();
    alice.sh(&assert_next_step(&alice, "check")).assert_ok().assert_contains("e2e");
    assert_next_step(&alice, "accept");
    alice.run_confirmed("accept").assert_ok();
    alice.sh(&assert_next_step(&alice, "promote")).assert_ok();
    assert_next_step(&alice, "close");
}

#[test]
fn conflict_is_assigned_to_ticket_until_merge_is_committed() {
    let alice = setup_parent_task(POLICY);
    let (first_id, _) = complete_ticket(&alice, "one", "both.txt");
    let (second_id, second_worker) = complete_ticket(&alice, "two", "both.txt");
    assert_eq!(alice.run("next --json").parse_json()["meanwhile"][0]["step"], "merge");
    alice.run(&format!("ticket merge {first_id}")).assert_ok();
    let merge_command = format!("merge {}", alice.git("branch --show-current").trimmed_stdout());
    alice
        .run(&format!("next --task {second_id}"))
        .assert_contains(&merge_command)
        .assert_contains("git -C");
    second_worker.git(&merge_command).assert_exit_code(1);
    assert_next_step(&second_worker, "resolve");
    second_worker.write_file("both.txt", "one\ntwo\n").commit_all("Resolve");
    assert_next_step(&second_worker, "check");
    assert_next_step(second_worker.pass_review(), "merge");
}

#[test]
fn ticket_brief_contains_worktree_and_parent_scope_and_design() {
    let alice = setup_parent_task(POLICY);
    alice.run_with_stdin("put design", "Two parts that meet in the middle.").assert_ok();
    let id = alice.run("ticket add one").trimmed_stdout();
    alice.run("ticket add 'the other half'").assert_ok();
    let worker = open_ticket(&alice, &id);
    let brief = worker.run("brief implementer").assert_ok().assert_contains("meet in the middle");
    brief
        .assert_contains("The parent's `scope`")
        .assert_contains("the other half")
        .assert_contains(&format!("worktrees/{id}"));
}

#[test]
fn permanently_blocked_ticket_requires_user_decision() {
    let alice = setup_parent_task(POLICY);
    let first_id = alice.run("ticket add one").trimmed_stdout();
    alice.run(&format!("ticket add two --after {first_id}")).assert_ok();
    alice.run_confirmed(&format!("abandon --task {first_id}")).assert_ok();
    assert_eq!(alice.run("next --json").parse_json()["actor"], "person");
}
