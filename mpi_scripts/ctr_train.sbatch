#!/usr/bin/env bash
# Trains a click model on a Slurm allocation, through any number of time limits and pre-emptions.
#
#   sbatch -N 4 --ntasks-per-node 2 -c 16 -t 4:00:00 mpi_scripts/ctr_train.sbatch --train-data-path train.txt
#
# Its arguments go to `rondo ctr train`. A copy in another folder needs RONDO_SCRIPTS to name this one.
#SBATCH --job-name=rondo-ctr
#SBATCH --hint=nomultithread
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@60
set -euo pipefail

# Slurm runs a copy of this file, but knows where the original is.
submitted=$(squeue -h -j "${SLURM_JOB_ID:?submit this with sbatch}" -o %o)
scripts=${RONDO_SCRIPTS:-$(dirname "${submitted%" $*"}")}
exec "$scripts/run_slurm.sh" ctr train "$@"
