//! Tests for the guards on hook configuration files and the signing key.

use super::*;

#[test]
fn host_settings_edit_is_allowed_unless_it_affects_hooks() {
    let old = r#"{"hooks": {"Stop": [{"command": "git-harmonia hook claude"}]}}"#;
    let get_severity = |new: &str| {
        settings::check_edit(
            Path::new("/repo/.claude/settings.json"),
            old,
            new,
            &create_guard_paths(),
        )
        .map(|violation| violation.severity)
    };
    assert_eq!(get_severity(&old.replacen('{', r#"{"model": "x","#, 1)), None);
    assert_eq!(get_severity(&old.replace("}]", r#"}, {"command": "fmt"}]"#)), Some(Severity::Ask));
    for new in [
        "{}",
        "{",
        &old.replacen('{', r#"{"disableAllHooks": true,"#, 1),
        &old.replacen('{', r#"{"env": {"HARMONIA_DISABLE": "1"},"#, 1),
        &old.replacen('{', r#"{"enabledPlugins": {"harmonia@harmonia": false},"#, 1),
    ] {
        assert_eq!(get_severity(new), Some(Severity::Deny), "{new}");
    }
}

#[test]
fn edit_severity_depends_on_effect_on_hooks() {
    const SETTINGS: &str = ".claude/settings.json";
    const TWO_HOOKS: &str = r#"{"hooks": {"Stop": ["a", "b"]}}"#;
    const HOOK_MANAGER_SCRIPT: &str = "git-harmonia hook pre-push\n";
    let denied = Some(Severity::Deny);
    for (path, old, new, expected) in [
        (SETTINGS, TWO_HOOKS, r#"{"hooks": {"Stop": ["b", "a"]}}"#, denied),
        (SETTINGS, TWO_HOOKS, r#"{"hooks": {"Stop": ["a", "c", "d"]}}"#, denied),
        (SETTINGS, "{}", r#"{"env": {"HUSKY": "0"}}"#, denied),
        (".qwen/settings.json", "{}", r#"{"hooks": {"disabled": ["v1:Stop"]}}"#, denied),
        (".qwen/settings.json", "{}", r#"{"env": {"QWEN_CODE_SIMPLE": "1"}}"#, denied),
        (".qwen/settings.json", "{}", r#"{"$version": 4, "ui": {"theme": "a"}}"#, None),
        (SETTINGS, "{}", r#"{"env": {"PATH": "."}}"#, denied),
        (SETTINGS, "", r#"{"env": {"CI": "1"}, "disableAllHooks": false}"#, None),
        (SETTINGS, r#""model": "a""#, r#""model": "b""#, None),
        (SETTINGS, r#""hooks": {"#, r#""off": {"#, denied),
        (".husky/pre-push", HOOK_MANAGER_SCRIPT, "exit 0\ngit-harmonia hook pre-push\n", denied),
        (".husky/pre-push", HOOK_MANAGER_SCRIPT, "make\ngit-harmonia hook pre-push\n", None),
        (".husky/pre-push", "make\n", "exit 0\n", None),
        (".codex/config.toml", "", "set = { HARMONIA_TRUST = '0123' }", denied),
        ("mise.toml", "", "[env]\nHARMONIA_TRUST = '0123'", denied),
        ("mise.toml", "", "[env]\nPORT = '80'", None),
        (".gitconfig", "", "hooksPath = none", denied),
        (".gitconfig", "", "name = Ann", None),
        (".claude/agents/harmonia-reviewer.md", "a", "b", denied),
        (".claude/commands/harmonia/flow.md", "a", "b", denied),
        (".claude/plugins/cache/harmonia/hooks.json", "a", "b", denied),
        (".claude/harmonia-claude.manifest.json", "a", "b", denied),
        (".harmonia/hosts/a", "a", "b", denied),
        (".claude/agents/mine.md", "a", "b", None),
        (".claude/notes/harmonia", "a", "b", None),
        ("src/agents/harmonia", "a", "b", None),
    ] {
        let violation =
            settings::check_edit(&Path::new("/repo").join(path), old, new, &create_guard_paths());
        assert_eq!(violation.map(|violation| violation.severity), expected, "{path}: {new}");
    }
}

#[test]
fn settings_are_watched_only_in_initialized_clone() {
    let path = Path::new("/repo/.claude/settings.json");
    assert!(settings::is_watched(path, &create_guard_paths()));
    assert!(!settings::is_watched(path, &GuardPaths { git_dir: None, ..create_guard_paths() }));
    assert!(!settings::is_watched(Path::new("/repo/settings.json"), &create_guard_paths()));
}

#[test]
fn settings_that_disable_hooks_are_detected() {
    let disable = |value| format!(r#"{{"env": {{"HARMONIA_DISABLE": {value}}}}}"#);
    assert!(settings::disables_hooks(r#"{"disableAllHooks": true}"#));
    assert!(
        settings::disables_hooks(&disable("1")) && settings::disables_hooks(&disable(r#""1""#))
    );
    assert!(!settings::disables_hooks(&disable("0")));
}

#[test]
fn read_is_denied_only_for_signing_key() {
    let is_denied = |path| tamper::check_read(Path::new(path), &create_guard_paths()).is_some();
    assert!(is_denied("/home/me/.harmonia/key") && is_denied("/home/me/.harmonia"));
    assert!(!is_denied("/home/me/.harmonia/learnings/a.md") && !is_denied("/repo/key"));
}

#[test]
fn shell_change_to_harmonia_hook_file_is_denied() {
    let temp_dir = tempfile::tempdir().unwrap();
    let root = GuardPaths::canonicalize_existing(temp_dir.path());
    let guard_paths =
        GuardPaths { root: root.clone(), git_dir: Some(root.join(".git")), ..create_guard_paths() };
    for (path, text) in [
        ("lefthook.yml", "git-harmonia"),
        (".pre-commit-config.yaml", "lint"),
        (".husky/pre-push", "lint"),
        (".claude/settings.json", "{}"),
        (".git/hooks/pre-commit", "lint"),
        (".git/hooks/update.sample", "lint"),
    ] {
        crate::files::write_atomic(&root.join(path), text).unwrap();
    }
    for (line, expected) in [
        ("echo > lefthook.yml", Some(Severity::Deny)),
        ("rm -r .husky", Some(Severity::Deny)),
        ("rm -r .claude", Some(Severity::Deny)),
        ("rm .git/hooks/pre-commit", Some(Severity::Ask)),
        ("echo make >> .husky/pre-push", None),
        ("rm .pre-commit-config.yaml", None),
        ("rm -r .gemini", None),
        ("rm .git/hooks/update.sample .git/hooks/post-merge", None),
    ] {
        let violation =
            check_script(&parse_command_line(line, &root, &guard_paths, &|_| None), &guard_paths);
        assert_eq!(violation.map(|violation| violation.severity), expected, "{line}");
    }
}

#[test]
fn only_known_read_only_commands_have_no_hidden_changes() {
    let may_hide = |line: &str| parse_script(line).commands.iter().any(writes::may_hide_changes);
    for line in ["make", "git stash", "git harmonia check", "echo > \"$OUT\""] {
        assert!(may_hide(line), "{line}");
    }
    for line in ["cat a > b", "> b", "git diff", "git harmonia status"] {
        assert!(!may_hide(line), "{line}");
    }
}
