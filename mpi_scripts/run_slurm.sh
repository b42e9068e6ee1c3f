#!/usr/bin/env bash
# The body of a Slurm batch job: trains on the whole allocation, saves before the time limit, and
# requeues the job until the run is finished. ctr_train.sbatch and gnn_train.sbatch end with it.
#
#   exec run_slurm.sh (ctr | gnn) train [FLAG...]
#
# docs/cluster.md lists the variables that it reads.
set -euo pipefail
received=
trap 'received=${received:-USR1}; [[ -z ${child:-} ]] || kill -USR1 "$child" 2>/dev/null || true' USR1
trap 'received=TERM' TERM
# shellcheck source=mpi_scripts/common.sh
source "$(dirname "$(realpath "$0")")/common.sh"

launcher=${RONDO_LAUNCHER:-srun}
save_seconds=${RONDO_SAVE_SECONDS:-120}
retries=${RONDO_RETRIES:-2}
most_restarts=${RONDO_MAX_RESTARTS:-100}
[[ ${2:-} == train ]] || refuse "usage: $0 (ctr | gnn) train [FLAG...]"
[[ -n ${SLURM_JOB_ID:-} ]] || refuse "This runs inside a Slurm job; submit it with sbatch."
[[ "$save_seconds,$retries,$most_restarts" =~ ^((0|[1-9][0-9]*)(,|$)){3}$ ]] ||
  refuse "RONDO_SAVE_SECONDS, RONDO_RETRIES and RONDO_MAX_RESTARTS take whole numbers."
[[ " $* " != *' --overwrite '* ]] ||
  refuse "--overwrite would discard the run at each restart; remove its folder, or name another."
find_program

# A busy controller drops a request now and then.
persist() { "$@" || { sleep 5 && "$@"; } || { sleep 20 && "$@"; }; }

# Turns "4(x2),8" into the lines 4, 4 and 8.
by_node() { tr , '\n' <<<"$1" | awk -F'[(x)]+' '{ for (i = 0; i < ($2 ? $2 : 1); i++) print $1 }'; }

# Without a number of tasks, each node gets one rank.
ranks=${SLURM_NTASKS:-$SLURM_JOB_NUM_NODES}
ranks_by_node=$(by_node "${SLURM_NTASKS:+$SLURM_TASKS_PER_NODE}")
cpus=$(paste <(by_node "$SLURM_JOB_CPUS_PER_NODE") <(echo "$ranks_by_node") |
  awk '{ print int($1 / ($2 ? $2 : 1)) }' | sort -n | sed -n 1p)
cpus=${SLURM_CPUS_PER_TASK:-$((cpus > 0 ? cpus : 1))}
flags=(--resume)
if [[ -n ${SLURM_CPUS_PER_TASK:-} ]]; then
  flags+=(--threads "${RONDO_THREADS:-$cpus}")
else
  # A CPU is a core at some sites and a hardware thread at others. Rondo counts its cores itself.
  export OMP_THREAD_LIMIT=${RONDO_THREADS:-${OMP_NUM_THREADS:-$cpus}}
fi

# The budget needs no signal, which Slurm may send up to a minute early. A short job keeps half its time.
if [[ $(persist squeue -h -j "$SLURM_JOB_ID" -o %L) =~ ^(([0-9]+)-)?(([0-9]+):)?([0-9]+):([0-9]+)$ ]]; then
  part() { echo $((10#${BASH_REMATCH[$1]:-0})); }
  left=$(((($(part 2) * 24 + $(part 4)) * 60 + $(part 5)) * 60 + $(part 6)))
  flags+=(--max-seconds $((left > 2 * save_seconds ? left - save_seconds : left / 2 + 1)))
fi

case $launcher in
  # Not --kill-on-bad-exit, which may turn the ranks' exit code 75 into that of a kill. After a
  # rank's death, --wait leaves the watchdog time to speak.
  srun) launch=(srun --mpi=pmix --kill-on-bad-exit=0 --wait=75 -n "$ranks" -c "$cpus") ;;
  mpirun)
    launch=(exec_mpirun --bind-to none -n "$ranks")
    [[ -n ${SLURM_NTASKS:-} ]] || launch+=(--map-by ppr:1:node)
    launch+=("$scripts/bind_rank.sh")
    ;;
  *) refuse "RONDO_LAUNCHER is srun or mpirun, not '$launcher'." ;;
esac

# Bash runs a trap only between commands or in `wait`, so the launcher runs in the background.
echo "job $SLURM_JOB_ID, restart ${SLURM_RESTART_COUNT:-0}, on $SLURM_JOB_NODELIST, by $launcher" >&2
status=75
if [[ -z $received ]]; then
  "${launch[@]}" "$program" "$1" train "${flags[@]}" "${@:3}" &
  child=$!
  while kill -0 "$child" 2>/dev/null; do wait "$child" || true; done
  wait "$child" && status=0 || status=$?
fi

requeue() {
  if ((${SLURM_RESTART_COUNT:-0} >= most_restarts)); then
    echo "Not requeueing: the job has been restarted $most_restarts times (RONDO_MAX_RESTARTS)." >&2
  else
    echo "Requeueing: $1." >&2
    persist scontrol requeue "$SLURM_JOB_ID" || echo "Submit the job again to continue the run." >&2
  fi
}

failures=slurm-$SLURM_JOB_ID.failures
# Only failures in a row count: a clean stop, or an hour of work, wipes the slate.
if ((status == 0 || status == 2 || status == 75 || SECONDS > 3600)); then rm -f "$failures"; fi
if ((status == 0 || status == 2)); then
  : # Another try would end alike.
elif [[ $received == TERM ]]; then
  : # Slurm requeues a job that it pre-empts, and one that was cancelled must stay so.
elif ((status == 75)) || [[ $received == USR1 ]]; then
  requeue "the run is not finished"
else
  echo "$(date -Is) exit code $status on $SLURM_JOB_NODELIST" >>"$failures"
  if (($(wc -l <"$failures") <= retries)); then requeue "a node may have failed"; fi
fi
exit "$status"
