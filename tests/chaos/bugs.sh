#!/usr/bin/env bash
# Puts each bug into a copy of depgate, and expects a run to fail by the rule that the patch names.
# Usage: bugs.sh [PATCH…]; all of tests/chaos/bugs by default. Needs the debug build of depgate-chaos.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
(($# > 0)) || set -- "$root"/tests/chaos/bugs/*.patch
target=$(cd "$root" && cd "${CARGO_TARGET_DIR:-target}" && pwd)
scratch=$target/chaos-bugs

rm -rf "$scratch/tree"
mkdir -p "$scratch/tree"
cp -R "$root"/{Cargo.toml,Cargo.lock,certs,deploy,tests,webhook} "$scratch/tree"
# Or git would take the copy for a part of this repository, and skip the patches.
export GIT_CEILING_DIRECTORIES=$scratch

missed=0
for patch; do
  name=$(basename "$patch" .patch)
  rule=$(sed -n 's/^Rule: //p' "$patch")
  read -ra flags < <(sed -n 's/^Flags: //p' "$patch")
  git -C "$scratch/tree" apply --unidiff-zero <"$patch"
  (cd "$scratch/tree" && cargo build --quiet --locked --workspace --bin depgate --target-dir "$scratch/target")
  git -C "$scratch/tree" apply --unidiff-zero --reverse <"$patch"

  log=$scratch/$name.log code=0
  "$target/debug/depgate-chaos" --depgate "$scratch/target/debug/depgate" --logs "$scratch/$name" "${flags[@]}" \
    >"$log" 2>&1 || code=$?
  if ((code == 1)) && example=$(grep -m1 "^violation of $rule: " "$log"); then
    echo "$name: caught: $example"
  else
    echo "$name: NOT caught by $rule (exit code $code); see $log"
    missed=1
  fi
done
exit "$missed"
