//! Tests that `doctor` reports problems without changing anything, and that `--fix` repairs them.

use super::NOTES_REF;
use crate::sandbox::TestUser;

#[track_caller]
fn assert_doctor_fixes(user: &TestUser, problem: &str) {
    user.run("doctor").assert_exit_code(1).assert_contains(problem);
    assert_eq!(user.run("doctor --json").assert_exit_code(1).parse_json()["healthy"], false);
    user.run("doctor --fix").assert_ok().assert_contains("fixed:");
    user.run("doctor").assert_ok().assert_contains("no problems found");
}

fn setup_pushed_branch() -> TestUser {
    let alice = TestUser::with_default_policy();
    alice.create_branch("topic").commit_reviewed_file("work.txt");
    alice.push_branch().run("doctor").assert_ok();
    alice
}

#[test]
fn records_pending_next_push_are_not_reported() {
    let alice = setup_pushed_branch();
    alice.run("status").assert_ok();
    alice.run("check --force").assert_ok();
    alice.run_with_stdin("remember --tier project --title Lesson", "Keep it small.").assert_ok();
    alice.run("doctor").assert_ok();
}

#[test]
fn fixes_missing_or_replaced_hook() {
    let alice = setup_pushed_branch();
    alice.sh("rm .git/hooks/pre-push").assert_ok();
    assert_doctor_fixes(&alice, "no hook");
    alice.write_script(".git/hooks/pre-push", "exit 0");
    assert_doctor_fixes(&alice, "does not run git-harmonia");
    alice.write_file("late.txt", "").commit_all("Late").git("push").assert_exit_code(1);
}

#[test]
fn fixes_renamed_remote_and_missing_refspecs() {
    let alice = setup_pushed_branch();
    alice.git("remote rename origin central").assert_ok();
    assert_doctor_fixes(&alice, "renamed to central");
    assert!(!alice.list_refs().contains("remotes/origin"));
    alice.git("config --unset-all remote.central.fetch harmonia").assert_ok();
    assert_doctor_fixes(&alice, "does not fetch the evidence");
    alice.commit_reviewed_file("more.txt");
    alice.git("push").assert_ok();
    alice.verify_in_fresh_clone("topic").assert_ok();
}

#[test]
fn a_changed_url_is_reported_and_never_approved() {
    let alice = setup_pushed_branch();
    alice.sh("git init --bare ../other.git && git remote set-url origin ../other.git && rm .git/hooks/pre-push").assert_ok();
    alice.run("doctor --fix").assert_exit_code(1).assert_contains("not one that was approved");
    assert_eq!(alice.in_directory("../other.git").list_refs(), "");
}

#[test]
fn restores_rewound_or_wiped_remote_including_teammate_records() {
    let alice = setup_pushed_branch();
    let bob = alice.create_teammate("bob");
    bob.run_confirmed("reject --rev origin/topic -m no").assert_ok();
    bob.run("sync").assert_ok();
    alice.git("fetch").assert_ok();
    for command in [
        format!("update-ref {NOTES_REF} {NOTES_REF}~1"),
        format!("update-ref -d {NOTES_REF}"),
        "update-ref -d refs/harmonia/v1/tasks".into(),
    ] {
        alice.in_remote().git(&command).assert_ok();
        assert_doctor_fixes(&alice, "rewound or wiped");
        alice.verify_in_fresh_clone("topic").assert_exit_code(1).assert_contains("rejected: no");
    }
    alice.in_remote().git(&format!("update-ref -d {NOTES_REF}")).assert_ok();
    alice.git("fetch --prune").assert_ok();
    assert_doctor_fixes(&alice, "lacks evidence");
}

#[test]
fn fixes_stale_lock() {
    let alice = setup_pushed_branch();
    alice.write_file(".git/refs/harmonia/remotes/origin/notes.lock", "");
    alice.write_file(".git/packed-refs.lock", "").sh("touch -t 202001010000 .git/packed-refs.lock .git/refs/harmonia/remotes/origin/notes.lock").assert_ok();
    assert_doctor_fixes(&alice, "stale lock");
}

#[test]
fn fixes_empty_ref_file() {
    let alice = setup_pushed_branch();
    alice.write_file(".git/refs/harmonia/remotes/origin/notes", "");
    assert_doctor_fixes(&alice, "contains no object id");
    alice.git("fetch").assert_ok();
}

#[test]
fn fixes_corrupt_caches_and_snapshots() {
    let alice = setup_pushed_branch();
    alice.start_quick_task("more");
    alice.write_file("more.txt", "more\n").pass_review();
    alice.sh("cd .git/harmonia; for file in outbox recent current objects/??/*; do rm $file; echo junk >$file; done").assert_ok();
    assert_doctor_fixes(&alice, "damaged");
    alice.run("switch more").assert_ok();
    alice.run("diff").assert_ok().assert_contains("+more");
}

#[test]
fn fixes_fetched_ref_whose_commit_object_is_empty() {
    let bob = setup_pushed_branch().create_teammate("bob");
    let tip = bob.rev_parse("refs/harmonia/remotes/origin/v1/tasks");
    let path = format!(".git/objects/{}/{}", &tip[..2], &tip[2..]);
    bob.sh(&format!("rm {path} && touch {path}")).assert_ok();
    bob.run("verify origin/topic").assert_exit_code(3).assert_contains("doctor");
    assert_doctor_fixes(&bob, "damaged object");
    bob.run("verify origin/topic").assert_ok();
}

#[test]
fn fixes_invalid_record_warnings() {
    let alice = setup_pushed_branch();
    let remote = alice.in_remote();
    remote.write_note("topic", &[remote.read_note("topic"), vec!["not json".into()]].concat());
    alice.git("fetch").assert_ok();
    assert_doctor_fixes(&alice, "is not a record");
    alice.run("verify").assert_ok().assert_not_contains("skipped");
}

#[test]
fn old_snapshots_and_logs_are_pruned_unless_open_task_needs_them() {
    let alice = TestUser::with_default_policy();
    let dump_snapshot_objects = |user: &TestUser| {
        user.with_env("GIT_OBJECT_DIRECTORY", ".git/harmonia/objects")
            .git("cat-file --batch-all-objects --batch")
            .assert_ok()
            .stdout
    };
    alice.write_file("gone.txt", "FORGOTTEN").run("check").assert_ok();
    alice.sh("rm gone.txt").assert_ok();
    alice.start_quick_task("work");
    alice
        .write_file("work.txt", "REVIEWED\n")
        .pass_review()
        .write_file(".git/harmonia/logs/old.log", "");
    assert!(dump_snapshot_objects(&alice).contains("FORGOTTEN"));
    alice.sh("find .git/harmonia -type f -exec touch -t 202001010000 {} +").assert_ok();

    alice.write_file("work.txt", "NEWER\n").run("check").assert_ok();
    assert!(!dump_snapshot_objects(&alice).contains("FORGOTTEN"));
    assert!(!alice.dir.join(".git/harmonia/logs/old.log").exists());
    alice.run("diff --since-review").assert_ok().assert_contains("-REVIEWED");
}

#[test]
fn malformed_signers_line_is_named_before_it_reaches_trunk() {
    let alice = TestUser::with_default_policy();
    let signers = alice.read_file(".harmonia/signers");
    for (separator, problem) in [("", "contains two keys"), ("\r", "contains a carriage return")] {
        alice.write_file(".harmonia/signers", signers.replace('\n', separator));
        let expected = format!("line 1 of .harmonia/signers in the working tree {problem}");
        alice.run("status").assert_contains(&expected);
        alice.run("doctor").assert_exit_code(1).assert_contains(&expected);
    }
}
