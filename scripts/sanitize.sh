#!/usr/bin/env bash
# Builds with a sanitizer in build/address or build/thread, and runs tests (docs/install.md).
#
#   sanitize.sh address|thread [CTEST ARGUMENT...]
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/sanitizer_settings.sh
source scripts/sanitizer_settings.sh

case ${1:-} in
address) suites='^(local|local_AVX2|extending|mpi_[13]|all_reduce|fuzz_seeds|cuda_(nccl_3|clicks|graphs)|cli_.*)$' ;;
thread) suites='^(local|cli_(disk|graph_training|models|sites))$' ;;
*)
  echo "usage: $0 address|thread [CTEST ARGUMENT...]" >&2
  exit 2
  ;;
esac
folder=build/$1
build_with "$1" all

# The tests of Parquet find pyarrow where test.sh has installed it.
export PYTHONPATH=$PWD/build/tests/python

# Some tests expect the program to fail, so the reports go to files, which decide the outcome.
reports=$PWD/$folder/reports
rm -rf "$reports"
mkdir "$reports"
for name in ASAN_OPTIONS UBSAN_OPTIONS TSAN_OPTIONS; do
  export "$name=${!name}:log_path=$reports/report"
done
status=0
ctest --test-dir "$folder" --output-on-failure --no-tests=error -R "$suites" "${@:2}" || status=$?
if [[ -n $(ls "$reports") ]]; then
  cat "$reports"/*
  exit 1
fi
exit "$status"
