#!/usr/bin/env bash
# Writes a small synthetic click log that a model learns in seconds: train.txt, valid.txt, test.txt,
# and unlabelled.txt, which is test.txt without its labels. The first two hold the rows that
# `rondo ctr train` uses when it is given no data.
#
#   make_sample.sh [FOLDER]        (datasets/sample by default, or ./sample once installed)
set -euo pipefail
# shellcheck source=mpi_scripts/common.sh
source "$(dirname "$(realpath "$0")")/../mpi_scripts/common.sh"

find_program
folder=${1:-$(default_folder datasets/sample)}
staging=$(mktemp -d)
trap 'rm -r "$staging"' EXIT

generate() {
  "$program" ctr generate --max-tokens 50 --output "$staging/$1" "${@:2}" 2>"$staging/log" ||
    { cat "$staging/log" >&2 && exit 1; }
}
generate train.txt --seed 0 --rows 30000
generate valid.txt --seed 1 --rows 5000
generate test.txt --seed 2 --rows 5000
generate unlabelled.txt --seed 2 --rows 5000 --no-labels

for file in "$staging"/*.txt; do
  target=$folder/$(basename "$file")
  if [[ -e $target ]] && ! cmp -s "$file" "$target"; then
    echo "$target exists and is not the sample; remove it, or name another folder." >&2
    exit 2
  fi
done
mkdir -p "$folder"
cp "$staging"/*.txt "$folder"
echo "Wrote train.txt, valid.txt, test.txt and unlabelled.txt to $folder." >&2
