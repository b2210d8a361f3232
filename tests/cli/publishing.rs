//! Tests for which data is published to the remote and which stays local.

mod unpushed_work;

use crate::sandbox::{POLICY, TestUser};

#[test]
fn stock_ssh_keygen_accepts_every_published_record() {
    let alice = TestUser::with_default_policy();
    alice.commit_reviewed_file("work.txt");
    alice.git("push").assert_ok();
    let note = alice.in_remote().git("notes --ref harmonia show main^{tree}").trimmed_stdout();
    assert_eq!(note.lines().count(), 6);
    for line in note.lines() {
        let (fields, signature) = line.trim_end_matches("\"}").rsplit_once(",\"sig\":\"").unwrap();
        alice.write_file(
            "../sig",
            format!("-----BEGIN SSH SIGNATURE-----\n{signature}\n-----END SSH SIGNATURE-----\n"),
        );
        let args = [
            "-Y",
            "verify",
            "-f",
            ".harmonia/signers",
            "-I",
            "alice@example.com",
            "-n",
            "git-harmonia",
            "-s",
            "../sig",
        ];
        alice.run_program("ssh-keygen", &args, format!("{fields}}}").as_bytes()).assert_ok();
    }
    alice.in_remote().git("fsck --strict").assert_ok();
}

#[test]
fn only_current_evidence_of_pushed_work_is_published() {
    let alice = TestUser::with_policy("test: echo GATE-$((6 * 7))\n");
    alice.git("switch -c private").assert_ok();
    alice.start_quick_task("UNPUSHED title");
    alice.write_file("private.txt", "").run("verdict fail -m 'UNPUSHED words'").assert_ok();
    alice.commit_all("Private").git("switch main").assert_ok();

    alice.start_quick_task("public");
    alice.run_with_stdin("put design", "EARLIER draft").assert_ok();
    alice.write_file(".env", "UNTRACKED value").run("check").assert_ok();
    alice.run("verdict fail -m 'UNPUSHED round'").assert_ok();
    alice.sh("rm .env").assert_ok();
    alice.run_with_stdin("put design", "final design").assert_ok();
    alice.write_file("public.txt", "").pass_review().commit_all("Public").git("push").assert_ok();
    alice.run("sync").assert_ok();

    let objects = alice.in_remote().dump_objects();
    assert!(objects.contains("final design") && objects.contains("reads well"));
    for marker in ["UNPUSHED", "unpushed", "EARLIER", "UNTRACKED", "GATE-42"] {
        assert!(!objects.contains(marker), "{marker} was published");
    }
}

#[test]
fn share_receipts_publishes_no_free_text_and_still_verifies() {
    let alice = TestUser::with_policy(&format!("{POLICY}share: receipts\n"));
    alice.start_quick_task("hush title");
    alice.run_with_stdin("put scope", "hush\n## Success Criteria\n- run: echo hush\n").assert_ok();
    alice.write_file("work.txt", "").run("check").assert_ok();
    alice.run("verdict pass -m hush").assert_ok();
    alice.commit_all("Work").git("push origin HEAD:topic").assert_ok();
    alice.run("sync").assert_ok();
    assert!(!alice.in_remote().dump_objects().contains("hush"));
    alice.create_teammate("bob").run("verify origin/topic").assert_ok();
}

#[test]
fn a_dry_run_publishes_nothing() {
    let alice = TestUser::with_default_policy();
    alice.commit_reviewed_file("work.txt");
    let before = alice.in_remote().list_refs();
    for push in [
        "push --dry-run",
        "push -n",
        "-c alias.try='push -n' try",
        "-c alias.try='!git push --dry' try",
    ] {
        alice.git(push).assert_ok().assert_contains("main is cleared");
    }
    assert_eq!(alice.in_remote().list_refs(), before);
    assert!(!alice.get_status()["task"].is_null());
}

#[test]
fn a_ref_that_git_refuses_publishes_nothing() {
    let alice = TestUser::with_default_policy();
    alice
        .clone_remote("carol", "")
        .write_file("theirs.txt", "")
        .commit_all("Theirs")
        .git("push origin main:topic")
        .assert_ok();
    alice.commit_reviewed_file("work.txt");
    alice.git("push origin HEAD:topic").assert_exit_code(1).assert_contains("fetch first");
    assert!(!alice.in_remote().list_refs().contains("harmonia"));
    alice.git("push origin +HEAD:topic").assert_ok();
    assert!(alice.in_remote().list_refs().contains("refs/notes/harmonia"));
}

#[test]
fn pushes_to_unapproved_urls_are_gated_and_publish_no_records() {
    let alice = TestUser::with_default_policy();
    alice.sh("git init -q --bare ../other.git && git remote add fork ../other.git").assert_ok();
    alice.commit_reviewed_file("work.txt");
    alice.write_file("late.txt", "").commit_all("Late");
    for (index, push) in [
        "git push fork",
        "git push ../other.git",
        "git remote set-url origin ../other.git; git push origin",
    ]
    .iter()
    .enumerate()
    {
        alice.sh(&format!("{push} HEAD:refs/heads/b{index}")).assert_exit_code(1);
        alice.sh(&format!("{push} HEAD~1:refs/heads/b{index}")).assert_ok();
    }
    alice.run("sync").assert_ok().assert_contains("approved");
    assert!(!alice.in_directory("../other.git").list_refs().contains("harmonia"));
}

#[test]
fn manual_push_of_harmonia_refs_is_rejected() {
    let alice = TestUser::with_default_policy();
    alice.commit_reviewed_file("work.txt");
    for push in
        ["--mirror", "origin 'refs/notes/*'", "origin refs/harmonia/local/notes:refs/heads/x"]
    {
        alice.git(&format!("push {push}")).assert_exit_code(1).assert_contains("git harmonia sync");
    }
    assert!(!alice.in_remote().list_refs().contains("harmonia"));
}

#[test]
fn evidence_skipped_by_one_push_is_published_later() {
    for later_command in ["git harmonia sync", "git push", "git push origin HEAD:refs/tags/v1"] {
        let alice = TestUser::with_default_policy();
        alice.git("push").assert_ok();
        alice.commit_reviewed_file("work.txt");
        alice.git("push --no-verify").assert_ok();
        alice.sh(later_command).assert_ok();
        alice.create_teammate("bob").run("verify --base HEAD~1").assert_ok();
    }
}

#[test]
fn code_is_pushed_and_evidence_stays_pending_when_publishing_fails() {
    let alice = TestUser::with_default_policy();
    alice.in_remote().write_script(
        "hooks/update",
        "echo try >> ~/tries; case $1 in refs/heads/*) ;; *) exit 1 ;; esac",
    );
    alice.commit_reviewed_file("work.txt");
    alice.git("push").assert_ok().assert_contains("pending");
    assert_eq!(alice.read_file("../home-alice/tries").lines().count(), 3);
    alice.run("status").assert_ok().assert_contains("pending");
    alice.in_remote().sh("rm hooks/update").assert_ok();
    alice.run("sync").assert_ok();
    alice.run("status").assert_ok().assert_not_contains("pending");
    alice.create_teammate("bob").run("verify --base HEAD~1").assert_ok();
}

#[test]
fn two_users_publish_without_overwriting_each_other() {
    let alice = TestUser::with_default_policy();
    let bob = alice.create_teammate("bob");
    for (user, name) in [(&alice, "a"), (&bob, "b")] {
        user.commit_reviewed_file(name);
        user.git(&format!("push origin HEAD:{name}")).assert_ok();
    }
    let carol = alice.create_teammate("carol");
    carol.run("verify origin/a").assert_ok();
    carol.run("verify origin/b").assert_ok();
}

#[test]
fn unpublished_records_survive_gc_and_prune() {
    let alice = TestUser::with_default_policy();
    alice.start_quick_task("work");
    alice.run_with_stdin("put design", "a design").assert_ok();
    alice
        .write_file("work.txt", "")
        .pass_review()
        .sh("git fetch --prune && git gc --prune=now && git notes --ref harmonia prune")
        .assert_ok();
    assert!(alice.is_cleared());
    alice.run("show design").assert_ok().assert_contains("a design");
}

#[test]
fn stale_lock_from_killed_writer_does_not_block_next_writer() {
    let alice = TestUser::with_default_policy();
    alice.start_quick_task("work");
    alice
        .write_file(".git/refs/harmonia/local/v1/tasks.lock", "")
        .run_with_stdin("put design", "a design")
        .assert_ok();
    alice.run("show design").assert_ok().assert_contains("a design");
}

#[test]
fn second_round_artifacts_are_published_only_with_their_push() {
    for command_before_push in ["status", "done"] {
        let alice = TestUser::with_default_policy();
        alice.git("switch -c topic").assert_ok();
        let id = alice.commit_reviewed_file("one.txt");
        alice.git("push -u origin topic").assert_ok();
        alice.run(&format!("switch {id}")).assert_ok();
        alice.run_with_stdin("put design", "the second design\n").assert_ok();
        alice.run("sync").assert_ok();
        alice
            .write_file("two.txt", "")
            .pass_review()
            .commit_all("Two")
            .run(command_before_push)
            .assert_ok();
        alice.run("sync").assert_ok();
        assert!(!alice.in_remote().dump_objects().contains("the second design"));
        alice.git("push").assert_ok();
        assert!(alice.in_remote().dump_objects().contains("the second design"));
    }
}
