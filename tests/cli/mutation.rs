//! Tests for the mutation gate.

use serde_json::json;

use crate::integrity::{assert_findings, format_findings, setup_task};
use crate::sandbox::TestUser;

const DISCOUNT: &str = "def discounted(cents, quantity):\n    if quantity >= 10:\n        return cents // 10\n    return cents\n";

#[test]
fn gate_runs_nothing_unless_it_can_drive_a_runner_for_changed_code() {
    let user =
        setup_task("test: echo run >> \"$HOME/runs\"\nintegrity: false\n", &[("shop.py", "")]);
    user.write_file("notes.md", "Text\n").run("check").assert_ok();
    assert_eq!(
        user.get_claim("mutation")["mutants"],
        json!({"killed": 0, "survived": 0, "skipped": 0})
    );

    user.write_file("shop.py", DISCOUNT).run("check").assert_ok();
    let claim = user.get_claim("mutation");
    assert_eq!((&claim["state"], &claim["mutants"]["killed"]), (&json!("unmeasured"), &json!(0)));
    assert_eq!(user.sh("cat \"$HOME/runs\"").trimmed_stdout(), "run\nrun");
}

#[test]
fn policy_disables_or_replaces_the_gate() {
    setup_task("test: 'true'\nmutation: false\n", &[("a", "")])
        .run("check mutation")
        .assert_exit_code(2);
    let user = setup_task("gates: {mutation: exit 7}\n", &[("a", "")]);
    user.write_file("shop.py", DISCOUNT)
        .run("check")
        .assert_exit_code(1)
        .assert_contains("exit code 7");
}

mod real_runners {
    use super::*;

    const HEADER: &str = "from shop import *\n";
    const WEAK_TEST: &str =
        "def test_discount():\n    discounted(1000, 10)\n    discounted(1000, 1)\n";
    const STRONG_TEST: &str = "def test_discount():\n    assert discounted(1000, 20) == 100\n    assert discounted(1000, 1) == 1000\n";

    fn setup_python_task(policy: &str) -> TestUser {
        let files = [
            ("shop.py", ""),
            ("test_base.py", "def test_base():\n    assert len('a') == 1\n"),
            (".gitignore", "__pycache__\n"),
        ];
        // The default budget may end on a busy machine.
        let budget = if policy.contains("budget") { "" } else { "mutation: {budget: 10m}\n" };
        setup_task(&format!("{policy}\nintegrity: false\n{budget}"), &files)
    }

    #[test]
    #[ignore = "needs pytest"]
    fn unconstrained_function_blocks_and_other_survivors_advise() {
        let user = setup_python_task("test: python -m pytest -q");
        let validator = "def check_size(size):\n    if size < 0:\n        raise ValueError(size)\n";
        let unused = "def unused(size):\n    return size + 1\n";
        user.write_file("shop.py", [DISCOUNT, validator, unused].concat());
        user.write_file("test_shop.py", [HEADER, WEAK_TEST].concat());
        assert_findings(
            &user,
            &["blocking unconstrained-function shop.py:1 tests run `discounted`"],
        );
        assert_eq!(user.get_claim("mutation")["mutants"]["killed"], 0);
        user.run("verdict pass -m 'reads well'").assert_ok();
        user.commit_all("Add a discount");
        user.git("push origin HEAD").assert_exit_code(1);

        user.write_file(
            "test_shop.py",
            [HEADER, STRONG_TEST, "def test_size():\n    check_size(5)\n"].concat(),
        );
        user.run("check").assert_ok();
        let findings = format_findings(&user.get_status());
        let boundary = "advisory surviving-mutant shop.py:2 no test fails: `if quantity >= 10:` → `if quantity > 10:`";
        assert!(findings.iter().any(|finding| finding == boundary), "{findings:#?}");

        let counts = user.get_claim("mutation")["mutants"].take();
        user.write_file("notes.md", "Text\n").run("check").assert_ok().assert_contains("reused");
        user.write_file("other.py", "").run("check").assert_ok().assert_contains("reused");
        assert_eq!(user.get_claim("mutation")["mutants"], counts);
        user.pass_review().commit_all("Test the discount");
        user.run("verify --rerun")
            .assert_ok()
            .assert_contains("killed")
            .assert_not_contains("reused");

        user.write_file("test_shop.py", [HEADER, WEAK_TEST].concat());
        assert_findings(&user, &["blocking unconstrained-function shop.py:1"]);
    }

    #[test]
    #[ignore = "needs pytest"]
    fn flaky_test_kills_nothing() {
        let user = setup_python_task("test: python -m pytest -q");
        let flaky = "    import pathlib\n    path = pathlib.Path.home() / 'runs'\n    path.open('a').write('x')\n    assert path.stat().st_size % 3\n";
        user.write_file("shop.py", DISCOUNT)
            .write_file("test_shop.py", [HEADER, WEAK_TEST, flaky].concat());
        assert_findings(&user, &["blocking unconstrained-function shop.py:1"]);
        assert_eq!(user.get_claim("mutation")["mutants"]["killed"], 0);
    }

    #[test]
    #[ignore = "needs pytest"]
    fn untried_mutants_are_skipped_and_do_not_block() {
        let user = setup_python_task("test: python -m pytest -q\nmutation: {budget: 1ms}");
        user.write_file("shop.py", DISCOUNT)
            .write_file("test_shop.py", [HEADER, WEAK_TEST].concat());
        user.run("check").assert_ok().assert_contains("the budget ended");
        let counts = user.get_claim("mutation")["mutants"].take();
        assert!(counts["killed"] == 0 && counts["skipped"].as_u64() > Some(5), "{counts}");
    }

    #[test]
    #[ignore = "needs pytest"]
    fn tests_of_another_directory_are_an_error() {
        let user = setup_python_task("test: cd \"$HOME/copy\" && python -m pytest -q");
        user.write_file("shop.py", DISCOUNT)
            .write_file("test_shop.py", [HEADER, STRONG_TEST].concat());
        user.sh("mkdir \"$HOME/copy\" && cp *.py \"$HOME/copy\"").assert_ok();
        user.run("check").assert_contains("do not load the mutated checkout");
        assert_eq!(user.get_claim("mutation")["state"], "error");
    }

    #[test]
    #[ignore = "needs pytest"]
    fn test_engineer_gets_survivors_once() {
        let user = setup_python_task("test: python -m pytest -q");
        user.run("done");
        user.run("start Discount").assert_ok();
        user.run_with_stdin(
            "put scope -",
            "## Goal\nA discount\n\n## Success Criteria\n- run: grep -q discounted shop.py\n",
        )
        .assert_ok();
        user.write_file("test_shop.py", [HEADER, STRONG_TEST].concat()).run("lock").assert_ok();
        let get_action = || user.run("next --json").parse_json()["step"].take();
        user.write_file("shop.py", DISCOUNT).run("check").assert_ok();
        assert_eq!(get_action(), "strengthen");
        user.run("brief test-engineer").assert_contains("`if quantity > 10:`");

        user.run("lock").assert_ok();
        user.write_file("shop.py", format!("{DISCOUNT}# A comment.\n")).run("check").assert_ok();
        assert_eq!(get_action(), "review");
        user.run("brief reviewer").assert_contains("`if quantity > 10:`");
    }
}
