//! Tests for who may pass a change, and for what a reviewer is given.

mod headless;
mod pages;

use serde_json::json;

use crate::sandbox::TestUser;

/// A reviewer command that reads its brief and passes.
const PASS_SCRIPT: &str = "git harmonia brief reviewer && git harmonia verdict pass -m fine";

/// Creates Alice with a quick task that adds `a.txt`.
fn create_change(policy: &str) -> TestUser {
    let alice = TestUser::with_policy(policy);
    alice.start_quick_task("work");
    alice.write_file("a.txt", "a\n");
    alice
}

#[test]
fn unproven_agent_verdict_needs_acceptance() {
    let alice = create_change(crate::sandbox::POLICY);
    let author = alice.with_env("GEMINI_CLI", "1");
    alice.run("check").assert_ok();
    let step = author.run("next --json").parse_json();
    assert_eq!(
        (&step["actor"], &step["command"]),
        (&json!("caller"), &json!("git harmonia review --agent gemini"))
    );

    author.sh(PASS_SCRIPT).assert_ok().assert_contains("review --agent gemini");

    assert_eq!(
        alice.get_claim("verdict")["given_by"],
        json!({"kind": "agent", "host": "gemini", "separate": false})
    );
    alice.run("status").assert_contains("possibly the author").assert_contains("may be the author");
    alice.commit_all("Work").git("push").assert_exit_code(1);
    alice.run_confirmed("accept").assert_ok();
    alice.git("push").assert_ok();
}

#[cfg(target_os = "linux")]
#[test]
fn script_that_clears_the_marker_is_still_an_agent() {
    let alice = create_change(crate::sandbox::POLICY);
    alice.run("check").assert_ok();

    alice.with_env("GEMINI_CLI", "1").sh(&format!("unset GEMINI_CLI; {PASS_SCRIPT}; true"));
    assert!(!alice.is_cleared());

    alice.run("verdict pass -m fine").assert_ok();
    assert!(alice.is_cleared());
    assert_eq!(alice.get_claim("verdict")["given_by"], json!({"kind": "person"}));
}

#[test]
fn self_review_does_not_resolve_a_failed_verdict() {
    let alice = create_change(crate::sandbox::POLICY);
    alice.run("check").assert_ok();
    alice.run("verdict fail -m 'off by one'").assert_ok();
    alice.write_file("b.txt", "unrelated\n").run("check").assert_ok();

    alice.with_env("GEMINI_CLI", "1").sh(PASS_SCRIPT).assert_ok();

    assert_eq!(alice.get_status()["findings"][0]["message"], "off by one");
    alice.run("brief reviewer").assert_contains("off by one");
    alice.run_confirmed("accept").assert_ok().assert_contains("dismisses finding");
    assert!(alice.is_cleared());
}
