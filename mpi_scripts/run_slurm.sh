#!/usr/bin/env bash
# Runs the body of a Slurm batch job. It trains on the whole allocation, saves a checkpoint before the time
# limit, and requeues the job until the run is finished. ctr_train.sbatch and gnn_train.sbatch end by
# calling this script.
#
#   exec run_slurm.sh (ctr | gnn) train [FLAG...]
#
# docs/cluster.md lists the environment variables that this script reads.
set -euo pipefail
received=${RONDO_EARLY_SIGNAL:-}
trap 'received=${received:-USR1}' USR1
trap 'received=TERM' TERM
# shellcheck source=mpi_scripts/common.sh
source "$(dirname "$(realpath "$0")")/common.sh"
# shellcheck source=mpi_scripts/slurm_gpus.sh
source "$scripts/slurm_gpus.sh"

launcher=${RONDO_LAUNCHER:-srun}
save_seconds=${RONDO_SAVE_SECONDS:-120}
retries=${RONDO_RETRIES:-2}
most_restarts=${RONDO_MAX_RESTARTS:-100}
[[ ${2:-} == train ]] || refuse "usage: $0 (ctr | gnn) train [FLAG...]"
[[ -n ${SLURM_JOB_ID:-} ]] || refuse "This runs inside a Slurm job; submit it with sbatch."
[[ "$save_seconds,$retries,$most_restarts" =~ ^((0|[1-9][0-9]*)(,|$)){3}$ ]] ||
  refuse "RONDO_SAVE_SECONDS, RONDO_RETRIES and RONDO_MAX_RESTARTS take whole numbers."
[[ " $* " != *' --overwrite'@(' '|=true)* ]] ||
  refuse "--overwrite would discard the run at each restart; remove its folder, or name another."
find_program

# One task of a job array has the id of the whole array as its SLURM_JOB_ID. To address only this task, use
# the form ARRAY_TASK, as in 36_2.
job=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
# After `sbatch --export=NONE`, srun would otherwise give the ranks none of the script's variables.
export SLURM_EXPORT_ENV=ALL SRUN_EXPORT_ENV=ALL

# Runs a command up to three times, because a busy Slurm controller occasionally drops a request.
persist() { "$@" || { sleep 5 && "$@"; } || { sleep 20 && "$@"; }; }

# Turns "4(x2),8" into the lines 4, 4 and 8.
by_node() { tr , '\n' <<<"$1" | awk -F'[(x)]+' '{ for (i = 0; i < ($2 ? $2 : 1); i++) print $1 }'; }

use_job_gpus "$job" "$launcher"

# If the job says nothing about tasks and has no GPUs, each NUMA node gets a rank. All of the job's nodes are
# taken to be like this one.
placement=
if [[ -z ${SLURM_NTASKS:-} ]]; then
  each=$("$scripts/list_cores.sh" | count_numa_nodes)
  fewest_cpus=$(by_node "$SLURM_JOB_CPUS_PER_NODE" | sort -n | sed -n 1p)
  if [[ -n ${SLURM_CPUS_PER_TASK:-} ]] || ((each > fewest_cpus)); then each=1; fi
  placement=ppr:$each:node
  if ((each > 1)); then
    export SLURM_NTASKS=$((each * SLURM_JOB_NUM_NODES)) SLURM_NTASKS_PER_NODE=$each
    export SLURM_TASKS_PER_NODE="$each(x$SLURM_JOB_NUM_NODES)" SLURM_DISTRIBUTION=${SLURM_DISTRIBUTION:-block:block}
  fi
fi
ranks=${SLURM_NTASKS:-$SLURM_JOB_NUM_NODES}
ranks_by_node=$(by_node "${SLURM_NTASKS:+$SLURM_TASKS_PER_NODE}")
cpus=$(paste <(by_node "$SLURM_JOB_CPUS_PER_NODE") <(echo "$ranks_by_node") |
  awk '{ print int($1 / ($2 ? $2 : 1)) }' | sort -n | sed -n 1p)
cpus=${SLURM_CPUS_PER_TASK:-$((cpus > 0 ? cpus : 1))}
# These settings are passed as environment variables, so that the user's own flags override them.
export RONDO_RESUME=true
if [[ -n ${SLURM_CPUS_PER_TASK:-} ]]; then
  export RONDO_THREADS=${RONDO_THREADS:-$cpus}
else
  # A Slurm CPU is a core on some clusters and a hardware thread on others. So set only an upper limit, and
  # let Rondo count its cores itself.
  export OMP_THREAD_LIMIT=${RONDO_THREADS:-${OMP_NUM_THREADS:-$cpus}}
fi

# Sets `left` to the number of seconds until the time limit, and `deadline` to the value that SECONDS will
# have at the limit. Both are empty if the job has no time limit.
read_time_limit() {
  local text
  left='' deadline=''
  text=$(persist squeue -h -j "$job" -o %L) || return 0
  # On a cluster that lets jobs overrun their limit, squeue prints INVALID once the limit has passed.
  [[ ${text/INVALID/0:00} =~ ^(([0-9]+)-)?(([0-9]+):)?([0-9]+):([0-9]+)$ ]] || return 0
  part() { echo $((10#${BASH_REMATCH[$1]:-0})); }
  left=$(((($(part 2) * 24 + $(part 4)) * 60 + $(part 5)) * 60 + $(part 6)))
  deadline=$((SECONDS + left))
}

# Give Rondo its own time budget, instead of relying on Slurm's signal, which may come up to a minute early.
# A short job trains for at least half of its time.
read_time_limit
if [[ -n $left ]]; then
  export RONDO_MAX_SECONDS=${RONDO_MAX_SECONDS:-$((left > 2 * save_seconds ? left - save_seconds : left / 2 + 1))}
fi

case $launcher in
  # --kill-on-bad-exit is off because it can replace the ranks' exit code 75 with that of a kill. After a
  # rank dies, --wait gives Rondo's watchdog time to report which rank was lost.
  srun) launch=(srun --mpi=pmix --kill-on-bad-exit=0 --wait=75 -n "$ranks" -c "$cpus") ;;
  mpirun)
    launch=(exec_mpirun --bind-to none -n "$ranks")
    [[ -z $placement ]] || launch+=(--map-by "$placement")
    # CUDA_VISIBLE_DEVICES is not passed on, because Slurm sets it for each node.
    mapfile -t -O "${#launch[@]}" launch < <(variable_options CUDA_DEVICE_ORDER)
    launch+=("$scripts/bind_rank.sh")
    ;;
  *) refuse "RONDO_LAUNCHER is srun or mpirun, not '$launcher'." ;;
esac

has_requeued=false
requeue() {
  if $has_requeued; then return; fi
  has_requeued=true
  if ((${SLURM_RESTART_COUNT:-0} >= most_restarts)); then
    echo "Not requeueing: the job has been restarted $most_restarts times (RONDO_MAX_RESTARTS)." >&2
  else
    echo "Requeueing: $1." >&2
    persist scontrol requeue "$job" || echo "Submit the job again to continue the run." >&2
  fi
}

# Slurm does not requeue a job that reaches its time limit, and kills this script soon afterwards. A job
# that is still saving therefore requeues itself just before the limit. The ranks then have Slurm's KillWait
# to finish the checkpoint.
requeue_before_time_limit() {
  local margin=5
  if $has_requeued || [[ -z $deadline ]] || ((SECONDS < deadline - margin)); then return; fi
  read_time_limit # The job may have been suspended, or given more time.
  if [[ -n $left ]] && ((left <= margin)); then requeue "the time limit has come"; fi
}

# SIGTERM can mean scancel, pre-emption, or a time limit that was shortened while the job ran. This function
# requeues the job only in the last case.
has_seen_term=false
requeue_if_timed_out() {
  if $has_seen_term; then return; fi
  has_seen_term=true
  if [[ $(persist squeue -h --states=all -j "$job" -o %r) == TimeLimit ]]; then
    requeue "the time limit has come"
  fi
}

echo "job $job, restart ${SLURM_RESTART_COUNT:-0}, on $SLURM_JOB_NODELIST, by $launcher" >&2
status=75
if [[ -z $received ]]; then
  "${launch[@]}" "$program" "$@" &
  child=$!
  while is_running; do
    if [[ $received == USR1 ]]; then ask_to_stop; fi
    if [[ $received == TERM ]]; then requeue_if_timed_out; else requeue_before_time_limit; fi
    sleep 1 || true
  done
  wait "$child" && status=0 || status=$?
fi

failures=slurm-$job.failures
# Only consecutive failures count. A clean stop or an hour of work resets the count.
if ((status == 0 || status == 2 || status == 75 || SECONDS > 3600)); then rm -f "$failures"; fi
if ((status == 0 || status == 2)); then
  : # The run has finished or its input is bad, so a retry would change nothing.
elif [[ $received == TERM ]]; then
  requeue_if_timed_out # Slurm itself requeues a pre-empted job, and a cancelled job must stay cancelled.
elif ((status == 75)) || [[ $received == USR1 ]]; then
  requeue "the run is not finished"
else
  echo "$(date -Is) exit code $status on $SLURM_JOB_NODELIST" >>"$failures"
  if (($(wc -l <"$failures") <= retries)); then requeue "a node may have failed"; fi
fi
exit "$status"
