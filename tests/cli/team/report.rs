//! Tests for the pull request report.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::sandbox::{SCOPE, TestUser};

#[test]
fn user_text_is_not_rendered_as_markup() {
    const USER_TEXT: &str = "USER `` <img src=x> [a](b) @everyone | *b*";
    let alice = TestUser::with_default_policy();
    alice.run(&format!("start '{USER_TEXT}'")).assert_ok();
    alice
        .run_with_stdin(
            "put scope",
            format!("{SCOPE}\n## Notes\n\n`````\n{USER_TEXT}\n`````\n\x1b[2J"),
        )
        .assert_ok();
    alice.write_file("work.txt", "").run("check").assert_ok();
    alice.run(&format!("verdict fail -m '{USER_TEXT}\n```\n# {USER_TEXT}'")).assert_ok();
    let report = alice
        .run("report")
        .assert_ok()
        .assert_contains("not cleared")
        .assert_not_contains("\x1b")
        .stdout;

    let (mut in_code, mut quoted_count) = (false, 0);
    for event in Parser::new_ext(&report, Options::all()) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Code(text) => quoted_count += text.matches(USER_TEXT).count(),
            Event::Text(text) if in_code => quoted_count += text.matches(USER_TEXT).count(),
            other => assert!(!format!("{other:?}").contains("USER"), "{other:?} in\n{report}"),
        }
    }
    assert_eq!(quoted_count, 7, "{report}");
}

#[test]
fn a_task_is_reported_after_its_push_and_after_its_merge() {
    let alice = TestUser::with_default_policy();
    let id = alice.create_branch("topic").commit_reviewed_file("work.txt");
    alice
        .push_branch()
        .run("report")
        .assert_ok()
        .assert_contains("Evidence: cleared")
        .assert_contains("add work.txt")
        .assert_contains("reads well");
    alice.git("push origin HEAD:main").assert_ok();
    alice.push_upstream_commit("other.txt", "");
    let bob = alice.create_teammate("bob");
    bob.run(&format!("report --task {id}"))
        .assert_ok()
        .assert_contains("Evidence: cleared")
        .assert_contains("`verdict`: fresh");
    assert_eq!(
        bob.run(&format!("report --task {id} --json")).parse_json()["changes"][0]["task"],
        id
    );
}
