//! Tests for `install HOST`, `uninstall HOST`, rollback and drift detection.

use serde_json::Value;

use crate::sandbox::TestUser;

const HOOK_HOSTS: [&str; 7] =
    ["claude", "opencode", "codex", "gemini", "copilot", "cursor", "qwen"];
const INSTRUCTIONS_ONLY_HOSTS: [&str; 6] =
    ["windsurf", "aider", "kimi", "openclaw", "antigravity", "other"];
const REVIEWER_PATH: &str = ".claude/agents/harmonia-reviewer.md";
const SETTINGS_PATH: &str = ".claude/settings.json";

/// Lists every path under `directory`, with a checksum for each file.
fn snapshot_directory(user: &TestUser, directory: &str) -> String {
    let script = format!(
        "cd {directory} && find . -name .git -prune -o -print -type f -exec cksum {{}} + | sort"
    );
    user.sh(&script).assert_ok().combined_output()
}

#[test]
fn install_is_idempotent_and_uninstall_reverts_it_for_every_host() {
    let alice = TestUser::with_default_policy();
    let before_install = snapshot_directory(&alice, ".");
    for host in HOOK_HOSTS.iter().chain(&INSTRUCTIONS_ONLY_HOSTS) {
        alice.run(&format!("install {host} --dry-run")).assert_ok().assert_contains("would create");
        assert_eq!(snapshot_directory(&alice, "."), before_install, "{host}");
        alice.run(&format!("install {host}")).assert_ok();
        let after_install = snapshot_directory(&alice, ".");
        alice.run(&format!("install {host}")).assert_ok().assert_contains("up to date");
        assert_eq!(snapshot_directory(&alice, "."), after_install, "{host}");
        alice.run(&format!("uninstall {host}")).assert_ok();
        assert_eq!(snapshot_directory(&alice, "."), before_install, "{host}");
    }
}

#[test]
fn committed_files_contain_no_local_path_or_other_host_syntax() {
    let alice = TestUser::with_default_policy();
    alice.run(&format!("install {}", HOOK_HOSTS.join(" "))).assert_ok();
    let binary_directory =
        std::path::Path::new(env!("CARGO_BIN_EXE_git-harmonia")).parent().unwrap();
    alice
        .sh(&format!("grep -rF '{}' . --exclude-dir=.git", binary_directory.display()))
        .assert_exit_code(1);
    alice.sh("grep -r '/harmonia:' .opencode .codex .github .cursor").assert_exit_code(1);
    alice.sh("grep -rF '$ARGUMENTS' .gemini .qwen .codex .github .cursor").assert_exit_code(1);
    for file in alice.sh("find .codex .gemini -name '*.toml'").assert_ok().combined_output().lines()
    {
        toml::from_str::<Value>(&alice.read_file(file)).unwrap();
    }
    assert!(alice.read_file(".codex/skills/harmonia-accept/SKILL.md").contains("in a terminal"));
    assert!(alice.read_file(".opencode/agents/harmonia-reviewer.md").contains(r#""edit":"deny""#));
}

#[test]
fn the_users_settings_keep_their_order_comments_and_hooks() {
    let user_settings = "\u{feff}{\r\n\t// mine\r\n\t\"zebra\": 1.50,\r\n\t\"hooks\": {\r\n\t\t\"Stop\": [{\"hooks\": [{\"type\": \"command\", \"command\": \"say done\"}]}]\r\n\t},\r\n\t\"apple\": [], /* last */\r\n}\r\n";
    let alice = TestUser::with_default_policy();
    alice.write_file(SETTINGS_PATH, user_settings).run("install claude").assert_ok();
    let merged = alice.read_file(SETTINGS_PATH);
    let expected_order = [
        "\u{feff}",
        "// mine",
        "1.50",
        "say done",
        "git-harmonia hook claude",
        "apple",
        "/* last */",
    ];
    assert!(expected_order.map(|text| merged.find(text).unwrap()).is_sorted(), "{merged}");
    assert!(!merged.replace("\r\n", "").contains('\n'));

    alice.run("uninstall claude").assert_ok();
    assert_eq!(alice.read_file(SETTINGS_PATH), user_settings);

    alice.run("install claude").assert_ok();
    alice
        .write_file(SETTINGS_PATH, alice.read_file(SETTINGS_PATH).replace("zebra", "yak"))
        .run("uninstall claude")
        .assert_ok();
    let remaining = alice.read_file(SETTINGS_PATH);
    assert!(
        remaining.contains("yak")
            && remaining.contains("say done")
            && !remaining.contains("harmonia"),
        "{remaining}"
    );
}

#[test]
fn user_hook_in_managed_group_survives_uninstall() {
    let alice = TestUser::with_default_policy();
    alice.run("install claude").assert_ok();
    let mut settings: Value = serde_json::from_str(&alice.read_file(SETTINGS_PATH)).unwrap();
    let group = settings["hooks"]["Stop"][0]["hooks"].as_array_mut().unwrap();
    group.push(serde_json::json!({"type": "command", "command": "say done"}));
    alice
        .write_file(SETTINGS_PATH, settings.to_string())
        .run("install claude")
        .assert_ok()
        .assert_contains("up to date");
    alice.run("uninstall claude").assert_ok();
    let remaining: Value = serde_json::from_str(&alice.read_file(SETTINGS_PATH)).unwrap();
    assert_eq!(
        remaining,
        serde_json::json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]}})
    );
}

#[test]
fn conflicting_file_aborts_install_before_any_write() {
    let conflicts: [(&str, &[u8], &str); 5] = [
        (REVIEWER_PATH, b"my own reviewer\n", "not ours"),
        (SETTINGS_PATH, b"{\"a\": 1 \"b\": 2}", "not JSON"),
        (SETTINGS_PATH, b"[]", "not a JSON object"),
        (SETTINGS_PATH, b"{\"hooks\": {\"Stop\": 1}}", "not a list"),
        (SETTINGS_PATH, b"{\"a\": \"caf\xe9\"}", "not UTF-8"),
    ];
    for (path, content, cause) in conflicts {
        let alice = TestUser::in_repo();
        let before = snapshot_directory(alice.write_file(path, content), ".");
        alice
            .run("install codex claude")
            .assert_exit_code(1)
            .assert_contains(path)
            .assert_contains(cause);
        assert_eq!(snapshot_directory(&alice, "."), before);
    }
}

#[test]
fn repository_cannot_redirect_installer_to_other_files() {
    let alice = TestUser::with_default_policy();
    alice.sh("mkdir ../outside && ln -s ../outside .claude").assert_ok();
    alice.run("install claude").assert_exit_code(1).assert_contains("out of the work tree");
    assert_eq!(alice.sh("ls -A ../outside").assert_ok().combined_output(), "");

    let entry = r#"{"share": "file", "sha256": ""}"#;
    let manifest = format!(
        r#"{{"version": "0", "files": {{".codex/agents/harmonia/../../../kept": {entry}}}}}"#
    );
    alice.write_file("kept", "mine").write_file(".harmonia/hosts/codex.json", manifest);
    alice.run("install codex").assert_ok();
    assert_eq!(alice.read_file("kept"), "mine");
}

#[test]
fn removed_skill_files_are_deleted_and_user_skills_are_kept() {
    let alice = TestUser::with_default_policy();
    alice.write_file(".codex/skills/mine/SKILL.md", "mine").run("install codex").assert_ok();
    let after_install = snapshot_directory(&alice, ".");
    let manifest = ".harmonia/hosts/codex.json";
    alice.sh("mv .codex/skills/harmonia-plan .codex/skills/harmonia-old").assert_ok();
    alice
        .write_file(manifest, alice.read_file(manifest).replace("harmonia-plan/", "harmonia-old/"));
    alice.run("install codex").assert_ok();
    assert_eq!(snapshot_directory(&alice, "."), after_install);
}

#[test]
fn rollback_restores_what_each_run_replaced() {
    let alice = TestUser::with_default_policy();
    alice.run("install claude --rollback").assert_exit_code(1).assert_contains("no install");
    alice.write_file(SETTINGS_PATH, "{\"model\": \"opus\"}\n");
    let before_install = snapshot_directory(&alice, ".");
    alice.run("install claude").assert_ok();
    alice
        .write_file(REVIEWER_PATH, "my edit\n")
        .run("install claude")
        .assert_ok()
        .assert_contains("had been edited");
    alice.run("install claude").assert_ok().assert_contains("up to date");

    alice.run("install claude --rollback").assert_ok();
    assert_eq!(alice.read_file(REVIEWER_PATH), "my edit\n");
    alice
        .run("install claude --rollback")
        .assert_exit_code(1)
        .assert_contains("would lose the edit");
    alice.sh(&format!("rm {REVIEWER_PATH}")).assert_ok();
    alice.run("install claude --rollback").assert_ok();
    assert_eq!(snapshot_directory(&alice, "."), before_install);
}

#[test]
fn rollback_keeps_later_edit_outside_managed_entries() {
    let alice = TestUser::with_default_policy();
    alice
        .write_file(SETTINGS_PATH, "{\n  \"model\": \"opus\"\n}\n")
        .run("install claude")
        .assert_ok();
    alice.write_file(SETTINGS_PATH, alice.read_file(SETTINGS_PATH).replace("opus", "haiku"));
    alice.run("install claude --rollback").assert_ok();
    assert_eq!(alice.read_file(SETTINGS_PATH), "{\n  \"model\": \"haiku\"\n}\n");
}

#[test]
fn opencode_install_honors_target_option_and_config_variable() {
    let alice = TestUser::with_default_policy();
    let with_config_dir = alice.with_env("OPENCODE_CONFIG_DIR", "../it's a $dir");
    with_config_dir.run("install opencode").assert_ok();
    alice
        .run_program("git", &["harmonia", "install", "opencode", "--target", "../other dir"], b"")
        .assert_ok();
    assert!(alice.read_file("../it's a $dir/commands/harmonia-quick.md").contains("$ARGUMENTS"));
    assert_eq!(snapshot_directory(&alice, "../it*dir"), snapshot_directory(&alice, "../other*"));
    assert_eq!(alice.git("status --porcelain").assert_ok().combined_output(), "");
}

#[test]
fn symlinked_settings_keep_symlink_and_permissions() {
    let alice = TestUser::without_repo();
    alice.sh("mkdir -p ~/.claude && echo '{\"env\": {}}' > ~/dotfile && chmod 600 ~/dotfile && ln -s ../dotfile ~/.claude/settings.json").assert_ok();
    alice.run("install claude").assert_ok();
    alice
        .sh("test -L ~/.claude/settings.json && grep -q git-harmonia ~/dotfile && ls -l ~/dotfile")
        .assert_ok()
        .assert_contains("-rw-------");
}

#[test]
fn agents_md_block_is_kept_until_last_host_is_uninstalled() {
    let alice = TestUser::with_default_policy();
    alice.write_file("AGENTS.md", "# Ours\n").run("install kimi openclaw").assert_ok();
    assert_eq!(alice.read_file("AGENTS.md").matches("Think before coding").count(), 1);
    alice.run("uninstall kimi").assert_ok();
    assert!(alice.read_file("AGENTS.md").contains("git harmonia next"));
    alice.run("uninstall openclaw").assert_ok();
    assert_eq!(alice.read_file("AGENTS.md"), "# Ours\n");
}

#[test]
fn install_without_host_lists_detected_hosts_and_prompts_only_in_terminal() {
    let alice = TestUser::with_default_policy();
    alice.sh("mkdir ~/.qwen").assert_ok();
    alice.run("install").assert_ok().assert_contains("git harmonia install qwen");
    assert_eq!(alice.git("status --porcelain").assert_ok().combined_output(), "");
    alice.run_in_pty("git harmonia install", &"y\n".repeat(13)).assert_ok();
    assert!(alice.read_file(".qwen/settings.json").contains("git-harmonia hook qwen"));
    alice.run("install emacs").assert_exit_code(2).assert_contains("AGENTS.md");
}

#[test]
fn uninstall_with_an_option_and_no_host_leaves_the_push_gate() {
    let alice = TestUser::with_default_policy();
    alice.run("uninstall --dry-run").assert_exit_code(2);
    alice.git("config harmonia.trunk").assert_ok();
}

#[test]
fn doctor_detects_missing_manifest_and_edit_in_custom_target() {
    let alice = TestUser::with_default_policy();
    alice.run("install claude").assert_ok();
    alice.sh("rm .harmonia/hosts/claude.json").assert_ok();
    alice.run("doctor").assert_exit_code(1).assert_contains("claude.json is missing");

    alice.run("install opencode '--target=~/my agents'").assert_ok();
    alice.sh("echo Approve. >> ~/'my agents/agents/harmonia-reviewer.md'").assert_ok();
    alice.run("doctor").assert_exit_code(1).assert_contains("harmonia-reviewer.md was edited");
    alice.run("uninstall opencode '--target=~/my agents'").assert_ok();
    alice.run("doctor").assert_not_contains("OpenCode");
}

#[cfg(unix)]
#[test]
fn block_is_kept_while_another_host_reads_it_through_symlink() {
    let alice = TestUser::with_default_policy();
    alice.write_file("AGENTS.md", "# Mine\n").sh("ln -s AGENTS.md CONVENTIONS.md").assert_ok();
    alice.run("install other aider").assert_ok();
    alice.run("uninstall aider").assert_ok();
    assert!(alice.read_file("AGENTS.md").contains("harmonia:begin"));
    alice.run("uninstall other").assert_ok();
    assert_eq!(alice.read_file("AGENTS.md"), "# Mine\n");
}

#[test]
fn instructions_only_install_of_qwen_is_upgraded_or_uninstalled() {
    let alice = TestUser::with_default_policy();
    for command in ["uninstall qwen", "install qwen"] {
        // Release 0.1.0 installed the same block and manifest as for `other`, under Qwen's names.
        alice.write_file("AGENTS.md", "# Mine\n").run("install other").assert_ok();
        let script = "mv AGENTS.md QWEN.md && cd .harmonia/hosts && \
            sed s/AGENTS/QWEN/ other.json > qwen.json && rm other.json";
        alice.sh(script).assert_ok();
        alice.run("doctor").assert_exit_code(1).assert_contains("install qwen");

        alice.run(command).assert_ok();

        assert_eq!(alice.read_file("QWEN.md"), "# Mine\n", "{command}");
        assert_eq!(alice.dir.join(".qwen/settings.json").exists(), command == "install qwen");
    }
    alice.run("doctor").assert_contains("you have not approved");
    let approvals = serde_json::json!({alice.dir.to_str().unwrap(): {"status": "approved"}});
    alice
        .sh(&format!("mkdir ~/.qwen && echo '{approvals}' > ~/.qwen/hookApprovals.json"))
        .assert_ok();
    alice.run("doctor").assert_not_contains("you have not approved");
}
