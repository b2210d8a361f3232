#!/usr/bin/env bash
# Real agent clients from npm, driven by a scripted model on loopback.
set -euo pipefail

tools=target/python-linters
[ -x "$tools/bin/mypy" ] || {
  python3 -m venv "$tools"
  "$tools/bin/pip" install --quiet ruff==0.17.8 mypy==2.5.0
}
"$tools/bin/ruff" format --no-cache --check tests/hosts
"$tools/bin/ruff" check --no-cache tests/hosts
"$tools/bin/mypy" --strict --cache-dir target/mypy tests/hosts

ensure_installed unshare:util-linux bwrap:bubblewrap socat:socat
build_test_binary
tests/hosts/run.py
