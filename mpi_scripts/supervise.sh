# shellcheck shell=bash
# Runs mpirun for run_local.sh and run_hosts.sh, which source this file after common.sh. It works around two
# problems of mpirun. First, on SIGINT or SIGTERM mpirun kills its ranks before they can save. This script
# therefore intercepts those signals and sends mpirun SIGUSR1, which mpirun forwards to the ranks. Second,
# mpirun ignores a failed write to its standard output. This script therefore copies that output through
# `cat`, which does report the failure.

# Copies standard input to standard output. If a write fails, it sends SIGUSR2 to the main script and
# discards the remaining input.
copy_output() {
  trap '' INT TERM HUP QUIT USR1 PIPE
  if cat; then return; fi
  kill -USR2 $$ 2>/dev/null || true
  cat >/dev/null
  return 1
}

# Ends mpirun if the main script dies of SIGKILL, which no trap can catch. Only the main script holds the
# other end of this function's input pipe, so `read` fails when that script dies.
guard_against_orphans() {
  trap '' INT TERM HUP QUIT USR1
  read -r _ || kill -TERM "$child"
}

# Tells mpirun to kill its ranks. The signal is sent only once, because after a second signal mpirun would
# exit without waiting for the ranks.
end_job() {
  if $is_ending || ((SECONDS < end_after)); then return; fi
  is_ending=true
  kill -TERM "$child" 2>/dev/null || true
}

# Forwards Ctrl-Z to mpirun's process group, and resumes that group when the shell runs `fg` or `bg`.
suspend_job() {
  kill -TSTP -- "-$child" 2>/dev/null || true
  kill -STOP $$
  kill -CONT -- "-$child" 2>/dev/null || true
}

# Handles the signal named $1. For `train`, a signal asks the run to save and stop. SIGQUIT, a second
# Ctrl-C, or any signal to another command ends the job at once.
on_signal() {
  if $can_save && [[ $1 != QUIT && $1$received != INTINT ]]; then
    if [[ $1 == INT ]]; then echo "Saving the run. Press Ctrl-C again to end it at once." >&2 || true; fi
    received=$1
  else
    fatal_signal=$1
    # If mpirun is in this script's process group, it has also received the terminal's SIGINT, and needs two
    # seconds to act on it.
    if [[ $1 == INT ]] && ! $has_own_group; then end_after=$((SECONDS + 4)); fi
  fi
}

# Runs mpirun and exits with its status. $1 is Rondo's command, such as `train`, and the remaining arguments
# are the command line that starts mpirun.
supervise() {
  local can_save=false has_own_group=true is_ending=false has_lost_output=false
  local received='' fatal_signal='' end_after=0 name output copier status
  if [[ $1 == train ]]; then can_save=true; fi
  shift
  # A terminal sends its signals to a whole process group, so mpirun normally gets a separate group. A
  # process in a separate group cannot read from the terminal, though, and commands other than `train` may
  # need to.
  if [[ -t 0 ]] && ! $can_save; then has_own_group=false; fi

  exec {output}> >(copy_output)
  copier=$!
  # shellcheck disable=SC2064  # The name is meant to be expanded now.
  for name in INT TERM HUP QUIT USR1; do trap "on_signal $name" "$name"; done
  trap 'has_lost_output=true' USR2
  if $has_own_group; then set -m; fi
  "$@" <&0 >&"$output" {output}>&- &
  child=$!
  exec {output}>&-
  coproc guard_against_orphans 2>/dev/null
  local from_guard=${COPROC[0]} to_guard=${COPROC[1]}
  set +m
  if $has_own_group; then trap suspend_job TSTP; fi

  while is_running; do
    if [[ -n $fatal_signal ]] || $has_lost_output; then
      end_job
    elif [[ -n $received ]]; then
      ask_to_stop
    fi
    # guard_against_orphans never writes, so this `read` sleeps without starting a process on the ranks'
    # cores.
    read -r -t 0.05 -u "$from_guard" _ || true
  done
  wait "$child" 2>/dev/null && status=0 || status=$?
  echo ended 1>&"$to_guard"

  if [[ -n $fatal_signal ]]; then
    # Exit by raising the same signal, so that a calling shell stops too.
    trap - "$fatal_signal"
    kill "-$fatal_signal" $$
    exit $((128 + $(kill -l "$fatal_signal")))
  fi
  # Wait for the copier only after a success. After a failure, ssh may hold the pipe open for a long time,
  # and the exit code is non-zero anyway.
  if ((status == 0)) && ! wait "$copier"; then has_lost_output=true; fi
  if $has_lost_output; then
    echo "error: cannot write to standard output" >&2
    exit 1
  fi
  # SIGUSR1 kills an mpirun or a rank that has only just started. Such a run has nothing to save, so report
  # it as an ordinary interruption.
  if [[ -n $received ]] && ((status == 128 + $(kill -l USR1))); then status=75; fi
  exit "$status"
}
