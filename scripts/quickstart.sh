#!/usr/bin/env bash
# Installs missing packages and builds Rondo. It then trains a click model and a graph model on generated
# data, on 2 ranks, and writes the results to build/quickstart.
set -euo pipefail
cd "$(dirname "$0")/.."

show_and_run() {
  printf '\n$ %s\n' "$*"
  "$@"
}

scripts/build.sh
out=build/quickstart
show_and_run datasets/make_sample.sh $out
show_and_run mpi_scripts/run_local.sh -n 2 ctr train --train-data-path $out/train.txt \
  --valid-data-path $out/valid.txt --model-output-dir $out/models --overwrite
show_and_run mpi_scripts/run_local.sh -n 2 ctr test --model-path $out/models \
  --data-path $out/test.txt
show_and_run mpi_scripts/run_local.sh -n 2 ctr freeze --model-input-dir $out/models \
  --model-output-dir $out/infer_model
show_and_run mpi_scripts/run_local.sh -n 2 ctr infer --model-path $out/infer_model \
  --data-path $out/unlabelled.txt --output $out/predictions.txt
show_and_run head -n 3 $out/predictions.txt

show_and_run build/rondo gnn generate --output $out/graph.h5
show_and_run mpi_scripts/run_local.sh -n 2 gnn train --graph $out/graph.h5 --model sage \
  --fanouts 10,10 --hidden 64 --num-passes 10 --learning-rate 0.01 \
  --model-output-dir $out/graph_models --overwrite
show_and_run mpi_scripts/run_local.sh -n 2 gnn test --model-path $out/graph_models \
  --graph $out/graph.h5
