"""The unittest driver of `harmonia_server`."""

from __future__ import annotations

import sys
import unittest
from collections.abc import Iterator
from time import perf_counter

from harmonia_server import serve_requests
from harmonia_switch import emit_event, request, start_scope


class Result(unittest.TestResult):
    def startTest(self, test: unittest.TestCase) -> None:
        super().startTest(test)
        file = getattr(sys.modules.get(type(test).__module__), "__file__", None)
        start_scope("test_start", file=file or "", name=test.id())
        self.start_time, self.skip_count = perf_counter(), len(self.skipped)

    def stopTest(self, test: unittest.TestCase) -> None:
        super().stopTest(test)
        # Python 3.12.1 omits `startTest` for a skipped test.
        if "start_time" in vars(self):
            is_skipped = any(skipped is test for skipped, _ in self.skipped[self.skip_count :])
            seconds = perf_counter() - vars(self).pop("start_time")
            start_scope("test_end", is_skipped=is_skipped, seconds=seconds)

    def stop(self) -> None:
        """Called for every kind of failure, since `failfast` is set."""
        emit_event("failure")
        self.shouldStop = not request["is_survey"]


def iter_tests(test: unittest.TestSuite | unittest.TestCase) -> Iterator[unittest.TestCase]:
    if isinstance(test, unittest.TestSuite):
        for child in test:
            yield from iter_tests(child)
    else:
        yield test


class Program(unittest.TestProgram):
    test: unittest.TestSuite

    def runTests(self) -> None:
        if unittest.defaultTestLoader.errors:
            emit_event("load_error")
        serve_requests([(test.id(), test) for test in iter_tests(self.test)], self.run_selection)

    def run_selection(self, tests: list[unittest.TestCase]) -> None:
        result = Result()
        result.failfast, result.buffer = True, bool(self.buffer)
        unittest.TestSuite(tests).run(result)


def start_runner(arguments: list[str]) -> None:
    Program(module=None, argv=["unittest", *arguments])
