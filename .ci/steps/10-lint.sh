#!/usr/bin/env bash
# The formatters, type checkers and linters for Rust, shell, the packaging and the browser test.
set -euo pipefail

# A target directory of its own, so that the tests do not wait for its lock.
export CARGO_TARGET_DIR=$PWD/target/lint
ensure_installed shellcheck:shellcheck

cargo fmt --all --check
cargo fmt --check --manifest-path tests/fuzz/Cargo.toml
git ls-files -z .ci git-hooks '*.sh' ':!tests/fixtures' ':!*.md' | xargs -0 shellcheck

python3 -m venv "$CARGO_TARGET_DIR/venv"
"$CARGO_TARGET_DIR/venv/bin/pip" install --quiet ruff==0.17.9 mypy==2.5.0
npm install --silent --prefix "$CARGO_TARGET_DIR" typescript@7.1.2 @types/node@26.6.13 oxlint@1.101.0
PATH=$CARGO_TARGET_DIR/venv/bin:$CARGO_TARGET_DIR/node_modules/.bin:$PATH
ruff format --no-cache --check packaging
ruff check --no-cache packaging
mypy --strict --cache-dir "$CARGO_TARGET_DIR/mypy" packaging
oxlint --deny-warnings packaging tests/browser
tsc --noEmit --strict --allowJs --checkJs --skipLibCheck --types node --typeRoots "$CARGO_TARGET_DIR/node_modules/@types" \
  --module esnext --moduleResolution bundler --target esnext packaging/launcher.mjs

cargo check --locked
cargo clippy --locked --all-targets -- -D warnings
RUSTDOCFLAGS='-D warnings' cargo doc --locked --no-deps --lib
