#!/usr/bin/env bash
# Runs one rank of mpirun on an equal share of its host's cores.
#
#   mpirun --bind-to none ... bind_rank.sh build/rondo ctr train ...
#
# By default, mpirun binds each rank to a single core if there are two ranks, and to a whole socket if there
# are more. This script instead gives each rank its own range of consecutive cores, out of those that the
# job may use. Rondo then starts one thread on each core. With a rank for each NUMA node, a rank's threads and
# the memory that they touch thus lie on one node.
set -euo pipefail

mapfile -t cores < <("$(dirname "$0")/list_cores.sh" | cut -d ' ' -f 2)

share=$((${#cores[@]} / OMPI_COMM_WORLD_LOCAL_SIZE))
if ((share == 0)); then
  # There are more ranks than cores, so a rank that waits in MPI must yield its core.
  OMPI_MCA_mpi_yield_when_idle=1 exec "$@"
fi
mine=$(IFS=, && echo "${cores[*]:OMPI_COMM_WORLD_LOCAL_RANK*share:share}")
exec taskset -c "$mine" "$@"
