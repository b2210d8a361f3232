#!/usr/bin/env bash
# Results and selected tests, with the real test runners.
set -euo pipefail

export RUNNER_TOOLS=${RUNNER_TOOLS:-$PWD/target/runner-tools}
if [ ! -x "$RUNNER_TOOLS/go/bin/go" ] && ! command -v go >/dev/null; then
  if command -v micromamba >/dev/null; then
    micromamba create --quiet --yes -p "$RUNNER_TOOLS/go" -c conda-forge go-nocgo=1.26.3
  else
    ensure_installed go:golang-go
  fi
fi
npm install --silent --prefix "$RUNNER_TOOLS" --ignore-scripts \
  vitest@5.1.2 @vitest/coverage-v8@5.1.2 jest@30.5.2 jest-junit@17.0.0 mocha@12.0.3 c8@12.0.0 \
  ts-jest@29.4.16 typescript@5.9.3 @types/jest@30.0.1
[ -x "$RUNNER_TOOLS/venv/bin/pip" ] || python3 -m venv "$RUNNER_TOOLS/venv"
"$RUNNER_TOOLS/venv/bin/pip" install --quiet \
  pytest==9.2.0 pytest-cov==7.1.0 pytest-rerunfailures==16.7 coverage==7.19.0 uv==0.14.1 ruff==0.17.9 \
  pytest-xdist==3.9.0 mypy==2.5.0
export PATH=$RUNNER_TOOLS/node_modules/.bin:$RUNNER_TOOLS/venv/bin:$RUNNER_TOOLS/go/bin:$PATH
export GOCACHE=$RUNNER_TOOLS/go-cache GOTOOLCHAIN=local GOFLAGS='' CGO_ENABLED=0
ruff check --no-cache --isolated --extend-select ANN src/runner/select/pytest_plugin.py
shims=src/mutation/executor/interpreted/shims
ruff format --no-cache --check "$shims"
ruff check --no-cache "$shims"
mypy --strict --cache-dir "$RUNNER_TOOLS/mypy" "$shims"

cargo test --locked --lib --test cli -- --ignored real_runners::
