//! Tests the generator and the verdict rules on sources, and the scheduler on a scripted executor.

use std::time::{Duration, Instant};

use super::effects::Purpose;
use super::executor::interface::{Executor, Outcome, Reach, RunRequest, Test, TestMap};
use super::generate::generate_mutants;
use super::mutant::Operator;
use super::trial::Trials;
use super::*;
use crate::error::Result;
use crate::integrity::ChangedFile;
use crate::model::finding::Severity;
use crate::syntax::{Language, parse_source};

fn plan_change(path: &str, old: Option<&str>, new: &str) -> MutationPlan {
    let added_lines = crate::git::compute_added_lines(old.unwrap_or_default(), new);
    let (old_text, new_text) = (old.map(String::from), Some(new.to_owned()));
    plan_mutants(&[ChangedFile {
        path: path.into(),
        old_text,
        new_text,
        added_lines,
        ..ChangedFile::default()
    }])
}

/// Returns each mutant on line 2 of `source`, other than a body, as `original => replacement`.
fn list_edits(path: &str, source: &str) -> Vec<String> {
    let mutants =
        generate_mutants(path, source, &[2]).into_iter().filter(|it| it.operator != Operator::Body);
    mutants.map(|it| format!("{} => {}", &source[it.range.clone()], it.replacement)).collect()
}

#[test]
fn python_statements_get_their_edits() {
    for (statement, expected) in [
        ("return a < b", &["a < b => a <= b", "a < b => a >= b"][..]),
        ("return a not in b", &["a not in b => a in b"]),
        ("return a is not b", &["a is not b => a is b"]),
        ("return a+-b", &["a+-b => a - -b"]),
        ("return 'é' + a", &["'é' => \"\""]),
        ("if a == b: return a", &["a == b => True", "a == b => False"]),
        ("a.b = 0.5", &["a.b = 0.5 => pass", "0.5 => 1.5"]),
        ("raise Error(a + 1)", &["raise Error(a + 1) => pass"]),
        ("return math.log(2)", &["2 => 3"]),
        ("self._logger.info('%d', a + 1)", &[]),
        ("if a > 1: print(a)", &[]),
        ("assert a > 1", &[]),
    ] {
        assert_eq!(
            list_edits("a.py", &format!("def f(a, b):\n\t{statement}\n\tg(a)\n")),
            expected,
            "{statement}"
        );
    }
}

#[test]
fn typescript_statements_get_their_edits() {
    for (statement, expected) in [
        ("return a === b;", &["a === b => a !== b"][..]),
        ("return a && b || c;", &["a && b || c => (a && b) && c", "a && b => (a || b)"]),
        ("while (a) b++;", &["a => false", "b++; => {}", "b++ => b--"]),
        ("let c: 1 | true = a as 2;", &[]),
        ("console.warn(a + 1);", &[]),
    ] {
        assert_eq!(
            list_edits("a.ts", &format!("function f(a, b) {{\n{statement}\ng(a);\n}}\n")),
            expected,
            "{statement}"
        );
    }
}

#[test]
fn every_mutant_parses_and_differs_from_the_original() {
    let python = "\u{feff}def größe(a):\r\n\t\"\"\"Größe.\"\"\"\r\n\tif(a > 1) and not a.b:\r\n\t\treturn 'ü' if a else 0\r\n\
        \treturn [b for b in a if b]\r\nasync def g(a):\r\n\tyield a\r\ndef h():\r\n\treturn 0\r\n";
    let javascript = "\u{feff}class A extends B {\r\n constructor() { super(1); }\r\n *g() { yield 1; }\r\n}\r\n\
        const f = (a) => { if (!a) throw a\r\n else for (a = 0; a < 2; a++) g('é')\r\n return(a)?1:2 }\r\nconst h = () => false\r\n";
    for (path, source) in [("a.py", python), ("a.js", javascript)] {
        let plan = plan_change(path, None, source);
        assert!(plan.mutants.len() > 15, "{path}");
        for (index, mutant) in plan.mutants.iter().enumerate() {
            let (text, description) = (mutant.apply(source), format_mutant(&plan, index));
            let tree = parse_source(Language::from_path(path).unwrap(), &text).unwrap();
            assert!(text != source && !tree.root_node().has_error(), "{description}");
            assert!(!description.contains(['\r', '\n']), "{description}");
            assert_eq!(text.contains("Größe."), source.contains("Größe."));
        }
    }
}

#[test]
fn only_a_function_with_other_code_is_changed() {
    let old = "def f(a):\n    if a:\n        g()\n        h()\n    i()\n";
    for (new, is_changed) in [
        (
            "def f(a: int):\n    \"\"\"Text.\"\"\"\n    if a:  # why\n        g( )\n        h()\n    i()\n",
            false,
        ),
        ("def f(a):\n    if a:\n        g()\n    h()\n    i()\n", true),
        ("def f(a):\n    if a:\n        g()\n        h()\n", true),
    ] {
        assert_eq!(!plan_change("a.py", Some(old), new).mutants.is_empty(), is_changed, "{new}");
    }
}

#[test]
fn renamed_function_is_unchanged_and_a_copy_is_new() {
    let old = "def f(a):\n    return (a + 1) * 2\ndef g(a):\n    return f(a)\n";
    for (new, expected) in [
        (old.replace("f(", "h("), &[][..]),
        (old.replace("f(a)\n", "(\n        f(a)\n    )\n"), &[]),
        (old.replace("(a + 1)", "a + 1"), &["f"]),
        (format!("{old}class A:\n    def g(a):\n        return f(a)\n"), &["A.g"]),
        (format!("{old}def h(a):\n    return f(a)\n"), &["h"]),
    ] {
        let plan = plan_change("a.py", Some(old), &new);
        let names: Vec<_> = plan.functions.iter().map(|it| it.function.name.as_str()).collect();
        assert_eq!(names, expected, "{new}");
    }
}

#[test]
fn functions_are_classified_by_their_effects() {
    use Purpose::{Behaviour, Logging, Validation};
    for (path, source, expected) in [
        (
            "a.py",
            "def f(a):\n    b = []\n    b.append(a)\n    if a:\n        log.info(b)\n",
            Logging,
        ),
        (
            "a.py",
            "def f(a):\n    if a < 0:\n        raise ValueError(a)\n    return a\n",
            Validation,
        ),
        ("a.py", "def f(a):\n    check_size(a)\n    _check_name(a)\n", Validation),
        ("a.py", "def f(a):\n    log.info(a)\n    return a + 1\n", Behaviour),
        ("a.py", "def f(a):\n    if a < 0:\n        raise ValueError(a)\n    a.b = 1\n", Behaviour),
        ("a.py", "def f(a):\n    assert a\n    checkout(a)\n", Behaviour),
        ("a.py", "def f(a):\n    assert a\n    a = a * 2\n    return a\n", Behaviour),
        ("a.py", "def f(a):\n    a.log.append(1)\n", Behaviour),
        ("a.py", "def f(a, b):\n    assert b\n    if a > b: return b\n    return a\n", Behaviour),
        ("a.py", "def f(error_rate):\n    return error_rate * 100\n", Behaviour),
        ("a.py", "def f(a):\n    b = db.save(a)\n    log.info(b)\n", Behaviour),
        ("a.py", "def f(a):\n    yield\n    log.info(a)\n", Logging),
        ("a.py", "def f(a):\n    logging.basicConfig(level=a)\n", Logging),
        ("a.py", "def check_id(a):\n    try: UUID(a)\n    except E: raise F(a)\n", Validation),
        (
            "a.go",
            "func f(a int) error {\nif a < 0 { return io.ErrEmpty }\nreturn nil\n}\n",
            Validation,
        ),
        (
            "a.go",
            "func f(a int) error {\nif err := db.Save(a); err != nil { return err }\nreturn nil\n}\n",
            Behaviour,
        ),
        ("a.js", "function f(a) { console.log(a); }", Logging),
        ("a.js", "function f(a) { if (!a) throw new Error(); }", Validation),
        ("a.js", "function f(a) { console.log(a); count += 1; }", Behaviour),
        ("a.js", "const f = (a) => a + 1;", Behaviour),
    ] {
        assert_eq!(plan_change(path, None, source).functions[0].purpose, expected, "{source}");
    }
}

#[test]
fn placeholder_body_is_not_replaced() {
    for (path, source) in [
        ("a.py", "def __enter__(self):\n    return self\n"),
        ("a.py", "def __exit__(self, *error):\n    return False\n"),
        ("a.py", "def __init__(self):\n    super().__init__()\n"),
        ("a.js", "function onLoad() { return null; }"),
    ] {
        let mutants = plan_change(path, None, source).mutants;
        assert!(mutants.iter().all(|it| it.operator != Operator::Body), "{source}");
    }
}

#[test]
fn function_blocks_only_if_every_mutant_was_tried_and_survived() {
    let plan =
        plan_change("a.py", None, "def f(a):\n    return a > 1  # harmonia:exempt equivalent\n");
    let last = plan.mutants.len() - 1;
    for (status, is_blocking) in [
        (MutantStatus::Survived, true),
        (MutantStatus::NotReached, true),
        (MutantStatus::Skipped, false),
        (MutantStatus::Timeout, false),
        (MutantStatus::Killed, false),
    ] {
        let mut statuses = vec![MutantStatus::Survived; last];
        statuses.push(status);
        let weaknesses = list_weaknesses(&plan, &statuses);
        assert_eq!(
            weaknesses.iter().any(|it| it.severity == Severity::Blocking),
            is_blocking,
            "{status:?}"
        );
        assert!(weaknesses.iter().all(|it| it.line == 1), "{weaknesses:?}");
        assert_eq!(
            describe_undecided_functions(&plan, &statuses).is_some(),
            status == MutantStatus::Skipped
        );
        assert_eq!(
            list_exempt_survivors(&plan, &statuses)[0],
            "a.py:2: `return a > 1  # harmonia:exempt equivalent` → `return a >= 1  # harmonia:exempt equivalent` (exempt: equivalent)"
        );
    }
}

/// An executor with one test, which fails if the function returns true for the run's number and
/// for whether it has a mutant.
struct ScriptedExecutor(fn(usize, bool) -> bool, usize);

impl Executor for ScriptedExecutor {
    fn run_tests(&mut self, request: RunRequest<'_>) -> Result<Outcome> {
        self.1 += 1;
        Ok(if self.0(self.1, request.mutant.is_some()) {
            Outcome::Killed(0)
        } else {
            Outcome::Survived
        })
    }
}

#[test]
fn only_a_repeatable_failure_is_a_kill() {
    let mutants = generate_mutants("a.py", "def f(a):\n    return a > 1\n", &[2]);
    let test =
        Test { name: "test_f".into(), file: Some("test_a.py".into()), duration: Duration::ZERO };
    let map = TestMap { tests: vec![test], reach: vec![Reach::Tests(vec![0]); mutants.len()] };
    type Predicate = fn(usize, bool) -> bool;
    let cases: [(Predicate, _); 5] = [
        (|_, has_mutant| has_mutant, Some(MutantStatus::Killed)),
        (|_, _| false, Some(MutantStatus::Survived)),
        (|run, _| run == 1, Some(MutantStatus::SurvivedFlakyTest)),
        (|run, _| run % 2 == 1, Some(MutantStatus::SurvivedFlakyTest)),
        (|_, _| true, None),
    ];
    for (fails, expected) in cases {
        let mut executor = ScriptedExecutor(fails, 0);
        let mut trials = Trials::new(&mut executor, &map, &mutants);
        assert_eq!(
            trials.try_mutant(0, true, Instant::now() + Duration::from_secs(600)).unwrap(),
            expected
        );
        assert_eq!(
            trials.try_mutant(0, true, Instant::now()).unwrap(),
            Some(MutantStatus::Skipped)
        );
    }
}

#[test]
fn compile_error_or_single_timeout_clears_no_function() {
    /// Returns its outcomes from the last to the first, and then `Survived`.
    struct ReplayExecutor(Vec<Outcome>);
    impl Executor for ReplayExecutor {
        fn run_tests(&mut self, _request: RunRequest<'_>) -> Result<Outcome> {
            Ok(self.0.pop().unwrap_or(Outcome::Survived))
        }
    }
    let mutants = generate_mutants("a.rs", "fn f(a: u8) -> u8 {\n    a + 1\n}\n", &[2]);
    let test = Test { name: "test_f".into(), file: None, duration: Duration::ZERO };
    let map = TestMap { tests: vec![test], reach: vec![Reach::Tests(vec![0]); mutants.len()] };
    let deadline = Instant::now() + Duration::from_secs(600);
    for (outcomes, expected) in [
        (vec![Outcome::CompileError], MutantStatus::Invalid),
        (vec![Outcome::Timeout], MutantStatus::Survived),
        (vec![Outcome::Timeout; 2], MutantStatus::Timeout),
    ] {
        let mut executor = ReplayExecutor(outcomes);
        let status = Trials::new(&mut executor, &map, &mutants).try_mutant(0, true, deadline);
        assert_eq!(status.unwrap(), Some(expected));
    }
}

#[test]
fn covered_function_without_tests_is_left_to_the_script() {
    let source = "def f(a):\n    g(a)\ndef h(a):\n    g(a)\n";
    let mutants = generate_mutants("a.py", source, &[1, 2, 3, 4]);
    let mut reach = vec![Reach::Tests(Vec::new()); mutants.len()];
    reach[0] = Reach::Tests(vec![0]);
    let mut map = TestMap { tests: Vec::new(), reach };
    map.distrust_unreached_functions(&mutants);
    for (mutant, reach) in mutants.iter().zip(&map.reach) {
        assert_eq!(*reach == Reach::Unsupported, mutant.line >= 3, "{mutant:?}");
    }
}
