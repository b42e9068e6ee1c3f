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

# The targets write each input to temporary files, and a crash leaves those files behind.
TMPDIR=$(mktemp -d -p /dev/shm)
export TMPDIR
trap 'rm -rf "$TMPDIR"' EXIT
for target in "${targets[@]}"; do
  folder=build/address/fuzz/$target
  mkdir -p "$folder/corpus"
  # MPI limits the number of communicators in a process, and each command that the `stored` target runs
  # keeps some. That target is therefore restarted after 2,000 inputs.
  runs=$([[ $target == stored ]] && echo 2000 || echo -1)
  end=$((SECONDS + seconds))
  while left=$((end - SECONDS)) && ((left > 0)); do
    FUZZ_TARGET=$target build/address/tests/fuzz/fuzzer "$folder/corpus" "tests/fuzz/seeds/$target" \
      -max_total_time="$left" -runs="$runs" -max_len=8192 -timeout=20 -rss_limit_mb=2048 \
      -malloc_limit_mb=512 -artifact_prefix="$folder/" -print_final_stats=1 </dev/null
  done
done
