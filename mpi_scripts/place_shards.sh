#!/usr/bin/env bash
# Places one shard of a click log on each host's own disk.
#
#   place_shards.sh [-H a,b,c | --hostfile FILE] [--overwrite] FOLDER TARGET
#   place_shards.sh -H a,b clicks '/scratch/me/train-{host}.txt'
#
# FOLDER comes from `rondo ctr preprocess --shards N`, and only this machine needs to see it. With more
# shards than hosts, a host gets consecutive ones joined. `{host}` in TARGET becomes the host's name,
# and the same TARGET then serves as --train-data-path. In a Slurm job the hosts are the allocation's;
# others are reached by ssh, or by the command in RONDO_SSH. A copy gets its name once it is verified,
# and one that is there already is not sent again.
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
# mpirun starts with its own host. In the order of the ranks, the shards make up the same log on any hosts,
# which lets a run resume on others.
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

# Runs a line of sh on a host, with the remaining words as its arguments.
on_host() {
  local words=(sh -c "$2" sh "${@:3}")
  if $in_slurm; then
    srun --quiet --overlap --export=ALL --mpi=none -N 1 -n 1 -w "$1" "${words[@]}"
  else
    # In single quotes, which every shell reads alike.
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
