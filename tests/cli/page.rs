//! Tests for `report --html`.

use crate::sandbox::{SCOPE, TestUser};

const MARKUP: &str = "<img src=x onerror=alert(1)></style><script>alert(2)</script>";
/// A test command whose report covers the first two lines of `calc.py`, and not the fourth.
const COVERAGE_POLICY: &str = "test: printf 'SF:calc.py\\nDA:1,1\\nDA:2,1\\nDA:3,1\\nDA:4,0\\nend_of_record\\n' >\"$HARMONIA_OUT/lcov.info\"\n";

/// Returns a user whose task has an uncovered line and a finding, with `MARKUP` in every text.
fn create_task_with_markup() -> TestUser {
    let alice = TestUser::with_policy(COVERAGE_POLICY);
    alice.create_branch("topic").run(&format!("start '{MARKUP}'")).assert_ok();
    alice
        .run_with_stdin("put scope", SCOPE.replace("A goal.", &format!("Halve {MARKUP}")))
        .assert_ok();
    alice.write_file("calc.py", "def halve(a):\n    return a / 2\ndef name():\n    return 'x'\n");
    alice
        .write_file("<b>.txt", format!("{MARKUP}\u{202e}\n"))
        .write_file("image.bin", b"\0\xff\x01");
    alice.run("check").assert_contains("coverage");
    alice.run(&format!("finding add calc.py:2 -m 'Rounds {MARKUP}'")).assert_ok();
    alice.run(&format!("verdict fail -m 'Not yet {MARKUP}'")).assert_ok();
    alice
}

#[track_caller]
fn assert_in_order(page: &str, fragments: &[&str]) {
    let mut remainder = page.split_once("</style>").unwrap().1;
    for fragment in fragments {
        remainder = remainder
            .split_once(fragment)
            .unwrap_or_else(|| panic!("no {fragment} in {remainder}"))
            .1;
    }
}

#[test]
fn page_has_the_state_then_the_evidence_then_the_annotated_diff() {
    let page = create_task_with_markup().run("report --html").trimmed_stdout();
    let summary =
        ["Not cleared", "Needs a person", "1 uncovered line", "calc.py:2", "Halve", "coverage"];
    let history = ["Findings", "Rounds &#60;img", "Review failed", "Not yet", "3 changed files"];
    let diff = [
        "<span class=\"keyword\">def</span>",
        "class=\"covered\"",
        "<span class=\"number\">2</span>",
        "Rounds &#60;img",
        "class=\"uncovered\"",
        "&#39;x&#39;",
        "image.bin",
        "binary",
    ];
    assert_in_order(&page, &[&summary[..], &history, &diff].concat());
    for unexpected in ["<img", "<script", "<b>", "\u{202e}", "http:", "https:"] {
        assert!(!page.contains(unexpected), "the page contains {unexpected}");
    }
}

#[test]
fn page_follows_renames_hides_credentials_and_limits_a_large_file() {
    let alice = TestUser::with_default_policy();
    let lines: String = (0..30).map(|index| format!("line {index}\n")).collect();
    alice.push_upstream_commit("old.txt", &lines);
    alice.git("pull").assert_ok();
    let token = format!("ghp_{}", "Zq8Lm2Xv9Rt4Wb7Nc1Kd5Hf3Js6Pg0Ya2Ue8");
    alice.create_branch("topic").git("mv old.txt new.txt").assert_ok();
    alice.write_file("new.txt", lines.replace("line 20", &format!("token = {token}")));
    alice.write_file("z.txt", "row\n".repeat(6000));
    let page = alice.run("report --html").trimmed_stdout();
    assert_in_order(
        &page,
        &["old.txt →", "17 lines", "line 20", "[redacted]", "997 more changed lines"],
    );
    assert!(!page.contains(&token) && !page.contains("line 3<"));
}

#[test]
fn page_of_a_squashed_commit_shows_its_review_and_its_diff() {
    let alice = TestUser::with_default_policy();
    alice.create_branch("topic").commit_reviewed_file("work.txt");
    alice.push_branch().push_upstream_commit("other.txt", "");
    alice.sh("git switch main && git pull && git merge --squash topic && git commit -m Squash && git push --no-verify").assert_ok();
    let page = alice.run("report --html --rev HEAD").trimmed_stdout();
    assert_in_order(
        &page,
        &["Same patch on another base", "Review passed", "1 changed file", "work.txt"],
    );
    assert!(!page.contains("Cleared"));
}

#[test]
fn report_and_accept_open_the_page_in_the_browser() {
    let alice = create_task_with_markup();
    alice.write_script("../browser", "cp \"$1\" ../copy && mv ../copy ../opened.html");
    let alice = alice.with_env("BROWSER", alice.dir.join("../browser"));
    let wait_for_page = "for _ in $(seq 600); do [ -e ../opened.html ] && break; sleep 0.1; done; mv ../opened.html ../seen.html";
    alice.run("report --open").assert_ok().assert_contains("report.html");
    alice.sh(wait_for_page).assert_ok();
    alice.run_in_pty("git harmonia accept", "o\nn\n").assert_exit_code(1);
    alice.sh(wait_for_page).assert_ok();
    assert_in_order(&alice.read_file("../seen.html"), &["Needs a person", "calc.py"]);
}

#[test]
#[ignore = "needs Chromium, and playwright-core in BROWSER_TOOLS"]
fn page_with_500_files_works_in_chromium() {
    let alice = create_task_with_markup();
    for index in 0..500 {
        let source = format!(
            "fn compute_{index}(value: u32) -> u32 {{ value + 1 }} // {}\n",
            "long".repeat(40)
        );
        alice.write_file(
            &format!("src/a_rather_long_directory_name/file_{index}.rs"),
            source.repeat(10),
        );
    }
    alice.write_file("../page.html", alice.run("report --html").trimmed_stdout());
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/browser/check-page.mjs");
    let tools = std::env::var("BROWSER_TOOLS").unwrap();
    alice.run_program("node", &[script, &tools, "../page.html"], b"").assert_ok();
}
