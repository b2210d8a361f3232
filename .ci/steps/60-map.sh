#!/usr/bin/env bash
# The code map against Python's and TypeScript's own tooling, on published packages.
set -euo pipefail

tools=target/python-linters
[ -x "$tools/bin/mypy" ] || python3 -m venv "$tools"
"$tools/bin/pip" install --quiet ruff==0.17.8 mypy==2.5.0
"$tools/bin/ruff" format --no-cache --check benches
"$tools/bin/ruff" check --no-cache benches
"$tools/bin/mypy" --strict --cache-dir target/mypy benches/map_accuracy.py

build_test_binary
packages=$(mktemp -d)
trap 'rm -rf "$packages"' EXIT
"$tools/bin/pip" install --quiet --no-deps --no-compile --target "$packages/flask/src" flask==3.1.0
npm install --silent --ignore-scripts --prefix "$packages" typescript@7.1.2 @tanstack/query-core@5.62.0
mv "$packages/node_modules/@tanstack/query-core/src" "$packages/query-core"

export PATH="$PWD/target/debug:$packages/node_modules/.bin:$PATH"
benches/map_accuracy.py python "$packages/flask"
benches/map_accuracy.py typescript "$packages/query-core"
