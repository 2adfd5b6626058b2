#!/usr/bin/env bash
# Writes the chart's webhook definitions from the server's, and the kustomize base from the chart.
#
#   deploy/generate.sh [--check]     with --check, fails if either is stale
#
#   DEPGATE, HELM  the programs to use
set -euo pipefail

deploy=$(dirname "$0")
mode=${1:-}
fresh=$(mktemp)
trap 'rm -f "$fresh"' EXIT

# settle FILE
settle() {
  if [[ $mode != --check ]]; then
    cat "$fresh" >"$1"
  elif ! cmp -s "$fresh" "$1"; then
    echo "$1 is stale: run make generate" >&2
    exit 1
  fi
}

"${DEPGATE:-depgate}" webhooks >"$fresh"
settle "$deploy/chart/templates/webhooks.yaml"
"${DEPGATE:-depgate}" webhooks --policy >"$fresh"
settle "$deploy/chart/templates/policy.yaml"

echo "# Written by \`make generate\` from deploy/chart. Do not edit." >"$fresh"
"${HELM:-helm}" template depgate "$deploy/chart" --namespace depgate-system --no-hooks >>"$fresh"
settle "$deploy/kustomize/depgate.yaml"
