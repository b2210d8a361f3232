"""Collects the tests once, and forks for each request.

Usage: harmonia_server.py RUNNER FIRST_IMPORT_PATH [RUNNER_ARGUMENT]...
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import os
import random
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from typing import NoReturn, TypeVar

from harmonia_switch import DIRECTORY, emit_event, load_request, request

Test = TypeVar("Test")
SIGNAL_PATH = os.environ["HARMONIA_MUTATION_SIGNAL"]
OWNER_PID = int(os.environ["HARMONIA_MUTATION_OWNER"])


def wait_for_request() -> None:
    """Loads the next request, or exits if there is none."""
    start_time = time.monotonic()
    while not os.path.exists(SIGNAL_PATH):
        os.kill(OWNER_PID, 0)
        time.sleep(0.001 if time.monotonic() - start_time < 1 else 0.02)
    if not os.path.getsize(SIGNAL_PATH):
        os._exit(0)
    os.remove(SIGNAL_PATH)
    load_request()


def report_modules() -> None:
    for module in list(sys.modules.values()):
        # Attribute access would load a lazy module.
        with contextlib.suppress(AttributeError):
            path = object.__getattribute__(module, "__dict__").get("__file__")
            if isinstance(path, str):
                emit_event("module", path=path)


def is_needed_by_tests(thread: threading.Thread) -> bool:
    """Returns whether tests may depend on `thread`, which a forked child would not have."""
    module = getattr(getattr(thread, "_target", None), "__module__", None)
    # That plugin's thread only serves the workers of xdist.
    return thread is not threading.current_thread() and module != "pytest_rerunfailures"


def serve_requests(
    tests: Sequence[tuple[str, Test]], run_tests: Callable[[list[Test]], None]
) -> NoReturn:
    """Passes the selection of each request from the named `tests` to `run_tests`."""
    tests_by_name: dict[str, list[Test]] = {}
    for name, test in tests:
        tests_by_name.setdefault(name, []).append(test)
    with open(os.path.join(DIRECTORY, "names.json"), encoding="utf-8") as file:
        known_names = set(json.load(file))

    def run_request() -> NoReturn:
        try:
            if request["tests"] is None:
                run_tests([test for _, test in tests])
                report_modules()
            else:
                names = [test["name"] for test in request["tests"]]
                # A parameter's value, and so a test's name, can differ between processes.
                if known_names and not all(name in tests_by_name for name in names):
                    names += [name for name in tests_by_name if name not in known_names]
                run_tests([test for name in names for test in tests_by_name.get(name, [])])
            emit_event("completed")
        except BaseException:  # noqa: BLE001
            traceback.print_exc()
        os._exit(0)

    can_fork = not request["is_fresh"] and not any(map(is_needed_by_tests, threading.enumerate()))
    emit_event("ready", is_reusable=can_fork)
    random_state = random.getstate()
    gc.freeze()
    while True:
        wait_for_request()
        if not can_fork:
            run_request()
        pid = os.fork()
        if pid == 0:
            os.setpgid(0, 0)
            random.setstate(random_state)
            emit_event("worker", pid=os.getpid())
            run_request()
        os.waitpid(pid, 0)
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
        emit_event("idle")


def main() -> None:
    runner, first_import_path, *arguments = sys.argv[1:]
    sys.modules["harmonia_server"] = sys.modules[__name__]
    driver = importlib.import_module(f"harmonia_{runner}")
    # multiprocessing imports this module in each child, from the same path.
    sys.path[:] = filter(None, [first_import_path, *sys.path[1:], sys.path[0]])
    sys.argv[:] = [runner, *arguments]
    driver.start_runner(arguments)


if __name__ == "__main__":
    main()
