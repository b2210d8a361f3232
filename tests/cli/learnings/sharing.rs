//! Tests for which project learnings are published, and how they reach other clones.

use super::*;

#[test]
fn push_and_fetch_propagate_entry_amendment_and_retraction() {
    let alice = TestUser::with_default_policy();
    let bob = alice.create_teammate("bob");
    let id = remember_learning(&alice, "Cap retries", "", "Three at most.");
    alice.git("push").assert_ok();
    alice
        .in_remote()
        .git(&format!("show {PUBLISHED_REF}:{}/{id}.md", &id[..2]))
        .assert_ok()
        .assert_contains("Three at most.");
    bob.git("fetch").assert_ok();
    assert_eq!(recall_titles(&bob, "retry"), ["Cap retries"]);

    bob.run(&format!("amend {id} --title 'Cap all retries'")).assert_ok();
    bob.run("sync").assert_ok();
    alice.run("sync").assert_ok().assert_contains("nothing to publish");
    assert_eq!(recall_titles(&alice, ""), ["Cap all retries"]);

    alice.run(&format!("forget {id}")).assert_ok();
    alice.run("sync").assert_ok();
    bob.run("sync").assert_ok().assert_contains("nothing to publish");
    assert_eq!(recall_titles(&bob, ""), NO_TITLES);
    alice
        .in_remote()
        .git(&format!("ls-tree -r {PUBLISHED_REF}"))
        .assert_ok()
        .assert_not_contains(".md");
}

#[test]
fn only_current_shareable_versions_are_published() {
    let alice = TestUser::with_default_policy();
    let handoff = remember_learning(&alice, "Handoff", "--kind handoff", "unshared-handoff");
    alice.run(&format!("amend {handoff} --tags later")).assert_ok();
    let amended = remember_learning(&alice, "Amended", "", "first-draft");
    alice.run_with_stdin(&format!("amend {amended}"), "final-text").assert_ok();
    let forgotten = remember_learning(&alice, "Forgotten", "", "regretted-text");
    alice.run(&format!("forget {forgotten}")).assert_ok();
    alice.write_file("../old/a.md", "# Imported\nimported-text").run("import ../old").assert_ok();
    alice
        .run_with_stdin("remember --tier global --title Mine --tags go", "global-text")
        .assert_ok();
    alice.git("push").assert_ok();
    alice.run("sync").assert_ok();

    let published = alice.in_remote().dump_objects();
    assert!(published.contains("final-text"));
    for text in
        ["unshared-handoff", "first-draft", "regretted-text", "imported-text", "global-text"]
    {
        assert!(!published.contains(text), "{text}");
    }
    alice.run(&format!("share {handoff}")).assert_ok();
    alice.git("push").assert_ok();
    assert_eq!(recall_titles(&alice.create_teammate("bob"), ""), ["Amended", "Handoff"]);
    alice.run("recall --kind handoff").assert_ok().assert_not_contains("not shared");
}

#[test]
fn share_receipts_policy_keeps_learnings_local() {
    let alice = TestUser::with_policy("test: 'true'\nshare: receipts\n");
    remember_learning(&alice, "Private", "", "private-text");
    alice.run("sync").assert_ok();
    assert!(!alice.in_remote().dump_objects().contains("private-text"));
}

#[test]
fn unlisted_signer_is_counted_in_hint_and_ignored_until_listed() {
    let alice = TestUser::with_default_policy();
    let id = remember_learning(&alice, "Ours", "", "text");
    alice.run("sync").assert_ok();
    let carol = alice.create_teammate("carol");
    let untrusted_id = remember_learning(&carol, "Planted", "", "text");
    carol.run(&format!("forget {id}")).assert_ok();
    carol.run("sync").assert_ok();
    alice.git("fetch").assert_ok();

    alice
        .run("recall --all")
        .assert_ok()
        .assert_contains("Ours")
        .assert_not_contains("Planted")
        .assert_contains("1 project learning from unlisted signers");
    alice.run(&format!("show {untrusted_id}")).assert_exit_code(1).assert_not_contains("Planted");
    alice.run("recall --untrusted").assert_ok().assert_contains("Planted (untrusted)");

    alice
        .write_file(
            ".harmonia/signers",
            alice.read_file(".harmonia/signers") + &carol.run("key").assert_ok().stdout,
        )
        .commit_all("List carol");
    alice.git("push --no-verify").assert_ok();
    assert_eq!(recall_titles(&alice, ""), ["Planted"]);
}

#[test]
fn concurrent_amendments_are_both_kept_and_retraction_wins() {
    let alice = TestUser::with_default_policy();
    let [edited, dropped] =
        ["Edited", "Dropped"].map(|title| remember_learning(&alice, title, "", "text"));
    alice.run("sync").assert_ok();
    let bob = alice.create_teammate("bob");
    alice.run_with_stdin(&format!("amend {edited}"), "by alice").assert_ok();
    bob.run_with_stdin(&format!("amend {edited}"), "by bob").assert_ok();
    alice.run(&format!("forget {dropped}")).assert_ok();
    bob.run_with_stdin(&format!("amend {dropped}"), "too late").assert_ok();
    for user in [&bob, &alice, &bob] {
        user.run("sync").assert_ok();
    }

    assert_eq!(recall_titles(&bob, ""), ["Edited"; 2]);
    bob.run(&format!("show {edited}"))
        .assert_ok()
        .assert_contains("by alice")
        .assert_contains("by bob")
        .assert_contains("conflicting");
    bob.run(&format!("amend {edited} --title X"))
        .assert_exit_code(1)
        .assert_contains("conflicting versions");
    bob.run_with_stdin(&format!("amend {edited}"), "by both").assert_ok();
    assert_eq!(recall_titles(&bob, ""), ["Edited"]);
}

#[test]
fn the_same_first_version_from_two_clones_is_one_entry_that_either_can_amend() {
    let alice = TestUser::with_default_policy();
    let bob = alice.create_teammate("bob");
    let [id, duplicate_id] = [&alice, &bob].map(|user| remember_learning(user, "Old", "", "text"));
    assert_eq!(id, duplicate_id);
    bob.run("sync").assert_ok();
    bob.run(&format!("amend {id} --title New")).assert_ok();
    bob.run("sync").assert_ok();
    alice.run("sync").assert_ok().assert_contains("nothing to publish");
    assert_eq!(recall_titles(&alice, ""), ["New"]);
}

#[test]
fn learnings_sync_in_sha256_and_reftable_repositories_and_from_worktrees() {
    let has_reftable = TestUser::without_repo().git("init --ref-format=reftable").exit_code == 0;
    for format in ["--object-format=sha256", "--ref-format=reftable"]
        .iter()
        .take(1 + usize::from(has_reftable))
    {
        let alice = TestUser::with_git_init_options(crate::sandbox::POLICY, format);
        alice.git("worktree add ../other").assert_ok();
        let id = remember_learning(&alice.in_directory("../other"), "Entry", "", "text");
        alice.git("push").assert_ok();
        assert_eq!(recall_titles(&alice.create_teammate("bob"), "entries"), ["Entry"]);
        alice.run(&format!("purge {id}")).assert_ok().assert_contains("origin: purged");
    }
}

#[test]
fn retiring_a_key_keeps_its_learnings_amendments_and_retractions() {
    let alice = TestUser::with_default_policy();
    let [amended, forgotten] =
        ["Old", "Forgotten"].map(|title| remember_learning(&alice, title, "", "text"));
    alice.run("sync").assert_ok();
    let bob = alice.create_teammate("bob");
    remember_learning(&bob, "By Bob", "", "text");
    bob.run(&format!("amend {amended} --title New")).assert_ok();
    bob.run(&format!("forget {forgotten}")).assert_ok();
    bob.run("sync").assert_ok();
    bob.run("signers retire bob@example.com").assert_exit_code(1);

    alice.run("signers retire bob@example.com").assert_ok();
    alice.commit_all("Retire Bob").run_confirmed("accept").assert_ok();
    alice.git("push").assert_ok();
    let carol = alice.create_teammate("carol");
    assert_eq!(recall_titles(&carol, ""), ["New", "By Bob"]);
    carol.run("recall").assert_ok().assert_not_contains("unlisted");
}
