#!/usr/bin/env bash
# The coverage commands that `init` proposes, run with the real tools.
set -euo pipefail

tools=$PWD/target/coverage-tools
npm install --silent --prefix "$tools" --ignore-scripts c8@12.0.0
python3 -m venv "$tools/venv"
"$tools/venv/bin/pip" install --quiet pytest==9.2.0 pytest-cov==7.1.0 coverage==7.19.0
export PATH=$tools/node_modules/.bin:$tools/venv/bin:$PATH

cargo test --locked --test cli -- --ignored coverage::
