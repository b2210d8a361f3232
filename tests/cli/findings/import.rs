//! Tests `finding import`.

use serde_json::json;

use super::{SOURCE, setup_default_task};

#[test]
fn github_comments_are_imported_once_at_their_current_lines() {
    let alice = setup_default_task();
    let commit = alice.commit_all("Add the app").git("rev-parse HEAD").trimmed_stdout();
    alice.write_file("app.txt", format!("zero\n{SOURCE}"));
    let comments = json!([
        {"id": 1, "path": "app.txt", "line": 2, "commit_id": commit, "side": "RIGHT",
         "body": "$(touch injected)\r\nsecond line", "user": {"login": "carol"}, "run": "false"},
        {"id": 2, "path": "app.txt", "line": null, "original_line": 4, "original_commit_id": commit,
         "body": "outdated", "user": null},
        {"id": 3, "path": "app.txt", "line": 1, "subject_type": "file", "body": "whole file"},
        {"id": 4, "path": "README.md", "line": 1, "side": "LEFT", "body": "old side"},
    ]);
    let reviews = json!([
        {"id": 1, "state": "CHANGES_REQUESTED", "body": "needs work"},
        {"id": 2, "state": "APPROVED", "body": ""},
        {"id": 3, "state": "COMMENTED", "body": "a remark"},
    ]);
    let reply = json!([{"id": 5, "in_reply_to_id": 1, "path": "app.txt", "body": "agreed", "user": {"login": "dan"}}]);
    alice.run_with_stdin("finding import", format!("{comments}{reviews}")).assert_ok();
    let expected = [
        "open blocking :null needs work",
        "open blocking README.md:1 old side",
        "open blocking app.txt:null whole file",
        "open blocking app.txt:3 $(touch injected)\nsecond line",
        "open blocking app.txt:5 outdated",
        "open advisory :null a remark",
    ];
    assert_eq!(alice.list_findings(), expected);

    let slurped = format!("\u{feff}{:#}", json!([reply, comments, reviews])).replace('\n', "\r\n");
    let utf16 = Vec::from_iter(slurped.encode_utf16().flat_map(u16::to_le_bytes));
    for input in [&utf16, slurped.as_bytes()] {
        alice
            .as_agent()
            .run_with_stdin("finding import --advisory", input)
            .assert_contains("imported 0 findings");
    }
    assert_eq!(alice.list_findings(), expected);
    let finding = &alice.get_status()["findings"][3];
    assert_eq!(
        finding["replies"],
        json!([{"action": "commented", "by": "dan", "message": "agreed"}])
    );
    assert_eq!((&finding["by"], &finding["run"]), (&json!("carol"), &json!(null)));
}

#[test]
fn plain_lines_are_imported_all_or_none() {
    let alice = setup_default_task();
    alice.write_file("[id] a:b.txt", SOURCE);
    let input =
        "[id] a:b.txt:1: odd name\r\n\n./app.txt:2:7: error: 12: bad\n  more\napp.txt:4:terse\n";
    for (invalid, expected) in [
        (&format!("{input}no location\n")[..], "line 6"),
        (&format!("{input}app.txt:9: past the end\n"), "has no line 9"),
        (&format!("{input}app.txt:1:\n"), "the message is empty"),
        (
            r#"[{"path": "app.txt", "body": "fine"}, {"path": "../x", "body": "outside"}]"#,
            "no path",
        ),
        (r#"[{"path": "app.txt", "body": "fine"}][{"path":"#, "invalid JSON"),
        (r#"{"message": "Not Found", "status": "404"}"#, "Not Found"),
    ] {
        alice
            .run_with_stdin("finding import", invalid)
            .assert_exit_code(2)
            .assert_contains(expected);
    }
    assert!(alice.list_findings().is_empty());
    for _ in 0..2 {
        alice.run_with_stdin("finding import -", input).assert_ok();
    }
    assert_eq!(
        alice.list_findings(),
        [
            "open blocking [id] a:b.txt:1 odd name",
            "open blocking app.txt:2 error: 12: bad\n  more",
            "open blocking app.txt:4 terse"
        ]
    );
}
