//! Tests for a cloud agent: a fresh clone and key, no terminal, and one branch that it may push.

use serde_json::json;

use crate::sandbox::TestUser;

fn read_policy_digest(user: &TestUser) -> String {
    user.run("trust --json").parse_json()["digest"].as_str().unwrap().to_owned()
}

fn send_hook_event(agent: &TestUser, event: serde_json::Value) -> String {
    agent.run_with_stdin("hook claude --project", event.to_string()).trimmed_stdout()
}

/// Starts a session in a depth-1 clone, and commits a change on the branch `agent/work`.
fn start_cloud_session(alice: &TestUser) -> TestUser {
    let agent = alice.clone_remote("cloud", "--depth 1").as_agent();
    let agent = agent.with_env("HARMONIA_TRUST", read_policy_digest(alice));
    send_hook_event(&agent, json!({"hook_event_name": "SessionStart", "source": "startup"}));
    agent.create_branch("agent/work").start_quick_task("Work");
    agent.write_file("work.txt", "").commit_all("Work");
    agent
}

/// Passes the change of `agent` as its reviewer subagent.
fn pass_as_reviewer(agent: &TestUser) {
    agent.run("check").assert_ok();
    for line in ["brief reviewer", "verdict pass -m Sound"] {
        let event = json!({
            "hook_event_name": "PreToolUse", "agent_id": "a1", "agent_type": "harmonia-reviewer",
            "tool_name": "Bash", "tool_input": {"command": format!("git harmonia {line}")},
        });
        send_hook_event(agent, event);
        agent.run(line).assert_ok();
    }
}

#[test]
fn cloud_branch_is_gated_then_pushed_without_evidence_and_completed_by_a_person() {
    let alice = TestUser::with_default_policy();
    alice.write_script("../remote.git/hooks/update", "test \"$1\" = refs/heads/agent/work");
    let agent = start_cloud_session(&alice);
    agent.git("push origin HEAD").assert_exit_code(1).assert_contains("is not cleared");
    pass_as_reviewer(&agent);
    agent.git("push origin HEAD").assert_ok();

    alice.sh("rm ../remote.git/hooks/update && git fetch").assert_ok();
    let verify_in_ci = |name| {
        alice
            .clone_remote(name, "--depth 1 --branch agent/work")
            .with_env("CI", "1")
            .run("verify --rerun")
    };
    verify_in_ci("first")
        .assert_exit_code(1)
        .assert_contains("not in .harmonia/signers")
        .assert_contains("review --rev");
    alice.write_script(
        "../reviewer",
        "git harmonia brief reviewer && git harmonia verdict pass -m Sound",
    );
    let reviewer = alice.dir.join("../reviewer");
    alice
        .run(&format!("review --rev origin/agent/work --agent '{}'", reviewer.display()))
        .assert_ok();
    alice.run_confirmed("accept --rev origin/agent/work").assert_ok();
    alice.run("sync").assert_ok();
    verify_in_ci("second").assert_ok();
}

#[test]
fn published_records_of_a_cloud_agent_do_not_count() {
    let alice = TestUser::with_default_policy();
    let agent = start_cloud_session(&alice);
    pass_as_reviewer(&agent);
    agent.git("push origin HEAD").assert_ok();
    let ci = alice.clone_remote("ci", "--depth 1 --branch agent/work").with_env("CI", "1");
    ci.run("verify")
        .assert_exit_code(1)
        .assert_contains("not in .harmonia/signers")
        .assert_contains("review --rev");
}

#[test]
fn advance_consent_covers_only_the_commands_of_its_digest() {
    let agent = start_cloud_session(&TestUser::with_default_policy());
    agent
        .with_env("HARMONIA_TRUST", "0".repeat(64))
        .run("check")
        .assert_exit_code(1)
        .assert_contains("HARMONIA_TRUST");
    agent.write_file(".harmonia/project.yaml", "test: touch ../ran\n");
    agent.run("check").assert_exit_code(1).assert_contains("nobody has trusted");
    assert!(!agent.dir.join("../ran").exists());
}
