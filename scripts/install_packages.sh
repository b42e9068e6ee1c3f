#!/usr/bin/env bash
# Installs any missing packages that are needed to build and test Rondo, on Debian 12, Ubuntu 24.04 or
# later. Further packages may be named as arguments. Inside a conda environment made from environment.yml,
# the script does nothing unless it is given arguments.
set -euo pipefail

if [[ -n ${CONDA_PREFIX:-} && -e $CONDA_PREFIX/include/dnnl.hpp && $# -eq 0 ]]; then
  exit 0
fi
if ! command -v apt-get >/dev/null; then
  echo "This is not Debian or Ubuntu. Use environment.yml, as docs/install.md describes." >&2
  exit 1
fi

packages=(
  g++ cmake ninja-build pkg-config openmpi-bin libopenmpi-dev libdnnl-dev libeigen3-dev libhdf5-dev
  libarchive-dev zlib1g-dev libbz2-dev liblzma-dev libzstd-dev liblz4-dev libssl-dev
  libxxhash-dev libfmt-dev libcli11-dev libtomlplusplus-dev
  libyaml-cpp-dev libmetis-dev liburing-dev nlohmann-json3-dev hdf5-tools zstd lz4 curl unzip
  libonnx-dev libprotobuf-dev python3-pip python3-venv python3-pytest python3-h5py python3-networkx python3-scipy "$@"
)

is_installed() {
  [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

missing=()
for package in "${packages[@]}"; do
  is_installed "$package" || missing+=("$package")
done
is_installed catch2 || is_installed libcatch2-dev || missing+=(catch2)
((${#missing[@]} > 0)) || exit 0

apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -y)
((EUID == 0)) || apt=(sudo "${apt[@]}")
echo "Installing ${missing[*]}" >&2
"${apt[@]}" update
# Version 3 of Catch2 has a new package name.
if apt-cache show libcatch2-dev 2>/dev/null | grep '^Package:' >/dev/null; then
  missing=("${missing[@]/#catch2/libcatch2-dev}")
fi
"${apt[@]}" install --no-install-recommends "${missing[@]}"
