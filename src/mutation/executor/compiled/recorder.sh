#!/bin/sh
# Usage: recorder.sh DIRECTORY PROGRAM ARGUMENT...
# Writes the command, with its working directory and environment, to a new subdirectory of
# DIRECTORY instead of running it.
directory=$1
shift
# nextest needs the list of tests.
case " $* " in *" --list --format "*) exec "$@" ;; esac
record=$(mktemp -d "$directory/XXXXXXXX") || exit
# dash does not export variables such as CARGO_BIN_EXE_my-tool.
{ cat "/proc/$$/environ" || env -0; } >"$record/environment" 2>/dev/null
printf '%s\0' "$(pwd -P)" "$@" >"$record/arguments"
# rustdoc and go delete these programs after running them.
case $1 in */rust_out | *.test) ln "$1" "$record/" 2>/dev/null || cp "$1" "$record/" ;; esac
