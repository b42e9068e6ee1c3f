#!/usr/bin/env bash
# Downloads Criteo's Kaggle Display Advertising Challenge data (over 4 GB) as FOLDER/dac.tar.gz.
# Criteo Labs sets the terms of its use. An interrupted download continues where it stopped.
#
#   download_criteo.sh [FOLDER]        (datasets/criteo by default; CRITEO_URL names a mirror)
#
# This script has been tested against a local archive only, never against Criteo's server.
set -euo pipefail

url=${CRITEO_URL:-https://go.criteo.net/criteo-research-kaggle-display-advertising-challenge-dataset.tar.gz}
folder=${1:-$(dirname "$0")/criteo}
archive=$folder/dac.tar.gz

if [[ ! -e $archive ]]; then
  mkdir -p "$folder"
  curl --fail --location --retry 3 --continue-at - --output "$archive.partial" --url "$url"
  if ! tar -tzf "$archive.partial" | grep -E '(^|/)train\.txt$' >/dev/null; then
    rm "$archive.partial"
    echo "$url did not give a whole archive with train.txt in it; set CRITEO_URL to a mirror." >&2
    exit 1
  fi
  mv "$archive.partial" "$archive"
fi
printf 'Next: rondo ctr preprocess --data-path %q --output-dir %q\n' "$archive" "$folder"
