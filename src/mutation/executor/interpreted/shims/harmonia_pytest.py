"""The pytest driver of `harmonia_server`."""

from __future__ import annotations

import contextlib
import shutil
from collections.abc import Generator
from pathlib import Path
from time import perf_counter
from typing import Any

import pytest

from harmonia_server import serve_requests
from harmonia_switch import emit_event, request, start_scope


class Plugin:
    def __init__(self) -> None:
        self.outcomes: set[str] = set()
        # Only a process that serves one request knows its tests at this point.
        self.selected_files = {test["file"] for test in request["tests"] or []}

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None]:
        early_config.known_args_namespace.no_cov = True
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None]:
        # The last three disable xdist. Other traceback styles parse each source file.
        vars(config.option).update(
            xmlpath=None, tbstyle="native", maxfail=0, numprocesses=0, dist="no", tx=[]
        )
        yield

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        if self.selected_files and collection_path.name != "__init__.py":
            is_selected = str(collection_path) in self.selected_files
            return True if collection_path.is_file() and not is_selected else None
        return None

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            emit_event("load_error")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> Generator[None]:
        is_shared = fixturedef.scope != "function"
        if is_shared:
            start_scope("fixture_start")
        yield
        if is_shared:
            start_scope("fixture_end")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            emit_event("failure")
        self.outcomes.add("passed" if hasattr(report, "wasxfail") else report.outcome)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        tests = [(item.nodeid, item) for item in session.items]
        serve_requests(tests, lambda items: self.run_items(session, items))

    def run_items(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        for index, item in enumerate(items, 1):
            self.outcomes.clear()
            start_scope("test_start", file=str(item.path), name=item.nodeid)
            start_time = perf_counter()
            # An item that follows itself would keep its fixtures.
            is_last = index == len(items) or items[index] is item
            item.ihook.pytest_runtest_protocol(
                item=item, nextitem=None if is_last else items[index]
            )
            is_skipped = "skipped" in self.outcomes
            start_scope("test_end", is_skipped=is_skipped, seconds=perf_counter() - start_time)
            if "failed" in self.outcomes and not request["is_survey"]:
                break
        with contextlib.suppress(Exception):
            session._setupstate.teardown_exact(None)
        factory = getattr(session.config, "_tmp_path_factory", None)
        if base_directory := getattr(factory, "_basetemp", None):
            shutil.rmtree(base_directory, ignore_errors=True)


def start_runner(arguments: list[str]) -> None:
    pytest.main(arguments, plugins=[Plugin()])
