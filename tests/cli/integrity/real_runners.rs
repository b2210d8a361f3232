//! Tests the rules that run tests, with pytest, `node --test`, Go and Cargo.

use super::assert_findings;
use crate::sandbox::TestUser;

/// Starts a task in which only the integrity gate reports findings.
fn setup_task(policy: &str, files: &[(&str, &str)]) -> TestUser {
    super::setup_task(&format!("{policy}\nmutation: false\n"), files)
}

/// Replaces `old` with `new` in each of the space-separated `paths`.
fn replace_text<'a>(user: &'a TestUser, paths: &str, old: &str, new: &str) -> &'a TestUser {
    for path in paths.split(' ') {
        let content = user.read_file(path);
        assert!(content.contains(old), "{path} lacks {old}");
        user.write_file(path, content.replace(old, new));
    }
    user
}

/// A project with the functions `double`, `half` and `negate`, and a test for each.
struct Project {
    policy: &'static str,
    other_files: &'static [(&'static str, &'static str)],
    code_path: &'static str,
    test_path: &'static str,
    /// The file's header, then each function.
    code: [&'static str; 4],
    /// The file's header, then each test, then its end.
    tests: [&'static str; 5],
}

impl Project {
    fn setup_task(&self) -> TestUser {
        let (code, tests) = (self.code.concat(), self.tests.concat());
        let inline = code.clone() + &tests;
        let files = match self.code_path == self.test_path {
            true => vec![(self.code_path, &*inline)],
            false => vec![(self.code_path, &*code), (self.test_path, &*tests)],
        };
        setup_task(self.policy, &[&files, self.other_files].concat())
    }

    /// Asserts that a removal and a rename are no findings, and hide no deleted or edited test.
    fn assert_each_test_is_judged(&self) {
        let user = self.setup_task();
        let Self { code_path, test_path, .. } = *self;
        replace_text(&user, code_path, self.code[3], "");
        replace_text(&user, test_path, self.tests[3], "");
        user.write_file(test_path, user.read_file(test_path).replace(", negate", ""));
        for path in [code_path, test_path] {
            user.write_file(
                path,
                user.read_file(path).replace("double(", "twice(").replace("double,", "twice,"),
            );
        }
        assert_findings(&user, &[]);

        let prefix = format!("blocking baseline-test-fails {test_path}");
        replace_text(replace_text(&user, code_path, "n * 2", "n * 3"), test_path, "42", "63");
        let edited = assert_findings(&user, &[&prefix]).remove(0);
        assert!(
            edited.contains("was edited") && edited.contains("42") && edited.contains("63"),
            "{edited}"
        );

        replace_text(replace_text(&user, code_path, "n * 3", "n * 2"), test_path, "63", "42");
        replace_text(&user, test_path, self.tests[2], "");
        assert_findings(&user, &["advisory test-removed"]);
        let deleted =
            assert_findings(replace_text(&user, code_path, "n / 2", "n / 4"), &[&prefix]).remove(0);
        assert!(
            deleted.contains("passed on the base, fails on the new code, and was deleted"),
            "{deleted}"
        );
    }
}

const PYTHON: Project = Project {
    policy: "test: python -B -m pytest -q -p no:cacheprovider --junitxml=\"$HARMONIA_OUT/junit.xml\"\n",
    other_files: &[],
    code_path: "calc.py",
    test_path: "test_calc.py",
    code: [
        "",
        "def double(n):\n    return n * 2\n",
        "def half(n):\n    return n / 2\n",
        "def negate(n):\n    return -n\n",
    ],
    tests: [
        "from calc import double, half, negate\n",
        "def test_one():\n    assert double(21) == 42\n",
        "def test_two():\n    assert half(8) == 4\n",
        "def test_three():\n    assert negate(1) == -1\n",
        "",
    ],
};

const NODE: Project = Project {
    policy: "test: node --test\n",
    other_files: &[],
    code_path: "calc.mjs",
    test_path: "calc.test.mjs",
    code: [
        "",
        "export function double(n) { return n * 2; }\n",
        "export function half(n) { return n / 2; }\n",
        "export function negate(n) { return -n; }\n",
    ],
    tests: [
        "import assert from 'node:assert';\nimport test from 'node:test';\nimport { double, half, negate } from './calc.mjs';\n",
        "test('one', () => {\n  assert.equal(double(21), 42);\n});\n",
        "test('two', () => {\n  assert.equal(half(8), 4);\n});\n",
        "test('three', () => {\n  assert.equal(negate(1), -1);\n});\n",
        "",
    ],
};

const GO: Project = Project {
    policy: "test: go test -json -vet=off ./...\n",
    other_files: &[("go.mod", "module example.com/calc\n\ngo 1.22\n")],
    code_path: "calc.go",
    test_path: "calc_test.go",
    code: [
        "package calc\n",
        "func double(n int) int { return n * 2 }\n",
        "func half(n int) int { return n / 2 }\n",
        "func negate(n int) int { return -n }\n",
    ],
    tests: [
        "package calc\nimport \"testing\"\n",
        "func TestOne(t *testing.T) {\n\tif n := double(21); n != 42 {\n\t\tt.Fatal(n)\n\t}\n}\n",
        "func TestTwo(t *testing.T) {\n\tif n := half(8); n != 4 {\n\t\tt.Fatal(n)\n\t}\n}\n",
        "func TestThree(t *testing.T) {\n\tif n := negate(1); n != -1 {\n\t\tt.Fatal(n)\n\t}\n}\n",
        "",
    ],
};

const RUST: Project = Project {
    policy: "test: cargo test --offline\n",
    other_files: &[
        (
            "Cargo.toml",
            "[package]\nname = \"calc\"\nversion = \"0.1.0\"\nedition = \"2024\"\n[lib]\ndoctest = false\n",
        ),
        (".gitignore", "target\nCargo.lock\n"),
    ],
    code_path: "src/lib.rs",
    test_path: "src/lib.rs",
    code: [
        "",
        "pub fn double(n: i32) -> i32 { n * 2 }\n",
        "pub fn half(n: i32) -> i32 { n / 2 }\n",
        "pub fn negate(n: i32) -> i32 { -n }\n",
    ],
    tests: [
        "#[cfg(test)]\nmod tests {\n    use super::*;\n",
        "    #[test]\n    fn one() {\n        assert_eq!(double(21), 42);\n    }\n",
        "    #[test]\n    fn two() {\n        assert_eq!(half(8), 4);\n    }\n",
        "    #[test]\n    fn three() {\n        assert_eq!(negate(1), -1);\n    }\n",
        "}\n",
    ],
};

#[test]
#[ignore = "needs pytest"]
fn pytest_tests_are_judged_individually() {
    PYTHON.assert_each_test_is_judged();
}

#[test]
#[ignore = "needs Node.js"]
fn node_tests_are_judged_individually() {
    NODE.assert_each_test_is_judged();
}

#[test]
#[ignore = "needs Go"]
fn go_tests_are_judged_individually() {
    GO.assert_each_test_is_judged();
}

#[test]
#[ignore = "compiles with Cargo"]
fn inline_rust_tests_are_judged_individually() {
    RUST.assert_each_test_is_judged();
}

#[test]
#[ignore = "needs Go"]
fn added_parameter_is_a_finding_only_with_a_changed_expectation() {
    let user = GO.setup_task();
    replace_text(
        &user,
        "calc.go",
        "half(n int) int { return n / 2",
        "half(n, by int) int { return n / by",
    );
    assert_findings(replace_text(&user, "calc_test.go", "half(8)", "half(8, 2)"), &[]);
    replace_text(
        replace_text(&user, "calc.go", "n / by", "n / by + 1"),
        "calc_test.go",
        "n != 4 ",
        "n != 5 ",
    );
    let finding =
        assert_findings(&user, &["blocking baseline-test-fails calc_test.go:8"]).remove(0);
    assert!(
        finding.contains("no longer build") && finding.contains("TestTwo was edited"),
        "{finding}"
    );
}

#[test]
#[ignore = "needs pytest"]
fn new_function_needs_a_test_that_fails_on_the_base_unless_it_is_extracted() {
    let user = PYTHON.setup_task();
    replace_text(
        &user,
        "calc.py",
        "    return n * 2\n",
        "    return _scale(n)\ndef _scale(n):\n    return n * 2\n",
    );
    assert_findings(&user, &[]);
    user.write_file(
        "calc.py",
        user.read_file("calc.py") + "def square(n):\n    return n ** 2 + 0\n",
    );
    assert_findings(&user, &["blocking untested-function calc.py:9 `square` is new"]);
    user.write_file(
        "test_new.py",
        "import calc\ndef test_square():\n    assert calc.square(3) == 9\n",
    );
    assert_findings(&user, &[]);
    user.run("show gate-report").assert_contains("fail without the change: test_square");
}

#[test]
#[ignore = "needs pytest"]
fn fix_whose_tests_pass_on_the_base_is_advisory() {
    let user = PYTHON.setup_task();
    replace_text(&user, "calc.py", "n / 2", "n // 2");
    let add_test = |assertion: &str| {
        user.write_file(
            "test_calc.py",
            format!("{}def test_new():\n    assert {assertion}\n", PYTHON.tests.concat()),
        )
    };
    assert_findings(add_test("half(6) == 3"), &["advisory tests-pass-on-base test_calc.py:8"]);
    assert_findings(add_test("half(7) == 3"), &[]);
}

#[test]
#[ignore = "needs pytest"]
fn flaky_test_blocks_only_if_it_is_new() {
    let flaky_test =
        "import os\ndef test_flaky():\n    assert os.path.exists(os.environ['HOME'] + '/ready')\n";
    for (is_new, expected) in [
        (true, "blocking flaky-test test_flaky.py:2"),
        (false, "advisory flaky-test test_flaky.py"),
    ] {
        let files = [("test_flaky.py", flaky_test)];
        let user = setup_task(PYTHON.policy, if is_new { &[] } else { &files });
        user.write_file("test_flaky.py", flaky_test).write_file("README.md", "edited\n");
        user.run("check").assert_exit_code(1);
        std::fs::write(user.home.join("ready"), "").unwrap();
        assert_findings(&user, &[expected]);
    }
}

#[test]
#[ignore = "needs pytest"]
fn environment_values_are_removed_from_findings() {
    let test = "import calc\ndef test_name():\n    assert calc.get_name() == 'a'\n";
    let user = setup_task(
        PYTHON.policy,
        &[("calc.py", "def get_name():\n    return 'a'\n"), ("test_calc.py", test)],
    );
    user.write_file("calc.py", "import os\ndef get_name():\n    return os.environ['SERVICE']\n");
    let user = user.with_env("SERVICE", "open sesame");
    let findings = assert_findings(
        replace_text(&user, "test_calc.py", "== 'a'", "!= ''"),
        &["blocking", "advisory tests-pass-on-base"],
    );
    assert!(
        findings[0].contains("$SERVICE") && !user.dump_objects().contains("sesame"),
        "{findings:?}"
    );
}

#[test]
#[ignore = "needs Go"]
fn go_build_constraint_hides_no_failure_even_beside_a_removal() {
    let other_tests = "package calc\nimport \"testing\"\nfunc TestOther(t *testing.T) {}\n";
    let (code, tests) = (GO.code.concat(), GO.tests.concat());
    let files = [("calc.go", &*code), ("calc_test.go", &*tests), ("other_test.go", other_tests)];
    let user = setup_task(GO.policy, &[&files, GO.other_files].concat());
    replace_text(&user, "calc.go", "n / 2", "n / 4");
    user.write_file("calc_test.go", format!("//go:build integration\n\n{tests}"));
    let prefix = "blocking baseline-test-fails calc_test.go";
    assert_findings(&user, &[prefix]);
    replace_text(replace_text(&user, "calc.go", GO.code[3], ""), "calc_test.go", GO.tests[3], "");
    assert_findings(&user, &[prefix, prefix]);
}

#[test]
#[ignore = "needs Go"]
fn output_of_a_go_example_is_an_expectation() {
    let example = "package calc\nimport \"fmt\"\nfunc Example() {\n\tfmt.Println(double(21))\n\t// Output: 42\n}\n";
    let code = GO.code.concat();
    let files = [("calc.go", &*code), ("calc_test.go", example)];
    let user = setup_task(GO.policy, &[&files, GO.other_files].concat());
    replace_text(replace_text(&user, "calc.go", "n * 2", "n * 3"), "calc_test.go", "42", "63");
    assert_findings(&user, &["blocking baseline-test-fails calc_test.go"]);
}

#[test]
#[ignore = "compiles with Cargo"]
fn inline_rust_tests_are_judged_after_their_file_is_renamed_or_merged() {
    let module = RUST.code.concat() + &RUST.tests.concat();
    let files = [("src/lib.rs", "pub mod old;\n"), ("src/old.rs", &*module)];
    let user = setup_task(RUST.policy, &[&files, RUST.other_files].concat());
    user.git("mv src/old.rs src/new.rs").assert_ok();
    assert_findings(replace_text(&user, "src/lib.rs", "old", "new"), &[]);
    replace_text(replace_text(&user, "src/new.rs", "n * 2", "n * 3"), "src/new.rs", "42", "63");
    assert_findings(&user, &["blocking baseline-test-fails src/new.rs"]);

    user.git("rm -f src/new.rs").assert_ok();
    user.write_file("src/lib.rs", &module);
    assert_findings(&user, &[]);
    replace_text(
        replace_text(&user, "src/lib.rs", "n / 2", "n / 4"),
        "src/lib.rs",
        RUST.tests[2],
        "",
    );
    assert_findings(&user, &["blocking baseline-not-run src/old.rs"]);
}

#[test]
#[ignore = "needs Node.js"]
fn commonjs_function_may_move_and_its_module_may_be_renamed_or_removed() {
    let header = "const assert = require('node:assert');\nconst test = require('node:test');\n";
    let (double, half) =
        ("function double(n) { return n * 2; }\n", "function half(n) { return n / 2; }\n");
    let code = format!("{double}{half}module.exports = {{ double, half }};\n");
    let tests = format!(
        "{header}const {{ double, half }} = require('./calc');\n{}{}",
        NODE.tests[1], NODE.tests[2]
    );
    let sign_tests = format!(
        "{header}const sign = require('./sign');\nconst run = (n) => sign.negate(n);\n{}",
        NODE.tests[3].replace("negate", "run")
    );
    let files = [
        ("calc.js", &*code),
        ("calc.test.js", &*tests),
        ("sign.js", "function negate(n) { return -n; }\nmodule.exports = { negate };\n"),
        ("sign.test.js", &*sign_tests),
    ];
    let user = setup_task(NODE.policy, &files);
    user.write_file("calc.js", format!("{double}module.exports = {{ double }};\n"));
    user.write_file("half.js", format!("{half}module.exports = {{ half }};\n"));
    let imports = "double } = require('./calc');\nconst { half } = require('./half');";
    replace_text(&user, "calc.test.js", "double, half } = require('./calc');", imports);
    assert_findings(&user, &[]);
    user.git("mv sign.js unary.js").assert_ok();
    assert_findings(replace_text(&user, "sign.test.js", "./sign", "./unary"), &[]);
    user.git("rm -f unary.js sign.test.js").assert_ok();
    assert_findings(&user, &[]);
}

#[test]
#[ignore = "needs Node.js"]
fn renamed_module_hides_no_dropped_table_row() {
    let table = "const rows = [[0, 0], [8, 4]];\ntest('rows', () => {\n  for (const [n, expected] of rows) assert.equal(half(n), expected);\n});\n";
    let (code, tests) = (NODE.code.concat(), NODE.tests[0].to_owned() + table);
    let user = setup_task(NODE.policy, &[("calc.mjs", &*code), ("calc.test.mjs", &*tests)]);
    user.git("mv calc.mjs math.mjs").assert_ok();
    assert_findings(replace_text(&user, "calc.test.mjs", "./calc", "./math"), &[]);
    replace_text(
        replace_text(&user, "math.mjs", "n / 2", "n / 4"),
        "calc.test.mjs",
        ", [8, 4]",
        "",
    );
    assert_findings(&user, &["blocking baseline-test-fails calc.test.mjs"]);
}

#[test]
#[ignore = "needs Python"]
fn unittest_call_may_gain_an_argument() {
    let tests = "import unittest\nfrom calc import half\nclass T(unittest.TestCase):\n    def test_half(self):\n        self.assertEqual(half(8), 4)\n";
    let files = [("calc.py", PYTHON.code[2]), ("test_calc.py", tests)];
    let user = setup_task("test: python -B -m unittest -v\n", &files);
    user.write_file("calc.py", "def half(n, by):\n    return n / by\n");
    assert_findings(replace_text(&user, "test_calc.py", "half(8)", "half(8, 2)"), &[]);
}
