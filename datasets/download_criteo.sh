#!/usr/bin/env bash
# Downloads Criteo's Kaggle Display Advertising Challenge data (over 4 GB) as FOLDER/dac.tar.gz.
# Criteo Labs sets the terms of its use. An interrupted download continues where it stopped.
#
#   download_criteo.sh [FOLDER]        (datasets/criteo by default; CRITEO_URL names a mirror)
#
# This script has been tested against a local archive only, never against Criteo's server.
set -euo pipefail
# shellcheck source=datasets/fetch.sh
source "$(dirname "$0")/fetch.sh"

url=${CRITEO_URL:-https://go.criteo.net/criteo-research-kaggle-display-advertising-challenge-dataset.tar.gz}
folder=${1:-$(default_folder datasets/criteo)}
archive=$folder/dac.tar.gz

fetch "$url" "$archive" tar_holds '(^|/)train\.txt$'
printf 'Next: rondo ctr preprocess --data-path %q --output-dir %q\n' "$archive" "$folder"
