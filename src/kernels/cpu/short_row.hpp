#pragma once

#include <cstddef>

namespace rondo::kernels {

/// Rows to look ahead in a table: enough to hide a miss to memory.
inline constexpr std::size_t kPrefetchDistance = 16;

template <class T>
[[gnu::always_inline]] inline void prefetch_row(const T* row, std::size_t width) {
  for (std::size_t j = 0; j < width; j += 64 / sizeof(T)) __builtin_prefetch(row + j);
}

/// Into the L2 cache, which can have more misses under way. The row need not start a cache line.
template <class T>
[[gnu::always_inline]] inline void prefetch_long_row(const T* row, std::size_t width) {
  for (std::size_t j = 0; j < width; j += 64 / sizeof(T)) __builtin_prefetch(row + j, 0, 2);
  __builtin_prefetch(row + width - 1, 0, 2);
}

/// Written out in an `omp simd` loop, the temporary `T` would keep g++ from vectorising it.
template <class T>
[[gnu::always_inline]] inline void round_into(T& target, float value) {
  target = T(value);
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

/// The same for a row that is likely to fill vectors of 32.
template <class Body>
[[gnu::always_inline]] inline void for_long_row(std::size_t width, const Body& body) {
  std::size_t first = 0;
  while (first + 32 <= width) for_lanes<32>(first, body);
  if (first < width)
    for_short_row(
        width - first, [&](std::size_t j) __attribute__((always_inline)) { body(first + j); });
}

}  // namespace rondo::kernels
