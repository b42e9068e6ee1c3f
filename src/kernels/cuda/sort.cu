#include <bit>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "kernels/cuda/sort.cuh"

namespace rondo::cuda {
namespace {

/// Calls `algorithm(storage, bytes)` as CUB wants: first to learn its need for storage, then to
/// run.
template <class Algorithm>
void with_storage(const Algorithm& algorithm) {
  std::size_t bytes = 0;
  check(algorithm(nullptr, bytes), "plan a sort or a scan");
  Scratch scratch;
  check(algorithm(scratch.take<std::byte>(std::max<std::size_t>(bytes, 1)).data(), bytes),
        "sort or scan");
}

}  // namespace

Sorted sort_with_places(Scratch& scratch, std::span<const std::uint32_t> keys,
                        std::size_t largest) {
  if (keys.empty()) return {};
  const int count = to_int(keys.size());
  const int bits = std::clamp(static_cast<int>(std::bit_width(largest)), 1, 32);
  const auto places = scratch.take<std::uint32_t>(keys.size());
  const auto sorted_keys = scratch.take<std::uint32_t>(keys.size());
  const auto sorted_places = scratch.take<std::uint32_t>(keys.size());
  launch(keys.size(),
         [=] RONDO_DEVICE(std::size_t i) { places[i] = static_cast<std::uint32_t>(i); });
  with_storage([&](void* storage, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(storage, bytes, keys.data(), sorted_keys.data(),
                                           places.data(), sorted_places.data(), count, 0, bits,
                                           Stream::current().handle());
  });
  return {sorted_keys, sorted_places};
}

void inclusive_sum(std::span<std::uint32_t> values) {
  with_storage([&](void* storage, std::size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(storage, bytes, values.data(), values.data(),
                                         to_int(values.size()), Stream::current().handle());
  });
}

}  // namespace rondo::cuda
