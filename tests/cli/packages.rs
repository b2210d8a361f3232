//! Tests that hooks reach an executable that pip or npm installed. CI installs the real packages.

use std::fs;

use serde_json::Value;

use crate::sandbox::{BINARY, TestUser};

const BYPASS_EVENT: &str = r#"{"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "git push --no-verify"}}"#;

/// Copies the executable to `path`, and returns `user` without any other copy on `PATH`.
fn install_executable(user: &TestUser, path: &str) -> TestUser {
    user.write_file(path, "").write_file(".git/info/exclude", ".venv\nnode_modules\n");
    fs::copy(BINARY, user.dir.join(path)).unwrap();
    let directories = std::env::var_os("PATH").unwrap();
    let directories =
        std::env::split_paths(&directories).filter(|it| !it.join("git-harmonia").exists());
    user.with_env("PATH", std::env::join_paths(directories).unwrap())
}

/// Runs the plugin's hook for `event`, and returns its output.
fn run_plugin_hook(user: &TestUser, event: &str, payload: &str) -> String {
    let hooks: Value = serde_json::from_str(include_str!("../../hooks/hooks.json")).unwrap();
    let command = hooks["hooks"][event][0]["hooks"][0]["command"].as_str().unwrap();
    user.run_program("sh", &["-c", command], payload.as_bytes()).trimmed_stdout()
}

fn assert_hooks_enforce(user: &TestUser) {
    assert!(run_plugin_hook(user, "PreToolUse", BYPASS_EVENT).contains("\"deny\""));
    user.git("push origin HEAD").assert_exit_code(1).assert_contains("is not cleared");
}

fn create_unreviewed_work() -> TestUser {
    let alice = TestUser::with_default_policy();
    alice.create_branch("topic").write_file("work.txt", "").commit_all("Work");
    alice
}

#[test]
fn hooks_survive_a_move_of_the_project_with_its_virtual_environment() {
    let alice = install_executable(&create_unreviewed_work(), ".venv/bin/git-harmonia");
    alice.write_file(".venv/pyvenv.cfg", "").sh(".venv/bin/git-harmonia init").assert_ok();
    let moved = alice.dir.with_file_name("moved project");
    fs::rename(&alice.dir, &moved).unwrap();
    let alice = TestUser { dir: moved, ..alice };
    assert_hooks_enforce(&alice);

    let environment_file = alice.home.join("environment.sh");
    let payload = r#"{"hook_event_name": "SessionStart", "source": "startup"}"#;
    run_plugin_hook(&alice.with_env("CLAUDE_ENV_FILE", &environment_file), "SessionStart", payload);
    alice.sh(". ~/environment.sh && git harmonia -V").assert_ok();
}

#[test]
fn hooks_follow_an_environment_outside_the_project_once_it_has_run() {
    let alice = install_executable(&create_unreviewed_work(), "../old/bin/git-harmonia");
    alice.write_file("../old/pyvenv.cfg", "").sh("../old/bin/git-harmonia init").assert_ok();
    alice.sh("mv ../old ../new").assert_ok();
    alice.git("push origin HEAD").assert_exit_code(1).assert_contains("cannot check this push");
    alice.sh("../new/bin/git-harmonia -V").assert_ok();
    assert_hooks_enforce(&alice);
}

#[test]
fn hooks_follow_a_pnpm_upgrade_and_skip_the_launcher() {
    let format_modules =
        |version| format!("node_modules/.pnpm/git-harmonia@{version}/node_modules");
    let path = format!("{}/git-harmonia-linux-x64/bin/git-harmonia", format_modules(1));
    let alice = install_executable(&create_unreviewed_work(), &path);
    alice.write_file(&format!("{}/git-harmonia/package.json", format_modules(1)), "{}");
    let link = |version| {
        format!("ln -sfn ../{}/git-harmonia node_modules/git-harmonia", format_modules(version))
    };
    alice.sh(&format!("{} && {path} init", link(1))).assert_ok();
    alice
        .sh(&format!(
            "mv node_modules/.pnpm/git-harmonia@1 node_modules/.pnpm/git-harmonia@2 && {}",
            link(2)
        ))
        .assert_ok();
    alice.write_script("node_modules/.bin/git-harmonia", "echo launcher");
    let path = alice.sh("echo \"$PWD/node_modules/.bin:$PATH\"").trimmed_stdout();
    assert_hooks_enforce(&alice.with_env("PATH", path));
}
