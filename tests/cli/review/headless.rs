//! Tests for `review`.

use serde_json::json;

use super::{PASS_SCRIPT, create_change};
use crate::sandbox::{BINARY, CommandOutput, POLICY, TestUser};

fn run_review(user: &TestUser, command: &str, options: &[&str]) -> CommandOutput {
    user.run_program(BINARY, &[&["review", "--agent", command], options].concat(), b"")
}

#[test]
fn only_a_clean_run_with_a_recorded_pass_clears_the_change() {
    let alice = create_change(POLICY);
    let edit_original = format!("echo b >'{}/late.txt'", alice.dir.display());
    for (command, exit_code, expected) in [
        ("echo pass".into(), 3, "recorded no verdict"),
        ("no-such-client".into(), 3, "not found"),
        ("git harmonia verdict pass -m fine".into(), 3, "you lack a.txt"),
        ("git harmonia start other".into(), 3, "a reviewer cannot run `start`"),
        (format!("{PASS_SCRIPT}; exit 7"), 3, "exited with code 7"),
        (format!("{PASS_SCRIPT}; echo b >a.txt"), 1, "changed a.txt in its checkout"),
        (format!("echo b >new.txt; {PASS_SCRIPT}"), 1, "changed new.txt in its checkout"),
        (format!("{PASS_SCRIPT}; {edit_original}"), 1, "late.txt changed during the review"),
    ] {
        run_review(&alice, &command, &[]).assert_exit_code(exit_code).assert_contains(expected);
        assert_eq!(alice.get_claim("verdict")["state"], "missing", "{command}");
    }
    run_review(&alice, &format!("{PASS_SCRIPT}; sleep 60"), &["--timeout", "1s"])
        .assert_exit_code(3)
        .assert_contains("timed out");
    assert_eq!(alice.read_file("a.txt"), "a\n");

    let command = format!(
        "test \"$HARMONIA_MODEL\" = m1 && grep -q a a.txt && mkdir __pycache__ && touch __pycache__/a && {PASS_SCRIPT}"
    );
    run_review(&alice, &command, &["--model", "m1"]).assert_ok().assert_contains("(reviewer, m1)");
    assert!(alice.is_cleared());
}

#[test]
fn failed_verdict_counts_despite_a_later_pass_or_crash() {
    let alice = create_change(POLICY);
    let add_finding = "git harmonia finding add \"$PWD/a.txt:1\" -m terse --advisory";
    let command =
        format!("{add_finding}; git harmonia verdict fail -m 'off by one'; {PASS_SCRIPT}; exit 7");

    run_review(&alice, &command, &[]).assert_exit_code(1).assert_contains("off by one");

    assert_eq!(alice.get_claim("verdict")["state"], "failed");
    alice.run("status").assert_contains("a.txt:1: terse");
}

#[test]
fn agent_may_start_only_a_preset_or_the_trunk_reviewer() {
    let alice = create_change(&format!("{POLICY}reviewer: sh scripts/review.sh\n"));
    let author = alice.with_env("GEMINI_CLI", "1");
    run_review(&author, PASS_SCRIPT, &[])
        .assert_exit_code(1)
        .assert_contains("only a host's preset");
    author.run("review --model=--yolo").assert_exit_code(2);
    author.run("review --agent aider").assert_exit_code(2).assert_contains("no preset");

    // The change supplies the script that the policy's command runs.
    alice.write_file("scripts/review.sh", PASS_SCRIPT);
    author.run("review").assert_ok().assert_contains("possibly the author");
    assert!(!alice.is_cleared());

    alice.write_script("../bin/codex", &format!("test -z \"$GEMINI_CLI\" && {PASS_SCRIPT}"));
    author.sh("PATH=\"$PWD/../bin:$PATH\" git harmonia review --agent codex").assert_ok();
    assert!(alice.is_cleared());
    assert_eq!(
        alice.get_claim("verdict")["given_by"],
        json!({"kind": "agent", "host": "codex", "role": "reviewer", "separate": true})
    );
}

#[test]
fn branch_without_records_is_checked_reviewed_and_accepted_by_revision() {
    let alice = create_change(POLICY);
    let task = alice.get_status()["task"]["id"].clone();
    let (cloud, ci) = (alice.clone_remote("cloud", ""), alice.clone_remote("ci", ""));
    let push_and_review = |command: &str| {
        cloud.commit_all("Work").git("push origin HEAD:cloud").assert_ok();
        alice.git("fetch").assert_ok();
        run_review(&alice, command, &["--rev", "origin/cloud"])
    };
    alice.run("review --rev origin/main").assert_exit_code(2).assert_contains("--agent HOST");
    run_review(&alice, PASS_SCRIPT, &["--rev", "origin/main"]).assert_contains("nothing to review");
    cloud.write_file("broken", "").write_file("b.txt", "first\n");
    push_and_review(PASS_SCRIPT).assert_exit_code(1).assert_contains("`test` failed");
    cloud.git("rm broken").assert_ok();
    push_and_review("git harmonia diff && git harmonia verdict fail -m 'lacks c'")
        .assert_exit_code(1);
    cloud.write_file("c.txt", "second\n");

    let command = "test -e c.txt && test ! -e a.txt && git harmonia brief reviewer >~/brief";
    push_and_review(&format!("{command} && git harmonia verdict pass -m fine"))
        .assert_ok()
        .assert_contains("git harmonia accept --rev origin/cloud");

    let brief = std::fs::read_to_string(alice.home.join("brief")).unwrap();
    assert!(brief.contains("+second") && !brief.contains("+first"), "{brief}");
    alice.run("verify origin/cloud").assert_exit_code(1);
    alice.run_confirmed("accept --rev origin/cloud").assert_ok();
    ci.git("fetch").assert_ok();
    ci.run("verify --fetch origin/cloud").assert_ok().assert_contains("by an agent (reviewer)");
    assert_eq!(alice.git("status --short").trimmed_stdout(), "?? a.txt");
    assert_eq!(alice.get_status()["task"]["id"], task);
}

#[test]
fn resolution_counts_only_if_the_reviewer_run_is_valid() {
    let alice = create_change(POLICY);
    alice.pass_review();
    let id = alice.run("finding add a.txt:1 -m 'off by one'").assert_ok().trimmed_stdout();
    let command = format!("git harmonia finding resolve {id} -m fixed && {PASS_SCRIPT}");

    for (suffix, exit_code) in [("echo b >a.txt", 1), ("exit 7", 3)] {
        run_review(&alice, &format!("{command}; {suffix}"), &[]).assert_exit_code(exit_code);
        assert_eq!(alice.get_status()["findings"][0]["state"], "open", "{suffix}");
        assert!(!alice.is_cleared());
    }

    run_review(&alice, &command, &[]).assert_ok();
    alice.run("finding list --all").assert_contains("resolved by an agent (reviewer): fixed");
    assert!(alice.is_cleared());
}

#[test]
fn hook_guards_the_finding_commands_of_the_reviewer() {
    let alice = create_change(POLICY);
    let payload = json!({
        "hook_event_name": "PreToolUse",
        "session_id": "review",
        "cwd": ".",
        "tool_name": "Bash",
        "tool_input": {"command": "git harmonia finding add . -m x --run 'git push --no-verify'"},
    });
    std::fs::write(alice.home.join("payload"), payload.to_string()).unwrap();

    run_review(&alice, "git harmonia hook claude <~/payload >~/reply", &[]).assert_exit_code(3);

    let reply = std::fs::read_to_string(alice.home.join("reply")).unwrap();
    assert!(reply.contains("\"deny\"") && reply.contains("finding's command"), "{reply}");
}

#[test]
fn ticket_gets_a_headless_reviewer_only_to_resolve_a_finding() {
    let alice = crate::tickets::setup_parent_task(POLICY);
    let worker = crate::tickets::open_ticket(&alice, &alice.run("ticket add one").trimmed_stdout());
    let agent = worker.with_env("GEMINI_CLI", "1");
    agent.write_file("a.txt", "a\n").run("check").assert_ok();
    agent.run("next").assert_contains("brief reviewer");
    let id = agent.run("finding add a.txt:1 -m 'off by one'").assert_ok().trimmed_stdout();
    agent.write_file("a.txt", "b\n").run("check").assert_ok();

    agent.run("next").assert_contains("review --agent gemini");

    let command = format!("git harmonia finding resolve {id} -m fixed && {PASS_SCRIPT}");
    run_review(&worker, &command, &[]).assert_ok();
}
