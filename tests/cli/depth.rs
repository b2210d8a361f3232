//! Tests for the cost of a task: the depth of its review, and the steps that it skips.

use crate::sandbox::{POLICY, TestUser};

const SCOPE: &str = "## Goal\n\nGreet.\n\n## Success Criteria\n\n- run: test -e greeting\n";

/// Runs the gates, and asserts that `next`, its JSON and the brief give `level` and `reason`.
#[track_caller]
fn assert_depth(user: &TestUser, level: &str, reason: &str) {
    user.run("check");
    assert_eq!(user.run("next review --json").parse_json()["depth"]["level"], level);
    user.run("next review").assert_contains(&format!("{level}: ")).assert_contains(reason);
    let brief = user.run("brief reviewer").assert_ok().assert_contains(reason);
    assert_eq!(brief.stdout.contains("## Panel"), level == "deep", "{}", brief.stdout);
}

#[track_caller]
fn assert_next_step(user: &TestUser, step: &str, actor: &str) {
    let next = user.run("next --json").assert_ok().parse_json();
    assert_eq!((&next["step"], &next["actor"]), (&step.into(), &actor.into()), "{next}");
}

fn generate_lines(line_count: usize) -> String {
    (0..line_count).map(|index| format!("line {index}\n")).collect()
}

#[test]
fn depth_follows_size_lenses_and_protected_paths() {
    let alice = TestUser::with_policy(&format!("{POLICY}protect: [deploy]\n"));
    alice.start_quick_task("Greet");
    alice.write_file("page.css", generate_lines(30)).write_file("notes.md", generate_lines(500));
    assert_depth(&alice, "light", "30 lines of code changed, with no risk");
    alice.run("brief reviewer").assert_not_contains("`accessibility`");
    assert_depth(alice.write_file("page.css", generate_lines(101)), "standard", "101 lines");
    alice.run("brief reviewer").assert_contains("`accessibility`");
    assert_depth(alice.write_file("page.css", generate_lines(401)), "deep", "over 400 lines");
    alice.write_file("page.css", "").write_file("migrations/1.sql", "select 1;\n");
    assert_depth(&alice, "standard", "the `migrations` lens matches");
    assert_depth(alice.write_file("deploy", "x\n"), "deep", "a protected path changed (deploy)");
}

#[test]
fn follow_up_is_light_unless_it_adds_risk() {
    let alice = TestUser::with_default_policy();
    alice.start_quick_task("Greet");
    assert_depth(alice.write_file("auth.py", "x = 1\n"), "deep", "`security` lens matches");
    alice.run("verdict pass -m 'security: a constant'").assert_ok();
    assert_depth(alice.write_file("auth.py", "x = 2\n"), "light", "since the last verdict");
    alice.run("brief reviewer").assert_contains("`security`, your verdict must account for it");
    assert_depth(alice.write_file("run.py", "os.system(x)\n"), "deep", "run.py:1 adds");
    alice.run("verdict pass -m 'security: a constant'").assert_ok();

    alice.write_file("greet.py", "def greet():\n    return 1\n");
    assert_depth(&alice, "deep", "the gates report 1 blocking finding");
    alice.run("verdict pass -m 'security: a constant'").assert_ok();
    assert_depth(alice.write_file("auth.py", "x = 3\n"), "light", "with no new risk");
}

#[test]
fn policy_raises_depth_and_requires_design() {
    let alice = TestUser::with_policy(&format!("{POLICY}depth: deep\n"));
    alice.run("start Greet").assert_ok();
    alice.run_with_stdin("put scope", SCOPE).assert_ok();
    assert_next_step(&alice, "design", "planner");
    assert_depth(alice.write_file("greeting", "hello\n"), "deep", "the policy sets `depth: deep`");
}

#[test]
fn planner_runs_only_for_large_scope() {
    let alice = TestUser::with_default_policy();
    for index in 0..26 {
        alice.write_file(&format!("src/{index}.py"), "");
    }
    alice.commit_all("Modules").run_confirmed("waive -m generated").assert_ok();
    alice.run("start Greet").assert_ok();
    for (suffix, reason) in [
        ("", "the scope has no boundary"),
        ("\n## Boundary\n- src/**\n", "the boundary includes over 25 code files"),
        ("- run: test -e a\n- run: test -e b\n- run: test -e c\n", "the scope has 4 criteria"),
        (&format!("\n## Notes\n{}", generate_lines(200)), "words"),
    ] {
        alice.run_with_stdin("put scope", format!("{SCOPE}{suffix}")).assert_ok();
        alice.run("next").assert_contains("brief planner").assert_contains(reason);
    }
    alice.run_with_stdin("put scope", format!("{SCOPE}\n## Boundary\n- src/1*\n")).assert_ok();
    assert_next_step(&alice, "test", "test-engineer");
}

#[test]
fn extended_boundary_keeps_design_lock_and_rounds_but_not_verdict() {
    let alice = TestUser::with_default_policy();
    let scope = format!("{SCOPE}\n## Boundary\n\n- greeting\n- tests/**\n");
    alice.run("start Greet").assert_ok();
    alice.run_with_stdin("put scope", &scope).assert_ok();
    alice.run_with_stdin("put design", "One file.").assert_ok();
    alice.write_file("tests/greeting.txt", "hello\n").run("lock").assert_ok();
    alice.run_with_stdin("put scope", format!("{scope}- docs/**\n")).assert_ok();
    assert_next_step(&alice, "build", "implementer");

    alice
        .write_file("greeting", "hello\n")
        .write_file("other", "")
        .run("check")
        .assert_exit_code(1);
    alice.run_with_stdin("put scope", format!("{scope}- other\n")).assert_ok();
    assert_next_step(&alice, "check", "caller");
    assert_eq!(alice.run("next --json").parse_json()["round"], 2);

    alice.pass_review().run_with_stdin("put scope", format!("{scope}- '*'\n")).assert_ok();
    assert_eq!(alice.get_claim("verdict")["state"], "stale");
    alice.run_with_stdin("put scope", scope.replace("Greet.", "Wave.")).assert_ok();
    assert_next_step(&alice, "design", "planner");
}

#[test]
fn caller_commits_small_change_and_committer_commits_large_change() {
    let alice = TestUser::with_default_policy();
    alice.run("start Greet").assert_ok();
    alice.run_with_stdin("put scope", SCOPE).assert_ok();
    for (line_count, actor) in [(101, "committer"), (30, "caller")] {
        alice.write_file("greeting", generate_lines(line_count)).pass_review();
        alice.run_confirmed("accept").assert_ok();
        assert_next_step(&alice, "commit", actor);
    }
    alice.sh(alice.run("next --json").parse_json()["command"].as_str().unwrap()).assert_ok();
    assert_next_step(&alice, "close", "caller");
}

#[test]
fn quick_task_with_setbacks_offers_curator() {
    let alice = TestUser::with_default_policy();
    alice.start_quick_task("Greet");
    for content in ["1", "2"] {
        alice.write_file("broken", content).run("check").assert_exit_code(1);
    }
    alice.sh("mv broken greeting").assert_ok();
    assert_next_step(alice.pass_review(), "curate", "knowledge-curator");
    alice.run("brief knowledge-curator").assert_ok().assert_contains("Your step");
    alice.run_with_stdin("put lessons", "None.").assert_ok();
    assert_next_step(&alice, "close", "caller");
}

#[test]
fn repeated_gate_error_goes_to_person() {
    for (command, detail) in [
        ("{run: test -e fixed || sleep 60, timeout: 1s}", "1s"),
        ("test -e fixed || echo run >>runs.log", "the tree changed while it ran"),
    ] {
        let alice = TestUser::with_policy(&format!("test: {command}\n"));
        alice.start_quick_task("Greet");
        alice.write_file("greeting", "hello\n");
        for _ in 0..3 {
            assert_next_step(&alice, "check", "caller");
            alice.run("check").assert_exit_code(3);
        }
        assert_next_step(&alice, "repair", "person");
        alice.run("next").assert_contains("in its last 3 runs").assert_contains(detail);
        alice.write_file("fixed", "").run("check").assert_ok();
        assert_next_step(&alice, "review", "reviewer");
    }
}

#[test]
fn quick_task_after_waiver_of_uncommitted_work_gets_implementer() {
    let alice = TestUser::with_default_policy();
    alice.start_quick_task("Hotfix");
    alice.write_file("urgent", "x").run_confirmed("waive -m urgent").assert_ok();
    alice.start_quick_task("Greet");
    assert_next_step(&alice, "build", "implementer");
    alice.run_confirmed("waive -m again").assert_ok();
    alice.run("next").assert_contains("git commit");
}

#[test]
fn brief_ranks_learnings_by_boundary_before_any_edit() {
    let alice = TestUser::with_default_policy();
    for (title, path) in [
        ("Inside file", "billing/tax.py"),
        ("Inside parent", "web"),
        ("Inside glob", "lib/*.c"),
        ("Outside", "mail/send.py"),
        ("Outside again", "billing/old/tax.py"),
    ] {
        let command = format!("remember --tier project --title '{title}' --path '{path}'");
        alice.run_with_stdin(&command, title).assert_ok();
    }
    alice.run("start 'Greet outside'").assert_ok();
    let boundary = "\n## Boundary\n- billing/**\n- !billing/old\n- web/app/**\n- lib/new.c\n";
    alice.run_with_stdin("put scope", format!("{SCOPE}{boundary}")).assert_ok();
    let brief = alice.run("brief test-engineer").assert_ok().stdout;
    assert!(brief.rfind("Inside").unwrap() < brief.find("Outside").unwrap(), "{brief}");
}
