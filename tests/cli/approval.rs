//! Tests for user actions, vetoes, and the conditions that require an acceptance.

use crate::sandbox::{SCOPE, TestUser};

fn setup_reviewed_commit() -> TestUser {
    let alice = TestUser::with_default_policy();
    alice.commit_reviewed_file("work.txt");
    alice
}

#[test]
fn user_action_requires_terminal_confirmation_and_no_agent() {
    let alice = setup_reviewed_commit();
    let before = alice.list_refs();
    for action in ["accept", "reject -m no", "waive -m urgent", "abandon"] {
        alice.run_with_stdin(action, "y\n").assert_exit_code(1).assert_contains("terminal");
        for marker in ["CLAUDECODE", "OPENCODE", "CODEX_THREAD_ID", "GEMINI_CLI", "COPILOT_CLI"] {
            alice
                .with_env(marker, "1")
                .run_confirmed(action)
                .assert_exit_code(1)
                .assert_contains(marker);
        }
        alice
            .run_in_pty(&format!("git harmonia {action}"), "\n")
            .assert_exit_code(1)
            .assert_contains("[y/N]");
    }
    assert_eq!(alice.list_refs(), before);
}

#[test]
fn agent_markers_are_distinguished_from_unrelated_variables() {
    let alice = setup_reviewed_commit();
    let run_accept =
        |variables: &str| alice.run_in_pty(&format!("env {variables} git harmonia accept"), "\n");
    for variables in [
        "QWEN_CODE=1",
        "ANTIGRAVITY_AGENT=1",
        "AGENT=amp",
        "AGENT=1",
        "AGENT=new-tool",
        "CI=true AGENT=goose",
        "AI_AGENT=tool@2",
        "CURSOR_EXTENSION_HOST_ROLE=agent-exec",
    ] {
        run_accept(variables).assert_exit_code(1).assert_contains("an agent's shell");
    }
    for variables in [
        "AGENT=build-07",
        "AGENT=/run/agent.sock",
        "CI=true AGENT=large",
        "AGENT=0",
        "AGENT_NAME=pool",
        "CURSOR_TRACE_ID=1 TERM_PROGRAM=vscode",
    ] {
        run_accept(variables).assert_contains("[y/N]");
    }
}

#[test]
fn manual_change_is_accepted_after_its_gates_run() {
    let alice = TestUser::with_default_policy();
    alice
        .write_file("broken", "")
        .run_confirmed("accept")
        .assert_exit_code(1)
        .assert_contains("`test` failed");
    alice.sh("mv broken fixed").assert_ok();
    alice.run_confirmed("accept").assert_ok();
    alice.commit_all("Mine").git("push").assert_ok();
    alice
        .git("notes --ref harmonia show HEAD^{tree}")
        .assert_ok()
        .assert_contains(r#""witness":"terminal""#);
}

#[test]
fn the_push_prompt_records_an_acceptance_or_a_waiver() {
    let alice = TestUser::with_default_policy();
    alice.write_file("one.txt", "1\n").commit_all("One");
    alice
        .run_in_pty("git push", "n\n")
        .assert_exit_code(1)
        .assert_contains("one.txt | 1 +")
        .assert_contains("git harmonia accept");
    alice.as_agent().run_in_pty("git push", "y\n").assert_exit_code(1).assert_not_contains("[y/N]");
    alice.run_in_pty("git push --dry-run", "y\n").assert_exit_code(1).assert_not_contains("[y/N]");
    alice.run_in_pty("git push", "y\n").assert_ok().assert_contains("waiver");
    alice.run("log -n 1").assert_ok().assert_contains("waiver").assert_not_contains("test");

    alice.write_file("two.txt", "").commit_all("Two").run("check").assert_ok();
    let output = alice.run_in_pty("git push origin main main:other", "y\n").assert_ok();
    assert_eq!(output.stdout.matches("[y/N]").count(), 1);
    alice
        .create_teammate("bob")
        .run("log -n 1")
        .assert_ok()
        .assert_contains("acceptance")
        .assert_not_contains("waiver");
}

#[test]
fn the_push_prompt_completes_a_task_that_only_lacks_its_acceptance() {
    let alice = TestUser::with_default_policy();
    let id = alice.run("start work").trimmed_stdout();
    alice.run_with_stdin("put scope", SCOPE).assert_ok();
    alice
        .write_file("work.txt", "")
        .pass_review()
        .commit_all("Work")
        .run_in_pty("git push", "y\n")
        .assert_ok();
    alice
        .create_teammate("bob")
        .run(&format!("show scope --task {id}"))
        .assert_ok()
        .assert_contains("A goal.");
}

#[test]
fn waiver_overrides_gates_and_is_always_shown() {
    let alice = TestUser::with_default_policy();
    alice.write_file("broken", "").commit_all("Broken").run("check").assert_exit_code(1);
    alice.run_confirmed("waive -m 'the site is down'").assert_ok();
    for command in ["status", "verify", "log"] {
        alice.run(command).assert_ok().assert_contains("the site is down");
    }
    alice.git("push").assert_ok().assert_contains("the site is down");
}

#[test]
fn only_acceptance_overrides_failed_verdict() {
    let alice = setup_reviewed_commit();
    alice.run("verdict fail -m 'loses data'").assert_ok();
    alice.run("verdict pass -m 'on second thought'").assert_ok().assert_contains("still applies");
    alice.start_quick_task("again");
    alice.pass_review().git("push").assert_exit_code(1).assert_contains("loses data");
    alice.run_confirmed("accept").assert_ok().assert_contains("lifts the failed verdict");
    alice.git("push").assert_ok();
}

#[test]
fn user_can_override_only_verdict() {
    let alice = TestUser::with_default_policy();
    alice.start_quick_task("work");
    alice.write_file("work.txt", "").run("verdict fail -m 'not to my taste'").assert_ok();
    alice.run_confirmed("accept").assert_ok();
    assert!(alice.is_cleared());
    alice.run("done").assert_ok();
}

#[test]
fn new_change_resolves_failed_verdict_without_acceptance() {
    let alice = setup_reviewed_commit();
    alice.run("verdict fail -m 'loses data'").assert_ok();
    alice.write_file("work.txt", "fixed\n").pass_review().commit_all("Fix").git("push").assert_ok();
}

#[test]
fn rejection_applies_to_derived_work_until_acceptance() {
    let bypass_attempts = [
        "true",
        "git harmonia start --quick fresh",
        "git switch -qc elsewhere && git harmonia start --quick fresh",
        "git reset -q --soft origin/main && git harmonia start --quick fresh",
    ];
    for (bypass_attempt, reject) in bypass_attempts
        .into_iter()
        .flat_map(|bypass_attempt| [(bypass_attempt, "reject"), (bypass_attempt, "reject --mine")])
    {
        let alice = setup_reviewed_commit();
        alice.run_confirmed(&format!("{reject} -m 'wrong approach'")).assert_ok();
        alice.git("push").assert_exit_code(1).assert_contains("wrong approach");
        alice.sh(bypass_attempt).assert_ok();
        alice.write_file("work.txt", "tweaked\n").pass_review().commit_all("Tweak");
        alice
            .git("push origin HEAD:main")
            .assert_exit_code(1)
            .assert_contains("git harmonia accept");
        alice.run_confirmed("accept").assert_ok();
        alice.git("push origin HEAD:main").assert_ok();
        alice.commit_reviewed_file("next.txt");
        alice.git("push origin HEAD:main").assert_ok();
    }
}

#[test]
fn accepting_fixed_work_does_not_clear_rejected_commit() {
    let alice = setup_reviewed_commit();
    alice.run_confirmed("reject --mine -m no").assert_ok();
    alice
        .write_file("work.txt", "fixed\n")
        .commit_all("Fix")
        .run_confirmed("accept --mine")
        .assert_ok();
    alice.git("push origin HEAD~1:main").assert_exit_code(1);
    alice.git("push").assert_ok();
}

#[test]
fn teammate_rejection_blocks_descendant_commits() {
    let alice = setup_reviewed_commit();
    alice.git("push origin HEAD:topic").assert_ok();
    let bob = alice.create_teammate("bob");
    bob.run_confirmed("reject --rev origin/topic -m 'not this way'").assert_ok();
    bob.git("push").assert_ok();
    alice.git("fetch").assert_ok();
    alice.run("verify").assert_exit_code(1).assert_contains("not this way");
    alice.commit_reviewed_file("more.txt");
    alice.git("push origin HEAD:topic").assert_exit_code(1);
}

#[test]
fn quick_lane_cannot_bypass_required_acceptance() {
    for bypass_attempt in ["start --quick around", "switch early", "check --task early"] {
        let alice = TestUser::with_default_policy();
        alice.start_quick_task("early");
        alice.run("start big").assert_ok();
        alice.write_file("big.txt", "").run("check test integrity mutation").assert_ok();
        alice.run(bypass_attempt).assert_ok();
        alice.run("check test integrity mutation").assert_ok();
        let task = if bypass_attempt.contains("--task") { "--task early" } else { "" };
        alice.run(&format!("verdict pass -m fine {task}")).assert_ok();
        alice.commit_all("Big").git("push").assert_exit_code(1);
    }
}

#[test]
fn protected_paths_and_policy_can_require_acceptance() {
    for (rule, path) in [
        ("protect: [ci/**]", "ci/deep/job.yml"),
        ("protect: Makefile", "Makefile"),
        ("acceptance: always", "a.txt"),
    ] {
        let alice = TestUser::with_policy(&format!("test: 'true'\n{rule}\n"));
        alice.commit_reviewed_file(path);
        assert_eq!(alice.get_claim("acceptance")["state"], "missing");
        alice.run("done").assert_exit_code(1);
        alice.git("push").assert_exit_code(1);
        alice.run_confirmed("accept").assert_ok();
        alice.git("push").assert_ok();
    }
}

#[test]
fn abandoned_task_approves_nothing() {
    let alice = setup_reviewed_commit();
    let id = alice.get_status()["task"]["id"].as_str().unwrap().to_owned();
    alice.run_confirmed("abandon").assert_ok();
    alice.git("push").assert_exit_code(1);
    alice.run(&format!("switch {id}")).assert_exit_code(1).assert_contains("abandoned");
}

#[test]
fn verdict_is_refused_if_tree_has_changed() {
    let alice = setup_reviewed_commit();
    let tree = alice.run("tree").trimmed_stdout();
    alice.write_file("late.txt", "").run("check").assert_ok();
    alice.run(&format!("verdict pass -m fine --tree {tree}")).assert_exit_code(1);
    alice
        .run(&format!("verdict pass -m fine --tree {}", alice.run("tree").trimmed_stdout()))
        .assert_ok();
}

#[test]
fn rejection_of_cleared_work_applies_to_amended_branch() {
    let alice = TestUser::with_default_policy();
    alice.git("switch -c topic").assert_ok();
    alice.commit_reviewed_file("work.txt");
    alice.git("push -u origin topic").assert_ok();
    alice.run_confirmed("reject -m no").assert_ok();
    alice.git("switch -c other").assert_ok();
    alice.write_file("work.txt", "again").git("commit -a --amend -m Again").assert_ok();
    alice.start_quick_task("again");
    assert!(!alice.pass_review().is_cleared());
}

#[test]
fn quick_task_including_full_task_commits_requires_acceptance() {
    for (switch_script, directory) in [
        ("git switch --detach", "."),
        ("git switch main && git merge topic", "."),
        ("git worktree add -b other ../other", "../other"),
    ] {
        let alice = TestUser::with_default_policy();
        alice.git("switch -c topic").assert_ok();
        alice.run("start feature").assert_ok();
        alice.write_file("work.txt", "").commit_all("Work").sh(switch_script).assert_ok();
        let other_checkout = alice.in_directory(directory);
        other_checkout.start_quick_task("the same");
        assert!(!other_checkout.pass_review().is_cleared(), "{switch_script}");
    }
}

#[test]
fn quick_task_unrelated_to_full_task_needs_no_acceptance() {
    let alice = TestUser::with_default_policy();
    alice.write_file("older.txt", "").commit_all("Older").git("switch -c topic").assert_ok();
    alice.run("start feature").assert_ok();
    alice.write_file("work.txt", "").commit_all("Work").git("switch main").assert_ok();
    alice.commit_reviewed_file("other.txt");
    assert!(alice.is_cleared());
}

#[test]
fn teammate_rejection_survives_amend() {
    let alice = TestUser::with_default_policy();
    let bob = alice.create_teammate("bob");
    let signers = alice.read_file(".harmonia/signers") + &bob.run("key").stdout;
    alice
        .write_file(".harmonia/signers", signers)
        .commit_all("List Bob")
        .git("push --no-verify")
        .assert_ok();
    alice.git("switch -c topic").assert_ok();
    alice.commit_reviewed_file("work.txt");
    alice.git("push -u origin topic").assert_ok();
    bob.git("fetch").assert_ok();
    bob.run_confirmed("reject -m no --rev origin/topic").assert_ok();
    bob.run("sync").assert_ok();
    alice.git("fetch").assert_ok();
    alice.write_file("work.txt", "again").git("commit -a --amend -m Again").assert_ok();
    alice.start_quick_task("again");
    alice.pass_review().git("push --force").assert_exit_code(1).assert_contains("rejected");
    alice.run_confirmed("accept").assert_ok().assert_contains("lifts the rejection");
    alice.commit_reviewed_file("more.txt");
    alice.git("push --force").assert_ok();
}
