// The loops from which the kernels are built: over rows on several threads, and along one row in
// vectors. The latter are always inlined, so that they take their caller's instruction set.
#pragma once

#include <algorithm>
#include <array>
#include <tuple>
#include <vector>

#include "core/parallel.hpp"
#include "kernels/elementwise.hpp"

namespace rondo::kernels {

/// Calls `body(views...)` with `rows` of each tensor as a `MatrixView`. The tensors must have one
/// precision, which becomes the views' element type.
template <std::size_t Count, class Body>
void visit_rows(const std::array<Tensor, Count>& tensors, Range rows, const Body& body) {
  tensors[0].visit([&]<class T>(MatrixView<T>) {
    std::array<MatrixView<T>, Count> views;
    for (std::size_t i = 0; i < Count; ++i) views[i] = tensors[i].slice_rows(rows).template as<T>();
    std::apply(body, views);
  });
}

/// Divides the tensors' rows among the threads, and calls `body(rows, views...)` on each share.
template <std::size_t Count, class Body>
void parallel_rows(const std::array<Tensor, Count>& tensors, const Body& body) {
  parallel_for(tensors[0].rows, kRowGrain, [&](Range rows) {
    visit_rows(tensors, rows, [&](auto... views) { body(rows, views...); });
  });
}

/// Works like `parallel_rows`, but calls `body(rows, partial, views...)`, which adds to the
/// thread's own array `partial`. Sets `sums` to the total of those arrays, taken in the order of
/// the threads.
template <std::size_t Count, class Sum, class Body>
void sum_over_rows(const std::array<Tensor, Count>& tensors, std::span<Sum> sums,
                   const Body& body) {
  const auto sum_share = [&](Range rows, Sum* partial) {
    visit_rows(tensors, rows, [&](auto... views) { body(rows, partial, views...); });
  };
  std::ranges::fill(sums, Sum{0});
  const Range rows{0, tensors[0].rows};
  const std::size_t threads = std::min(thread_count(), rows.size() / kRowGrain);
  if (threads <= 1) return sum_share(rows, sums.data());
  const std::size_t stride = round_up(sums.size(), 32) + 32;  // No cache line has two writers.
  std::vector<Sum> partials(threads * stride);
  on_threads(threads, [&](std::size_t thread) {
    sum_share(rows.share(thread, threads), &partials[thread * stride]);
  });
  for (std::size_t thread = 0; thread < threads; ++thread) {
    for (std::size_t j = 0; j < sums.size(); ++j) sums[j] += partials[thread * stride + j];
  }
}

/// A loop over scattered rows prefetches this many rows ahead, which hides a miss to memory.
inline constexpr std::size_t kPrefetchDistance = 16;

/// Prefetches row[width] into the L1 cache.
template <class T>
[[gnu::always_inline]] inline void prefetch_row(const T* row, std::size_t width) {
  for (std::size_t j = 0; j < width; j += 64 / sizeof(T)) __builtin_prefetch(row + j);
}

/// Prefetches row[width] into the L2 cache, which can have more misses in flight than the L1 cache.
/// The row need not start a cache line.
template <class T>
[[gnu::always_inline]] inline void prefetch_long_row(const T* row, std::size_t width) {
  for (std::size_t j = 0; j < width; j += 64 / sizeof(T)) __builtin_prefetch(row + j, 0, 2);
  __builtin_prefetch(row + width - 1, 0, 2);
}

/// Sets `target` to `value`, rounded to `T`. If this were written out in an `omp simd` loop, the
/// temporary `T` would keep g++ from vectorising the loop.
template <class T>
[[gnu::always_inline]] inline void round_into(T& target, float value) {
  target = T(value);
}

/// Sets output[row, j] = dropout(value(j)) for each column j.
template <class T, class Value>
[[gnu::always_inline]] inline void store_dropped(const Dropout& dropout, std::size_t row,
                                                 MatrixView<T> output, const Value& value) {
  const auto columns = static_cast<std::uint32_t>(output.columns);
  T* const y = output.row(row);
  if (dropout.rate == 0) {
#pragma omp simd
    for (std::uint32_t j = 0; j < columns; ++j) round_into(y[j], value(j));
    return;
  }
  const DropoutMask mask(dropout, row);
#pragma omp simd
  for (std::uint32_t j = 0; j < columns; ++j) round_into(y[j], value(j) * mask[j]);
}

/// Calls `body(j)` for `Count` values of j from `first` on, in vectors, and advances `first`.
template <std::size_t Count, class Body>
[[gnu::always_inline]] inline void for_lanes(std::size_t& first, const Body& body) {
#pragma omp simd
  for (std::size_t lane = 0; lane < Count; ++lane) body(first + lane);
  first += Count;
}

/// Calls `body(j)` for each j in [0, width), in vectors of 8, 4 and 2. The calls must be
/// independent. On an embedding of 10 values, the compiler's own loop spends longer on its checks
/// and scalar tail than on the work. A run-time switch would cost as much, so the benchmark's
/// switch is a macro.
template <class Body>
[[gnu::always_inline]] inline void for_short_row(std::size_t width, const Body& body) {
#ifdef RONDO_DISABLE_SHORT_ROW
#pragma omp simd
  for (std::size_t j = 0; j < width; ++j) body(j);
#else
  std::size_t j = 0;
  while (j + 8 <= width) for_lanes<8>(j, body);
  if ((width & 4U) != 0) for_lanes<4>(j, body);
  if ((width & 2U) != 0) for_lanes<2>(j, body);
  if ((width & 1U) != 0) body(j);
#endif
}

}  // namespace rondo::kernels
