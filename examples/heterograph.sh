#!/usr/bin/env bash
# Classifies the users of a generated user-item graph on 2 ranks, as DGL's minibatch tutorial does. It
# trains two R-GCN layers over the relations follows, clicks and dislikes, and their reverses.
#
#   heterograph.sh [FOLDER]        (build/heterograph by default)
set -euo pipefail
root=$(dirname "$(realpath "$0")")/..
# shellcheck source=mpi_scripts/common.sh
source "$root/mpi_scripts/common.sh"
out=${1:-$(default_folder build/heterograph)}
rondo() { "$root/mpi_scripts/run_local.sh" -n 2 gnn "$@"; }

mkdir -p "$out"
rondo generate --heterogeneous --output "$out/graph.h5"
rondo train --graph "$out/graph.h5" --model rgcn --norm right --hidden 64 --fanouts all,all \
  --batch-size 256 --learning-rate 0.01 --model-output-dir "$out/models" --overwrite
rondo test --graph "$out/graph.h5" --model-path "$out/models"
