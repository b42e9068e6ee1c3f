#pragma once

#include <cstddef>

namespace rondo::kernels {

/// Rows to look ahead in a table: enough to hide a miss to memory.
inline constexpr std::size_t kPrefetchDistance = 16;

template <class T>
[[gnu::always_inline]] inline void prefetch_row(const T* row, std::size_t width) {
  for (std::size_t j = 0; j < width; j += 64 / sizeof(T)) __builtin_prefetch(row + j);
}

template <std::size_t Count, class Body>
[[gnu::always_inline]] inline void for_lanes(std::size_t& first, const Body& body) {
#pragma omp simd
  for (std::size_t lane = 0; lane < Count; ++lane) body(first + lane);
  first += Count;
}

/// Calls `body(j)`, independent for each j in [0, width), in vectors of 8, 4 and 2. The compiler's
/// own loop spends longer on checks and a scalar tail than on the work when a row is 10 wide.
template <class Body>
[[gnu::always_inline]] inline void for_short_row(std::size_t width, const Body& body) {
  std::size_t j = 0;
  while (j + 8 <= width) for_lanes<8>(j, body);
  if ((width & 4U) != 0) for_lanes<4>(j, body);
  if ((width & 2U) != 0) for_lanes<2>(j, body);
  if ((width & 1U) != 0) body(j);
}

}  // namespace rondo::kernels
