#!/usr/bin/env bash
# Checks the OpenCode plugin, the JavaScript shims and platform isolation.
set -euo pipefail

tools=target/opencode-types
[ -x "$tools/node_modules/.bin/tsc" ] || npm install --no-audit --no-fund --prefix "$tools" \
  @opencode-ai/plugin@1.19.6 typescript@7.1.2 @types/node@26.6.13 oxlint@1.101.0
cp hooks/opencode.js "$tools/plugin.mjs"
rm -rf "$tools/shims"
cp -R src/mutation/executor/interpreted/shims "$tools/shims"
(
  cd "$tools"
  node_modules/.bin/tsc --noEmit --strict --allowJs --checkJs --skipLibCheck --types node \
    --module esnext --moduleResolution bundler --target esnext plugin.mjs shims/*js
  node_modules/.bin/oxlint --deny-warnings --no-ignore plugin.mjs shims/*js
)

if git grep -nE 'os::(unix|windows)|rustix::|cfg!?\((not\()?(unix|windows|target_os)' -- src ':!src/platform' ':!*tests.rs' ':!*/tests/*'; then
  echo "platform code belongs in src/platform" >&2
  exit 1
fi

build_test_binary
.ci/smoke.sh target/debug
