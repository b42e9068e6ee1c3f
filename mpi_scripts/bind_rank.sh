#!/usr/bin/env bash
# Runs one rank of mpirun on an equal share of its host's cores.
#
#   mpirun --bind-to none ... bind_rank.sh build/rondo ctr train ...
#
# mpirun alone binds each of two ranks to a single core, and each of more ranks to a whole socket. This
# gives a rank its own consecutive cores, out of those that it may use; Rondo then starts one thread on each.
set -euo pipefail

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

share=$((${#cores[@]} / OMPI_COMM_WORLD_LOCAL_SIZE))
if ((share == 0)); then
  # Ranks share cores, so one that waits must give way.
  OMPI_MCA_mpi_yield_when_idle=1 exec "$@"
fi
mine=$(IFS=, && echo "${cores[*]:OMPI_COMM_WORLD_LOCAL_RANK*share:share}")
exec taskset -c "$mine" "$@"
