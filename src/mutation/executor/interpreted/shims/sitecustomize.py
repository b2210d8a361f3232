"""Reports the command line of pytest or unittest instead of running it. See `capture.rs`."""

import os
import sys
from importlib import machinery, util

DIRECTORY = os.path.dirname(os.path.abspath(__file__))


def find_runner() -> "tuple[str, list[str], bool] | None":
    """Returns the runner's name, its arguments, and whether it is started with `-m`."""
    words = getattr(sys, "orig_argv", [])
    for index, word in enumerate(words):
        if word in ("pytest", "unittest") and words[index - 1] == "-m":
            return word, words[index + 1 :], True
    if os.path.basename(getattr(sys, "argv", [""])[0]) in ("pytest", "py.test", "pytest-3"):
        return "pytest", sys.argv[1:], False
    return None


def report_command(runner: str, arguments: "list[str]", is_module: bool) -> None:
    import json
    import subprocess
    import time

    command = {
        "runner": runner,
        "program": sys.executable,
        "options": subprocess._args_from_interpreter_flags(),  # type: ignore[attr-defined]
        "arguments": [os.getcwd() if is_module else "", *arguments],
        "directory": os.getcwd(),
        "variables": dict(os.environ),
    }
    path = os.path.join(DIRECTORY, f"{os.getpid()}.command")
    # The variables may contain credentials.
    descriptor = os.open(path + ".part", os.O_WRONLY | os.O_CREAT, 0o600)
    with open(descriptor, "w", encoding="utf-8") as file:
        json.dump(command, file)
    os.rename(path + ".part", path)
    try:
        while os.path.exists(path):
            os.kill(int(os.environ["HARMONIA_MUTATION_OWNER"]), 0)
            time.sleep(0.02)
    finally:
        os._exit(0)


sys.path[:] = [path for path in sys.path if os.path.abspath(path) != DIRECTORY]
found_runner = find_runner()
if found_runner and not {"--version", "--help"} & set(found_runner[1]):
    report_command(*found_runner)
shadowed_spec = machinery.PathFinder.find_spec("sitecustomize")
if shadowed_spec and shadowed_spec.loader:
    shadowed_spec.loader.exec_module(util.module_from_spec(shadowed_spec))
