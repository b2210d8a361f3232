#!/usr/bin/env bash
# One task from a refused push to a cleared one, with the binary in directory $1.
# It needs only git and bash, so it runs on every platform.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
PATH=$(cd "$1" && pwd):$PATH
temp_dir=$(mktemp -d)
trap 'rm -rf "$temp_dir"' EXIT
cd "$temp_dir"
run_isolated() {
  env -i PATH="$PATH" SYSTEMROOT="${SYSTEMROOT-}" TMP="$temp_dir" HOME="$temp_dir" USERPROFILE="$temp_dir" "$@"
}
git() { run_isolated git -c user.name=Smoke -c user.email=smoke@example.com "$@"; }

git init -q --bare -b main remote.git
git init -q -b main "work tree"
cd "work tree"
git remote add origin ../remote.git
mkdir .harmonia
echo 'test: test -f greeting.txt' >.harmonia/project.yaml
git harmonia install claude copilot
git add -A && git commit -qm Start && git push -qu origin main
git harmonia init
digest=$({ git harmonia trust </dev/null 2>&1 || true; } | sed -n 's/.*--digest \([0-9a-f]*\).*/\1/p')
git harmonia trust --digest "$digest"

git switch -qc work
git harmonia start --quick Greet
echo hello >greeting.txt
git add -A && git commit -qm Greet
if git push origin work </dev/null 2>../refusal.txt; then
  echo "unreviewed work was pushed" >&2
  exit 1
fi
grep 'not cleared' ../refusal.txt

git harmonia check
git harmonia verdict pass -m 'It greets.'

# Hooks start no launcher.
mkdir ../no-launchers
for program in node python python3; do printf '#!/bin/sh\nexit 9\n' >"../no-launchers/$program"; done
chmod +x ../no-launchers/*
hook_command=$(sed -n '/"PreToolUse"/,$ s/\\"/"/g; /"PreToolUse"/,$ s/.*"command": "\(.*\)",/\1/p' "$root/hooks/hooks.json" | sed -n 1p)
echo '{"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "git push --no-verify"}}' |
  PATH=$temp_dir/no-launchers:$PATH run_isolated sh -c "$hook_command" | grep '"deny"'
PATH=$temp_dir/no-launchers:$PATH git push origin work
git harmonia verify
