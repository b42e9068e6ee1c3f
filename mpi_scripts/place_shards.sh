#!/usr/bin/env bash
# Places one shard of a click log on each host's own disk.
#
#   place_shards.sh [-H a,b,c | --hostfile FILE] [--overwrite] FOLDER TARGET
#   place_shards.sh -H a,b clicks '/scratch/me/train-{host}.txt'
#
# FOLDER is the output of `rondo ctr preprocess --shards N`, and only this machine needs access to it. If
# there are more shards than hosts, each host gets several consecutive shards, joined into one file.
# `{host}` in TARGET is replaced by the host's name, so you can pass the same TARGET as --train-data-path.
# In a Slurm job, the hosts default to those of the allocation. Otherwise they are reached by ssh, or by the
# command in RONDO_SSH. A copy is renamed to TARGET only after its checksum has been verified, and a file
# that is already in place is not sent again.
set -euo pipefail
# shellcheck source=mpi_scripts/common.sh
source "$(dirname "$(realpath "$0")")/common.sh"

readonly most_at_once=16
usage="usage: $0 [-H HOST,... | --hostfile FILE] [--overwrite] FOLDER TARGET"
overwrite=false
while [[ $# -gt 2 ]]; do
  case $1 in
    -H | --hostfile) add_hosts "$1" "$2" && shift ;;
    --overwrite) overwrite=true ;;
    *) refuse "$usage" ;;
  esac
  shift
done
(($# == 2)) || refuse "$usage"
folder=$1
pattern=$(realpath --no-symlinks --canonicalize-missing -- "$2")

in_slurm=false
if [[ ${#hosts[@]} -eq 0 && -n ${SLURM_JOB_NODELIST:-} ]]; then
  in_slurm=true
  mapfile -t hosts < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
fi
((${#hosts[@]} > 0)) || refuse "$usage"
# mpirun gives the first ranks to the host that it runs on, so move that host to the front. The shards are
# then placed in rank order, and form the same log on any set of hosts. That lets a run resume on other
# hosts.
for index in "${!hosts[@]}"; do
  if ! $in_slurm && [[ ${hosts[index]%%.*} == @(localhost|"${HOSTNAME%%.*}") ]]; then
    hosts=("${hosts[index]}" "${hosts[@]:0:index}" "${hosts[@]:index+1}")
  fi
done
read -ra ssh <<<"${RONDO_SSH:-ssh}"

shards=()
while [[ -e $folder/train-${#shards[@]}.txt ]]; do shards+=("$folder/train-${#shards[@]}.txt"); done
((${#shards[@]} == $(find "$folder/" -maxdepth 1 -regex '.*/train-[0-9]+\.txt' | wc -l))) ||
  refuse "$folder: train-${#shards[@]}.txt is missing"
((${#shards[@]} >= ${#hosts[@]})) ||
  refuse "$folder: holds ${#shards[@]} shards for ${#hosts[@]} hosts; see rondo ctr preprocess --shards"

# Runs the sh command $2 on the host $1, with the remaining words as the command's arguments.
on_host() {
  local words=(sh -c "$2" sh "${@:3}")
  if $in_slurm; then
    srun --quiet --overlap --export=ALL --mpi=none -N 1 -n 1 -w "$1" "${words[@]}"
  else
    # Each word is put in single quotes, which every remote shell parses in the same way.
    "${ssh[@]}" "$1" "$(printf "'%s' " "${words[@]//\'/\'\\\'\'}")"
  fi
}

# shellcheck disable=SC2016  # The host's shell expands these.
readonly look='if [ -e "$1" ]; then cksum <"$1"; fi' receive='
  mkdir -p "$(dirname "$1")" && partial=$(mktemp "$1.XXXXXX") || exit
  cat >"$partial" && [ "$(cksum <"$partial")" = "$2" ] && mv "$partial" "$1" && exit
  rm -f "$partial" && exit 1'

place() {
  local host=${hosts[$1]} name target sum present
  local first=$(($1 * ${#shards[@]} / ${#hosts[@]})) end=$((($1 + 1) * ${#shards[@]} / ${#hosts[@]}))
  local mine=("${shards[@]:first:end-first}")
  name=$(on_host "$host" 'uname -n' </dev/null)
  target=${pattern//\{host\}/$name}
  sum=$(cat -- "${mine[@]}" | cksum)
  present=$(on_host "$host" "$look" "$target" </dev/null)
  if [[ $present != "$sum" ]]; then
    [[ -z $present ]] || $overwrite || refuse "$host: $target holds other rows; --overwrite replaces it"
    cat -- "${mine[@]}" | on_host "$host" "$receive" "$target" "$sum"
  fi
  echo "$host: $target, ${sum#* } bytes"
}

[[ $pattern == *'{host}'* ]] || refuse "$2: needs {host}, or hosts that share a disk would share the file"
failed=()
for ((begin = 0; begin < ${#hosts[@]}; begin += most_at_once)); do
  copiers=()
  for ((index = begin; index < ${#hosts[@]} && index < begin + most_at_once; index++)); do
    place "$index" &
    copiers[index]=$!
  done
  for index in "${!copiers[@]}"; do wait "${copiers[index]}" || failed+=("${hosts[index]}"); done
done
if ((${#failed[@]} > 0)); then
  echo "No shard was placed on ${failed[*]}." >&2
  exit 1
fi
