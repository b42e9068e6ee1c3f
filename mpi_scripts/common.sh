# shellcheck shell=bash
# Defines the functions that the launch scripts share. Each of those scripts sources this file.

scripts=$(dirname "$(realpath "${BASH_SOURCE[0]}")")

# Open MPI refuses to run as root by default, but root is the only user in many containers.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

refuse() {
  echo "$*" >&2
  exit 2
}

is_count() { [[ $1 =~ ^[1-9][0-9]{0,5}$ ]]; }

# Reads the output of list_cores.sh, and prints the number of NUMA nodes in it, which is at least 1.
count_numa_nodes() { awk '!seen[$1]++ { nodes++ } END { print nodes ? nodes : 1 }'; }

# Succeeds if this script is an installed copy. An installation has a link to the program at ../bin/rondo.
is_installed() { [[ -L $scripts/../bin/rondo ]]; }

# Prints a script's default output folder. In a checkout, that is the path $1 under the checkout's root. In
# an installation, it is the last component of $1, in the current folder.
default_folder() { if is_installed; then basename "$1"; else echo "${scripts%/*}/$1"; fi; }

# Sets `program` to the full path of RONDO_PROGRAM if that is set, and otherwise to the path of the
# installed program or of build/rondo.
find_program() {
  local name=$scripts/../build/rondo
  if is_installed; then name=$(realpath --canonicalize-missing "$scripts/../bin/rondo"); fi
  name=${RONDO_PROGRAM:-$name}
  program=$(command -v "$name") || refuse "There is no $name; build it with scripts/build.sh."
  program=$(realpath --no-symlinks "$program")
}

# Prints the mpirun options that pass all RONDO_*, OMP_* and NCCL_* variables to the ranks, one word per
# line. The arguments name further variables to pass, if they are set.
variable_options() {
  local name
  for name in $(compgen -e); do
    if [[ $name == RONDO_SITE ]]; then continue; fi # Each host sets its own site.
    if [[ $name == @(RONDO|OMP|NCCL)_* || " $* " == *" $name "* ]]; then printf '%s\n' -x "$name"; fi
  done
}

# Succeeds if Rondo's arguments, or else RONDO_DEVICE, choose the device `cuda`.
uses_gpus() {
  local device=${RONDO_DEVICE:-} previous='' word
  for word; do
    if [[ $previous == --device || $word == --device=* ]]; then device=${word#--device=}; fi
    previous=$word
  done
  [[ $device == cuda ]]
}

# Bash does not run traps while a foreground command is running. The scripts therefore start mpirun or srun
# in the background, and keep its process id in $child.
child=
is_running() { kill -0 "$child" 2>/dev/null; }

# Asks the ranks under $child to save a checkpoint and stop. mpirun and srun drop a signal that arrives
# before they have started the ranks. Call this function in a loop until $child has ended; it sends the
# signal at most once every five seconds.
ask_to_stop() {
  ((SECONDS >= ${next_request:-0})) || return 0
  next_request=$((SECONDS + 5))
  kill -USR1 "$child" 2>/dev/null || true
}

# Replaces this shell with mpirun. When a job fails, mpirun waits for its daemon on each host, which takes a
# quarter of an hour if a host is unreachable. relay_log therefore kills mpirun 10 s after Rondo has
# reported a lost rank.
exec_mpirun() {
  local mpirun=$BASHPID
  # When mpirun is called by its full path, it finds its own installation on the other hosts too.
  exec "$(command -v mpirun)" "$@" 2> >(relay_log "$mpirun" >&2)
}

relay_log() {
  local line patience=() status parent
  trap '' INT TERM USR1
  while IFS= read -r "${patience[@]}" line || { status=$? && false; }; do
    printf '%s\n' "$line"
    [[ $line != 'error: '*@('(see --watchdog)'|'(see --timeout)'|'no answer from')* ]] || patience=(-t 10)
  done
  read -r _ _ _ parent _ <"/proc/$BASHPID/stat"
  # A status above 128 means that `read` timed out. If mpirun is still our parent, its process id cannot
  # have been reused, so it is safe to kill.
  if ((status > 128 && parent == $1)); then
    echo "Killing mpirun, which still waits for a host."
    kill -KILL "$1"
  fi
}

hosts=()
declare -A slots=() # The number of ranks of each host, or empty if none was given.

# Adds the host $1, written as NAME or NAME:RANKS. $2 says where the entry came from, for the error message.
add_host() {
  local pattern='^([[:alnum:]_][[:alnum:]_.-]*)(:([1-9][0-9]{0,3}))?$'
  [[ $1 =~ $pattern ]] || refuse "$2: '$1' is neither NAME, NAME:RANKS nor NAME slots=RANKS"
  local name=${BASH_REMATCH[1]} count=${BASH_REMATCH[3]}
  if [[ -v slots[$name] ]]; then
    # As for mpirun, each mention of a host adds to its ranks.
    slots[$name]=$((${slots[$name]:-1} + ${count:-1}))
  else
    hosts+=("$name")
    slots[$name]=$count
  fi
}

# Adds the hosts that an option names. The arguments are "-H a,b" or "--hostfile FILE".
add_hosts() {
  local entries entry number=0
  if [[ $1 == -H ]]; then
    IFS=', ' read -ra entries <<<"$2"
    for entry in "${entries[@]}"; do add_host "$entry" -H; done
    return
  fi
  [[ -r $2 && ! -d $2 ]] || refuse "$2: cannot read this file"
  mapfile -t entries < <(sed -E '1s/^\xEF\xBB\xBF//; s/#.*//; s/\s+max[-_]slots\s*=\s*[0-9]+//I
    s/^\s+|\s+$//g; s/\s+slots\s*=\s*/:/I' "$2")
  for entry in "${entries[@]}"; do
    number=$((number + 1))
    [[ -z $entry ]] || add_host "$entry" "$2:$number"
  done
  ((${#hosts[@]} > 0)) || refuse "$2: names no host"
}
