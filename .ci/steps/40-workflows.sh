#!/usr/bin/env bash
# Our workflows, our action, and the CI definitions that we ship for users to copy.
set -euo pipefail

tools=$PWD/target/workflow-linters
if ! command -v actionlint >/dev/null && [ ! -x "$tools/actionlint/bin/actionlint" ]; then
  micromamba create --quiet --yes -p "$tools/actionlint" -c conda-forge actionlint=1.7.12
fi
PATH=$tools/actionlint/bin:$PATH actionlint docs/ci/github.yml .github/workflows/*.yml

[ -x "$tools/venv/bin/check-jsonschema" ] || {
  python3 -m venv "$tools/venv"
  "$tools/venv/bin/pip" install --quiet check-jsonschema==0.40.0
}
"$tools/venv/bin/check-jsonschema" --builtin-schema vendor.gitlab-ci docs/ci/gitlab.yml
"$tools/venv/bin/check-jsonschema" --builtin-schema vendor.github-actions action.yml
