//! Tests for the pages of the reviewer's brief, `diff PATH`, and later rounds.

use super::{PASS_SCRIPT, create_change};
use crate::sandbox::{BINARY, POLICY, TestUser};

const PASS: &str = "verdict pass -m 'security: fine\nreliability: fine'";

fn generate_lines(name: &str, count: usize) -> String {
    (0..count).map(|index| format!("{name} line {index:05} of the generated text\n")).collect()
}

#[test]
fn pass_needs_every_page_and_tests_come_first() {
    let alice = create_change(POLICY);
    alice.write_file("big.txt", generate_lines("big", 1200));
    alice.write_file("short-lines.txt", "x\n".repeat(2500));
    alice.write_file("tests/z.txt", "a test\n").write_file("logo.png", b"\x89PNG\0");
    alice.write_file("Cargo.lock", generate_lines("lock", 20_000));
    alice.git("rm README.md").assert_ok();
    alice.run("check");
    let agent = alice.as_agent();
    agent.run("diff").assert_ok();
    agent.run("brief reviewer --json").assert_ok();
    agent.run(PASS).assert_exit_code(1).assert_contains("tests/z.txt, README.md, a.txt, big.txt");

    let mut pages = vec![agent.run("brief reviewer").assert_ok().stdout];
    while pages.last().unwrap().contains("A pass needs every page") {
        let option = format!("--page {}", pages.len() + 1);
        agent.run(PASS).assert_exit_code(1).assert_contains(&option);
        pages.push(agent.run(&format!("brief reviewer {option}")).assert_ok().stdout);
    }

    assert!(pages.iter().all(|page| page.len() < 19_500 && page.lines().count() < 2000));
    assert!(
        pages[0].find("+a test").unwrap()
            < pages[0].find("+a\n```").or(pages[0].find("+a\ndiff")).unwrap()
    );
    let text = pages.concat();
    assert_eq!((text.matches("+big line").count(), text.matches("+x\n").count()), (1200, 2500));
    assert!(text.contains("Cargo.lock has 20000 added") && text.contains("Binary files"));
    agent.run("brief reviewer --page 99").assert_exit_code(2);
    agent.run(PASS).assert_ok();
}

#[test]
fn file_that_no_reviewer_can_read_needs_acceptance() {
    let alice = create_change(POLICY);
    alice.write_file("data.txt", format!("# @generated\n{}", generate_lines("data", 20_000)));

    alice.run_program(BINARY, &["review", "--agent", PASS_SCRIPT], b"").assert_ok();

    alice.run("status").assert_contains("could not be given to the reviewer");
    assert!(!alice.is_cleared());
}

#[test]
fn later_round_has_only_what_changed_since_a_complete_separate_review() {
    let alice = create_change(POLICY);
    alice.write_file("b.txt", generate_lines("first", 150));
    let review = |command: &str| alice.run_program(BINARY, &["review", "--agent", command], b"");
    let edit_and_get_brief = |text: &str| {
        alice.write_file("a.txt", text).run("check").assert_ok();
        alice.run("brief reviewer").assert_ok()
    };
    review("git harmonia diff a.txt && git harmonia verdict fail -m 'too short'")
        .assert_exit_code(1);
    edit_and_get_brief("aa\n").assert_contains("+first line");
    alice.as_agent().sh(PASS_SCRIPT).assert_ok();
    edit_and_get_brief("aaa\n").assert_contains("+first line");
    review("git harmonia diff && git harmonia verdict fail -m 'still short'").assert_exit_code(1);

    let brief =
        edit_and_get_brief("aaaa\n").assert_contains("-aaa\n+aaaa").assert_contains("still short");

    assert!(brief.assert_not_contains("first line").stdout.len() < 4000);
    review("git harmonia verdict pass -m fine").assert_contains("you lack a.txt\n");
    review("git harmonia diff a.txt && git harmonia verdict pass -m fine").assert_ok();
    assert!(alice.is_cleared());
}

#[test]
fn diff_takes_paths_relative_to_the_working_directory() {
    let alice = TestUser::with_default_policy();
    alice
        .write_file("src/[id].txt", "id\n")
        .write_file("src/b c.txt", "b\n")
        .write_file("a.txt", "a\n");
    alice.git("mv README.md src/README.md").assert_ok();
    let list_paths = |user: &TestUser, arguments: &str| {
        user.run(&format!("diff --json {arguments}")).assert_ok().parse_json()["paths"].to_string()
    };
    let in_src = alice.in_directory("src");

    assert_eq!(list_paths(&in_src, "'[id].txt' ../a.txt"), r#"["a.txt","src/[id].txt"]"#);
    assert_eq!(list_paths(&in_src, "README.md"), r#"["README.md","src/README.md"]"#);
    assert_eq!(list_paths(&alice, "-- 'src/b*'"), r#"["src/b c.txt"]"#);
    assert_eq!(list_paths(&alice, "."), list_paths(&alice, ""));
    assert_eq!(list_paths(&alice, ".harmonia"), "[]");
    in_src.run("diff --stat .").assert_contains("b c.txt").assert_not_contains("a.txt");
    alice.run("diff missing.txt").assert_exit_code(2);
    alice.run("diff ../outside").assert_exit_code(2);
}
