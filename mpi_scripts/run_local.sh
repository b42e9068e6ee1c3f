#!/usr/bin/env bash
# Runs Rondo as several ranks on this machine, each bound to an equal share of its cores.
#
#   run_local.sh [-n RANKS] ctr train ...        (2 ranks by default)
#
# The script runs build/rondo, or the program that was installed with it. Set RONDO_PROGRAM to run another.
set -euo pipefail
# shellcheck source=mpi_scripts/common.sh
source "$(dirname "$(realpath "$0")")/common.sh"
# shellcheck source=mpi_scripts/supervise.sh
source "$scripts/supervise.sh"

ranks=2
if [[ ${1:-} == -n ]]; then
  ranks=${2:-}
  shift 2 || true
fi
if ! is_count "$ranks" || (($# == 0)); then refuse "usage: $0 [-n RANKS] COMMAND [FLAG...]"; fi
find_program

# Ranks on one machine need only shared memory, so Open MPI's network transports are turned off.
supervise "${2:-}" mpirun --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader \
  -n "$ranks" "$scripts/bind_rank.sh" "$program" "$@"
