#!/usr/bin/env bash
# Trains a graph model on a Slurm allocation, and resumes after each time limit or pre-emption.
#
#   sbatch -N 4 --exclusive -t 4:00:00 mpi_scripts/gnn_train.sbatch --graph graph.h5 --model sage
#
# The arguments are passed to `rondo gnn train`. A job that asks for GPUs, as with --gpus-per-task 1, trains
# on them. If you copy this script to another folder, set RONDO_SCRIPTS to the path of mpi_scripts.
#SBATCH --job-name=rondo-gnn
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@60
set -euo pipefail
# If a request to stop arrives before run_slurm.sh has started, pass it on through a variable.
trap 'export RONDO_EARLY_SIGNAL=USR1' USR1

# Slurm runs a copy of this file, so ask squeue for the path of the original.
: "${SLURM_JOB_ID:?submit this with sbatch}"
job=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
submitted() { squeue -h -j "$job" -o %o; }
if [[ -z ${RONDO_SCRIPTS:-} ]]; then
  line=$(submitted || { sleep 20 && submitted; })
  RONDO_SCRIPTS=$(dirname "${line%" $*"}")
fi
if [[ ! -x $RONDO_SCRIPTS/run_slurm.sh ]]; then
  echo "There is no $RONDO_SCRIPTS/run_slurm.sh; set RONDO_SCRIPTS to Rondo's mpi_scripts folder." >&2
  exit 2
fi
exec "$RONDO_SCRIPTS/run_slurm.sh" gnn train "$@"
