#!/usr/bin/env bash
# The pre-push hook beside real hook managers, and the help as real man and bash show it.
set -euo pipefail

tools=$PWD/target/hook-managers
ensure_installed git-lfs:git-lfs man:man-db
npm install --silent --prefix "$tools" --ignore-scripts husky@9.1.7 lefthook@2.3.3
python3 -m venv "$tools/venv"
"$tools/venv/bin/pip" install --quiet pre-commit==4.7.0
export PATH=$tools/node_modules/.bin:$tools/venv/bin:$PATH

cargo test --locked --test cli -- --ignored hook_managers:: demo::

# Once more with a git that runs hooks from its configuration.
if ! command -v micromamba >/dev/null; then
  echo "skipped the tests with git 2.56: micromamba is not installed" >&2
  exit
fi
[ -x "$tools/git/bin/git" ] || micromamba create --quiet --yes -p "$tools/git" -c conda-forge git=2.56.0
PATH=$tools/git/bin:$PATH cargo test --locked --test cli -- --include-ignored hook_setup:: hook_managers:: repository_extensions
