#!/usr/bin/env bash
# Workers in the windows of a real tmux server, on a socket of the test's own.
set -euo pipefail

ensure_installed tmux:tmux
cargo test --locked --test cli -- --ignored run::
