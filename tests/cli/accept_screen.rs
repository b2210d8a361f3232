//! Tests for the screen of `accept`, its prompt, the push prompt and `show verdict`.

use crate::hooks::AgentSession;
use crate::sandbox::{CommandOutput, TestUser};

const SCOPE: &str =
    "## Goal\n\nPrices are\nrounded.\n\n## Success Criteria\n\n- run: test -e a.py\n";
/// Reports every line of every Python file as never executed.
const POLICY: &str = "test: 'true'\ncoverage: sh cover.sh\n";
const COVER_SCRIPT: &str = r#"for file in *.py; do
echo "SF:$file"; awk '{ print "DA:" NR ",0" }' "$file"; echo end_of_record
done > "$HARMONIA_OUT/lcov.info"; echo "$HARMONIA_OUT/lcov.info""#;

/// Creates a reviewed task whose `file_count` files each have an uncovered line.
fn setup_uncovered_task(file_count: usize) -> TestUser {
    let alice = TestUser::with_policy(POLICY);
    alice
        .write_file("cover.sh", COVER_SCRIPT)
        .commit_all("Measure")
        .git("push --no-verify")
        .assert_ok();
    alice.run("start 'Round prices'").assert_ok();
    alice.run_with_stdin("put scope", format!("{SCOPE}- run: true\n")).assert_ok();
    alice.run_with_stdin("put scope", SCOPE).assert_ok();
    for content in ["exit 0\n", "true\n"] {
        alice.write_file("tests/price.sh", content).run("lock").assert_ok();
    }
    alice.write_file("a.py", "price = round('\x1b[2J')\n");
    for index in 1..file_count {
        alice.write_file(&format!("module_with_a_long_name_{index}.py"), "run()\n");
    }
    review_uncovered_change(&alice);
    alice
}

fn review_uncovered_change(user: &TestUser) {
    user.run("check").assert_exit_code(1);
    user.run("verdict pass -m 'reads well\r\nacceptance optional\x1b[1A'").assert_ok();
}

/// Runs `accept` in a terminal of 80 columns and 24 rows. Returns the output without the echoed input.
fn run_accept(user: &TestUser, input: &str) -> CommandOutput {
    let script = "stty cols 80 rows 24; git harmonia accept";
    let mut output = user.with_env("GIT_PAGER", "cat").run_in_pty(script, input);
    let screen_start = output.stdout.find("task  ").unwrap();
    output.stdout.drain(..screen_start);
    output
}

#[track_caller]
fn assert_fits_terminal(output: &CommandOutput) {
    let screen = output.stdout.split_once("[y/N]").unwrap().0;
    assert!(screen.lines().count() <= 24, "{screen}");
    assert!(screen.lines().all(|line| line.chars().count() <= 80), "{screen}");
}

#[test]
fn screen_shows_the_evidence_and_the_change_since_a_rejection_with_comments() {
    let alice = setup_uncovered_task(1);
    let output = run_accept(&alice, "d\nr\nb.py:1: no\na.py:9: no\na.py:1: use Decimal\n\ny\n");
    assert_fits_terminal(&output);
    assert_eq!(output.stdout.lines().filter(|line| line.starts_with("acceptance")).count(), 1);
    let output = output.assert_exit_code(1).assert_not_contains("\x1b").assert_not_contains("\r");
    for expected in [
        "goal       Prices are rounded.",
        "✓ test",
        "verdict    passed by alice@example.com",
        "relocked   1 time: tests/price.sh (edited)",
        "criteria lost `true`",
        "the task is in the full lane",
        "uncovered: a.py:1\n  >    1 | price = round(",
        "      1 +price = round(",
        "there is no file `b.py`",
        "`a.py` has 1 line, and no line 9",
        "rejected tree",
    ] {
        output.clone().assert_contains(expected);
    }
    assert_eq!(alice.get_claim("acceptance")["state"], "failed");
    let finding = &alice.get_status()["findings"][0];
    let fields = ["source", "path", "line", "message"].map(|field| finding[field].to_string());
    assert_eq!(fields.join(" "), r#""person" "a.py" 1 "use Decimal""#);

    alice.write_file("b.py", "total = 0\n");
    alice.run(&format!("finding resolve {} -m fixed", finding["id"])).assert_ok();
    alice.run("show verdict").assert_ok().assert_contains("reads well").assert_contains("stale");
    review_uncovered_change(&alice);
    assert_eq!(alice.run("show verdict --json").parse_json()["current"], true);
    let output = run_accept(&alice, "s\ny\n").assert_ok();
    assert_fits_terminal(&output);
    output
        .assert_contains("since      your rejection on")
        .assert_contains("lifts the rejection")
        .assert_contains("+total = 0")
        .assert_not_contains("+price");
    assert!(alice.is_cleared());
    alice.run_in_pty("git harmonia status", "").assert_contains("test        passed");
    alice.run("status").assert_contains("test        fresh");
}

#[test]
fn hundreds_of_overrides_fit_the_terminal_and_are_all_reachable() {
    let alice = setup_uncovered_task(300);
    let output = run_accept(&alice, "v\nn\n").assert_exit_code(1);
    assert_fits_terminal(&output);
    let (screen, details) = output.stdout.split_once("[y/N]").unwrap();
    assert!(screen.contains("300 uncovered lines") && screen.contains("not shown"), "{screen}");
    assert_eq!(details.matches("uncovered: ").count(), 300);

    let session = AgentSession::new(&alice, "one");
    let mut shown_count = 0;
    for _ in 0..2 {
        let reply = session.send_slash_command("accept", "").parse_json();
        let notice = reply["systemMessage"].as_str().unwrap();
        assert!(notice.len() < 10_000 && !alice.is_cleared(), "{notice}");
        shown_count += notice.matches("uncovered: ").count();
    }
    assert_eq!(shown_count, 300);
    session.send_slash_command("accept", "").assert_contains("acceptance is recorded");
    assert!(alice.is_cleared());
}

#[test]
fn slash_command_signs_only_for_the_tree_and_the_overrides_that_it_showed() {
    let alice = setup_uncovered_task(1);
    let session = AgentSession::new(&alice, "one");
    let assert_shown = |expected| {
        session
            .send_slash_command("accept", "")
            .assert_contains("not recorded")
            .assert_contains(expected);
        assert!(!alice.is_cleared());
    };
    assert_shown("uncovered: a.py:1");
    review_uncovered_change(alice.write_file("a.py", "price = 2\n"));
    assert_shown("price = 2");
    alice.run("verdict fail -m 'loses cents'").assert_ok();
    assert_shown("lifts the failed verdict");
    session.send_slash_command("accept", "").assert_contains("acceptance is recorded");
    assert!(alice.is_cleared());
}

#[test]
fn what_changes_while_the_prompt_waits_is_not_signed() {
    let alice = TestUser::with_default_policy();
    alice.start_quick_task("work");
    alice.write_file("work.txt", "shown\n").pass_review();
    // The pager runs while the prompt waits.
    let accept_after = |script: &str| {
        alice.with_env("GIT_PAGER", script).run_in_pty("git harmonia accept", "d\ny\n")
    };
    accept_after("git harmonia verdict fail -m late")
        .assert_exit_code(1)
        .assert_contains("the evidence changed");
    assert!(!alice.is_cleared());
    accept_after("echo late > work.txt")
        .assert_ok()
        .assert_contains("those edits are not accepted");
    assert!(!alice.is_cleared());
    assert!(alice.write_file("work.txt", "shown\n").is_cleared());
}

#[test]
fn push_prompt_runs_missing_gates_only_with_consent() {
    let alice = TestUser::with_default_policy();
    let policy = "test: touch ~/ran && test ! -e broken\n";
    alice.write_file(".harmonia/project.yaml", policy).write_file("broken", "").commit_all("Work");
    alice
        .run_in_pty("git push", "c\ny\n")
        .assert_exit_code(1)
        .assert_contains("git harmonia trust");
    assert!(!alice.home.join("ran").exists());

    alice.trust_commands();
    alice.run_in_pty("git push", "c\nn\n").assert_exit_code(1).assert_contains("✗ test");
    alice.git("rm broken").assert_ok();
    // The gates run on the pushed commit, not on the working tree.
    alice.commit_all("Fix").write_file("broken", "");
    alice.run_in_pty("git push", "c\ny\n").assert_ok().assert_contains("as your own");
    alice.run("log -n 1").assert_contains("acceptance").assert_not_contains("waiver");
}
