#!/usr/bin/env bash
# Runs each fuzz target for a while. Needs a C++ compiler.
#
#   tests/fuzz/run.sh SECONDS [TARGET...]
#
# The corpus grows in target/fuzz. An input that fails is left in tests/fuzz/artifacts.
set -euo pipefail

cd "$(dirname "$0")/../.."
seconds=${1:?give the seconds for each target}
shift
(($# > 0)) || set -- annotation import review
tools=${DEPGATE_TOOLS:-$PWD/.tools}
[[ -x $tools/fuzz/bin/cargo-fuzz ]] || cargo install cargo-fuzz --version 0.13.2 --locked --debug --root "$tools/fuzz"
PATH=$tools/fuzz/bin:$PATH

# depgate forbids unsafe code, so no sanitizer is used, and stable Rust will do. Overflow checks are on.
export CARGO_PROFILE_RELEASE_LTO=off CARGO_PROFILE_RELEASE_OPT_LEVEL=1 CARGO_PROFILE_RELEASE_STRIP=false
build=(--fuzz-dir tests/fuzz --target-dir target/fuzz --features libfuzzer --sanitizer none --codegen-units 16)
for target; do
  mkdir -p "target/fuzz/corpus/$target"
  cargo fuzz run "${build[@]}" "$target" "target/fuzz/corpus/$target" "tests/fuzz/seeds/$target" -- \
    -max_total_time="$seconds" -timeout=60 -dict=tests/fuzz/words.dict -print_final_stats=1
done
