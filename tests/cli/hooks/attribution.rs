//! Tests for how the hook proves that a verdict is the reviewer subagent's.

use serde_json::json;

use super::AgentSession;
use crate::sandbox::{CommandOutput, TestUser};

const BRIEF: &str = "git harmonia brief reviewer";
const PASS: &str = "git harmonia verdict pass -m 'reads well'";

impl AgentSession {
    /// Sends `command` to the hook, and runs it as the host would.
    fn run_bash(&self, command: &str) -> CommandOutput {
        self.send_bash(command).assert_not_contains("\"deny\"");
        self.user.sh(command)
    }
}

fn create_checked_change() -> (TestUser, AgentSession) {
    let alice = TestUser::with_default_policy();
    alice.start_quick_task("work");
    alice.write_file("a.txt", "a\n").run("check").assert_ok();
    let main = AgentSession::new(&alice, "one");
    (alice, main)
}

#[test]
fn reviewer_subagent_passes_only_what_it_was_given_itself() {
    let (alice, main) = create_checked_change();
    main.user.sh(BRIEF).assert_ok();
    main.spawn_subagent("reviewer", "earlier").run_bash(BRIEF).assert_ok();
    let mut reviewer = main.spawn_subagent("reviewer", "later");
    reviewer.identity["model"] = "opus".into();
    main.run_bash("git harmonia diff").assert_ok();
    for filtered in
        ["git harmonia diff | head -1", "git harmonia diff >/dev/null", "x=$(git harmonia diff)"]
    {
        reviewer.run_bash(filtered).assert_contains("does not count");
    }
    reviewer.run_bash("git harmonia diff --stat").assert_ok();
    reviewer.run_bash(PASS).assert_exit_code(1).assert_contains("you lack a.txt");

    reviewer.run_bash("git harmonia diff a.txt 2>/dev/null | cat").assert_contains("+a");
    reviewer
        .run_bash("git harmonia verdict pass -m \"$(cat <<'EOF'\nreads `well`\nEOF\n)\"")
        .assert_ok();

    assert!(alice.is_cleared());
    assert_eq!(
        alice.get_claim("verdict")["given_by"],
        json!({"kind": "agent", "host": "claude", "role": "reviewer", "model": "opus", "separate": true})
    );
    alice.commit_all("Work");
    for command in ["status", "log", "report", "verify"] {
        alice.run(command).assert_contains("an agent (claude, reviewer, opus)");
        alice.run(&format!("{command} --json")).assert_contains(r#""model":"opus""#);
    }
}

#[test]
fn author_cannot_borrow_the_reviewer_identity() {
    let (alice, main) = create_checked_change();
    main.run_bash(BRIEF).assert_ok();
    let assert_needs_acceptance = |author: &TestUser| {
        author.sh(PASS).assert_ok().assert_contains("a person must accept");
        assert!(!alice.is_cleared());
    };
    // The reviewer's call had other arguments.
    let reviewer = main.spawn_subagent("reviewer", "first");
    reviewer.send_bash("git harmonia verdict fail -m 'reads well'");
    assert_needs_acceptance(&main.user);
    // The reviewer's call was for another host's shell, and then the reviewer stopped.
    reviewer.send_bash(PASS);
    assert_needs_acceptance(&main.user.with_env("GEMINI_CLI", "1"));
    reviewer.send_stop();
    assert_needs_acceptance(&main.user);
    // The hook ran in the author's shell.
    let mut in_shell = main.spawn_subagent("reviewer", "second");
    in_shell.user = in_shell.user.with_env("CLAUDE_CODE_EXECPATH", "claude");
    in_shell.send_bash(PASS);
    assert_needs_acceptance(&main.user);

    for command in
        ["PATH=/tmp/bin git harmonia review --agent claude", "HARMONIA_REVIEW=1 git harmonia diff"]
    {
        main.send_bash(command).assert_decision("deny");
    }
}
