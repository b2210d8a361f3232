//! Tests for `why`, `log`, `report`, `recall` and the briefs, after a forge merged a branch.

use serde_json::{Value, json};

use crate::sandbox::{POLICY, TestUser};

const SCOPE: &str = "## Goal\nSurvive a flaky network.\n## Success Criteria\n- run: true\n## Boundary\n- src/**\n- tests/**\n";
const DESIGN: &str =
    "## Decisions\n- Use exponential backoff.\n## Rejected alternatives\n- A fixed delay.\n";
const SQUASH: &str = "git merge --squash origin/topic && git commit -m Squash";
const REBASE: &str = "git cherry-pick ..origin/topic";
const MERGE: &str = "git merge --no-ff --no-edit origin/topic";

impl TestUser {
    fn append_line(&self, path: &str, line: &str) -> &Self {
        self.write_file(path, format!("{}{line}\n", self.read_file(path)))
    }

    /// Moves the trunk with `trunk_script`, merges `topic` with `merge_script`, and deletes the
    /// branch with its commits.
    fn merge_on_forge(&self, trunk_script: &str, merge_script: &str) {
        let script = format!(
            "{trunk_script} && git commit -am Trunk && {merge_script} && git push origin main :topic"
        );
        self.clone_remote("forge", "").sh(&script).assert_ok();
        self.in_remote().git("gc --prune=now").assert_ok();
    }

    /// Returns the task of each line of `path`, according to `why`.
    fn list_line_tasks(&self, path: &str) -> Vec<Value> {
        let mut tasks = vec![json!("missing"); self.read_file(path).lines().count()];
        for entry in self.run(&format!("why {path} --json")).parse_json().as_array().unwrap() {
            for range in entry["lines"].as_array().unwrap() {
                let [start, end] = [0, 1].map(|index| range[index].as_u64().unwrap() as usize);
                tasks[start - 1..end].fill(entry["task"].clone());
            }
        }
        tasks
    }

    /// Removes the patch records from the remote, as if release 0.1.0 had pushed the branch.
    fn remove_patch_records(&self) {
        let script = r#"git notes --ref harmonia list | while read -r note tree; do
            git cat-file blob $note | grep -v '"kind":"patch"' | git notes --ref harmonia add -f -F - $tree
        done"#;
        self.in_remote().sh(script).assert_ok();
    }
}

/// Creates Alice on the branch `topic`, with the lines 1 to 9 in `src/app` on the trunk.
fn create_topic_branch(policy: &str) -> TestUser {
    let alice = TestUser::with_policy(policy);
    alice.add_file_to_trunk("src/app", "1\n2\n3\n4\n5\n6\n7\n8\n9\n").create_branch("topic");
    alice
}

/// Pushes a task of two commits with a scope and a design, and a second task. Each commit appends
/// a line to `src/app`.
fn push_two_tasks(alice: &TestUser) -> [String; 2] {
    let first = alice.start_quick_task("Retry requests");
    alice.run_with_stdin("put scope", SCOPE).assert_ok();
    alice.run_with_stdin("put design", DESIGN).assert_ok();
    alice.append_line("src/app", "retry").commit_all("Retry");
    alice.append_line("src/app", "backoff").write_file("tests/test_app.py", "retry\n");
    alice.run("finding add src/app:1 --advisory -m 'No jitter'").assert_ok();
    alice.pass_review().commit_all("Back off");
    alice
        .run_with_stdin("remember --tier project --title 'Jitter matters'", "Clients synchronize.")
        .assert_ok();
    alice.run("done").assert_ok();
    let second = alice.start_quick_task("Log failures");
    alice.append_line("src/app", "log").pass_review().commit_all("Log").push_branch();
    [first, second]
}

#[test]
fn a_fresh_clone_attributes_each_line_after_each_kind_of_merge() {
    const PREPEND: &str = "sed -i.bak '1s/.*/0\\n1/' src/app";
    // This edit is within the context of the branch's hunk, so the digests differ.
    const EDIT_NEARBY: &str = "sed -i.bak -e '1s/.*/0\\n1/' -e 's/8/eight/' src/app";
    for (trunk_script, merge_script, has_patch_records, expected_match) in [
        (PREPEND, SQUASH, true, "same-patch"),
        (EDIT_NEARBY, SQUASH, true, "same-patch"),
        (PREPEND, REBASE, true, "same-patch"),
        (EDIT_NEARBY, REBASE, false, "same-patch"),
        (PREPEND, MERGE, false, "exact"),
    ] {
        let alice = create_topic_branch(POLICY);
        let [first, second] = push_two_tasks(&alice);
        if !has_patch_records {
            alice.remove_patch_records();
        }
        alice.merge_on_forge(trunk_script, merge_script);
        let carol = alice.clone_remote("carol", "");
        let mut expected = vec![Value::Null; 10];
        expected.extend([json!(first), json!(first), json!(second)]);
        assert_eq!(carol.list_line_tasks("src/app"), expected, "{trunk_script}; {merge_script}");
        let entries = carol.run("why src/app:11-13 --json").parse_json();
        assert_eq!(
            (&entries[0]["task"], &entries[0]["match"]),
            (&json!(second), &json!(expected_match))
        );

        let entry = &carol.in_directory("src").run("why app:11 --json").parse_json()[0];
        assert_eq!(entry["goal"], "Survive a flaky network.");
        assert_eq!(entry["decisions"], json!(["Use exponential backoff."]));
        assert_eq!(entry["rejected"], json!(["A fixed delay."]));
        assert_eq!(entry["tests"], json!(["tests/test_app.py"]));
        assert_eq!(entry["findings"][0]["message"], "No jitter");
        assert_eq!(entry["judgements"][0]["by"], "alice@example.com");
        assert_eq!(entry["learnings"][0]["title"], "Jitter matters");
        carol.run("why src/app:1").assert_ok().assert_contains("no task produced this line");

        carol
            .run("log -n 1")
            .assert_contains("same patch on another base")
            .assert_contains(&second);
        carol.run("log tests").assert_contains(&first).assert_not_contains("Trunk");
        carol
            .run("report --rev HEAD")
            .assert_contains("Evidence: same patch on another base")
            .assert_contains("Log failures")
            .assert_not_contains("cleared");
        assert_eq!(carol.run("report --json").parse_json()["status"]["cleared"], false);
        carol.run(&format!("report --task {first}")).assert_ok().assert_contains("Survive a flaky");
    }
}

#[test]
fn without_patch_records_a_squash_is_split_only_where_the_trees_prove_it() {
    for is_same_file in [false, true] {
        let alice = create_topic_branch(POLICY);
        let first = alice.commit_reviewed_file("a");
        alice.run("done").assert_ok();
        let second = alice.start_quick_task("second");
        alice.write_file("b", "b\n");
        if is_same_file {
            alice.append_line("a", "more");
        }
        alice.pass_review().commit_all("Second").push_branch().remove_patch_records();
        alice.merge_on_forge("echo more >>README.md", SQUASH);
        let carol = alice.clone_remote("carol", "");
        if is_same_file {
            let entry = &carol.run("why a --json").parse_json()[0];
            assert_eq!(
                (&entry["task"], &entry["candidates"]),
                (&Value::Null, &json!([first, second]))
            );
        } else {
            assert_eq!(
                [carol.list_line_tasks("a"), carol.list_line_tasks("b")],
                [[first], [second]]
            );
        }
    }
}

#[test]
fn a_revert_or_a_similar_edit_is_not_attributed_and_a_backport_is_not_cleared() {
    let alice = create_topic_branch(POLICY);
    let id = alice.start_quick_task("edit");
    alice.append_line("src/app", "added").pass_review().commit_all("Edit").push_branch();
    let forge = alice.clone_remote("forge", "");
    forge.git("merge --ff-only origin/topic").assert_ok();
    forge.sh("sed -i.bak s/added/other/ src/app && git commit -am Other && git revert --no-edit HEAD").assert_ok();
    assert_eq!(forge.list_line_tasks("src/app")[9], Value::Null);

    forge.git("switch -c similar origin/main").assert_ok();
    forge.sh("sed -i.bak 's/2/2\\nadded/' src/app && git commit -am Similar").assert_ok();
    assert_eq!(forge.list_line_tasks("src/app")[2], Value::Null);

    // No ancestor of this commit has the reviewed base, so only the digest matches.
    forge.sh("git switch -c release origin/main~ && git checkout origin/main src").assert_ok();
    forge
        .write_file("release", "")
        .commit_all("Release")
        .git("cherry-pick origin/topic")
        .assert_ok();
    assert_eq!(forge.list_line_tasks("src/app")[9], id);
    forge.run("report --rev HEAD").assert_contains("same patch").assert_contains("is not cleared");
    forge.run("verify").assert_exit_code(1);
}

#[test]
fn a_clone_without_init_reports_a_rejection_after_git_fetch() {
    let alice = create_topic_branch(POLICY);
    alice.commit_reviewed_file("work.txt");
    alice.push_branch();
    let carol = alice.clone_remote("carol", "");
    carol.run("report --rev origin/topic").assert_contains("Evidence: cleared");
    carol.run_in_pty("git harmonia log origin/topic", "").assert_contains("verdict passed");
    alice.run_confirmed("reject --rev origin/topic -m no").assert_ok();
    alice.run("sync").assert_ok();
    carol.git("fetch").assert_ok();
    carol.run("report --rev origin/topic").assert_contains("Evidence: not cleared");
}

#[test]
fn unlisted_keys_and_unshared_or_purged_text_are_labelled_and_withheld() {
    let alice = create_topic_branch(POLICY);
    let [first, _] = push_two_tasks(&alice);
    alice.merge_on_forge("echo >.harmonia/signers", SQUASH);
    let carol = alice.clone_remote("carol", "");
    for command in ["why src/app:10", "log -n 1", "report"] {
        let output =
            carol.run(command).assert_ok().assert_contains(&first).assert_contains("untrusted");
        output
            .assert_not_contains("✓")
            .assert_not_contains("flaky")
            .assert_not_contains("reads well");
    }
    carol.run("recall backoff").assert_not_contains(&first);
    carol.run("why src/app:10 --untrusted").assert_contains("exponential backoff");

    alice.run("recall backoff").assert_contains(&first);
    alice.run(&format!("purge design --task {first}")).assert_ok();
    alice.run("why src/app:10").assert_contains("flaky").assert_not_contains("exponential");
    alice.run("recall backoff").assert_not_contains(&first);

    let alice = create_topic_branch(&format!("{POLICY}share: receipts\n"));
    push_two_tasks(&alice);
    alice.merge_on_forge("echo more >>README.md", SQUASH);
    let carol = alice.clone_remote("carol", "");
    carol
        .run("why src/app:10")
        .assert_contains("its text was not shared")
        .assert_contains("✓ verdict");
    assert!(!carol.dump_objects().contains("flaky"));
}

#[test]
fn why_handles_renames_colons_uncommitted_lines_and_shallow_clones() {
    let alice = TestUser::with_default_policy();
    let id = alice.commit_reviewed_file("old");
    alice.git("push").assert_ok();
    alice.git("mv old 'a:1 é'").assert_ok();
    alice.commit_all("Rename").write_file("a:1 é", "old \n").commit_all("Format");
    let format_commit = alice.rev_parse("HEAD");
    alice.git("push --no-verify").assert_ok();
    alice.append_line("a:1 é", "new").write_file("untracked", "a\n");
    alice.git("config blame.ignoreRevsFile .ignored").assert_ok();
    alice.run("why 'a:1 é:1'").assert_ok().assert_contains("no task produced this line");
    alice.write_file(".ignored", format_commit);
    alice.run("why 'a:1 é:1'").assert_contains(&id).assert_contains("(in old)");
    let entries = alice.run("why 'a:1 é' --json").parse_json();
    assert_eq!((&entries[0]["commit"], &entries[1]["task"]), (&Value::Null, &json!(id)));
    alice.run("why untracked:1").assert_ok().assert_contains("not committed yet");
    alice.run("why old --rev HEAD~2").assert_contains(&id);
    for location in
        ["old", "untracked:2", "README.md:2", "README.md:0", "README.md:2-1", ".", "../x"]
    {
        alice.run(&format!("why {location}")).assert_exit_code(2);
    }
    let carol = alice.clone_remote("carol", "--depth 1");
    carol
        .run("why 'a:1 é'")
        .assert_ok()
        .assert_contains("git fetch --unshallow")
        .assert_not_contains("no task");
}

#[test]
fn earlier_decisions_reach_recall_and_the_first_briefs() {
    let alice = create_topic_branch(POLICY);
    let [first, _] = push_two_tasks(&alice);
    alice.merge_on_forge("echo more >>README.md", SQUASH);
    let bob = alice.create_teammate("bob");
    let recalled = &bob.run("recall exponential --json").parse_json()[0];
    assert_eq!((&recalled["task"], &recalled["kind"]), (&json!(first), &json!("design")));

    bob.start_quick_task("Tune");
    bob.run_with_stdin("put scope", SCOPE).assert_ok();
    bob.run("brief planner").assert_contains("Use exponential backoff.");
    let source = bob.read_file("src/app");
    bob.write_file("src/app", source.replace('2', "two"));
    bob.run("brief reviewer").assert_ok().assert_not_contains("Earlier decisions");
    bob.write_file("src/app", source.replace("backoff", "sleep"));
    bob.run("brief reviewer").assert_contains("Rejected: A fixed delay.");
    bob.run("verdict fail -m 'too slow'").assert_ok();
    bob.run("brief reviewer").assert_ok().assert_not_contains("Earlier decisions");
}
