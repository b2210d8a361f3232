#!/usr/bin/env bash
# Installs git-harmonia in $1/bin: from ARCHIVE_URL if it has ARCHIVE_SHA256, or else from this checkout.
set -euo pipefail

# Outside the workspace, no toolchain file or Cargo configuration of the pull request applies.
cd "$(dirname "$0")/.."
rm -rf "${1:?}/bin"
mkdir -p "$1/bin"

if [ -z "${ARCHIVE_URL-}" ]; then
  rust_version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
  if ! printf '%s\n' "$rust_version" "$(rustc --version | cut -d' ' -f2)" | sort -CV; then
    rustup toolchain install "$rust_version" --profile minimal --no-self-update
    export RUSTUP_TOOLCHAIN=$rust_version
  fi
  exec cargo install --locked --path . --root "$1"
fi

archive=$1/archive.tar.gz
curl --fail --silent --show-error --location --retry 3 --output "$archive" --url "$ARCHIVE_URL"
actual=$(openssl dgst -sha256 -r <"$archive" | cut -d' ' -f1)
if [ "$actual" != "${ARCHIVE_SHA256-}" ]; then
  echo "::error title=Wrong checksum::the archive's SHA-256 is $actual, which is not archive-sha256"
  exit 1
fi
tar -xzf - -C "$1/bin" <"$archive"
