// Stands in for CUB's prefix sum, by its documented arguments.
#pragma once

#include <cstdint>
#include <numeric>

#include <host_launcher.hpp>

namespace cub {

struct DeviceScan {
  static cudaError_t InclusiveSum(void* storage, std::size_t& bytes, const std::uint32_t* input,
                                  std::uint32_t* output, int count, cudaStream_t stream) {
    if (storage == nullptr) {
      bytes = 1024;
      return cudaSuccess;
    }
    rondo::host_launcher::require_on_gpu(storage, bytes, "a scan's storage");
    rondo::host_launcher::require_on_gpu(input, sizeof *input * count, "a scan's input");
    rondo::host_launcher::require_on_gpu(output, sizeof *output * count, "a scan's output");
    rondo::host_launcher::enqueue(stream,
                                  [=] { std::inclusive_scan(input, input + count, output); });
    return cudaSuccess;
  }
};

}  // namespace cub
