//! Tests findings on approved and on published work.

use serde_json::Value;

use super::{setup_default_task, setup_task};
use crate::sandbox::{POLICY, TestUser};

/// Returns the records in the note of HEAD, as a reader that knows no findings sees them.
fn read_head_note(user: &TestUser) -> Vec<Value> {
    let note = user.git("notes --ref harmonia show HEAD^{tree}").trimmed_stdout();
    note.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn late_finding_of_a_teammate_blocks_the_approved_work_and_its_rewrite() {
    let alice = setup_default_task();
    alice.pass_review().commit_all("Add the app").git("push origin topic").assert_ok();
    let bob = alice.create_teammate("bob");
    let id = bob.add_finding("app.txt:2 -m 'leaks a handle' --rev origin/topic");
    alice.git("fetch").assert_ok();
    alice.git("push origin topic:main").assert_exit_code(1).assert_contains("leaks a handle");
    alice
        .clone_remote("ci", "--branch topic")
        .run("verify")
        .assert_exit_code(1)
        .assert_contains(&id);

    // Release 0.1.0 ignores findings, and refuses a verdict that cites a failed receipt.
    alice.run("log").assert_ok().assert_not_contains("review finding");
    let note = read_head_note(&alice);
    let verdict = note.iter().find(|record| record["kind"] == "verdict").unwrap();
    let veto = note.iter().find(|record| record["gate"] == "review finding").unwrap();
    assert_eq!(veto["outcome"], "fail");
    assert!(verdict["gates"].as_object().unwrap().values().any(|it| *it == veto["digest"]));

    bob.sh("git switch main && echo more >>README.md && git commit -qam More").assert_ok();
    bob.git("push --no-verify origin main").assert_ok();
    alice.git("pull --rebase origin main").assert_ok();
    alice.run("carry").assert_exit_code(1).assert_contains("leaks a handle");

    bob.run(&format!("finding resolve {id} -m 'it does not' --rev origin/topic")).assert_ok();
    bob.run("sync").assert_ok();
    alice.git("fetch").assert_ok();
    alice.run("carry").assert_ok();
    alice.git("push origin topic:main").assert_ok();
}

#[test]
fn finding_blocks_accepted_work_until_it_is_dismissed() {
    let alice = TestUser::with_default_policy();
    alice
        .write_file("app.txt", "one\n")
        .commit_all("Add the app")
        .run_confirmed("accept")
        .assert_ok();
    let id = alice.write_file("notes.txt", "untracked\n").add_finding("app.txt:1 -m wrong");
    alice.git("push").assert_exit_code(1).assert_contains("wrong");
    assert!(read_head_note(&alice).iter().any(|record| record["kind"] == "rejection"));
    alice.run_confirmed(&format!("finding dismiss {id} -m right")).assert_ok();
    alice.git("push").assert_ok();
}

#[test]
fn finding_blocks_the_commit_below_only_if_that_wrote_its_line() {
    let alice = TestUser::with_default_policy();
    alice.commit_reviewed_file("first.txt");
    alice.commit_reviewed_file("second.txt");
    alice.add_finding("second.txt:1 -m upper");
    alice.git("push --dry-run origin HEAD~:main").assert_ok();
    alice.add_finding("first.txt:1 -m lower");
    alice.git("push origin HEAD~:main").assert_exit_code(1).assert_contains("lower");
}

#[test]
fn text_of_a_finding_obeys_the_share_policy_and_purge() {
    const TEXTS: [&str; 3] = ["private-message", "private-command", "private-reply"];
    for policy in [POLICY.to_owned(), format!("{POLICY}share: receipts\n")] {
        let alice = setup_task(&policy);
        let id = alice
            .add_finding("app.txt:3 -m private-message --run 'false private-command' --advisory");
        alice.run(&format!("finding dispute {id} -m private-reply")).assert_ok();
        let list_published = || {
            TEXTS.map(|text| {
                alice.in_remote().sh("git log --all -p").combined_output().contains(text)
            })
        };
        alice.run("sync").assert_ok();
        assert_eq!(list_published(), [false; 3]);
        alice.pass_review().commit_all("Add the app").git("push origin topic").assert_ok();
        assert_eq!(list_published(), [policy == POLICY; 3]);
        alice.run(&format!("purge {id}")).assert_ok();
        assert_eq!(list_published(), [false; 3]);
        assert_eq!(alice.list_findings(), ["disputed advisory :null "]);
    }
}
