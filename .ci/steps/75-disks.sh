#!/usr/bin/env bash
# A full disk, a read-only one and the masks of a sandbox, mounted where only the test sees them.
set -euo pipefail

ensure_installed unshare:util-linux mount:mount bwrap:bubblewrap
if ! unshare -rm true; then
  echo "skipped: this machine gives no mount namespaces" >&2
  exit
fi
cargo test --locked --test cli -- --ignored limits:: host_sandbox::
