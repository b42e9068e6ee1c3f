#!/usr/bin/env bash
# Measures every figure of docs/benchmarks.md that this machine and the given data allow, and prints the
# results as Markdown. On its first run, it installs the other frameworks under build/peers, with micromamba
# and pip.
#
#   all.sh [--short] [CLICKS [CORA [COMPUTERS]]]
#
# The short form measures only the headline speeds, with three repetitions, against PyTorch, DGL and Vowpal
# Wabbit. It takes them on generated rows, and again on CLICKS and COMPUTERS.
#
# CLICKS is a folder with real train.txt, valid.txt and test.txt files. CORA is the Cora graph, as a folder
# for `gnn import`. COMPUTERS is the Amazon Computers graph, as a file that `gnn import` wrote. The comparison
# with LightGBM needs further tables, and has its own script, defaults.py.
set -euo pipefail
is_short=false
if [[ ${1:-} == --short ]]; then is_short=true && shift; fi
clicks=${1:+$(realpath "$1")} cora=${2:+$(realpath "$2")} computers=${3:+$(realpath "$3")}
cd "$(dirname "$0")/.."
scripts/build.sh python >&2

# peer NAME CONDA_PACKAGE... [-- PIP_PACKAGE...]: creates the Python environment NAME unless it exists, and
# prints the path of its interpreter.
peer() {
  local prefix=$PWD/build/peers/$1 packages=()
  shift
  while (($# > 0)) && [[ $1 != -- ]]; do packages+=("$1") && shift; done
  if [[ ! -e $prefix/ready ]]; then
    micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge pip "${packages[@]}" >&2 || exit
    (($# == 0)) || "$prefix/bin/python" -m pip install --quiet "${@:2}" >&2 || exit
    touch "$prefix/ready"
  fi
  echo "$prefix/bin/python"
}

torch=$(peer torch python=3.12 pytorch-cpu=2.13 pandas polars pyarrow scikit-learn h5py -- \
  fuxictr onnxruntime fbgemm-gpu-cpu==1.8.0)
dgl=$(peer dgl dgl=2.3.0 'pytorch=2.3.1=cpu_mkl*' 'torchdata<0.10' pandas)
vowpal=$(peer vowpal python=3.11 -- vowpalwabbit scikit-learn)

if $is_short; then
  "$torch" benchmarks/clicks.py dnn --repeats 3
  "$vowpal" benchmarks/vowpal_wabbit.py --rows 500000 --repeats 3
  "$torch" benchmarks/graphs.py --dgl "$dgl" --steps 15 --repeats 3
  "$torch" benchmarks/graph_models.py inference --dgl "$dgl" --repeats 3
  [[ -z $clicks ]] || "$torch" benchmarks/clicks.py dnn --data "$clicks"/{train,test}.txt --repeats 3
  [[ -z $computers ]] || "$torch" benchmarks/graphs.py --dgl "$dgl" --graph "$computers" --steps 6 --repeats 3
  exit
fi

paddle=$(peer paddle python=3.12 setuptools -- paddlepaddle)
pyg=$(peer pyg python=3.12 pytorch-cpu pytorch_geometric pyg-lib)

"$torch" benchmarks/clicks.py --paddle "$paddle" --fbgemm "$torch"
"$vowpal" benchmarks/vowpal_wabbit.py
"$torch" benchmarks/ranking.py
"$torch" benchmarks/daily.py
"$torch" benchmarks/daily.py --tastes
"$torch" benchmarks/serving.py
PYTHONPATH=build/package "$torch" benchmarks/python_package.py
[[ -z $clicks ]] || "$torch" benchmarks/recipes.py "$clicks"
"$torch" benchmarks/graphs.py --dgl "$dgl" --pyg "$pyg"
"$torch" benchmarks/graphs.py --dgl "$dgl" --full-batch --steps 2
"$torch" benchmarks/graph_tasks.py links --dgl "$dgl"
"$torch" benchmarks/graph_tasks.py analyses
"$torch" benchmarks/graph_models.py --dgl "$dgl" ${cora:+--cora "$cora"}
[[ -z $computers ]] || "$torch" benchmarks/graph_models.py labor --dgl "$dgl" --labor-graph "$computers"
