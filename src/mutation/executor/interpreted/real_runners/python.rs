use super::{Case, Project};
use crate::mutation::executor::interface::{Preparation, Reach};
use crate::mutation::mutant::NodeKind::{Block, Expression, Statement};

const MODULE: &str = r#""""A module."""
from __future__ import annotations
import functools, os, sys

LIMIT = 10
UNITS = {"m": 1}["m"]
names = []

def add(a, b):
    """Adds."""
    return a + b

def is_small(n): return n < LIMIT

def negate(n):
    return -n

def register(name):
    names.append(name)

@functools.cache
def get_rate():
    return 3 * 7

def create_store():
    return {"size": 4 - 2}

def count_down(n):
    while n > 0:
        n -= 1
    return n

def use_lock():
    open("lock", "x").close()
    os.remove("lock")
    return 5 + 5

def spin(n):
    while n > 1:
        n //= 2

def get_prefix():
    return str(9 // 9)

def triple(n):
    return n * 3

def never_called():
    return 6 * 6

def iter_one():
    yield 1

if __name__ == "__main__":
    spin(4)
    print(int(sys.argv[1]) * 2)
"#;

const TESTS: &str = r#"
import multiprocessing, os, subprocess, sys, threading, unittest
import calc

class Calc(unittest.TestCase):
    def test_add(self):
        self.assertEqual((calc.add(2, 3), calc.add.__doc__), (5, "Adds."))

    def test_cache_a(self):
        calc.get_rate()

    def test_cache_b(self):
        self.assertEqual(calc.get_rate(), 21)

    def test_child(self):
        command = [sys.executable, calc.__file__, "4"]
        self.assertEqual(subprocess.check_output(command, env={}, start_new_session=True), b"8\n")

    def test_limit(self):
        self.assertTrue(calc.is_small(3) and list(calc.iter_one()))

    def test_lock(self):
        calc.use_lock()

    def test_loop(self):
        calc.count_down(3)

    def test_order_a(self):
        os.environ["IS_SET_UP"] = "1"

    def test_order_b(self):
        self.assertEqual(calc.get_prefix(), os.environ["IS_SET_UP"])

    def test_register(self):
        calc.register("x")
        self.assertIn("x", calc.names)

    def test_spawn(self):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            self.assertEqual(pool.apply(calc.triple, [2]), 6)

    def test_thread(self):
        results = []
        thread = threading.Thread(target=lambda: results.append(calc.negate(1)))
        thread.start()
        thread.join()
        self.assertEqual(results, [-1])

    @unittest.skip("skipped")
    def test_skipped(self):
        calc.never_called()

class Store(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.store = calc.create_store()

    def test_a(self):
        pass

    def test_b(self):
        self.assertEqual(self.store["size"], 2)
"#;

const CASES: &[Case] = &[
    ("src/calc.py", "a + b", Expression, "a - b", "Killed"),
    ("src/calc.py", "\"\"\"Adds.\"\"\"\n    return a + b", Block, "return None", "Killed"),
    ("src/calc.py", "n < LIMIT", Expression, "n <= LIMIT", "Survived"),
    ("src/calc.py", "return n < LIMIT", Block, "return True", "Survived"),
    ("src/calc.py", "return n < LIMIT", Statement, "pass", "Killed"),
    ("src/calc.py", "10", Expression, "0", "Killed"),
    ("src/calc.py", "\"m\"", Expression, "\"\"", "BuildError"),
    ("src/calc.py", "-n", Expression, "n", "Killed"),
    ("src/calc.py", "n * 3", Expression, "n", "Killed"),
    ("src/calc.py", "3 * 7", Expression, "3 / 7", "Killed"),
    ("src/calc.py", "4 - 2", Expression, "4 + 2", "Killed"),
    ("src/calc.py", "int(sys.argv[1]) * 2", Expression, "0", "Killed"),
    ("src/calc.py", "names.append(name)", Statement, "names.extend([name] * 2)", "Survived"),
    ("src/calc.py", "names.append(name)", Statement, "pass", "Killed"),
    ("src/calc.py", "names.append(name)", Block, "pass", "Killed"),
    ("src/calc.py", "os.remove(\"lock\")", Statement, "pass", "Survived"),
    ("src/calc.py", "5 + 5", Expression, "5 - 5", "Survived"),
    ("src/calc.py", "n -= 1", Statement, "pass", "Timeout"),
    ("src/calc.py", "n //= 2", Statement, "pass", "Timeout"),
    // Its test depends on an earlier one, so only the whole suite can tell.
    ("src/calc.py", "9 // 9", Expression, "9 % 8", "NotReached"),
    ("src/calc.py", "6 * 6", Expression, "6 / 6", "uncovered"),
    ("src/calc.py", "yield 1", Block, "pass", "Unsupported"),
];

#[test]
#[ignore = "needs the real test runners"]
fn pytest_and_unittest_detect_mutants_wherever_they_run() {
    let makefile = "test:\n\tpython -m pytest -q -n 2 --cov --cov-fail-under=100\n";
    for script in [
        "PYTHONPATH=src make test",
        "PYTHONPATH=src coverage run -m unittest discover -s tests && coverage report",
    ] {
        let sources =
            [("src/calc.py", MODULE), ("tests/test_calc.py", TESTS), ("Makefile", makefile)];
        let project = Project::new(script, &sources);
        let (executor, map) = project.assert_results(CASES);
        assert_eq!((map.tests.len(), &map.reach[0]), (14, &Reach::Tests(vec![0])));
        assert_eq!(map.tests[0].file.as_deref(), Some("tests/test_calc.py"));
        drop(executor);
        project.assert_no_process();
    }
}

#[test]
#[ignore = "needs the real test runners"]
fn flaky_test_kills_nothing_and_threads_of_a_conftest_keep_running() {
    let conftest = "import threading, time\nthread = threading.Thread(target=time.sleep, args=[600], daemon=True)\nthread.start()\n";
    let tests = r#"
import os, pathlib
import calc, conftest

def test_fails_in_some_runs():
    calc.add(1, 1)
    counter = pathlib.Path(os.environ["HARMONIA_OUT"], "counter")
    counter.write_text(counter.read_text() + "." if counter.exists() else ".")
    # The survey and its search for caches make three runs.
    assert len(counter.read_text()) not in (4, 5, 6)

def test_thread():
    assert conftest.thread.is_alive() and calc.add(0, 0) == 0
"#;
    let sources = [("calc.py", MODULE), ("conftest.py", conftest), ("test_calc.py", tests)];
    let cases = [("calc.py", "a + b", Expression, "a - b", "NotReached")];
    Project::new("pytest", &sources).assert_results(&cases);
}

#[test]
#[ignore = "needs the real test runners"]
fn import_of_another_copy_is_reported() {
    let test = "import calc\ndef test_add():\n    assert calc.add(1, 2) == 3\n";
    let sources = [("src/calc.py", MODULE), ("../other/calc.py", MODULE), ("test_calc.py", test)];
    let preparation = Project::new("PYTHONPATH=../other pytest", &sources).prepare(&CASES[..1]);
    assert!(
        matches!(preparation, Preparation::ForeignCode(message) if message.contains("other/calc.py"))
    );
}
