//! Tests for common git workflows. In each, valid work has one obvious next command.

use serde_json::json;

use crate::sandbox::{SCOPE, TestUser};

#[track_caller]
fn assert_next_command(user: &TestUser, expected: &str) {
    assert_eq!(user.get_status()["next"]["command"], expected, "{}", user.run("status").stdout);
}

fn list_changed_paths(user: &TestUser) -> String {
    user.run("diff --name-only").trimmed_stdout().replace('\n', " ")
}

/// Returns Alice on the branch `topic`, and Bob, who can push to the trunk.
fn setup_alice_and_bob() -> (TestUser, TestUser) {
    let alice = TestUser::with_default_policy();
    alice.git("switch -c topic").assert_ok();
    let bob = alice.create_teammate("bob");
    (alice, bob)
}

#[test]
fn first_adoption_is_pushed_after_acceptance() {
    let alice = TestUser::in_repo();
    alice.sh("git init -q --bare ../remote.git && git remote add origin ../remote.git && git push -u origin main").assert_ok();
    alice
        .write_file("Makefile", "test:\n\ttrue\n")
        .init_and_trust()
        .commit_all("Adopt git-harmonia");
    alice
        .run("status")
        .assert_ok()
        .assert_contains("others will not count")
        .assert_not_contains("git harmonia signers add");
    alice.git("push").assert_exit_code(1).assert_contains("git harmonia accept");
    alice.run_confirmed("accept").assert_ok().assert_contains(".harmonia/project.yaml");
    alice.git("push").assert_ok();
    alice.run("status").assert_ok().assert_not_contains("others will not count");
    alice.create_teammate("bob").run("log").assert_ok().assert_contains("✓ acceptance");
}

#[test]
fn pull_request_gets_second_review_round() {
    let (alice, bob) = setup_alice_and_bob();
    let id = alice.commit_reviewed_file("one.txt");
    assert_next_command(&alice, "git push -u origin topic");
    alice.git("push -u origin topic").assert_ok();
    assert_next_command(&alice, "git harmonia start TITLE");
    alice.run("status").assert_ok().assert_contains(&format!("git harmonia switch {id}"));
    assert!(alice.get_status()["task"].is_null());

    alice.run(&format!("switch {}", &id[id.len() - 4..])).assert_ok();
    alice.write_file("two.txt", "");
    assert_eq!(
        alice.get_claim("verdict"),
        json!({"name": "verdict", "state": "stale", "changed": ["two.txt"]})
    );
    assert_eq!(
        (list_changed_paths(&alice), alice.run("diff --since-review --name-only").trimmed_stdout()),
        ("one.txt two.txt".into(), "two.txt".into())
    );
    assert_next_command(&alice, "git harmonia check");
    alice.pass_review();
    assert_next_command(&alice, "git add -A && git commit");
    alice.commit_all("Answer the review").git("push").assert_ok();
    bob.git("fetch").assert_ok();
    bob.run("verify origin/topic").assert_ok();
    assert_eq!(bob.run("tasks --json").parse_json()[0]["state"], "done");
}

#[test]
fn force_push_needs_review_only_if_amend_changes_tree() {
    let (alice, bob) = setup_alice_and_bob();
    let id = alice.commit_reviewed_file("one.txt");
    alice.git("push -u origin topic").assert_ok();
    alice.sh("git commit --amend -qm Reworded && git push --force-with-lease").assert_ok();
    alice.write_file("one.txt", "better\n").git("commit --amend -qam Better").assert_ok();
    alice.git("push --force-with-lease").assert_exit_code(1).assert_contains("changed: one.txt");
    alice.run(&format!("switch {id}")).assert_ok();
    alice.pass_review().git("push --force-with-lease").assert_ok();
    bob.git("fetch").assert_ok();
    bob.run("verify origin/topic").assert_ok();
}

#[test]
fn trunk_changes_are_excluded_from_task_after_merge_or_rebase() {
    for update in ["merge --no-edit origin/main", "rebase origin/main"] {
        let (alice, bob) = setup_alice_and_bob();
        alice.commit_reviewed_file("mine.txt");
        bob.commit_reviewed_file("theirs.txt");
        bob.git("push").assert_ok();
        alice.git("fetch").assert_ok();
        assert!(alice.is_cleared());
        alice.git(update).assert_ok();
        alice
            .git("push origin topic")
            .assert_exit_code(1)
            .assert_contains("test")
            .assert_contains("stale");
        assert_eq!(list_changed_paths(&alice), "mine.txt");
        alice.pass_review().git("push origin topic topic:main").assert_ok();
    }
}

#[test]
fn conflict_resolution_is_reviewed_before_merge_commit() {
    let (alice, bob) = setup_alice_and_bob();
    alice.commit_reviewed_file("both.txt");
    bob.start_quick_task("theirs");
    bob.write_file("both.txt", "theirs\n")
        .write_file("theirs.txt", "")
        .pass_review()
        .commit_all("Theirs")
        .git("push")
        .assert_ok();
    alice.git("pull --no-rebase origin main").assert_exit_code(1);
    alice.write_file("both.txt", "resolved\n");
    assert_eq!(list_changed_paths(&alice), "both.txt");
    alice.pass_review().commit_all("Merge").git("push origin topic").assert_ok();
}

#[test]
fn next_task_starts_clean_after_squash_merge() {
    let alice = TestUser::with_default_policy();
    alice.run("start first").assert_ok();
    alice.run_with_stdin("put scope", SCOPE).assert_ok();
    alice.git("switch -c topic").assert_ok();
    alice.write_file("one.txt", "").pass_review().run_confirmed("accept").assert_ok();
    alice.commit_all("One").git("push -u origin topic").assert_ok();
    let forge = alice.clone_remote("forge", "");
    forge.write_file("other.txt", "").commit_all("Other");
    forge.sh("git merge --squash origin/topic && git commit -qm Squashed && git push origin main :topic").assert_ok();

    alice.sh("git switch main && git pull --prune && git branch -D topic").assert_ok();
    assert_next_command(&alice, "git harmonia start TITLE");
    alice.commit_reviewed_file("two.txt");
    assert_eq!(list_changed_paths(&alice), "two.txt");
    alice.git("push").assert_ok();
}

#[test]
fn task_stays_open_after_rejected_push_and_closes_after_squash() {
    let alice = TestUser::with_default_policy();
    let get_task_state = || alice.run("tasks --json").parse_json()[0]["state"].clone();
    alice.git("switch -c topic").assert_ok();
    alice.commit_reviewed_file("one.txt");
    alice.in_remote().write_script("hooks/update", "test $1 != refs/heads/topic");
    alice.git("push -u origin topic").assert_exit_code(1);
    let forge = alice.clone_remote("forge", "");
    forge.write_file("other.txt", "").commit_all("Other").git("push").assert_ok();
    alice.sh("git switch main && git pull --prune && git branch -m topic later").assert_ok();
    assert_eq!(get_task_state(), "open");

    alice.in_remote().write_script("hooks/update", "true");
    alice.git("push origin later:topic").assert_ok();
    forge.sh("git fetch && git merge --squash origin/topic && git commit -qm Squashed").assert_ok();
    forge
        .write_file("one.txt", "rewritten\n")
        .commit_all("Rewrite")
        .git("push origin main :topic")
        .assert_ok();
    alice.git("pull --prune").assert_ok();
    assert_eq!(get_task_state(), "done");
}

#[test]
fn next_command_continues_conflicted_merge_or_rebase() {
    let (alice, bob) = setup_alice_and_bob();
    alice.commit_reviewed_file("both.txt");
    bob.write_file("both.txt", "theirs\n").commit_all("Theirs").git("push --no-verify").assert_ok();
    alice.git("fetch").assert_ok();
    for (start_command, subcommand) in
        [("rebase", "rebase"), ("rebase --apply", "rebase"), ("merge", "merge")]
    {
        alice.git(&format!("{start_command} origin/main")).assert_exit_code(1);
        assert_next_command(&alice, &format!("git {subcommand} --continue"));
        alice
            .run("next")
            .assert_ok()
            .assert_contains(&format!("git {subcommand} --continue"))
            .assert_not_contains("carry");
        alice.git(&format!("{subcommand} --abort")).assert_ok();
    }
}

#[test]
fn next_command_continues_conflicted_revert_during_bisect() {
    let alice = TestUser::with_default_policy();
    alice.write_file("a.txt", "1\n").commit_all("First");
    alice.write_file("a.txt", "2\n").commit_all("Second");
    alice.git("bisect start").assert_ok();
    alice.git("revert --no-edit HEAD~").assert_exit_code(1);
    assert_next_command(&alice, "git revert --continue");
}

#[test]
fn stacked_branches_keep_their_tasks_and_verify_after_squash() {
    let (alice, bob) = setup_alice_and_bob();
    let lower_task = alice.commit_reviewed_file("lower.txt");
    alice.git("switch -c upper").assert_ok();
    assert_eq!(alice.get_status()["task"]["id"], lower_task);
    let upper_task = alice.commit_reviewed_file("upper.txt");
    assert_eq!(list_changed_paths(&alice), "upper.txt");
    alice.git("switch topic").assert_ok();
    assert_eq!(alice.get_status()["task"]["id"], lower_task);
    alice.git("switch main").assert_ok();
    assert!(alice.get_status()["task"].is_null());

    alice.sh("git merge --squash upper && git commit -qm Both && git push").assert_ok();
    bob.git("pull").assert_ok();
    bob.run("verify --base HEAD~1").assert_ok();
    bob.run("tasks").assert_ok().assert_contains(&lower_task).assert_contains(&upper_task);
}

#[test]
fn teammate_commit_on_branch_is_reviewed_with_next_task() {
    let (alice, _) = setup_alice_and_bob();
    alice.commit_reviewed_file("mine.txt");
    alice.git("push -u origin topic").assert_ok();
    alice
        .clone_remote("carol", "-b topic")
        .write_file("carol.txt", "")
        .commit_all("Carol's")
        .git("push")
        .assert_ok();
    alice.git("pull").assert_ok();
    alice.run("start --quick next").assert_ok().assert_contains("1 earlier commit");
    alice.write_file("next.txt", "");
    assert_eq!(list_changed_paths(&alice), "carol.txt next.txt");
    alice.pass_review().commit_all("Next").git("push").assert_ok();
    alice.run("verify").assert_ok();
}

#[test]
fn revert_needs_review_even_if_tree_was_reviewed_before() {
    let alice = TestUser::with_default_policy();
    alice.commit_reviewed_file("one.txt");
    alice.commit_reviewed_file("two.txt");
    alice.sh("git push && git revert --no-edit HEAD").assert_ok();
    alice.git("push").assert_exit_code(1);
    alice.start_quick_task("revert two");
    alice.pass_review().git("push").assert_ok();
}

#[test]
fn fork_is_evaluated_against_upstream_and_receives_evidence() {
    let alice = TestUser::with_default_policy();
    let bob = alice.clone_remote("bob", "-o upstream");
    bob.sh("git clone -q --bare ../remote.git ../fork.git && git remote add origin ../fork.git && git fetch origin").assert_ok();
    bob.init_and_trust().commit_reviewed_file("one.txt");
    bob.git("push origin main").assert_ok();
    assert!(bob.in_directory("../fork.git").list_refs().contains("refs/notes/harmonia"));
    assert!(!alice.in_remote().list_refs().contains("harmonia"));
    bob.run("verify").assert_ok();

    bob.write_file("two.txt", "")
        .commit_all("Unreviewed")
        .git("push --no-verify origin main")
        .assert_ok();
    bob.git("push upstream main").assert_exit_code(1);
}

#[test]
fn fix_on_release_branch_needs_no_review_of_branch_history() {
    let alice = TestUser::with_default_policy();
    alice
        .clone_remote("carol", "")
        .write_file("version", "1")
        .commit_all("Release")
        .git("push origin HEAD:release")
        .assert_ok();
    alice.sh("git fetch && git switch release").assert_ok();
    alice.run("start --quick fix --base origin/release").assert_ok();
    alice.write_file("fix.txt", "");
    assert_eq!(list_changed_paths(&alice), "fix.txt");
    assert!(alice.pass_review().is_cleared());
    alice.commit_all("Fix").git("push origin HEAD:main").assert_exit_code(1);
    alice.git("push").assert_ok();
    alice.run("verify --base HEAD~1").assert_ok();
}

#[test]
fn task_can_be_reopened_immediately_after_push() {
    let (alice, _) = setup_alice_and_bob();
    let id = alice.commit_reviewed_file("one.txt");
    alice.git("push -u origin topic").assert_ok();
    alice.run(&format!("switch {id}")).assert_ok();
    assert_eq!(alice.get_status()["task"]["id"], id);
    alice.write_file("one.txt", "better").pass_review().commit_all("Better");
    assert_next_command(&alice, "git push");
}

#[test]
fn teammate_sees_diff_of_cleared_change() {
    let (alice, bob) = setup_alice_and_bob();
    alice.commit_reviewed_file("one.txt");
    alice.git("push -u origin topic").assert_ok();
    bob.git("fetch").assert_ok();
    let result =
        bob.run("verify origin/topic --base origin/topic~1 --json").assert_ok().parse_json();
    assert_eq!(result["files"], 1);
    assert_eq!(result["base"], bob.git("rev-parse origin/main").trimmed_stdout());
    assert_eq!(bob.run("diff --name-only --rev origin/topic").trimmed_stdout(), "one.txt");
    bob.run_confirmed("reject -m no --rev origin/topic")
        .assert_ok()
        .assert_contains("one.txt | 1 +");
    bob.run_confirmed("accept --rev origin/topic").assert_ok().assert_contains("one.txt | 1 +");
    alice.clone_remote("carol", "").run("log origin/topic").assert_ok().assert_contains("verdict");
}

#[test]
fn verify_reports_next_step_for_task_of_commit() {
    let alice = TestUser::with_default_policy();
    alice.start_quick_task("work");
    alice.write_file("one.txt", "").commit_all("Work").run("check").assert_ok();
    let result = alice.run("verify --json").assert_exit_code(1).parse_json();
    assert_eq!(result["next"]["command"], "git harmonia verdict pass -m TEXT");
}

#[test]
fn next_command_is_push_after_manual_release_fix_is_accepted() {
    let alice = TestUser::with_default_policy();
    alice.git("switch -c release").assert_ok();
    alice
        .write_file("old.txt", "")
        .commit_all("Old")
        .git("push -u --no-verify origin release")
        .assert_ok();
    alice
        .write_file("fix.txt", "")
        .commit_all("Fix")
        .run_confirmed("accept --base origin/release")
        .assert_ok();
    assert!(!alice.is_cleared());
    assert_next_command(&alice, "git push");
    alice.git("push").assert_ok();
}
