# shellcheck shell=bash
# Prepares a Slurm job that asked for GPUs. run_slurm.sh sources this file after common.sh, and defines the
# functions `persist` and `by_node` for it.

# Prints the number of GPUs that the job $1 holds on all its nodes, or 0 if it asked for none. A job with
# --exclusive holds its nodes' GPUs even if it did not ask for them.
count_job_gpus() {
  scontrol --details show job "$1" | awk '
    /^ *TresPer(Job|Node|Socket|Task)=(.*[,:\/])?gpu([,:=]|$)/ { has_asked = 1 }
    sub(/^ *JOB_GRES=/, "") {
      for (i = split($0, entries, ","); i > 0; i--) {
        if (entries[i] ~ /^gpu:/) gpus += fields[split(entries[i], fields, ":")]
      }
    }
    END { if (NR > 0) print has_asked ? gpus + 0 : 0 }'
}

# Sets Slurm's variables as if the job had asked for one task for each of its $1 GPUs. The ranks of a node
# then share the CPUs that the job has there.
assume_one_task_per_gpu() {
  local each=$(($1 / SLURM_JOB_NUM_NODES)) fewest_cpus
  (($1 == ${SLURM_GPUS_ON_NODE:-$each} * SLURM_JOB_NUM_NODES)) ||
    refuse "The job's nodes have unequal numbers of GPUs; submit it with --ntasks $1 --gpus-per-task 1."
  export SLURM_NTASKS=$1 SLURM_NTASKS_PER_NODE=$each SLURM_TASKS_PER_NODE="$each(x$SLURM_JOB_NUM_NODES)"
  if ((each > 1)); then unset SLURM_CPUS_PER_TASK; fi
  fewest_cpus=$(by_node "$SLURM_JOB_CPUS_PER_NODE" | sort -n | sed -n 1p)
  if ((fewest_cpus < each)); then
    echo "warning: a node has fewer CPUs than GPUs, so its ranks take turns; add --cpus-per-gpu" >&2
    export SLURM_OVERCOMMIT=1
  fi
}

# Lets every rank see all of the job's GPUs on its node, from which Rondo picks one by the rank's number.
# $1 is the job's number of GPUs, and $2 is the launcher.
#
# srun inherits --gpus-per-task, and then hides the other tasks' GPUs from each task. Where a cgroup does the
# hiding, NCCL cannot reach the other GPUs of the node. mpirun starts its daemon on each other node as one
# task of srun, so all ranks of that node would get the same GPU. --gpu-bind=none is no remedy, because
# Slurm 22.05 then sets no CUDA_VISIBLE_DEVICES. The launcher therefore asks for the GPUs as a total.
share_gpus_within_nodes() {
  unset SLURM_GPUS SLURM_GPUS_PER_{TASK,NODE,SOCKET} SLURM_{NTASKS,CPUS}_PER_GPU SLURM_TRES_PER_TASK
  # Newer versions of Slurm derive this binding from --gpus-per-task.
  if [[ ${SLURM_TRES_BIND:-} == *per_task* ]]; then unset SLURM_TRES_BIND; fi
  local gpus=$1
  if [[ $2 == mpirun ]]; then
    unset SLURM_GPU_BIND SLURM_TRES_BIND
    gpus=$((gpus - ${SLURM_GPUS_ON_NODE:-0})) # mpirun starts the ranks of its own node itself.
  fi
  if ((gpus > 0)); then export SLURM_GPUS=$gpus; fi
}

# Makes the job $1 train on its GPUs, if it asked for any. $2 is the launcher.
use_job_gpus() {
  [[ -n ${SLURM_JOB_GPUS:-}${!SLURM_GPUS*} ]] || return 0
  local gpus
  gpus=$(persist count_job_gpus "$1") || refuse "scontrol does not say which GPUs the job $1 has."
  ((gpus > 0)) || return 0
  export RONDO_DEVICE=${RONDO_DEVICE:-cuda}
  [[ -n ${SLURM_NTASKS:-} ]] || assume_one_task_per_gpu "$gpus"
  if ((SLURM_NTASKS < gpus)); then
    echo "warning: a rank uses one GPU, so $((gpus - SLURM_NTASKS)) of the job's $gpus stay idle" >&2
  fi
  share_gpus_within_nodes "$gpus" "$2"
}
