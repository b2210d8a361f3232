#!/bin/sh
# Replaces `cargo` or `go`, whose path is $HARMONIA_TOOL, in a test script. It records the commands
# that run tests, skips those that only check code, and runs the others.
directory=$(dirname "$0")
for argument; do
  case $argument in
  test | t | nextest)
    PATH=${PATH#"$directory:"} exec sh "$directory/../recorder.sh" "$directory/records" "$HARMONIA_TOOL" "$@"
    ;;
  llvm-cov | tarpaulin) exit 1 ;;
  clippy | fmt | vet | cover) exit 0 ;;
  build | b)
    : >"$directory/has-build-step"
    PATH=${PATH#"$directory:"}
    break
    ;;
  -* | +* | tool) ;;
  *) break ;;
  esac
done
exec "$HARMONIA_TOOL" "$@"
