#!/usr/bin/env bash
# The fuzz target is a crate of its own, which the common checks do not reach.
set -euo pipefail

cp Cargo.lock tests/fuzz/
cargo clippy --manifest-path tests/fuzz/Cargo.toml --target-dir target/lint -- -D warnings
