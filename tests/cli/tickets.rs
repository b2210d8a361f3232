//! Tests for tickets in worktrees, gated merges, and promotion.

use crate::sandbox::{POLICY, SCOPE, TestUser};

pub fn setup_parent_task(policy: &str) -> TestUser {
    let alice = TestUser::with_policy(policy);
    alice.run("start feature").assert_ok();
    alice.run_with_stdin("put scope", SCOPE).assert_ok();
    alice
}

pub fn open_ticket(alice: &TestUser, id: &str) -> TestUser {
    alice.in_directory(alice.run(&format!("ticket open {id}")).trimmed_stdout())
}

/// Adds and opens a ticket, then writes, reviews and commits the file `path`. Returns the ticket's
/// id and the user in its worktree.
pub fn complete_ticket(alice: &TestUser, title: &str, path: &str) -> (String, TestUser) {
    let id = alice.run(&format!("ticket add {title}")).trimmed_stdout();
    let worker = open_ticket(alice, &id);
    worker.write_file(path, format!("{title}\n")).pass_review().commit_all(title);
    (id, worker)
}

fn list_ticket_states(alice: &TestUser) -> Vec<String> {
    let tickets = alice.run("ticket list --json").parse_json();
    tickets
        .as_array()
        .unwrap()
        .iter()
        .map(|ticket| format!("{} {}", ticket["wave"], ticket["state"].as_str().unwrap()))
        .collect()
}

#[test]
fn a_feature_with_a_dependency_and_a_conflict_reaches_a_cleared_push() {
    let alice = setup_parent_task(&format!(
        "{POLICY}setup: echo setup >> ~/runs\ngates:\n  e2e: {{run: echo e2e >> ~/runs, when: final}}\n"
    ));
    let (first_id, first_worker) = complete_ticket(&alice, "one", "both.txt");
    let (second_id, second_worker) = complete_ticket(&alice, "two", "both.txt");
    let third_id = alice.run(&format!("ticket add three --after {first_id}")).trimmed_stdout();
    assert_eq!(list_ticket_states(&alice), ["1 approved", "1 approved", "2 blocked"]);
    alice.run(&format!("ticket open {third_id}")).assert_exit_code(1).assert_contains(&first_id);

    first_worker.run(&format!("ticket merge {first_id}")).assert_ok();
    assert!(!first_worker.dir.exists());
    let (integration, tip) = (
        alice.git("branch --show-current").trimmed_stdout(),
        alice.git("rev-parse HEAD").trimmed_stdout(),
    );
    alice
        .run(&format!("ticket merge {second_id}"))
        .assert_exit_code(1)
        .assert_contains("both.txt")
        .assert_contains(&format!("git merge {integration}"));
    assert_eq!(
        (
            alice.git("rev-parse HEAD").trimmed_stdout(),
            alice.git("status --porcelain").trimmed_stdout()
        ),
        (tip, String::new())
    );
    assert_eq!(list_ticket_states(&alice), ["1 merged", "1 conflict", "2 ready"]);
    second_worker.git(&format!("merge {integration}")).assert_exit_code(1);
    second_worker.write_file("both.txt", "one\ntwo\n").commit_all("Resolve");
    alice.run(&format!("ticket merge {second_id}")).assert_exit_code(1).assert_contains("stale");
    second_worker.pass_review();
    alice.run(&format!("ticket merge {second_id}")).assert_ok();

    let third_worker = open_ticket(&alice, &third_id);
    assert_eq!(third_worker.read_file("both.txt"), "one\ntwo\n");
    third_worker.write_file("three.txt", "").pass_review().commit_all("Three");
    alice.run("promote").assert_exit_code(1).assert_contains(&third_id);
    alice.run(&format!("ticket merge {third_id}")).assert_ok();
    alice.run("promote").assert_exit_code(1).assert_contains("`verdict` is missing");
    assert_eq!(alice.run("diff --name-only").trimmed_stdout(), "both.txt\nthree.txt");
    alice.pass_review();
    assert_eq!(alice.read_file("../home-alice/runs"), "setup\n".repeat(4));
    alice.run_confirmed("accept").assert_ok();
    assert!(alice.read_file("../home-alice/runs").ends_with("setup\ne2e\n"));

    let before = alice.in_remote().list_refs();
    alice.run("promote").assert_ok();
    assert_eq!(
        (alice.git("branch").trimmed_stdout(), alice.in_remote().list_refs()),
        ("* main".into(), before)
    );
    alice.git("push").assert_ok();
    alice.create_teammate("bob").run("verify --base HEAD~3").assert_ok();
}

#[test]
fn a_tickets_verdict_clears_no_push() {
    let alice = setup_parent_task(POLICY);
    let (id, worker) = complete_ticket(&alice, "one", "one.txt");
    assert_eq!([&worker.get_status()["cleared"], &worker.get_status()["mergeable"]], [false, true]);
    worker.git("push origin HEAD:main").assert_exit_code(1);
    worker.git("push --no-verify origin HEAD:topic").assert_ok();
    worker.run("sync").assert_ok();
    alice.create_teammate("bob").run("verify origin/topic").assert_exit_code(1);
    worker.run("done").assert_exit_code(1).assert_contains("ticket merge");

    worker.start_quick_task("around");
    worker
        .pass_review()
        .git("push origin HEAD:main")
        .assert_exit_code(1)
        .assert_contains("acceptance");
    alice.run(&format!("ticket merge {id}")).assert_ok();
    alice.git("push origin HEAD:main").assert_exit_code(1);
}

#[test]
fn only_committed_tip_is_merged_and_uncommitted_work_is_kept() {
    let alice = setup_parent_task(POLICY);
    let id = alice.run("ticket add one").trimmed_stdout();
    let worker = open_ticket(&alice, &id);
    worker.write_file("one.txt", "").pass_review();
    alice.run(&format!("ticket merge {id}")).assert_exit_code(1).assert_contains("commit");
    worker.commit_all("One").write_file("unsaved.txt", "an idea");
    alice.run(&format!("ticket merge {id}")).assert_ok().assert_contains("kept");
    assert_eq!(worker.read_file("unsaved.txt"), "an idea");
    assert!(alice.dir.join("one.txt").exists() && !alice.dir.join("unsaved.txt").exists());
}

#[test]
fn a_ticket_has_its_own_criteria_and_boundary() {
    let alice = setup_parent_task(POLICY);
    let id = alice
        .run("ticket add one --run 'test `cat src/a` = yes' --boundary 'src/**'")
        .trimmed_stdout();
    let worker = open_ticket(&alice, &id);
    worker
        .write_file("src/a", "no")
        .run("check")
        .assert_exit_code(1)
        .assert_contains("1 of 1 not met");
    worker
        .write_file("src/a", "yes")
        .write_file("outside", "")
        .run("check")
        .assert_exit_code(1)
        .assert_contains("outside");
    worker.sh("rm outside && git harmonia check").assert_ok();
}

#[test]
fn protected_path_changed_by_ticket_requires_parent_acceptance() {
    let alice = TestUser::with_policy(&format!("{POLICY}protect: [ci/]\n"));
    alice.start_quick_task("feature");
    let (id, _) = complete_ticket(&alice, "one", "ci/job.yml");
    alice.run(&format!("ticket merge {id}")).assert_ok();
    alice.pass_review().run("promote").assert_exit_code(1).assert_contains("protected");
}

#[test]
fn concurrent_merges_all_succeed() {
    let alice = setup_parent_task(POLICY);
    let ids: Vec<_> = ["a", "b", "c", "d"].map(|name| complete_ticket(&alice, name, name).0).into();
    alice
        .sh(&format!("for id in {}; do git harmonia ticket merge $id & done; wait", ids.join(" ")))
        .assert_ok();
    assert_eq!(list_ticket_states(&alice), ["1 merged"; 4]);
    assert_eq!(alice.run("diff --name-only").trimmed_stdout(), "a\nb\nc\nd");
}

#[test]
fn reopening_ticket_reuses_or_recreates_worktree() {
    let alice = setup_parent_task(&format!("{POLICY}setup: test -e ~/ready\n"));
    let id = alice.run("ticket add one").trimmed_stdout();
    alice.run(&format!("ticket open {id}")).assert_exit_code(3).assert_contains("`setup` failed");
    alice.sh("touch ~/ready").assert_ok();
    let worker = open_ticket(&alice, &id);
    worker.write_file("one.txt", "kept").commit_all("One");
    assert_eq!(open_ticket(&alice, &id).dir, worker.dir);
    std::fs::remove_dir_all(&worker.dir).unwrap();
    assert_eq!(open_ticket(&alice, &id).read_file("one.txt"), "kept");
    assert_eq!(worker.get_status()["task"]["id"], id);
}

#[test]
fn verdict_of_another_task_does_not_bypass_ticket_criteria() {
    let alice = TestUser::with_default_policy();
    alice.start_quick_task("feature");
    let id = alice.run("ticket add one").trimmed_stdout();
    let worker = open_ticket(&alice, &id);
    worker.run_with_stdin("put scope", "## Success Criteria\n- run: false\n").assert_ok();
    worker.commit_reviewed_file("one.txt");
    alice.run(&format!("ticket merge {id}")).assert_exit_code(1).assert_contains("`criteria`");
}

#[test]
fn report_of_parent_labels_the_verdicts_of_its_tickets() {
    let alice = setup_parent_task(POLICY);
    let ids = ["one", "two"].map(|title| {
        let (id, _) = complete_ticket(&alice, title, title);
        alice.run(&format!("ticket merge {id}")).assert_ok();
        id
    });
    let report = alice.run("report").assert_ok().assert_not_contains("**Verdict: pass**").stdout;
    for id in ids {
        assert_eq!(
            report.matches(&format!("**Verdict on ticket `{id}`: pass**")).count(),
            1,
            "{report}"
        );
    }
}
