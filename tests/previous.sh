#!/usr/bin/env bash
# Builds the last release out of the repository's history.
# Usage: previous.sh FOLDER; gives FOLDER/depgate and FOLDER/chart.
set -euo pipefail
commit=0298a68
root=$(cd "$(dirname "$0")/.." && pwd)
folder=${1:?give the folder}

[[ $(cat "$folder/commit" 2>/dev/null) != "$commit" ]] || exit 0
if ! git -C "$root" cat-file -e "$commit^{commit}" 2>/dev/null; then
  echo "The commit $commit is not in this clone. Run: git fetch --unshallow" >&2
  exit 1
fi
rm -rf "$folder/tree" "$folder/chart"
mkdir -p "$folder/tree"
git -C "$root" archive "$commit" | tar -x -C "$folder/tree"
cargo build --locked --manifest-path "$folder/tree/Cargo.toml" --workspace --bin depgate --target-dir "$folder/target"
cp "$folder/target/debug/depgate" "$folder/depgate"
cp -R "$folder/tree/deploy/chart" "$folder/chart"
echo "$commit" >"$folder/commit"
