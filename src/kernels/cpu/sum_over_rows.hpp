#pragma once

#include <algorithm>
#include <vector>

#include "core/parallel.hpp"
#include "kernels/elementwise.hpp"

namespace rondo::kernels {

/// Calls `body(rows, partial)` on shares of the rows, and adds the partial sums up in `sums`.
template <class Sum, class Body>
void sum_over_rows(std::size_t rows, std::span<Sum> sums, const Body& body) {
  std::ranges::fill(sums, Sum{0});
  const std::size_t threads = std::min(thread_count(), rows / kRowGrain);
  if (threads <= 1) return body(Range{0, rows}, sums.data());
  const std::size_t stride = round_up(sums.size(), 32) + 32;  // No cache line has two writers.
  std::vector<Sum> partials(threads * stride);
  on_threads(threads, [&](std::size_t thread) {
    body(Range{0, rows}.share(thread, threads), &partials[thread * stride]);
  });
  for (std::size_t thread = 0; thread < threads; ++thread) {
    for (std::size_t j = 0; j < sums.size(); ++j) sums[j] += partials[thread * stride + j];
  }
}

}  // namespace rondo::kernels
