// Runs a kernel's body on a grid of threads. A body is a lambda of one index, which uses neither
// shared memory nor its neighbours. So the tests can compile the same bodies without nvcc, and run
// them with the `launch` of tests/host_launcher.
#pragma once

#include "kernels/cuda/stream.hpp"

#ifndef __CUDACC__
#include <host_launcher.hpp>
#else

/// Marks a kernel's body, and the functions that only such bodies call.
#define RONDO_DEVICE __device__

namespace rondo::cuda {

inline constexpr unsigned kBlockThreads = 256;

template <class Body>
__global__ void __launch_bounds__(kBlockThreads, 2) run_grid(std::size_t count, const Body body) {
  const std::size_t threads = std::size_t{gridDim.x} * kBlockThreads;
  for (auto i = std::size_t{blockIdx.x} * kBlockThreads + threadIdx.x; i < count; i += threads)
    body(i);
}

/// Queues `body(i)` for each i in [0, count), in any order. A warp takes 32 consecutive values of
/// i, from a multiple of 32 on.
template <class Body>
void launch(std::size_t count, const Body& body) {
  constexpr std::size_t most_blocks = 1U << 16U;
  if (count == 0) return;
  const auto blocks = static_cast<unsigned>(std::min(ceil_div(count, kBlockThreads), most_blocks));
  // clang-format off
  run_grid<<<blocks, kBlockThreads, 0, Stream::current().handle()>>>(count, body);
  // clang-format on
  check(cudaGetLastError(), "launch a kernel");
}

}  // namespace rondo::cuda
#endif
