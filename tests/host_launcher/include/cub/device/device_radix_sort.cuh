// Stands in for CUB's sort, by its documented arguments.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include <host_launcher.hpp>

namespace cub {

struct DeviceRadixSort {
  /// Sorts stably, by the keys' bits from `begin_bit` up to `end_bit` alone.
  static cudaError_t SortPairs(void* storage, std::size_t& bytes, const std::uint32_t* keys_in,
                               std::uint32_t* keys_out, const std::uint32_t* values_in,
                               std::uint32_t* values_out, int count, int begin_bit, int end_bit,
                               cudaStream_t stream) {
    const auto size = static_cast<std::size_t>(count);
    if (storage == nullptr) {
      bytes = 8 * size;
      return cudaSuccess;
    }
    if (bytes < 8 * size || keys_in == keys_out || values_in == values_out || end_bit > 32)
      return cudaErrorInvalidValue;
    rondo::host_launcher::require_on_gpu(storage, bytes, "a sort's storage");
    for (const void* array :
         std::initializer_list<const void*>{keys_in, keys_out, values_in, values_out})
      rondo::host_launcher::require_on_gpu(array, 4 * size, "a sort's array");
    rondo::host_launcher::enqueue(stream, [=] {
      std::vector<std::uint32_t> order(size);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, {}, [&](std::uint32_t i) {
        return (keys_in[i] & ((std::uint64_t{1} << end_bit) - 1)) >> begin_bit;
      });
      for (std::size_t i = 0; i < size; ++i) {
        keys_out[i] = keys_in[order[i]];
        values_out[i] = values_in[order[i]];
      }
    });
    return cudaSuccess;
  }
};

}  // namespace cub
