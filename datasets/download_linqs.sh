#!/usr/bin/env bash
# Downloads a citation graph from LINQS (Sen et al., 2008) as FOLDER/NAME.
#
#   download_linqs.sh cora|citeseer [FOLDER]     (datasets/graphs by default; LINQS_URL names a mirror)
#
# This script has been tested against local archives only, never against LINQS's server.
set -euo pipefail
# shellcheck source=datasets/fetch.sh
source "$(dirname "$0")/fetch.sh"

name=${1:-}
if [[ $name != cora && $name != citeseer ]]; then
  echo "usage: $0 cora|citeseer [FOLDER]" >&2
  exit 2
fi
target=${2:-$(default_folder datasets/graphs)}/$name
fetch "${LINQS_URL:-https://linqs-data.soe.ucsc.edu/public/lbc}/$name.tgz" "$target.tgz" \
  tar_holds "/$name\\.cites$"
unpack "$target.tgz" "$target"
printf 'Next: rondo gnn import %q --output %q\n' "$target" "$target.h5"
