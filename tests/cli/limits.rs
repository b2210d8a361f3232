//! Tests for oversized inputs, closed pipes and unwritable file systems.

use std::fs::File;

use crate::sandbox::{CommandOutput, SCOPE, TestUser};

/// Runs the shell command `line` with its address space limited to 1 GB.
fn run_with_memory_limit(user: &TestUser, line: &str) -> CommandOutput {
    // macOS cannot limit the address space.
    user.sh(&format!("ulimit -v 1000000 2>/dev/null; {line}"))
}

fn setup_reviewed_commit() -> TestUser {
    let alice = TestUser::with_default_policy();
    alice.start_quick_task("work");
    alice.run_with_stdin("put scope", SCOPE).assert_ok();
    alice.write_file("work.txt", "one\n").pass_review().commit_all("Work");
    alice
}

#[test]
fn unbounded_stdin_is_rejected_at_size_limit() {
    let alice = setup_reviewed_commit();
    let before = alice.list_refs();
    for (command, exit_code, limit) in [
        ("put design", 1, "1 MiB"),
        ("verdict fail -m -", 1, "64 KiB"),
        ("remember --tier project --title T", 1, "128 KiB"),
        ("hook claude", 2, "64 MiB"),
    ] {
        let output = run_with_memory_limit(&alice, &format!("yes | git harmonia {command}"));
        output.assert_exit_code(exit_code).assert_contains(&format!("over the limit of {limit}"));
    }
    assert_eq!(alice.list_refs(), before);
}

#[test]
fn oversized_file_is_rejected_without_being_read() {
    let alice = setup_reviewed_commit();
    let create_sparse_file =
        |path: &str, size| File::create(alice.dir.join(path)).unwrap().set_len(size);
    create_sparse_file(".harmonia/project.yaml", 2 << 30).unwrap();
    run_with_memory_limit(&alice, "git harmonia trust --json")
        .assert_exit_code(3)
        .assert_contains("over the limit of 256 KiB");

    alice.git("restore .").assert_ok();
    create_sparse_file(".harmonia/signers", 65 << 20).unwrap();
    alice.commit_all("Inflate").git("push --no-verify").assert_ok();
    run_with_memory_limit(&alice, "git harmonia status")
        .assert_exit_code(3)
        .assert_contains("signers is over the limit of 64 MiB");
}

#[test]
fn deep_nesting_does_not_overflow_stack() {
    let alice = setup_reviewed_commit();
    run_with_memory_limit(
        alice.write_file("../deep", "[".repeat(1 << 20)),
        "git harmonia hook claude <../deep",
    )
    .assert_ok();
    alice
        .run_with_stdin("put scope", format!("{SCOPE}\n## Notes\n{}a\n", "> - ".repeat(50_000)))
        .assert_ok();
    alice.write_file(".harmonia/project.yaml", format!("protect: {}", "[".repeat(100_000)));
    run_with_memory_limit(&alice, "git harmonia status")
        .assert_exit_code(3)
        .assert_contains("project.yaml");
}

#[test]
fn gate_output_may_exceed_available_memory() {
    let alice =
        TestUser::with_policy("test: head -c 1200000000 /dev/zero; echo last words; false\n");
    alice.write_file("work.txt", "");
    run_with_memory_limit(&alice, "git harmonia check 2>&1 | tail -c 2000")
        .assert_ok()
        .assert_contains("last words");
    assert_eq!(alice.get_claim("test")["state"], "failed");
}

#[test]
fn closed_stdout_pipe_keeps_exit_code_and_stderr() {
    let alice = setup_reviewed_commit();
    alice.write_file("work.txt", "two\n").commit_all("Unreviewed");
    for line in ["status", "diff", "show scope", "log", "report", "verify", "--help"] {
        let expected = alice.run(line);
        let mut command = alice.build_command("git-harmonia");
        let actual = command.args(line.split(' ')).stdout(std::io::pipe().unwrap().1).output();
        let actual = actual.unwrap();
        assert_eq!(actual.status.code(), Some(expected.exit_code), "{line}");
        assert_eq!(String::from_utf8(actual.stderr).unwrap(), expected.stderr, "{line}");
    }
}

/// Asserts that reads succeed, writes fail with `cause`, and no ref changes, after `setup_script`
/// makes the repository unwritable in a private mount namespace.
fn assert_writes_fail_without_data_loss(setup_script: &str, cause: &str) {
    let alice = setup_reviewed_commit();
    let before = alice.list_refs();
    let script = format!(
        "set -e; {setup_script}; cd \"$PWD\"; git harmonia verify >&2; git harmonia status >&2
        for line in 'put design' 'start more' 'verdict fail -m no' 'remember --tier project --title T'
        do echo text | git harmonia $line 2>&1 || echo \"exit $?\"; done
        git fsck --no-dangling >&2; git for-each-ref"
    );
    let output = alice.run_program("unshare", &["-rm", "sh", "-c", &script], b"").trimmed_stdout();
    assert_eq!(
        (output.matches(cause).count(), output.matches("exit 3").count()),
        (4, 4),
        "{output}"
    );
    assert!(output.ends_with(&before), "{output}");
}

#[test]
#[ignore = "needs unshare"]
fn read_only_repository_serves_reads_and_fails_writes() {
    assert_writes_fail_without_data_loss("mount --bind -o ro . .", "Read-only file system");
}

#[test]
#[ignore = "needs unshare"]
fn full_disk_serves_reads_and_fails_writes() {
    let fill_disk_script =
        "cp -a .git ../copy; mount -t tmpfs -o size=4m none .git; cp -a ../copy/. .git
        cat /dev/zero >.git/filler 2>/dev/null || true";
    assert_writes_fail_without_data_loss(fill_disk_script, "No space left on device");
}
