# shellcheck shell=bash
# What the launchers share. They source this file.

scripts=$(dirname "$(realpath "${BASH_SOURCE[0]}")")

# Root is the only user in many containers.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

refuse() {
  echo "$*" >&2
  exit 2
}

is_count() { [[ $1 =~ ^[1-9][0-9]{0,5}$ ]]; }

# An installation has a link to its program beside this folder.
is_installed() { [[ -L $scripts/../bin/rondo ]]; }

# Prints where a script writes by default: this folder of the checkout, or its namesake in the current one.
default_folder() { if is_installed; then basename "$1"; else echo "${scripts%/*}/$1"; fi; }

# Sets `program` to the full path of RONDO_PROGRAM, else of the installed program or build/rondo.
find_program() {
  local name=$scripts/../build/rondo
  if is_installed; then name=$(realpath --canonicalize-missing "$scripts/../bin/rondo"); fi
  name=${RONDO_PROGRAM:-$name}
  program=$(command -v "$name") || refuse "There is no $name; build it with scripts/build.sh."
  program=$(realpath --no-symlinks "$program")
}

# Prints the options, one word a line, with which mpirun passes Rondo's and OpenMP's variables to all ranks.
variable_options() {
  local name
  for name in $(compgen -e); do
    if [[ $name == RONDO_SITE ]]; then continue; fi # Each host has its own.
    if [[ $name == RONDO_* || $name == OMP_* ]]; then printf '%s\n' -x "$name"; fi
  done
}

# Bash runs no trap while a command is in the foreground, so a launcher runs in the background, as $child.
child=
is_running() { kill -0 "$child" 2>/dev/null; }

# Asks the ranks under $child to save and stop. A launcher drops a signal that comes before it has started
# them, so callers call this until the launcher has ended, and it repeats the signal every five seconds.
ask_to_stop() {
  ((SECONDS >= ${next_request:-0})) || return 0
  next_request=$((SECONDS + 5))
  kill -USR1 "$child" 2>/dev/null || true
}

# Replaces this shell with mpirun. When a job fails, mpirun waits for its daemon on each host, and for a
# quarter of an hour on one that is cut off. So it is ended 10 s after Rondo has reported that.
exec_mpirun() {
  local mpirun=$BASHPID
  # Called by its full path, it finds its own installation on the other hosts too.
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
  # Above 128, the time has run out. While mpirun is our parent, its number is not another's.
  if ((status > 128 && parent == $1)); then
    echo "Killing mpirun, which still waits for a host."
    kill -KILL "$1"
  fi
}

hosts=()
declare -A slots=() # By host; empty where none was stated.

# Takes NAME or NAME:RANKS, and says where that was written if it is neither.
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

# Takes "-H a,b" or "--hostfile FILE".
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
