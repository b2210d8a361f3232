"""Defines `__harmonia__`, which instrumented modules call in any process. See `channel.rs`."""

from __future__ import annotations

import builtins
import contextlib
import os
from json import dumps, load
from typing import Any

DIRECTORY = os.path.dirname(__file__)
# The file stays open, since tests may mock `open`, and `closefd` avoids a ResourceWarning.
EVENTS = open(  # noqa: SIM115
    os.open(os.path.join(DIRECTORY, "events"), os.O_WRONLY | os.O_APPEND), "ab", 0, closefd=False
)
request: dict[str, Any] = {}
active_mutant: int | None = None
reported_probes: set[int] = set()


def emit_event(event: str, **fields: object) -> None:
    with contextlib.suppress(OSError):
        EVENTS.write(dumps({"event": event, **fields}).encode() + b"\n")


def start_scope(event: str, **fields: object) -> None:
    """Emits `event`, after which a survey reports each probe again."""
    if request["is_survey"]:
        reported_probes.clear()
    emit_event(event, **fields)


def load_request() -> None:
    global active_mutant
    with open(os.path.join(DIRECTORY, "request.json"), encoding="utf-8") as file:
        request.update(load(file))
    active_mutant = request["mutant"]
    reported_probes.clear()


def is_active(probe: int) -> bool:
    if probe not in reported_probes:
        reported_probes.add(probe)
        emit_event("hit", probe=probe)
    return probe == active_mutant


load_request()
vars(builtins)["__harmonia__"] = is_active
