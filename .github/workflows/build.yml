name: build

on:
  pull_request:
  push:
    branches: [main]
  workflow_call:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.100 --profile minimal --component clippy && rustup default 1.100
      - run: cargo clippy --locked -- -D warnings
      # The suite drives a pseudo-terminal and asserts on POSIX paths.
      - if: runner.os != 'Windows'
        run: cargo test --locked
      - run: cargo build --locked && .ci/smoke.sh target/debug
