//! Output of pushes, waivers, carried reviews, tasks, tickets and signers.

use super::transcript::Transcript;
use crate::sandbox::{SCOPE, TestUser};

#[test]
fn refused_and_cleared_push() {
    let alice = TestUser::with_default_policy();
    let mut transcript = Transcript::new(&alice);
    alice.write_file("greeting", "hello\n").commit_all("Greet");
    transcript.add_heading("no task");
    transcript.record_push(&alice).assert_exit_code(1);
    transcript.record_push(&alice.as_agent()).assert_exit_code(1);
    transcript.record_queries(&alice, &["verify"]);
    alice.run("start --quick --base origin/main Greet").assert_ok();
    alice.run("check").assert_ok();
    transcript.add_heading("no verdict");
    transcript.record_push(&alice).assert_exit_code(1);
    transcript.record_push(&alice.as_agent()).assert_exit_code(1);
    alice.pass_review();
    transcript.add_heading("cleared");
    transcript.record_queries(&alice, &["verify", "report"]);
    transcript.record_formats(&alice, "verify", "--rerun");
    transcript.record_push(&alice.as_agent()).assert_ok();
    transcript.record_queries(&alice, &["log", "tasks"]);
    transcript.record_command(&alice, "sync").assert_ok();
    transcript.assert_snapshot("refused_and_cleared_push");
}

#[test]
fn findings_and_why() {
    let alice = TestUser::with_default_policy();
    let mut transcript = Transcript::new(&alice);
    alice.start_quick_task("Greet");
    alice.write_file("greeting", "hello\n").write_file("../comments", "greeting:1: Too short\n");
    let added = transcript.record_command(&alice, "finding add --json greeting:1 -m Lowercase");
    let id = regex::Regex::new(r#""id":"(\w+)""#).unwrap().captures(&added.stdout).unwrap()[1]
        .to_owned();
    transcript
        .record_command(&alice, &format!("finding dispute --json {id} -m Intended"))
        .assert_ok();
    transcript.record_queries(&alice, &["finding list"]);
    transcript
        .record_command(&alice, &format!("finding resolve --json {id} -m Agreed"))
        .assert_ok();
    let imported = transcript.record_command(&alice, "finding import --json ../comments");
    let id = regex::Regex::new(r#""id":"(\w+)""#).unwrap().captures(&imported.stdout).unwrap()[1]
        .to_owned();
    let line = format!("finding dismiss --json {id} -m Fine");
    alice.run_in_pty(&format!("git harmonia {line} >../dismissed"), "y\n").assert_ok();
    transcript.add_result(&alice, &format!("git harmonia {line}"), alice.sh("cat ../dismissed"));
    alice.commit_all("Greet").pass_review().git("push").assert_ok();
    transcript.record_formats(&alice, "why", "greeting:1");
    transcript.assert_snapshot("findings_and_why");
}

#[test]
fn waiver() {
    let alice = TestUser::with_default_policy();
    let mut transcript = Transcript::new(&alice);
    alice.write_file("broken", "").commit_all("Hotfix");
    transcript.record_confirmed(&alice, "waive -m outage");
    transcript.record_state(&alice, "waived");
    transcript.record_queries(&alice, &["verify", "report", "log"]);
    transcript.record_push(&alice).assert_ok();
    transcript.assert_snapshot("waiver");
}

#[test]
fn carried_review() {
    let alice = TestUser::with_default_policy();
    let mut transcript = Transcript::new(&alice);
    let bob = alice.clone_remote("bob", "");
    alice.run("start Greet").assert_ok();
    alice.run_with_stdin("put scope", SCOPE).assert_ok();
    alice
        .write_file("greeting", "hello\n")
        .pass_review()
        .commit_all("Greet")
        .run_confirmed("accept")
        .assert_ok();
    for (path, command) in [("first.txt", "carry --json"), ("second.txt", "carry")] {
        bob.write_file(path, "").commit_all("Upstream").git("push").assert_ok();
        alice.git("pull --rebase").assert_ok();
        transcript.record_state(&alice, "rebased");
        transcript.record_command(&alice, command).assert_ok();
    }
    transcript.record_state(&alice, "carried");
    transcript.record_queries(&alice, &["verify", "report", "log"]);
    transcript.assert_snapshot("carried_review");
}

#[test]
fn tasks() {
    let alice = TestUser::with_default_policy();
    let mut transcript = Transcript::new(&alice);
    transcript.record_queries(&alice, &["tasks"]);
    transcript.record_command(&alice, "start --json --quick Alpha").assert_ok();
    transcript.record_confirmed(&alice, "abandon");
    alice.start_quick_task("Beta");
    transcript.record_command(alice.write_file("draft.txt", ""), "start --json Gamma").assert_ok();
    transcript.record_command(&alice, "start Omega").assert_ok();
    transcript.record_queries(&alice, &["tasks"]);
    transcript.assert_snapshot("tasks");
}

#[test]
fn tickets() {
    let alice = TestUser::with_default_policy();
    let mut transcript = Transcript::new(&alice);
    alice.run("start Feature").assert_ok();
    alice.run_with_stdin("put scope", SCOPE).assert_ok();
    let first_id = transcript
        .record_command(&alice, "ticket add alpha --run 'test -e a.txt' --boundary a.txt")
        .trimmed_stdout();
    alice.run(&format!("ticket add beta --after {first_id}")).assert_ok();
    transcript.record_queries(&alice, &["ticket list"]);
    let worktree =
        transcript.record_command(&alice, &format!("ticket open {first_id}")).trimmed_stdout();
    let worker = alice.in_directory(worktree);
    worker.write_file("a.txt", "a\n").pass_review().commit_all("Alpha");
    transcript.record_state(&worker, "approved ticket");
    transcript.record_state(&alice, "parent task");
    transcript.record_queries(&alice, &["ticket list"]);
    transcript.record_command(&alice, &format!("ticket merge {first_id}")).assert_ok();
    transcript.record_queries(&alice, &["ticket list", "tasks"]);
    transcript.assert_snapshot("tickets");
}

#[test]
fn signers() {
    let alice = TestUser::with_default_policy();
    let mut transcript = Transcript::new(&alice);
    let carol = alice.create_teammate("carol");
    let task_id = carol.commit_reviewed_file("carol.txt");
    transcript.record_command(&carol, &format!("sync --task {task_id}")).assert_ok();
    transcript.record_command(&alice, "sync").assert_ok();
    transcript.record_queries(&alice, &["key", "signers", "tasks"]);
    transcript.record_command(&carol, "signers add --json").assert_ok();
    transcript.record_command(&carol, "signers retire --json bob@example.com").assert_ok();
    transcript.record_queries(&carol, &["signers list"]);
    transcript.assert_snapshot("signers");
}

#[test]
fn parallel_tickets() {
    let alice = TestUser::with_default_policy();
    let mut transcript = Transcript::new(&alice);
    alice.run("start Feature").assert_ok();
    alice.run_with_stdin("put scope", SCOPE).assert_ok();
    for title in ["alpha", "beta"] {
        let ticket_id = alice.run(&format!("ticket add {title}")).trimmed_stdout();
        alice.run(&format!("ticket open {ticket_id}")).assert_ok();
    }
    transcript.record_queries(&alice, &["next", "ticket list"]);
    transcript.assert_snapshot("parallel_tickets");
}
