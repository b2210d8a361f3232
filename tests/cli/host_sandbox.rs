//! Tests in a simulation of Claude Code's sandbox. Those that need bubblewrap are ignored by default.

use serde_json::json;

use crate::sandbox::{CommandOutput, POLICY, TestUser};
use crate::tickets::complete_ticket;

/// The first value keeps the in-process snapshot, and the second forces the fallback to git.
const CONFIG_PARAMETERS: [&str; 2] = ["'http.proxyAuthMethod=basic'", "'core.abbrev'='9'"];
const MASKED_TEMPLATE: &str = "--ro-bind /dev/null $PWD/.env.example";

/// Runs `script` with `masks`, a read-only home and git configuration, and mounts on absent paths.
fn run_in_sandbox(user: &TestUser, masks: &str, script: &str) -> CommandOutput {
    user.with_env("SCRIPT", script).sh(&format!(
        "mkdir -p ~/tmp .git/worktrees && TMPDIR=~/tmp SANDBOX_RUNTIME=1 bwrap --ro-bind / / \
         --dev /dev --bind $PWD $PWD --bind ~/tmp ~/tmp --ro-bind .git/config $PWD/.git/config \
         --ro-bind .git/worktrees $PWD/.git/worktrees --ro-bind /dev/null $PWD/.bashrc \
         --ro-bind /dev/null $PWD/.gitmodules --ro-bind /dev/null $PWD/.claude/agents \
         {masks} sh -ec \"$SCRIPT\""
    ))
}

/// Like `run_in_sandbox`, in an agent's shell.
fn run_sandboxed_agent(user: &TestUser, masks: &str, script: &str) -> CommandOutput {
    run_in_sandbox(&user.as_agent(), masks, script)
}

/// Creates a quick task whose base has `.env.example` and `private/test.sh`, which fails.
fn setup_task(policy: &str) -> TestUser {
    let alice = TestUser::with_policy(policy);
    alice.write_file(".env.example", "A=1\n").write_file("private/test.sh", "exit 1\n");
    alice.commit_all("Add files").in_remote().git("fetch ../alice main:main").assert_ok();
    alice.git("fetch").assert_ok();
    alice.start_quick_task("work");
    alice.write_file("work.txt", "work\n");
    alice
}

#[test]
fn only_empty_read_only_files_with_known_names_are_placeholders() {
    let alice = setup_task(POLICY);
    alice.sh("touch .zshrc __init__.py; echo x > .profile; chmod 444 .profile *.py").assert_ok();
    let expected = alice.sh("git add -A && git write-tree && git reset -q").trimmed_stdout();
    alice.sh("mkdir .claude; umask 222; touch .bashrc .gitmodules .claude/agents").assert_ok();
    let excludes = alice.write_file("../excludes", "/.bashrc\n").dir.join("../excludes");
    let ignore_placeholder = format!("'core.excludesFile={}'", excludes.display());
    for parameters in CONFIG_PARAMETERS.into_iter().chain([ignore_placeholder.as_str()]) {
        let tree = alice.with_env("GIT_CONFIG_PARAMETERS", parameters).run("tree");
        assert_eq!(tree.trimmed_stdout(), expected);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn sandboxed_task_is_cleared_with_tree_id_from_outside() {
    for parameters in CONFIG_PARAMETERS {
        let alice = setup_task(POLICY);
        let expected = alice.run("tree").trimmed_stdout();
        run_in_sandbox(
            &alice.with_env("GIT_CONFIG_PARAMETERS", parameters),
            &format!("{MASKED_TEMPLATE} --tmpfs $PWD/private"),
            "git harmonia tree; git harmonia check; git harmonia verdict pass -m fine; \
             eval \"$(git harmonia status | grep -o 'git add.* && ') git commit -m Work\"",
        )
        .assert_ok()
        .assert_contains(&expected);
        assert_eq!(alice.run("tree").trimmed_stdout(), expected);
        alice.git("push origin main").assert_ok();
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn masked_change_is_never_cleared_until_staged() {
    let tmpfs = "--tmpfs $PWD/private";
    for (path, masks) in [
        (".env.example", MASKED_TEMPLATE),
        (".env.local", "--ro-bind /dev/null $PWD/.env.local"),
        ("private/test.sh", tmpfs),
        ("private/new.sh", tmpfs),
    ] {
        let alice = setup_task(POLICY);
        alice.write_file(path, "edited\n");
        let review = "git harmonia check; git harmonia verdict pass -m fine";
        run_in_sandbox(&alice, masks, review).assert_ok();
        let payload = json!({
            "hook_event_name": "PreToolUse", "session_id": "session", "cwd": alice.dir,
            "tool_name": "Bash", "tool_input": {"command": review},
        });
        alice.run_with_stdin("hook claude", payload.to_string()).assert_ok();
        run_in_sandbox(&alice, masks, review)
            .assert_exit_code(3)
            .assert_contains("the sandbox hides an unstaged change");
        let status = run_in_sandbox(&alice, masks, "git harmonia status --json").parse_json();
        assert!(status["cleared"] == false && !alice.is_cleared());
        alice.git(&format!("add {path}")).assert_ok();
        run_in_sandbox(&alice, masks, review).assert_ok();
        assert!(alice.is_cleared());
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn gate_sees_masked_files_that_it_may_read() {
    let alice = setup_task("test: find . -name test.sh | xargs -r -n 1 sh\n");
    run_sandboxed_agent(&alice, "--tmpfs $PWD/private", "git harmonia check").assert_exit_code(1);

    let alice = setup_task("test: sh check.sh\nintegrity: false\n");
    alice.write_file("check.sh", "grep -q A=1 .env.example\n");
    run_sandboxed_agent(&alice, MASKED_TEMPLATE, "git harmonia check").assert_ok();
    alice.write_file("check.sh", "pwd > $TMPDIR/directory\n");
    run_sandboxed_agent(&alice, MASKED_TEMPLATE, "git harmonia check").assert_ok();
    assert_eq!(alice.read_file("../home-alice/tmp/directory").trim(), alice.dir.to_str().unwrap());
}

#[test]
#[ignore = "needs bubblewrap"]
fn gate_sees_edited_template_that_it_does_not_name() {
    let alice = setup_task("test: '! grep -qs TODO .e*'\n");
    alice.write_file(".env.example", "A=TODO\n").git("add .env.example").assert_ok();
    run_sandboxed_agent(&alice, MASKED_TEMPLATE, "git harmonia check").assert_exit_code(1);
}

#[test]
#[ignore = "needs bubblewrap"]
fn promote_hint_stages_everything_except_masked_files() {
    let alice = setup_task(POLICY);
    alice.commit_all("Work");
    let (id, _) = complete_ticket(&alice, "one", "one.txt");
    alice.run(&format!("ticket merge {id}")).assert_ok();
    alice.write_file("work.txt", "edited\n").pass_review();
    let script =
        "eval \"$(git harmonia promote 2>&1 | grep -o 'git add.* && ') git commit -m Edit\"";
    run_sandboxed_agent(&alice, MASKED_TEMPLATE, script).assert_ok();
    alice.run("promote").assert_ok();
}

#[test]
#[ignore = "needs bubblewrap"]
fn ticket_open_is_refused_without_creating_branch() {
    let alice = TestUser::with_default_policy();
    alice.run("start parent").assert_ok();
    run_sandboxed_agent(&alice, "", "git harmonia ticket open $(git harmonia ticket add child)")
        .assert_exit_code(3)
        .assert_contains("git harmonia run --agent claude");
    assert!(!alice.list_refs().contains("refs/heads/ticket/"));
}
