#!/usr/bin/env bash
# Runs one rank of mpirun on an equal share of its host's cores.
#
#   mpirun --bind-to none ... bind_rank.sh build/rondo ctr train ...
#
# By default, mpirun binds each rank to a single core if there are two ranks, and to a whole socket if there
# are more. This script instead gives each rank its own range of consecutive cores, out of those that the
# job may use. Rondo then starts one thread on each core.
set -euo pipefail

# Prints one line for each allowed core, ordered by socket. A line lists the core's hardware threads,
# separated by commas.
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

share=$((${#cores[@]} / OMPI_COMM_WORLD_LOCAL_SIZE))
if ((share == 0)); then
  # There are more ranks than cores, so a rank that waits in MPI must yield its core.
  OMPI_MCA_mpi_yield_when_idle=1 exec "$@"
fi
mine=$(IFS=, && echo "${cores[*]:OMPI_COMM_WORLD_LOCAL_RANK*share:share}")
exec taskset -c "$mine" "$@"
