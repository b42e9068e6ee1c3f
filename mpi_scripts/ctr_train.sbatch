#!/usr/bin/env bash
# Trains a click model on a Slurm allocation, through any number of time limits and pre-emptions.
#
#   sbatch -N 4 --exclusive -t 4:00:00 mpi_scripts/ctr_train.sbatch --train-data-path train.txt
#
# Its arguments go to `rondo ctr train`. A copy in another folder needs RONDO_SCRIPTS to name this one.
#SBATCH --job-name=rondo-ctr
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@60
set -euo pipefail
# A request to stop that comes this early is handed on to run_slurm.sh.
trap 'export RONDO_EARLY_SIGNAL=USR1' USR1

# Slurm runs a copy of this file, but knows where the original is.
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
exec "$RONDO_SCRIPTS/run_slurm.sh" ctr train "$@"
