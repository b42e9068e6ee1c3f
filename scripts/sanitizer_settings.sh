# shellcheck shell=bash
# What sanitize.sh and fuzz.sh share.

# Open MPI leaks, and hooks the allocator unless told not to. An allocation that is too large must
# fail as it does without a sanitizer.
export OMPI_MCA_memory=^patcher
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:${ASAN_OPTIONS:-}
export UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1:${UBSAN_OPTIONS:-}
# LLVM's OpenMP loads Archer, which tells ThreadSanitizer of forks and joins. The libraries are not
# instrumented, so their own synchronisation is invisible, and their accesses must be too.
export TSAN_OPTIONS=ignore_noninstrumented_modules=1:allocator_may_return_null=1:${TSAN_OPTIONS:-}
export OMP_TOOL_LIBRARIES=/usr/lib/llvm-14/lib/libarcher.so

# build_with SANITIZER TARGET
build_with() {
  scripts/install_packages.sh clang-14 libclang-rt-14-dev libomp-14-dev llvm-14
  cmake -S . -B "build/$1" -G Ninja -DRONDO_SANITIZE="$1" -DCMAKE_BUILD_TYPE=None \
    -DCMAKE_C_COMPILER=clang-14 -DCMAKE_CXX_COMPILER=clang++-14 \
    -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 -DRONDO_ARROW_DIR="$PWD/build/arrow"
  cmake --build "build/$1" --parallel "$(nproc)" --target "$2"
}
