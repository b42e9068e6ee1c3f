#!/usr/bin/env bash
# Runs libFuzzer on each target in turn, and stops at the first fault (docs/install.md).
#
#   fuzz.sh [SECONDS [TARGET...]]
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/sanitizer_settings.sh
source scripts/sanitizer_settings.sh

seconds=${1:-120}
targets=("${@:2}")
((${#targets[@]} > 0)) || mapfile -t targets < <(ls tests/fuzz/seeds)
build_with address fuzzer

# Each input is written to files, and a fault leaves them behind.
TMPDIR=$(mktemp -d -p /dev/shm)
export TMPDIR
trap 'rm -rf "$TMPDIR"' EXIT
for target in "${targets[@]}"; do
  folder=build/address/fuzz/$target
  mkdir -p "$folder/corpus"
  # A process has only so many MPI communicators, and each command that `stored` runs keeps some.
  runs=$([[ $target == stored ]] && echo 2000 || echo -1)
  end=$((SECONDS + seconds))
  while left=$((end - SECONDS)) && ((left > 0)); do
    FUZZ_TARGET=$target build/address/tests/fuzz/fuzzer "$folder/corpus" "tests/fuzz/seeds/$target" \
      -max_total_time="$left" -runs="$runs" -max_len=8192 -timeout=20 -rss_limit_mb=2048 \
      -malloc_limit_mb=512 -artifact_prefix="$folder/" -print_final_stats=1 </dev/null
  done
done
