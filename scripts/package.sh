#!/usr/bin/env bash
# Installs missing packages, builds Rondo, and makes the Debian package
# build/rondo_VERSION_ARCHITECTURE.deb.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install_packages.sh dpkg-dev file
scripts/build.sh rondo rondo_all_reduce rondo_scorer
cpack --config build/CPackConfig.cmake -B "$PWD/build"
