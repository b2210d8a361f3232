use super::{Case, Project};
use crate::mutation::mutant::NodeKind::{Block, Expression, Statement};

const MODULE: &str = r#"#!/usr/bin/env node
"use strict"
const LIMIT = 10
const UNIT = { m: "metre" }["m"].length
const names = []
let rate

function add(a, b) { return a + b }
const isSmall = (n) => n < LIMIT
function register(name) {
  const isValid = Boolean(name)
  isValid && names.push(name)
  process.env.LAST_NAME = name
}
function getRate() { return rate ??= 3 * 7 }
function countDown(n) {
  while (n > 0) n -= 1
}
function neverCalled() { return 6 * 6 }
if (process.argv[2] === "double") console.log(String(Number(process.argv[3]) * 2))
module.exports = { add, isSmall, register, names, getRate, countDown }
"#;

const TESTS: &str = r#"
describe("calc", () => {
  it("adds", () => assert.equal(calc.add(2, 3), 5));
  it("compares", () => assert.ok(calc.isSmall(3)));
  it("fills the cache", () => void calc.getRate());
  it("reads the cache", () => assert.equal(calc.getRate(), 21));
  it("counts down", () => calc.countDown(3));
  it.skip("is skipped", () => assert.fail());
  it("registers", () => {
    calc.register("x");
    assert.ok(calc.names.includes("x") && process.env.LAST_NAME === "x");
  });
  it("starts a child", () => {
    const { execFileSync } = process.getBuiltinModule("child_process");
    assert.equal(String(execFileSync(process.execPath, ["calc.js", "double", "4"], { env: {} })), "8\n");
  });
});
"#;

const CASES: &[Case] = &[
    ("calc.js", "a + b", Expression, "a - b", "Killed"),
    ("calc.js", "{ return a + b }", Block, "{ return 5 }", "Survived"),
    ("calc.js", "n < LIMIT", Expression, "n <= LIMIT", "Survived"),
    ("calc.js", "10", Expression, "0", "Killed"),
    ("calc.js", "\"m\"", Expression, "\"\"", "BuildError"),
    ("calc.js", "isValid && names.push(name)", Expression, "isValid || names.push(name)", "Killed"),
    ("calc.js", "process.env.LAST_NAME = name", Statement, ";", "Killed"),
    ("calc.js", "3 * 7", Expression, "3 / 7", "Killed"),
    ("calc.js", "n -= 1", Expression, "n -= 2", "Survived"),
    ("calc.js", "n -= 1", Statement, ";", "Timeout"),
    ("calc.js", "Number(process.argv[3]) * 2", Expression, "0", "Killed"),
    ("calc.js", "6 * 6", Expression, "6 / 6", "uncovered"),
];

const REQUIRE_HEADER: &str =
    r#"const assert = require("node:assert"), calc = require("../calc.js");"#;

/// Runs `CASES` with the package script `command` and the test file `path` that starts with `header`.
fn assert_runner_results(command: &str, path: &str, header: &str, expected_test_count: usize) {
    let manifest = serde_json::json!({ "scripts": { "test": command } }).to_string();
    let tests = format!("{header}{TESTS}");
    // The first file loads the module, and kills no mutant.
    let first_path = path.replace("calc", "a");
    let first_tests = format!("{header} it('loads', () => assert.ok(calc));");
    let project = Project::new(
        "npm test",
        &[
            ("package.json", &manifest),
            ("calc.js", MODULE),
            (path, &tests),
            (&first_path, &first_tests),
        ],
    );
    let (executor, map) = project.assert_results(CASES);
    assert_eq!((map.tests.len(), map.tests[1].file.as_deref()), (expected_test_count, Some(path)));
    drop(executor);
    project.assert_no_process();
}

#[test]
#[ignore = "needs the real test runners"]
fn vitest_detects_mutants_wherever_they_run() {
    let header = r#"import assert from "node:assert"; import calc from "../calc.js";"#;
    assert_runner_results("vitest --globals --coverage", "test/calc.test.mjs", header, 8);
}

#[test]
#[ignore = "needs the real test runners"]
fn jest_detects_mutants_wherever_they_run() {
    assert_runner_results(
        "eslint . && jest --coverage -w 2 test",
        "test/calc.test.js",
        &format!(
            "{REQUIRE_HEADER} assert.equal([...process.execArgv, ...process.argv].length, 2);"
        ),
        8,
    );
}

#[test]
#[ignore = "needs the real test runners"]
fn mocha_detects_mutants_wherever_they_run() {
    let command = "NODE_OPTIONS=--no-warnings mocha --expose-gc --timeout 60000";
    assert_runner_results(command, "test/calc.test.js", REQUIRE_HEADER, 8);
}

#[test]
#[ignore = "needs the real test runners"]
fn node_detects_mutants_wherever_they_run() {
    let header = format!(r#"{REQUIRE_HEADER} const {{ describe, it }} = require("node:test");"#);
    assert_runner_results("c8 --100 node --test", "test/calc.test.js", &header, 2);
}

#[test]
#[ignore = "needs the real test runners"]
fn typescript_works_in_each_package() {
    let source = "export function add(a: number, b: number) { return a + b; }\nexport enum Unit { Metre = 1 }\n";
    let test = r#"import { add } from "./calc"; test("adds", () => expect(add(2, 3).toFixed()).toBe("5"));"#;
    let manifest = |command: &str| {
        serde_json::json!({ "name": command.split(' ').next(), "scripts": { "test": command } })
            .to_string()
    };
    let project = Project::new(
        "npm test --workspaces",
        &[
            ("package.json", r#"{"workspaces": ["api", "web"]}"#),
            ("api/package.json", &manifest("jest --preset ts-jest")),
            ("api/tsconfig.json", r#"{"compilerOptions": {"strict": true, "types": ["jest"]}}"#),
            ("api/calc.ts", source),
            ("api/calc.test.ts", test),
            ("web/package.json", &manifest("vitest run --globals --pool threads")),
            ("web/calc.ts", source),
            ("web/calc.test.ts", test),
            ("web/unused.ts", source),
        ],
    );
    project.assert_results(&[
        ("api/calc.ts", "{ return a + b; }", Block, "{}", "Killed"),
        ("api/calc.ts", "1", Expression, "2", "Unsupported"),
        ("web/calc.ts", "a + b", Expression, "a - b", "Killed"),
        ("web/unused.ts", "a + b", Expression, "a - b", "Unsupported"),
    ]);
}
