#!/usr/bin/env bash
# Installs missing packages, and builds the named targets (by default, build/rondo alone).
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install_packages.sh
if [[ -e build/CMakeCache.txt ]]; then
  cmake -S . -B build
else
  cmake -S . -B build -G Ninja
fi
# A compiler may take a gigabyte.
jobs=$(awk -v cores="$(nproc)" '/^MemAvailable/ { n = int($2 / 1e6); print (n < 1 ? 1 : n < cores ? n : cores) }' /proc/meminfo)
cmake --build build --parallel "$jobs" --target "${@:-rondo}"
