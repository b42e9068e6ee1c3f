# shellcheck shell=bash
# Runs mpirun for run_local.sh and run_hosts.sh, which source this file after common.sh, and makes up for two
# of its habits. On SIGINT or SIGTERM it kills its ranks before they can save, so these signals are kept from
# it and it gets SIGUSR1, which it passes on. It also ignores a failed write to its standard output, so that
# output is copied by a program that reports one.

# Copies its input to standard output. If that fails, it tells the script and discards the rest.
copy_output() {
  trap '' INT TERM HUP QUIT USR1 PIPE
  if cat; then return; fi
  kill -USR2 $$ 2>/dev/null || true
  cat >/dev/null
  return 1
}

# Ends mpirun if the script is killed, which no trap can notice. Only the script holds this pipe's other end.
guard_against_orphans() {
  trap '' INT TERM HUP QUIT USR1
  read -r _ || kill -TERM "$child"
}

# Tells mpirun to kill its ranks, once: after a second signal it would exit without waiting for them.
end_job() {
  if $is_ending || ((SECONDS < end_after)); then return; fi
  is_ending=true
  kill -TERM "$child" 2>/dev/null || true
}

# Passes Ctrl-Z on to mpirun's process group, and later the shell's `fg` or `bg`.
suspend_job() {
  kill -TSTP -- "-$child" 2>/dev/null || true
  kill -STOP $$
  kill -CONT -- "-$child" 2>/dev/null || true
}

# Takes the name of a signal that has come.
on_signal() {
  if $can_save && [[ $1 != QUIT && $1$received != INTINT ]]; then
    if [[ $1 == INT ]]; then echo "Saving the run. Press Ctrl-C again to end it at once." >&2 || true; fi
    received=$1
  else
    fatal_signal=$1
    # In the script's own process group, mpirun has had the terminal's signal too, and needs two seconds.
    if [[ $1 == INT ]] && ! $has_own_group; then end_after=$((SECONDS + 4)); fi
  fi
}

# Takes Rondo's command, such as `train`, and then the words that start mpirun. It does not return.
supervise() {
  local can_save=false has_own_group=true is_ending=false has_lost_output=false
  local received='' fatal_signal='' end_after=0 name output copier status
  if [[ $1 == train ]]; then can_save=true; fi
  shift
  # A terminal signals a whole process group, so mpirun gets one of its own. There it cannot read what is
  # typed, which commands other than `train` may need.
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
    # The guard never writes, so this sleeps without starting a process on the ranks' cores.
    read -r -t 0.05 -u "$from_guard" _ || true
  done
  wait "$child" 2>/dev/null && status=0 || status=$?
  echo ended 1>&"$to_guard"

  if [[ -n $fatal_signal ]]; then
    # Dying of the signal lets a calling shell stop too.
    trap - "$fatal_signal"
    kill "-$fatal_signal" $$
    exit $((128 + $(kill -l "$fatal_signal")))
  fi
  # After a failure, ssh may hold the pipe open for long, and the exit code is not 0 anyway.
  if ((status == 0)) && ! wait "$copier"; then has_lost_output=true; fi
  if $has_lost_output; then
    echo "error: cannot write to standard output" >&2
    exit 1
  fi
  # SIGUSR1 kills an mpirun or a rank that has only just started, and so has nothing to save.
  if [[ -n $received ]] && ((status == 128 + $(kill -l USR1))); then status=75; fi
  exit "$status"
}
