#!/usr/bin/env bash
# Downloads a node classification task of the Open Graph Benchmark (Hu et al., 2020) as FOLDER/NAME. Each
# task has its own licence. papers100M is about 60 GB.
#
#   download_ogb.sh arxiv|products|mag|papers100M [FOLDER]
#
# FOLDER is datasets/graphs by default, and OGB_URL names a mirror. This script has been tested against
# local archives only, never against OGB's server.
set -euo pipefail
# shellcheck source=datasets/fetch.sh
source "$(dirname "$0")/fetch.sh"

name=${1:-}
name=${name#ogbn-}
case $name in
  arxiv | products | mag) archive=$name.zip ;;
  papers100M) archive=$name-bin.zip ;;
  *) echo "usage: $0 arxiv|products|mag|papers100M [FOLDER]" >&2 && exit 2 ;;
esac
target=${2:-$(default_folder datasets/graphs)}/$name
fetch "${OGB_URL:-https://snap.stanford.edu/ogb/data/nodeproppred}/$archive" "$target.zip" \
  zip_holds /raw/
unpack "$target.zip" "$target"
printf 'Next: rondo gnn import %q --output %q\n' "$target" "$target.h5"
