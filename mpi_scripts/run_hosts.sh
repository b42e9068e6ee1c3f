#!/usr/bin/env bash
# Runs Rondo on several hosts through mpirun, each rank bound to an equal share of its host's cores.
#
#   run_hosts.sh (-H a,b,c:4 | --hostfile FILE) [-n RANKS_A_HOST] [--interface eth0] ctr train ...
#
# The number of ranks on a host comes from the host's own entry, else from -n. By default it is the number
# of NUMA nodes on the first host, or 1 with --device cuda. The hosts must allow ssh without a password, and
# must have the program and this folder at the same paths. All ranks receive the RONDO_*, OMP_* and NCCL_*
# variables, CUDA_VISIBLE_DEVICES, CUDA_DEVICE_ORDER, and Open MPI's own OMPI_MCA_* variables. With --device
# cuda, they also receive LD_LIBRARY_PATH.
set -euo pipefail
# shellcheck source=mpi_scripts/common.sh
source "$(dirname "$(realpath "$0")")/common.sh"
# shellcheck source=mpi_scripts/supervise.sh
source "$scripts/supervise.sh"

usage="usage: $0 (-H HOST,... | --hostfile FILE) [-n RANKS_A_HOST] [--interface NAME] COMMAND [FLAG...]"
each=
options=(--bind-to none --map-by slot)
while [[ $# -ge 2 && $1 == -* ]]; do
  case $1 in
    -H | --hostfile) add_hosts "$1" "$2" ;;
    -n) each=$2 ;;
    --interface)
      options+=(--mca btl_tcp_if_include "$2" --mca oob_tcp_if_include "$2")
      # NCCL takes names but no subnets, and the equals sign stops it from matching longer names too.
      [[ $2 == */* ]] || export NCCL_SOCKET_IFNAME=${NCCL_SOCKET_IFNAME:-=$2}
      ;;
    *) refuse "$usage" ;;
  esac
  shift 2
done
if ! is_count "${each:-1}" || ((${#hosts[@]} == 0 || $# == 0)); then refuse "$usage"; fi
find_program

first=${hosts[0]}
if [[ -z $each && -z ${slots[$first]} ]] && ! uses_gpus "$@"; then
  # If the host cannot be reached, the job itself will say so.
  each=$(timeout 20 "$(command -v mpirun)" "${options[@]}" -H "$first" -n 1 "$scripts/list_cores.sh" \
    </dev/null 2>/dev/null | count_numa_nodes) || true
fi
each=${each:-1}

ranks=0
entries=()
for host in "${hosts[@]}"; do
  entries+=("$host:${slots[$host]:-$each}")
  ranks=$((ranks + ${slots[$host]:-$each}))
done
variables=(CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER)
if uses_gpus "$@"; then variables+=(LD_LIBRARY_PATH); fi # It often leads to cuBLAS and NCCL.
mapfile -t -O "${#options[@]}" options < <(variable_options "${variables[@]}")

supervise "${2:-}" exec_mpirun "${options[@]}" -H "$(IFS=, && echo "${entries[*]}")" -n "$ranks" \
  "$scripts/bind_rank.sh" "$program" "$@"
