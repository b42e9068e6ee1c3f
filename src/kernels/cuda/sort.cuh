// Sorting and prefix sums, by CUB. Sorting stands in for atomics wherever many threads would add to
// one row, so that the order of the additions is fixed.
#pragma once

#include "kernels/cuda/loops.cuh"

namespace rondo::cuda {

struct Sorted {
  std::span<const std::uint32_t> keys;    ///< These ascend.
  std::span<const std::uint32_t> places;  ///< Each key had this position. Ties keep their order.
};

/// Queues a stable sort of `keys`, none of which exceeds `largest`. The result lies in `scratch`.
Sorted sort_with_places(Scratch& scratch, std::span<const std::uint32_t> keys, std::size_t largest);

/// Queues the replacement of each value by the sum of all up to and including it.
void inclusive_sum(std::span<std::uint32_t> values);

}  // namespace rondo::cuda
