//! Judges mutants with the real `go`, `cargo` and nextest.

use std::fs;
use std::time::Duration;

use tempfile::TempDir;

use super::{prepare_go, prepare_rust};
use crate::files::write_atomic;
use crate::mutation::executor::interface::{
    Executor, Outcome, Preparation, PrepareExecutor, Reach, RunRequest, Workspace,
};
use crate::mutation::executor::script::ScriptExecutor;
use crate::mutation::mutant::{Mutant, NodeKind, Operator};

/// A mutant as `(path, original, replacement)`, and the expected result.
type Case<'a> = (&'a str, &'a str, &'a str, &'a str);

/// Writes `files` to a new checkout `name` in `directory`, whose checkouts share one cache.
fn create_workspace(
    directory: &TempDir,
    name: &str,
    files: &[(&str, &str)],
    script: &str,
) -> Workspace {
    let root = directory.path().join(name);
    for (path, text) in files {
        write_atomic(&root.join(path), text).unwrap();
    }
    let mut paths = Vec::from_iter(files.iter().map(|(path, _)| path.to_string()));
    paths.sort();
    Workspace {
        root,
        paths,
        script: script.into(),
        timeout: Duration::from_secs(600),
        variables: vec![("HARMONIA_OUT".into(), Some(directory.path().into()))],
        scratch_directory: directory.path().join(format!("{name} scratch")),
        cache_directory: directory.path().join("cache"),
    }
}

fn create_mutant(workspace: &Workspace, (path, original, replacement, _): &Case<'_>) -> Mutant {
    let start = fs::read_to_string(workspace.root.join(path)).unwrap().find(original).unwrap();
    let (operator, node_kind) = match *replacement {
        _ if original.starts_with('{') => (Operator::Body, NodeKind::Block),
        "{}" => (Operator::Statement, NodeKind::Statement),
        _ => (Operator::Arithmetic, NodeKind::Expression),
    };
    Mutant {
        path: path.to_string(),
        range: start..start + original.len(),
        line: 1,
        replacement: replacement.to_string(),
        operator,
        node_kind,
        function: None,
    }
}

#[track_caller]
fn assert_results(prepare: PrepareExecutor, workspace: &Workspace, cases: &[Case<'_>]) {
    let mutants = Vec::from_iter(cases.iter().map(|case| create_mutant(workspace, case)));
    let (mut executor, test_map) = match prepare(workspace, &mutants).unwrap() {
        Preparation::Ready(executor, test_map) => (executor, test_map),
        Preparation::Unsupported(reason) | Preparation::ForeignCode(reason) => panic!("{reason}"),
    };
    let results = cases.iter().enumerate().map(|(index, case)| {
        let result = match &test_map.reach[index] {
            Reach::Tests(tests) if tests.is_empty() => "unreached".to_owned(),
            Reach::Tests(tests) => {
                let timeout = Duration::from_secs(if case.3 == "Timeout" { 3 } else { 120 });
                match executor
                    .run_tests(RunRequest { mutant: Some(index), tests, timeout })
                    .unwrap()
                {
                    Outcome::Killed(test) => {
                        format!(
                            "killed in {}",
                            test_map.tests[test].file.as_deref().unwrap_or(case.0)
                        )
                    }
                    outcome => format!("{outcome:?}"),
                }
            }
            reach => format!("{reach:?}"),
        };
        (case.1, result)
    });
    let results = Vec::from_iter(results);
    assert_eq!(results, Vec::from_iter(cases.iter().map(|case| (case.1, case.3.to_owned()))));
    let (tests, timeout) = (Vec::from_iter(0..test_map.tests.len()), Duration::from_secs(120));
    let control = executor.run_tests(RunRequest { mutant: None, tests: &tests, timeout });
    assert_eq!(control.unwrap(), Outcome::Survived);
}

const RUST_LIBRARY: &str = r#"//! A library.
#![no_std]
#![deny(warnings, missing_docs)]
#![forbid(unsafe_code, unused)]
/// ```
/// assert_eq!(inner::double(3), 6);
/// ```
pub fn double(a: u8) -> u8 { a * 2 }
/// ```should_panic
/// inner::check(0);
/// ```
pub fn check(a: u8) { if a == 0 { panic!() } }
/// Constants.
pub const fn get_size() -> usize { 3 + 4 }
/// A nested module.
pub mod nested {
    /// Sums.
    pub fn sum(mut count: u8) -> u8 {
        let mut total = 0u8;
        while count > 0 { total = total.wrapping_add(count); count -= 1; }
        total.min(255)
    }
    /// Converts.
    pub fn widen() -> u64 { 5_000_000_000 as u64 }
    /// Is not called.
    pub fn is_unused(a: u8) -> bool { a < 9 }
}
"#;

const RUST_PROGRAM: &str = r#"fn main() { println!("{}", get_answer()); }
fn get_answer() -> u8 { 40 + 2 }
fn _get_cached() -> u8 {
    static VALUE: std::sync::OnceLock<u8> = std::sync::OnceLock::new();
    *VALUE.get_or_init(|| 7 - 2)
}
#[test] fn a_initializes() { _get_cached(); }
#[test] fn b_checks() { assert_eq!(_get_cached(), 5); }
"#;

const RUST_TESTS: &str = r#"#[test] fn sums() { assert_eq!(inner::nested::sum(3), 6); }
#[test] fn widens() { assert_eq!(inner::nested::widen(), 5_000_000_000); }
#[test] #[cfg(feature = "child")] fn prints() {
    assert_eq!(std::env::var("MODE").unwrap(), "strict");
    let program = std::env::var("CARGO_BIN_EXE_my-tool").unwrap();
    assert_eq!(program, env!("CARGO_BIN_EXE_my-tool"));
    assert_eq!(std::process::Command::new(program).env_clear().output().unwrap().stdout, b"42\n");
}
"#;

#[test]
#[ignore = "needs nextest"]
fn rust_mutants_are_judged_in_one_build_that_keeps_dependencies() {
    let directory = TempDir::new().unwrap();
    let dependency =
        [("Cargo.toml", "[package]\nname = 'dependency'\nedition = '2024'"), ("src/lib.rs", "")];
    create_workspace(&directory, "dependency", &dependency, "");
    let files = [
        (
            "Cargo.toml",
            "[workspace]\n[package]\nname = 'my-tool'\nedition = '2024'\n[features]\nchild = []\n\
             [dependencies]\ninner.path = 'inner'\ndependency.path = '../dependency'",
        ),
        ("inner/Cargo.toml", "[package]\nname = 'inner'\nedition = '2015'"),
        ("inner/src/lib.rs", RUST_LIBRARY),
        ("src/main.rs", RUST_PROGRAM),
        ("tests/api.rs", RUST_TESTS),
    ];
    let library = "inner/src/lib.rs";
    let cases = [
        ("src/main.rs", "40 + 2", "40 - 2", "killed in tests/api.rs"),
        ("src/main.rs", "7 - 2", "7 + 2", "killed in src/main.rs"),
        (library, "count > 0", "count > 1", "killed in tests/api.rs"),
        (library, "count -= 1;", "{}", "Timeout"),
        (library, "255", "254", "Survived"),
        (library, "255", "256", "BuildError"),
        (library, "5_000_000_000", "5_000_000_001", "killed in tests/api.rs"),
        (library, "{ a * 2 }", "{ None }", "BuildError"),
        (library, "3 + 4", "3 * 4", "Unsupported"),
        (library, "a < 9", "a <= 9", "unreached"),
        (library, "{ a * 2 }", "{ 0 }", "killed in inner/src/lib.rs"),
        (library, "a == 0", "a != 0", "killed in inner/src/lib.rs"),
    ];
    let script = "cargo fmt --check && MODE=strict cargo test -q --workspace --features child";
    assert_results(prepare_rust, &create_workspace(&directory, "first", &files, script), &cases);

    // Cargo does not notice an edit that keeps the modification time, unless it builds again.
    let path = directory.path().join("dependency/src/lib.rs");
    let modified_time = fs::metadata(&path).unwrap().modified().unwrap();
    fs::write(&path, "compile_error!(\"the dependency was rebuilt\");").unwrap();
    fs::File::open(&path).unwrap().set_modified(modified_time).unwrap();
    let script = "MODE=strict cargo nextest run --workspace --features child";
    assert_results(
        prepare_rust,
        &create_workspace(&directory, "second", &files, script),
        &cases[..3],
    );
}

const GO_LIBRARY: &str = r#"package lib

import (
	"os"
	"strconv"
	"sync"
)

var limit = computeLimit()

func computeLimit() int { return 4 * 2 }

var once sync.Once
var cached, calls int

func Cached() int {
	once.Do(func() { cached = 7 - 2 })
	return cached
}

func Parse(text string) (number int, err error) {
	parsed, err := strconv.Atoi(text + "0")
	if err != nil {
		unreached := parsed - 1
		return unreached, err
	}
	scaled := parsed * 3
	return scaled, nil
}

func Count(n int) (total int) {
	for n > 0 {
		n--
		total++
	}
	calls += 1
	return
}

func Max[T int | string](a, b T) T {
	if a < b {
		return b
	}
	return a
}

func Save() { os.WriteFile("saved", nil, 0600) }

func Greeting() string { return "hello" }
"#;

const GO_TESTS: &str = r#"//go:build extra

package lib

import ("fmt"; "os"; "testing")

func TestInitializes(t *testing.T) { Cached(); Count(0) }
func TestCached(t *testing.T) { if Cached() != 5 || limit != 8 { t.Fail() } }
func TestCount(t *testing.T) { if Count(2) != 2 { t.Fail() } }
func TestSharedState(t *testing.T) { if calls < 0 { t.Fail() } }
func TestSave(t *testing.T) { Save(); if _, err := os.Stat("saved"); err != nil { t.Fail() } }
func TestSkipped(t *testing.T) { t.Fail() }
func ExampleParse() {
	fmt.Println(Parse("2"))
	// Output: 60 <nil>
}
"#;

const GO_PROGRAM_TESTS: &str = r#"package main

import ("os/exec"; "testing"; "example.com/m/lib")

func TestMax(t *testing.T) { if lib.Max(1, 2) != 2 { t.Fail() } }
func TestProgram(t *testing.T) {
	command := exec.Command("../program")
	command.Env = []string{}
	if output, _ := command.CombinedOutput(); string(output) != "hello" { t.Fail() }
}
"#;

#[test]
#[ignore = "needs go"]
fn go_mutants_are_judged_in_one_build() {
    let files = [
        ("go.mod", "module example.com/m\n\ngo 1.21\n"),
        (
            "Makefile",
            "test:\n\tgo build -o program ./app\n\tgo test -cover -tags extra -skip Skipped ./...\n",
        ),
        (
            "app/main.go",
            "package main\nimport \"example.com/m/lib\"\nfunc main() { print(lib.Greeting()) }",
        ),
        ("app/main_test.go", GO_PROGRAM_TESTS),
        ("lib/lib.go", GO_LIBRARY),
        ("lib/lib_test.go", GO_TESTS),
        ("unrelated/unbuilt_test.go", "package unrelated\nvar _ int = \"\"\n"),
    ];
    let (library, killed) = ("lib/lib.go", "killed in lib/lib_test.go");
    let cases = [
        (library, "4 * 2", "4 / 2", killed),
        (library, "7 - 2", "7 + 2", killed),
        (library, "text + \"0\"", "text - \"0\"", "BuildError"),
        (library, "parsed - 1", "parsed + 1", "unreached"),
        (library, "parsed * 3", "parsed / 3", killed),
        (library, "n > 0", "n >= 0", killed),
        (library, "n--", "{}", "Timeout"),
        (library, "calls += 1", "{}", "Survived"),
        (library, "calls += 1", "calls -= 1", killed),
        (library, "os.WriteFile(\"saved\", nil, 0600)", "{}", killed),
        (library, "a < b", "a <= b", "Survived"),
        (library, "a < b", "a >= b", "killed in app/main_test.go"),
        (library, "{ return \"hello\" }", "{ return \"\" }", "killed in app/main_test.go"),
    ];
    let directory = TempDir::new().unwrap();
    assert_results(prepare_go, &create_workspace(&directory, "first", &files, "make test"), &cases);

    // The script compiles a mutant that leaves a variable or an import unused.
    let workspace =
        create_workspace(&directory, "third", &files, "go test -tags extra -run Save ./lib");
    let mutants = [
        (library, "os.WriteFile(\"saved\", nil, 0600)", "{}", ""),
        (library, "{ os.WriteFile(\"saved\", nil, 0600) }", "{}", ""),
    ]
    .map(|case| create_mutant(&workspace, &case));
    fs::create_dir(&workspace.scratch_directory).unwrap();
    let (mut executor, _) = ScriptExecutor::prepare(&workspace, &mutants, false).unwrap().unwrap();
    for index in 0..mutants.len() {
        let _ = fs::remove_file(workspace.root.join("lib/saved"));
        let request = RunRequest { mutant: Some(index), tests: &[0], timeout: workspace.timeout };
        assert_eq!(executor.run_tests(request).unwrap(), Outcome::Killed(0));
    }

    let workspace =
        create_workspace(&directory, "second", &files, "go test -json -tags extra ./lib");
    let preparation = prepare_go(&workspace, &[create_mutant(&workspace, &cases[0])]).unwrap();
    assert!(
        matches!(preparation, Preparation::Unsupported(reason) if reason.contains("lib.test fails"))
    );
}
