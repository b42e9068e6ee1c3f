#!/usr/bin/env bash
# Installs missing packages, and builds the named targets (by default, build/rondo alone). The target `cuda`
# adds the CUDA back end, which is then kept up to date with the program.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install_packages.sh
if [[ -e build/CMakeCache.txt ]]; then
  cmake -S . -B build
else
  cmake -S . -B build -G Ninja
fi
if (($# == 0)) && [[ -e build/modules/librondo_cuda.so ]] && grep -qx RONDO_HAS_CUDA:INTERNAL=ON build/CMakeCache.txt; then
  set -- cuda
fi

# Prints the available memory in bytes, followed by each memory limit that a container or a Slurm job has
# set on this shell's cgroup or on its ancestors. It reads cgroup versions 1 and 2.
list_memory_limits() {
  local controllers group
  awk '/^MemAvailable/ { printf "%.0f\n", $2 * 1024 }' /proc/meminfo
  while IFS=: read -r _ controllers group; do
    [[ $controllers == @(memory|) ]] || continue
    group=$group/
    while [[ $group == */* ]]; do
      group=${group%/*}
      grep -hsx '[0-9]*' "/sys/fs/cgroup/$controllers$group"/memory.{max,limit_in_bytes} || true
    done
  done </proc/self/cgroup
}

# Each compiler process may need a gigabyte, so limit the parallel jobs by memory as well as by cores.
jobs=$(list_memory_limits | awk -v n="$(nproc)" '$1 / 1e9 < n { n = int($1 / 1e9) } END { print (n < 1 ? 1 : n) }')
cmake --build build --parallel "$jobs" --target "${@:-rondo}"
