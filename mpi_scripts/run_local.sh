#!/usr/bin/env bash
# Runs Rondo as several ranks on this machine, each bound to an equal share of its cores.
#
#   run_local.sh [-n RANKS] ctr train ...
#
# By default there is a rank for each NUMA node, and at least 2. With --device cuda, there is one for each GPU.
# The script runs build/rondo, or the program that was installed with it. Set RONDO_PROGRAM to run another.
set -euo pipefail
# shellcheck source=mpi_scripts/common.sh
source "$(dirname "$(realpath "$0")")/common.sh"
# shellcheck source=mpi_scripts/supervise.sh
source "$scripts/supervise.sh"

# Prints the number of GPUs that Rondo can see. If there is none, it prints 1, so that one rank reports that.
count_gpus() {
  if [[ -v CUDA_VISIBLE_DEVICES ]]; then tr , '\n' <<<"$CUDA_VISIBLE_DEVICES"; else
    nvidia-smi --query-gpu=index --format=csv,noheader 2>/dev/null || true
  fi | awk '/^([0-9]|GPU-|MIG-)/ { gpus++ } END { print gpus ? gpus : 1 }'
}

if [[ ${1:-} == -n ]]; then
  ranks=${2:-}
  shift 2 || true
elif uses_gpus "$@"; then
  ranks=$(count_gpus)
else
  ranks=$("$scripts/list_cores.sh" | count_numa_nodes)
  ((ranks > 1)) || ranks=2
fi
if ! is_count "$ranks" || (($# == 0)); then refuse "usage: $0 [-n RANKS] COMMAND [FLAG...]"; fi
find_program

# Ranks on one machine need only shared memory, so Open MPI's network transports are turned off.
supervise "${2:-}" mpirun --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader \
  -n "$ranks" "$scripts/bind_rank.sh" "$program" "$@"
