#!/usr/bin/env bash
# Writes the job's event to $1/event.json, and the pushes to its pull request's branch to $1/pushes.
set -euo pipefail

# A merge queue's event does not say whose pull request it tests, or which fork has the evidence.
number=$(jq -r '.merge_group.head_ref // "" | capture("/pr-(?<number>[0-9]+)-[^/]*$").number' "$GITHUB_EVENT_PATH")
if [ -n "$number" ]; then
  gh api "repos/$GITHUB_REPOSITORY/pulls/$number" |
    jq --slurpfile event "$GITHUB_EVENT_PATH" '$event[0] + {pull_request: .}' >"$1/event.json"
else
  cp "$GITHUB_EVENT_PATH" "$1/event.json"
fi

# For `exempt`. Without this log, only the event itself shows who pushed.
repository=$(jq -r '.pull_request.head.repo.full_name // ""' "$1/event.json")
branch=$(jq -r '.pull_request.head.ref // ""' "$1/event.json")
if [ -z "$repository" ] || ! gh api --paginate --method GET "repos/$repository/activity" -f "ref=refs/heads/$branch" \
  --jq '.[] | select(.activity_type != "branch_deletion") | "\(.after) \(.actor.login // "?")"' >"$1/pushes"; then
  : >"$1/pushes"
fi
