//! Tests `carry`, the push and `verify` for a branch with many tasks.

use std::fmt::Write;

use serde_json::{Value, json};
use ssh_key::{HashAlg, LineEnding, PrivateKey};

use crate::sandbox::TestUser;

/// Signs `statement` with `key` and returns the record line.
fn sign_record(key: &PrivateKey, mut statement: Value) -> String {
    statement["v"] = 1.into();
    statement["by"] = "alice@example.com".into();
    statement["at"] = "2020-01-01T00:00:00Z".into();
    let json = statement.to_string();
    let signature = key.sign("git-harmonia", HashAlg::Sha512, json.as_bytes()).unwrap();
    let armored = signature.to_pem(LineEnding::LF).unwrap();
    let base64: String = armored.lines().filter(|line| !line.starts_with('-')).collect();
    format!("{},\"sig\":\"{base64}\"}}", json.strip_suffix('}').unwrap())
}

fn format_commit_header(ref_name: &str) -> String {
    format!("commit {ref_name}\ncommitter A <a@example.com> 1577836800 +0000\ndata 0\n")
}

/// Returns Alice on the branch `topic`, with a commit and a reviewed task for each of `paths`.
/// Running that many tasks would take minutes, so their records are signed here.
fn setup_stack(paths: impl Iterator<Item = String>) -> TestUser {
    let alice = TestUser::with_default_policy();
    let mut stream = String::from("reset refs/heads/topic\nfrom refs/heads/main\n");
    for (index, path) in paths.enumerate() {
        stream += &format_commit_header("refs/heads/topic");
        writeln!(stream, "M 100644 inline {path}\ndata <<END\n{index}\nEND").unwrap();
    }
    alice.run_git_with_stdin("fast-import --quiet", &stream);
    alice.git("switch topic").assert_ok();

    let key_file = std::fs::read(alice.home.join(".harmonia/key")).unwrap();
    let key = PrivateKey::from_openssh(key_file).unwrap();
    let log = alice.git("log --reverse --format=%H,%T").trimmed_stdout();
    let commits = Vec::from_iter(log.lines().map(|line| line.split_once(',').unwrap()));
    let [mut notes, mut tasks] = ["notes", "v1/tasks"]
        .map(|suffix| format_commit_header(&format!("refs/harmonia/local/{suffix}")));
    for (index, [(head, base), (_, tree)]) in commits.array_windows().enumerate() {
        let task = format!("2020-01-01-task-{index:04}");
        let started = json!({"kind": "task", "task": task, "title": "Work", "lane": "quick", "base": head, "head": head, "tree": base});
        let verdict = json!({"kind": "verdict", "outcome": "pass", "task": task, "base": base, "tree": tree, "gates": {}, "receipts": [], "needs_acceptance": []});
        let [started, verdict] = [started, verdict].map(|statement| sign_record(&key, statement));
        let (directory, name) = tree.split_at(2);
        writeln!(notes, "M 100644 inline {directory}/{name}\ndata <<END\n{verdict}\nEND").unwrap();
        writeln!(tasks, "M 100644 inline 2020-01/{task}/records.jsonl\ndata <<END\n{started}\nEND")
            .unwrap();
    }
    alice.run_git_with_stdin("fast-import --quiet", &(notes + &tasks));
    alice
}

fn rebase_onto_new_trunk(user: &TestUser) {
    user.push_upstream_commit("other.txt", "");
    user.git("rebase origin/main").assert_ok();
}

#[test]
fn stack_of_70_tasks_is_carried_with_linear_merge_count() {
    let alice = setup_stack((0..70).map(|index| format!("file-{}", index % 40)));
    rebase_onto_new_trunk(&alice);
    let output = alice.with_env("HARMONIA_LOG", "debug").run("carry --json").assert_ok();
    let merge_count = output.stderr.matches("merge-tree").count();
    assert!((70..=150).contains(&merge_count), "{merge_count} merges");
    assert_eq!(output.parse_json()["carried"].as_array().unwrap().len(), 70);
    // On a busy machine, this much evidence exceeds the timeout that a push has for publishing.
    alice.push_branch().run("sync").assert_ok();
    alice.verify_in_fresh_clone("topic").assert_ok();
}

#[test]
fn unreviewed_commits_above_stack_are_reported_and_stack_is_carried() {
    let alice = setup_stack((0..3).map(|_| "counter".into()));
    rebase_onto_new_trunk(&alice);
    let script = "for n in $(seq 18); do echo $n >late; git add late; git commit -qm Late; done";
    alice.sh(script).assert_ok();
    alice
        .run("carry")
        .assert_exit_code(1)
        .assert_contains("differs from what was reviewed in late")
        .assert_contains("carried the verdict of 2020-01-01-task-0002");
    assert!(!alice.is_cleared());
    alice.run("verify HEAD~18").assert_ok();
}

#[test]
fn squash_of_260_tasks_is_cleared() {
    let alice = setup_stack((0..260).map(|_| "counter".into()));
    alice.git("reset --soft main").assert_ok();
    alice.commit_all("Squash").run("check").assert_ok();
    alice.run("verify").assert_ok();
}

#[test]
fn squash_of_260_tasks_through_old_trunk_tree_is_cleared() {
    let alice = setup_stack((0..260).map(|_| "counter".into()));
    // The trunk gains a commit with the first task's tree, and then reverts it.
    let script = "git switch main && git merge --ff-only topic~259 && git revert --no-edit HEAD \
        && git push --no-verify origin main && git switch topic && git reset --soft main";
    alice.sh(script).assert_ok();
    alice.commit_all("Squash").run("check").assert_ok();
    alice.run("verify").assert_ok();
}
