#!/usr/bin/env bash
# Cross-compiles Rondo for 64-bit Arm in build/aarch64, and tests it under QEMU: the kernels, a short run of
# each task, and files that move between the two processors. It needs root. Run scripts/test.sh first,
# except with --build-only.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install_packages.sh g++-aarch64-linux-gnu qemu-user mmdebstrap
root=$PWD/build/aarch64-root
if [[ ! -e $root/ready || ! -e $root/usr/include/openssl ]]; then
  rm -rf "$root"
  libraries=libc6-dev,libstdc++6,libgomp1,libopenmpi-dev,libdnnl-dev,libeigen3-dev,libhdf5-dev,libarchive-dev
  libraries+=,zlib1g-dev,libbz2-dev,liblzma-dev,libzstd-dev,liblz4-dev,libxxhash-dev,libfmt-dev,libcli11-dev
  libraries+=,libtomlplusplus-dev,libyaml-cpp-dev,libmetis-dev,liburing-dev,nlohmann-json3-dev,libonnx-dev
  libraries+=,libprotobuf-dev,libssl-dev,catch2
  # shellcheck source=/dev/null
  release=$(source /etc/os-release && echo "$VERSION_CODENAME")
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --format '$(REPO_URI)' "Codename: $release" | sed -n 1p)
  mmdebstrap --quiet --variant=extract --skip=check/qemu --architectures=arm64 --include="$libraries" \
    "$release" "$root" ${mirror:+"$mirror"}
  # An absolute link would lead out of the root.
  find "$root" -type l -lname '/*' -printf '%p\0%l\0' |
    while read -rd '' link && read -rd '' target; do ln -sfn "$root$target" "$link"; done
  touch "$root/ready"
fi

# Optimising takes most of the time of a build, so only the kernels are optimised here. Each module is compiled
# as one file, which is quicker, but draws a needless warning.
cmake -S . -B build/aarch64 -G Ninja --toolchain cmake/aarch64.cmake -DCMAKE_SYSROOT="$root" -DRONDO_CUDA=OFF \
  -DRONDO_WERROR=ON -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=-Wno-subobject-linkage \
  -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 --no-warn-unused-cli >/dev/null
cmake --build build/aarch64 --parallel "$(nproc)" --target rondo kernel_tests
[[ ${1:-} != --build-only ]] || exit 0

export QEMU_LD_PREFIX=$root OMP_WAIT_POLICY=passive
qemu-aarch64 build/aarch64/tests/kernel_tests
TEST_ARM_RONDO=$PWD/build/aarch64/rondo build/venv/bin/python -B -m pytest -q -p no:cacheprovider tests/aarch64
