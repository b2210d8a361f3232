//! Provokes errors, runs each hint as it is printed, and checks that the error is gone.

use std::path::Path;

use crate::remotes::{REQUIRE_SIGNATURES, SSH_SIGNING_SETUP};
use crate::sandbox::{BINARY, CommandOutput, SCOPE, TestUser};

/// Runs the commands in the first hint of `output`, up to the first alternative or condition.
#[track_caller]
pub fn run_hint(user: &TestUser, output: &CommandOutput) {
    let text = output.combined_output();
    let hint = text.lines().find_map(|line| line.trim_start().strip_prefix("hint: "));
    let hint = hint.unwrap_or_else(|| panic!("no hint in:\n{text}"));
    let spans: Vec<_> = hint.split('`').collect();
    let mut commands = Vec::new();
    for [prose, command] in spans.as_chunks().0 {
        if !commands.is_empty() && !prose.contains("then") {
            break;
        }
        commands.push(command.replace("TITLE", "title"));
    }
    assert!(!commands.is_empty(), "no command in the hint: {hint}");
    let result = user.run_in_pty(&commands.join(" && "), "y\n");
    assert_eq!(result.exit_code, 0, "hint: {hint}\n{}", result.stdout);
}

/// Shell functions for the scripts below.
const PRELUDE: &str = r#"h() { git harmonia "$@"; }
review() { h start --quick work && echo >> work.txt && h check && h verdict pass -m fine && git add -A && git commit -m Work; }
split() { h start feature && h put scope < ~/scope && h ticket add one > ~/id; }
finish() { (cd "$(h ticket open "$(cat ~/id)")" && echo > one.txt && h check && h verdict pass -m fine && git add -A && git commit -m One); }
server() { cp ~/"$1" ../remote.git/hooks/pre-receive; }
"#;

/// Runs the script `fault`, then asserts that `command` fails, and succeeds after its hint.
/// `directory` is where both run, relative to the clone.
fn assert_hint_repairs(fault: &str, directory: &str, command: &str, expected_message: &str) {
    let alice = TestUser::with_default_policy();
    alice.write_file("../home-alice/scope", SCOPE);
    alice.write_script("../home-alice/signatures", REQUIRE_SIGNATURES);
    alice.write_script("../home-alice/branches", "! grep -v ' refs/heads/'");
    let alice = alice.with_env("SSH_SIGNING_SETUP", SSH_SIGNING_SETUP);
    alice.sh(&format!("{PRELUDE}{fault}")).assert_ok();
    let in_parent = alice.in_directory(alice.temp_dir.path());
    let user = alice.in_directory(in_parent.sh(&format!("cd {directory} && pwd")).trimmed_stdout());
    let script = format!("{PRELUDE}{command}");
    let failure = user.sh(&script).assert_contains(expected_message);
    assert_ne!(failure.exit_code, 0, "{}", failure.combined_output());
    run_hint(&user, &failure);
    user.sh(&script).assert_ok();
}

/// Defines a test for each row of `name: fault, directory, command => expected message`.
macro_rules! hint_tests {
    ($($name:ident: $fault:expr, $directory:expr, $command:expr => $message:expr;)*) => {
        $(#[test]
        fn $name() {
            assert_hint_repairs($fault, $directory, $command, $message);
        })*
    };
}

hint_tests! {
    uninitialised_clone: "h uninstall", "alice", "h sync --ref-prefix state" => "not set up";
    missing_hook: "rm .git/hooks/pre-push", "alice", "h doctor" => "no hook";
    disabled_hooks: "git config core.hooksPath /dev/null", "alice", "h init" => "enforcement is off";
    missing_trunk_setting: "review && git config --unset harmonia.trunk", "alice", "git push" => "harmonia.trunk";
    missing_trunk_ref: "git update-ref -d refs/remotes/origin/main", "alice", "h check" => "is gone";
    renamed_remote: "git remote rename origin github", "alice", "h check" => "on no remote";
    replaced_remote: "git remote remove origin && git remote add hub ../remote.git", "alice", "h check" => "on no remote";
    missing_refspecs: "git config --unset-all remote.origin.fetch harmonia", "alice", "h doctor" => "does not fetch";
    moved_remote: "mv ../remote.git ../new.git && git remote set-url origin ../new.git", "alice", "h doctor" => "approved";
    handover_to_changed_url: "h start --quick work > ~/id && git remote set-url origin ../remote.git", "alice", "h sync --task $(cat ~/id)" => "nowhere";
    branch_only_server: "server branches && review && git push", "alice", "h sync" => "declined";
    signature_requirement: "eval \"$SSH_SIGNING_SETUP\" && review && git push --no-verify && server signatures", "alice", "h sync" => "GH013: Commits must have verified signatures.";
    moved_repository: "split && finish && mv ../alice \"../alice's copy\"", "alice*/.claude/worktrees/*", "h status" => "was moved";
    moved_repository_in_doctor: "git worktree add ../side && mv ../alice ../moved", "moved", "h doctor" => "former location";
    config_lock: "h uninstall && touch .git/config.lock", "alice", "h init" => "config";
    head_lock: "h start feature && h put scope < ~/scope && touch .git/HEAD.lock", "alice", "h ticket add one" => "HEAD.lock";
    index_lock: "split && finish && touch .git/index.lock", "alice", "h ticket merge $(cat ~/id)" => "index.lock";
    ticket_branch_lock: "split && mkdir .git/refs/heads/ticket && touch .git/refs/heads/ticket/$(cat ~/id).lock", "alice", "h ticket open $(cat ~/id)" => ".lock";
    packed_refs_lock: "split && finish && touch .git/packed-refs.lock", "alice", "h ticket merge $(cat ~/id)" => "packed-refs.lock";
    fetched_ref_lock: "review && git push && git update-ref -d refs/harmonia/remotes/origin/notes && touch .git/refs/harmonia/remotes/origin/notes.lock", "alice", "h sync" => "notes.lock";
    corrupt_record_ref: "h start --quick work && : > .git/refs/harmonia/local/v1/tasks", "alice", "h tasks" => "error";
    corrupt_key: "echo damaged > ~/.harmonia/key", "alice", "h key" => "read the key";
    untrusted_commands: "h start --quick work && echo 'test: exit 0' > .harmonia/project.yaml && rm -r ~/.harmonia/consent", "alice", "h check" => "nobody has trusted";
    no_current_task: "true", "alice", "h put scope < ~/scope" => "no current task";
    missing_receipt: "h start --quick work && echo > work.txt", "alice", "h verdict pass -m fine" => "cannot pass";
    trunk_ahead: "git clone ../remote.git ../other && git -C ../other commit --allow-empty -m Other && git -C ../other push", "alice", "git push --force" => "lacks";
    ticket_dependency: "split && finish && h ticket add two --after $(cat ~/id) > ~/second", "alice", "h ticket open $(cat ~/second)" => "waits for";
    unmerged_ticket: "split && finish", "alice", "! h promote 2>&1 | grep -A1 'not merged'" => "not merged";
    decision_without_terminal: "git switch -c topic && echo > work.txt && git add -A && git commit -m Work && git switch main", "alice", "git push origin topic > /dev/null 2>&1 || h waive --rev topic -m 'is urgent'" => "no terminal";
}

#[test]
fn hint_for_a_missing_artifact_writes_to_the_named_task() {
    let alice = TestUser::with_default_policy();
    let show_command = format!("show design --task {}", alice.start_quick_task("first"));
    alice.start_quick_task("second");
    let output = alice.run(&show_command).assert_exit_code(1).combined_output();
    let command = output.split('`').find(|span| span.starts_with("git harmonia put")).unwrap();
    alice.sh(&format!("echo text | {command}")).assert_ok();
    alice.run(&show_command).assert_ok();
}

/// Appends the code of each Rust file below `directory` to `sources`, without
/// comments and unit tests.
fn collect_sources(directory: &Path, sources: &mut Vec<String>) {
    for path in std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        if path.file_stem().unwrap().to_string_lossy().ends_with("tests") {
            continue;
        } else if path.is_dir() {
            collect_sources(&path, sources);
        } else {
            let source = std::fs::read_to_string(path).unwrap();
            let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let lines = code.lines().map(str::trim_start).filter(|line| !line.starts_with("//"));
            sources.push(lines.collect::<Vec<_>>().join("\n").replace("\\\n", ""));
        }
    }
}

#[test]
fn every_command_quoted_in_a_message_parses() {
    let mut sources = Vec::new();
    collect_sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &mut sources);
    let command_pattern =
        regex::Regex::new(r"(run )?`[^`\n]*?git harmonia ([a-z][^`&\n]*)[`&]").unwrap();
    let placeholder_pattern = regex::Regex::new(r" \{\w*\}|\b[A-Z]{2,}\b").unwrap();
    let suffix_pattern = regex::Regex::new(r"(\w)\{\w*\}").unwrap();
    let captures = sources.iter().flat_map(|source| command_pattern.captures_iter(source));
    let commands: std::collections::BTreeSet<_> =
        captures.map(|capture| (capture[2].to_owned(), capture.get(1).is_some())).collect();
    assert!(commands.len() > 50, "{commands:?}");
    let (alice, mut failures) = (TestUser::without_repo(), Vec::new());
    for (command, is_instruction) in commands {
        let line = suffix_pattern.replace_all(&command, "$1");
        // The arguments are parsed before `-C` fails, so no command runs.
        let mut args = vec!["-C", "missing"];
        args.extend(line.split_whitespace());
        let stderr = alice.run_program(BINARY, &args, b"").stderr;
        let is_placeholder_error = placeholder_pattern.is_match(&line)
            && (stderr.contains("invalid value") || stderr.contains("subcommand '{"))
            || stderr.contains("argument '--{");
        let is_mention = !is_instruction
            && (stderr.contains("required arguments")
                || stderr.contains("<COMMAND>") && !stderr.contains("error:"));
        let is_help = line.starts_with("help") && stderr.is_empty();
        if !(stderr.contains("cannot change to") || is_help || is_placeholder_error || is_mention) {
            failures.push(format!("{command}: {stderr}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
