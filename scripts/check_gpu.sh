#!/usr/bin/env bash
# Runs the CUDA back end's tests and its two benchmarks on this machine's GPU. It works in a checkout after
# `scripts/build.sh all`, and in the archive of scripts/pack_for_gpu.sh.
#
#   check_gpu.sh [--host-launcher] [--python PYTHON] [--build FOLDER] [--results FILE] [--seconds N] [PART...]
#
# The parts are local, mpi_1, mpi_2, runs, clicks and sage, and all of them run by default. A part that fails
# does not stop the others, but makes the exit code 1. A missed speed target is no failure. The whole check
# ends within --seconds (480), and its output is kept in --results (gpu_results.txt in the build folder).
# PYTHON needs pytest and h5py, and for the benchmarks torch and torch_geometric. --host-launcher needs no
# GPU: it runs the kernels on a simulated one, and the benchmarks at tiny sizes.
set -euo pipefail
root=$(dirname "$(dirname "$(realpath "$0")")")

refuse() {
  echo "$*" >&2
  exit 2
}

# A part may use all the time that is left, less these seconds for each part that comes after it.
declare -A reserved=([local]=20 [mpi_1]=15 [mpi_2]=15 [runs]=70 [clicks]=130 [sage]=130)
usage="usage: $0 [--host-launcher] [--python PYTHON] [--build FOLDER] [--results FILE] [--seconds N] [PART...]"
is_simulated=false python=python3 build=$root/build results='' budget=480 parts=()
while (($# > 0)); do
  case $1:$# in
    --host-launcher:*) is_simulated=true ;;
    -*:1 | :*) refuse "$usage" ;;
    --python:*) python=$2 && shift ;;
    --build:*) build=$(realpath "$2") && shift ;;
    --results:*) results=$2 && shift ;;
    --seconds:*) budget=$2 && shift ;;
    *) if [[ -v reserved[$1] ]]; then parts+=("$1"); else refuse "$usage"; fi ;;
  esac
  shift
done
[[ $budget =~ ^[1-9][0-9]*$ ]] || refuse "$usage"
((${#parts[@]} > 0)) || parts=(local mpi_1 mpi_2 runs clicks sage)
results=${results:-$build/gpu_results.txt}

for name in ${!RONDO_*} TEST_HOST_LAUNCHER; do unset "$name"; done
module=$build/modules sizes=()
if $is_simulated; then
  module=$build/tests/host_launcher sizes=(--tiny --passes 2 --repeats 1)
  notice="No GPU was used. The kernels ran on the host launcher, and these figures are NOT a GPU's."
  export TEST_HOST_LAUNCHER=1
fi
[[ -f $module/librondo_cuda.so ]] || refuse "There is no $module/librondo_cuda.so; run scripts/build.sh all."
command -v "$python" >/dev/null || refuse "There is no $python; name an interpreter with --python."

# Where PyTorch has brought cuBLAS and NCCL along, Rondo uses the same ones.
wheels=$("$python" -c 'import glob, sys
for folder in filter(None, sys.path):
    for path in glob.glob(glob.escape(folder) + "/nvidia/*/lib"):
        print(end=":" + path)')
export LD_LIBRARY_PATH=$module$wheels${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
if [[ -x $root/bin/mpirun ]]; then PATH=$root/bin:$PATH; fi
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1

# Sets `command` to the command line of the part $1, which has $2 seconds.
choose_command() {
  command=(env OMP_WAIT_POLICY=passive TEST_DEVICE=cuda TEST_RONDO="$build/rondo" TEST_MPIRUN=mpirun)
  case $1 in
    local) command+=("$build/tests/local_tests" '[device]') ;;
    mpi_*)
      command+=(mpirun --oversubscribe --bind-to none -n "${1#mpi_}")
      command+=("$build/tests/mpi_tests" '[device]' --order decl)
      ;;
    runs) command+=("$python" -m pytest -v -rsf -p no:cacheprovider "$root/tests/cuda") ;;
    *)
      # The peers may take half of the time to start and compile.
      command=(env RONDO_PROGRAM="$build/rondo" "$python" "$root/benchmarks/gpu.py" "$1")
      command+=(--patience $(($2 / 2)) "${sizes[@]}")
      ;;
  esac
}

# Runs the part $1 for at most $2 seconds, and adds its outcome to `summary`.
run_part() {
  local start=$SECONDS status=0 outcome=passed
  choose_command "$@"
  echo $'\n'"== $1" | tee -a "$results"
  timeout --kill-after 5 "$2" "${command[@]}" </dev/null >"$output" 2>&1 &
  child=$!
  wait "$child" || status=$?
  child=
  if ((status != 0 && SECONDS - start >= $2)); then
    outcome="FAILED, because its time ran out"
  elif ((status != 0)); then
    outcome="FAILED with exit code $status"
  elif grep -qE '^(No tests ran|[0-9]+ skipped in )' "$output"; then
    outcome="FAILED, because no test ran"
  fi
  cat "$output" >>"$results"
  tail -n 40 "$output"
  summary+=("$1: $outcome ($((SECONDS - start)) s)")
  mapfile -t -O "${#summary[@]}" summary < <(sed -n '/and the target is/s/^/    /p' "$output")
  [[ $outcome == passed ]] || has_failed=true
}

describe_machine() {
  date -u
  "$build/rondo" --version
  echo "$(nproc) CPUs: $(sed -n '/^model name/{s/.*: //p;q}' /proc/cpuinfo)"
  "$python" -m pip list 2>/dev/null | grep -iE '^(torch|torch.(geometric|sparse)|pyg.lib) '
  if $is_simulated; then echo "$notice" && return; fi
  nvidia-smi --query-gpu=name,memory.total,driver_version --format=csv,noheader
  ldd "$module/librondo_cuda.so" | grep -E 'cublas|nccl|not found'
}

output=$(mktemp) child='' summary=() has_failed=false
trap 'rm -f "$output"; [[ -z $child ]] || kill "$child"' EXIT
{ describe_machine 2>&1 || true; } | tee "$results"
for index in "${!parts[@]}"; do
  seconds=$((budget - SECONDS))
  for later in "${parts[@]:index+1}"; do seconds=$((seconds - ${reserved[$later]})); done
  # If the budget is too short for the reserves, the parts share what is left equally.
  share=$(((budget - SECONDS) / (${#parts[@]} - index)))
  ((seconds >= ${reserved[${parts[index]}]} / 2)) || seconds=$((share > 1 ? share : 1))
  run_part "${parts[index]}" "$seconds"
done

if $is_simulated; then summary+=("$notice"); fi
printf '%s\n' '' '== summary' "${summary[@]}" | tee -a "$results"
echo "The whole output is in $results."
if $has_failed; then exit 1; fi
