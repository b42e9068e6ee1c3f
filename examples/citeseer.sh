#!/usr/bin/env bash
# Classifies Citeseer's papers on 2 ranks, as DGL's minibatch tutorial does. It trains two GCN layers
# of width 100 on 1,000 random training nodes, with all neighbours, a batch size of 256 and Adam.
#
#   citeseer.sh [FOLDER]        (build/citeseer by default; it downloads FOLDER/citeseer if need be)
set -euo pipefail
root=$(dirname "$(realpath "$0")")/..
# shellcheck source=mpi_scripts/common.sh
source "$root/mpi_scripts/common.sh"
out=${1:-$(default_folder build/citeseer)}
rondo() { "$root/mpi_scripts/run_local.sh" -n 2 gnn "$@"; }

[[ -d $out/citeseer ]] || "$root/datasets/download_linqs.sh" citeseer "$out"
rondo import "$out/citeseer" --split 1000,500,1000 --output "$out/graph.h5"
rondo train --graph "$out/graph.h5" --model gcn --hidden 100 --fanouts all,all --batch-size 256 \
  --optimizer adam --model-output-dir "$out/models" --overwrite
rondo test --graph "$out/graph.h5" --model-path "$out/models"
