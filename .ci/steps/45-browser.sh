#!/usr/bin/env bash
# The page of `report --html`, in a real Chromium.
set -euo pipefail

ensure_installed chromium:chromium
export BROWSER_TOOLS=$PWD/target/browser-tools
npm install --silent --prefix "$BROWSER_TOOLS" --ignore-scripts playwright-core@1.66.1
cargo test --locked --test cli -- --ignored page::
