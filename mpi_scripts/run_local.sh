#!/usr/bin/env bash
# Runs Rondo as several ranks on this machine, each bound to an equal share of its cores.
#
#   run_local.sh [-n RANKS] ctr train ...        (2 ranks by default)
#
# mpirun alone binds each of two ranks to a single core, and each of more ranks to a whole socket. This
# gives a rank its own consecutive cores, out of those that the caller may use; Rondo then starts one
# thread on each. RONDO_PROGRAM names another program than build/rondo.
set -euo pipefail

program=${RONDO_PROGRAM:-$(dirname "$(realpath "$0")")/../build/rondo}
ranks=2
if [[ ${1:-} == -n ]]; then
  ranks=${2:-}
  shift 2 || true
fi
if [[ ! $ranks =~ ^[1-9][0-9]{0,3}$ || $# -eq 0 ]]; then
  echo "usage: $0 [-n RANKS] COMMAND [FLAG...]" >&2
  exit 2
fi
if ! command -v "$program" >/dev/null; then
  echo "There is no $program; build it with scripts/build.sh." >&2
  exit 2
fi

# One line for each allowed core, in the order of sockets: its hardware threads, with commas between.
list_cores() {
  local allowed
  allowed=$(awk '/^Cpus_allowed_list/ { print $2 }' /proc/self/status)
  lscpu --parse=SOCKET,CORE,CPU | grep -v '^#' | sort -t, -k1,1n -k2,2n -k3,3n |
    awk -F, -v allowed="$allowed" '
      BEGIN {
        for (r = split(allowed, ranges, ","); r > 0; r--) {
          last = split(ranges[r], ends, "-")
          for (cpu = ends[1] + 0; cpu <= ends[last] + 0; cpu++) is_allowed[cpu] = 1
        }
      }
      $3 in is_allowed {
        printf "%s%s", core == "" ? "" : core == $1 ":" $2 ? "," : "\n", $3
        core = $1 ":" $2
      }
      END { print "" }'
}
mapfile -t cores < <(list_cores)

# One machine needs shared memory alone, so no network is probed or listened on.
options=(--oversubscribe --bind-to none --mca pml ob1 --mca btl "self,vader" -n "$ranks")
binder=()
share=$((${#cores[@]} / ranks))
if ((share == 0)); then
  # Ranks share cores, so one that waits must give way.
  options+=(--mca mpi_yield_when_idle 1)
else
  shares=()
  for ((rank = 0; rank < ranks; rank++)); do
    shares+=("$(IFS=, && echo "${cores[*]:rank*share:share}")")
  done
  # shellcheck disable=SC2016  # Each rank's own shell expands this.
  binder=(bash -c 'shares=($0) && exec taskset -c "${shares[OMPI_COMM_WORLD_RANK]}" "$@"' "${shares[*]}")
fi

# Root is the only user in many containers.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
exec mpirun "${options[@]}" "${binder[@]}" "$program" "$@"
