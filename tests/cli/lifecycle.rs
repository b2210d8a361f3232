//! Tests for `next` and `brief`: the order of steps that the binary derives from the records.

use crate::sandbox::{POLICY, TestUser};

const SCOPE: &str = "## Goal\n\nGreet.\n\n## Success Criteria\n\n- run: test -e greeting\n";

/// Returns the next step, formatted as `STAGE ACTOR STEP`.
#[track_caller]
fn get_next_step(user: &TestUser) -> String {
    let next = user.run("next --json").assert_ok().parse_json();
    assert_eq!(next["stage"], user.get_status()["task"]["stage"]);
    ["stage", "actor", "step"].map(|field| next[field].as_str().unwrap_or("-")).join(" ")
}

fn setup_scoped_task(policy: &str) -> TestUser {
    let alice = TestUser::with_policy(policy);
    alice.run("start Greet").assert_ok();
    alice.run_with_stdin("put scope", SCOPE).assert_ok();
    alice
}

#[test]
fn next_guides_quick_task_from_start_to_close() {
    let alice = TestUser::with_default_policy();
    alice.run("next quick").assert_ok().assert_contains("git harmonia start --quick TITLE");
    alice.start_quick_task("Greet");
    assert_eq!(get_next_step(&alice), "quick implementer build");
    alice.write_file("broken", "");
    assert_eq!(get_next_step(&alice), "quick caller check");
    alice.run("check").assert_exit_code(1);
    assert_eq!(get_next_step(&alice), "quick implementer fix");
    alice.run("next").assert_contains("round 2 of 6").assert_contains("`test` failed");
    alice.sh("mv broken greeting").assert_ok();
    alice.run("check").assert_ok();
    assert_eq!(get_next_step(&alice), "quick reviewer review");
    alice.run("verdict pass -m ok").assert_ok();
    assert_eq!(get_next_step(&alice), "quick caller close");
    assert_eq!(alice.run("next --json").parse_json()["agent_can_take"], false);
    alice.run("done").assert_ok();
    alice.run("next").assert_ok().assert_contains("git commit");
}

/// A policy whose coverage command reports the only line of `greet.py` as covered once a test
/// mentions `greet`.
const COVERAGE_POLICY: &str = r"coverage: |
  hits=$(cat tests/* | grep -c greet)
  printf 'SF:greet.py\nDA:1,%s\nend_of_record\n' $hits >../cov.lcov; echo ../cov.lcov
";

#[test]
fn implement_loop_assigns_each_failure_to_responsible_role() {
    let alice = setup_scoped_task(COVERAGE_POLICY);
    alice.write_file("tests/test_a.py", "assert True\n").run("lock").assert_ok();
    assert_eq!(get_next_step(&alice), "implement implementer build");
    alice.write_file("greeting", "hello\n").write_file("greet.py", "print('hello')\n");
    assert_eq!(get_next_step(&alice), "implement caller check");
    alice.run("check").assert_exit_code(1);
    assert_eq!(get_next_step(&alice), "implement test-engineer cover");
    alice
        .run("brief test-engineer")
        .assert_ok()
        .assert_contains("test the uncovered lines")
        .assert_contains("greet.py");

    alice.write_file("tests/test_a.py", "import greet\n").run("check").assert_exit_code(1);
    assert_eq!(get_next_step(&alice), "implement test-engineer relock");
    alice.run("lock").assert_ok();
    assert_eq!(get_next_step(&alice), "review reviewer review");
    alice
        .run("brief reviewer")
        .assert_ok()
        .assert_contains("Relocked")
        .assert_contains("-assert True");
}

#[test]
fn the_reviewer_is_shown_exemptions_and_criteria_that_never_failed() {
    let alice = setup_scoped_task(COVERAGE_POLICY);
    alice.write_file("greeting", "hello\n");
    alice.write_file("greet.py", "print('hello')  # harmonia:exempt needs a terminal\n");
    alice.run("check").assert_ok();
    let brief =
        alice.run("brief reviewer").assert_ok().assert_contains("never failed: test -e greeting");
    assert!(brief.stdout.split("## The change").next().unwrap().contains("needs a terminal"));
}

#[test]
fn a_stage_offers_both_ways_to_set_up_a_clone() {
    let alice = TestUser::in_repo();
    alice
        .run("next discuss")
        .assert_exit_code(1)
        .assert_contains("git harmonia init`")
        .assert_contains("init --local");
    alice.run("next").assert_ok().assert_contains("git harmonia init");
    alice.run("brief scoper").assert_exit_code(1).assert_contains("git harmonia init");
}

#[test]
fn next_step_of_suspended_task_includes_task_id() {
    let alice = TestUser::with_default_policy();
    let suspended_task = alice.start_quick_task("Greet");
    alice.start_quick_task("Wave");
    alice
        .run("next --task greet")
        .assert_ok()
        .assert_contains(&format!("brief implementer --task {suspended_task}`"));
}

#[test]
fn only_an_entry_stage_may_begin_a_task() {
    let alice = TestUser::with_default_policy();
    for stage in ["ideate", "discuss", "PLAN"] {
        alice.run(&format!("next {stage}")).assert_ok().assert_contains("git harmonia start TITLE");
    }
    for stage in ["implement", "review", "capture"] {
        alice.run(&format!("next {stage}")).assert_exit_code(1).assert_contains("no current task");
    }
}

#[test]
fn implementing_is_refused_without_checkable_criteria() {
    let alice = TestUser::with_default_policy();
    alice.run("start Greet").assert_ok();
    alice.run_with_stdin("put scope", "## Goal\n\nMake it nicer.\n").assert_ok();
    assert_eq!(get_next_step(&alice), "discuss scoper scope");
    for command in ["next implement", "brief implementer", "brief test-engineer"] {
        alice
            .run(command)
            .assert_exit_code(1)
            .assert_contains("no criterion")
            .assert_contains("scoper");
    }
    alice.run_with_stdin("put scope", SCOPE).assert_ok();
    alice.run("next discuss").assert_ok().assert_contains("discuss stage is complete");
    alice.run("brief implementer").assert_ok();
}

#[test]
fn capture_requires_acceptance_of_current_tree() {
    let alice = setup_scoped_task(POLICY);
    alice.write_file("greeting", "hello\n").pass_review();
    assert_eq!(get_next_step(&alice), "capture person accept");
    alice.run("next capture").assert_exit_code(1).assert_contains("`acceptance` is missing");
    alice.run_confirmed("accept").assert_ok();
    alice.run_with_stdin("put design", "One file.").assert_ok();
    alice.run("next capture").assert_ok().assert_contains("knowledge-curator");
    alice.write_file("greeting", "hullo\n");
    alice.run("next capture").assert_exit_code(1).assert_contains("`acceptance` is stale");
    alice.write_file("greeting", "hello\n").run_with_stdin("put lessons", "None.").assert_ok();
    assert_eq!(get_next_step(&alice), "capture caller commit");
    alice.commit_all("Greet");
    assert_eq!(get_next_step(&alice), "capture caller close");
}

#[test]
fn six_failed_rounds_stop_loop_until_user_decides() {
    let alice = TestUser::with_default_policy();
    alice.start_quick_task("Greet");
    for round in 1..=6 {
        alice.write_file("broken", round.to_string()).run("check").assert_exit_code(1);
        alice.run("check").assert_exit_code(1);
        let expected = if round < 6 { "quick implementer fix" } else { "quick reviewer review" };
        assert_eq!(get_next_step(&alice), expected);
    }
    alice.run("verdict fail -m 'still broken'").assert_ok();
    assert_eq!(get_next_step(&alice), "quick person decide");
    alice.run_confirmed("reject -m 'remove the file'").assert_ok();
    assert_eq!(get_next_step(&alice), "quick implementer rework");
    alice
        .run("brief implementer")
        .assert_ok()
        .assert_contains("remove the file")
        .assert_contains("still broken");
}

#[test]
fn a_teammate_resumes_at_the_same_step_and_round() {
    let alice = setup_scoped_task(POLICY);
    alice.write_file("tests/test_a.py", "assert True\n").run("lock").assert_ok();
    alice.write_file("broken", "").run("check").assert_exit_code(1);
    let next = alice.run("next --json").parse_json();
    assert_eq!((&next["round"], &next["gates"][0]), (&2.into(), &"criteria".into()));
    let id = next["task"].as_str().unwrap();
    alice.commit_all("Half of it").run(&format!("sync --task {id}")).assert_ok();

    let bob = alice.create_teammate("bob");
    bob.git(&format!("pull '{}' main", alice.dir.display())).assert_ok();
    bob.run(&format!("switch {id}")).assert_ok();
    bob.trust_commands().run("check").assert_exit_code(1);
    assert_eq!(get_next_step(&bob), "implement implementer fix");
    assert_eq!(bob.run("next --json").parse_json()["round"], 2);
}

#[test]
fn untrusted_commands_require_user_consent() {
    let alice = TestUser::with_default_policy();
    alice.start_quick_task("Greet");
    alice.write_file(".harmonia/project.yaml", "test: echo other\n");
    assert_eq!(get_next_step(&alice), "quick person trust");
}

#[test]
fn revised_scope_returns_task_to_design_step() {
    let alice = setup_scoped_task(&format!("{POLICY}depth: standard\n"));
    assert_eq!(get_next_step(&alice), "plan planner design");
    alice.run_with_stdin("put design", "One file.").assert_ok();
    assert_eq!(get_next_step(&alice), "implement test-engineer test");
    alice.run_with_stdin("put scope", format!("{SCOPE}- run: test -e farewell\n")).assert_ok();
    assert_eq!(get_next_step(&alice), "plan planner design");
    alice.run_with_stdin("put design", "One file.").assert_ok();
    assert_eq!(get_next_step(&alice), "implement test-engineer test");
}

#[test]
fn every_role_gets_the_rules_and_its_task() {
    let alice = setup_scoped_task(POLICY);
    for charter in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/charters")).unwrap() {
        let role = charter.unwrap().path().file_stem().unwrap().display().to_string();
        alice
            .run(&format!("brief {role}"))
            .assert_ok()
            .assert_contains("Simplicity first")
            .assert_contains("(full lane): Greet");
    }
    alice.run("brief janitor").assert_exit_code(2).assert_contains("knowledge-curator");
}

#[test]
fn the_reviewer_gets_the_scope_the_tree_the_receipts_and_the_change() {
    let alice = setup_scoped_task(&format!("{POLICY}depth: deep\n"));
    alice.write_file("greeting", "hello \x1b[2J\n").run("check").assert_ok();
    let tree = alice.run("tree").trimmed_stdout();
    let brief = alice
        .run("brief harmonia:reviewer")
        .assert_ok()
        .assert_contains(&tree)
        .assert_contains("test -e greeting");
    brief
        .assert_contains("`criteria` is fresh")
        .assert_contains("+hello \\u{1b}[2J")
        .assert_contains("- simplifier");
    alice.run("brief test-engineer").assert_ok().assert_contains("edit nothing");
}

#[test]
fn the_implementer_gets_the_output_of_the_gate_that_failed() {
    let alice = TestUser::with_policy("test: sh test.sh\n");
    alice.start_quick_task("Greet");
    alice
        .write_file("test.sh", "echo expected $((1 + 1)) greetings; false")
        .run("check")
        .assert_exit_code(1);
    alice.run("brief implementer").assert_ok().assert_contains("expected 2 greetings");
}

#[test]
fn brief_for_large_change_stays_within_host_output_limit() {
    let alice = setup_scoped_task(POLICY);
    alice.write_file("greeting", "hello\n".repeat(50_000));
    let brief = alice
        .run("brief reviewer")
        .assert_ok()
        .assert_contains("with `git harmonia diff`")
        .assert_contains("## Panel");
    assert!(brief.stdout.len() < 30_000);
}

#[test]
fn a_project_replaces_and_adds_charters() {
    let alice = setup_scoped_task(POLICY);
    alice.write_file(
        ".harmonia/charters/Planner.md",
        "---\r\nmodel: haiku\r\n---\r\nPlan in verse.",
    );
    alice.write_file(".harmonia/charters/dba.md", "Mind the indexes.");
    alice
        .run("brief planner --charter")
        .assert_ok()
        .assert_contains("Plan in verse.")
        .assert_not_contains("You settle how");
    alice.run("brief scoper --charter").assert_ok().assert_contains("You decide what");
    alice.run("brief dba").assert_ok().assert_contains("Mind the indexes.");
    assert_eq!(alice.run("next plan --json").parse_json()["model"], "haiku");
}

#[test]
fn the_policy_chooses_a_model_for_each_role() {
    let alice = setup_scoped_task(&format!(
        "{POLICY}depth: deep\nmodels:\n  planner: opus\n  simplifier: haiku\n"
    ));
    alice.run("next").assert_ok().assert_contains("planner agent with the model `opus`");
    alice.run("brief reviewer").assert_ok().assert_contains("simplifier, with the model `haiku`");
    alice.write_file(".harmonia/project.yaml", "models:\n  planer: opus\n");
    alice.run("next").assert_exit_code(3).assert_contains("line 2").assert_contains("planner");
}
