// Divides a graph operation's rows among threads, and adds up the threads' gradients. Rows differ
// widely in their number of edges, so the threads take groups of tiles from a shared counter. A
// GPU takes all rows as one tile.
#pragma once

#include <algorithm>
#include <atomic>
#include <span>
#include <vector>

#include "core/parallel.hpp"
#include "kernels/elementwise.hpp"
#include "nn/op.hpp"

namespace rondo::nn {

/// Cuts rows into tiles, each small enough to stay in a thread's cache through a whole operation.
class Tiles {
 public:
  /// Tiles are padded to a multiple of this many rows. Row counts change with every step, and
  /// oneDNN would otherwise compile a product for each.
  static constexpr std::size_t kRowMultiple = 64;
  static constexpr std::size_t kMaxRows = 512;

  Tiles(Device& device, std::size_t rows, std::size_t max_rows = kMaxRows)
      : device_(device),
        rows_(rows),
        size_(std::clamp(round_up(ceil_div(rows, thread_count()), kRowMultiple), kRowMultiple,
                         max_rows)),
        threads_(std::min(thread_count(), ceil_div(rows, size_))) {}

  /// Calls `body(workspace, rows)` for each tile, in parallel, with the running thread's workspace.
  ///
  /// `body` may add to `workspace.gradients`, which is as long as `total`, and `total` is set to
  /// the sum. Each group of tiles has its own partial sum, so the result does not depend on which
  /// thread takes which group.
  template <class Body>
  void for_each(Context& context, const Body& body, std::span<float> total = {}) const {
    if (!device_.is_cpu()) {
      device_.fill_zero(Tensor::of(total));
      Workspace& space = context.workspaces.front();
      space.gradients = total;
      if (rows_ > 0) body(space, Range{0, rows_});
      return;
    }
    const std::vector<Range> groups = group_rows(total.size());
    const MatrixView<float> sums =
        matrix_in(context.partial_sums, groups.size(), round_up(total.size(), 32));
    std::atomic<std::size_t> next = 0;
    on_threads(threads_, [&](std::size_t thread) {
      Workspace& space = context.workspaces[thread];
      for (std::size_t group = next++; group < groups.size(); group = next++) {
        space.gradients = {sums.row(group), total.size()};
        std::ranges::fill(space.gradients, 0.0F);
        for (std::size_t begin = groups[group].begin; begin < groups[group].end; begin += size_)
          body(space, Range{begin, std::min(rows_, begin + size_)});
      }
    });
    parallel_for(total.size(), 8192, [&](Range range) {
      std::ranges::fill(range.of(total), 0.0F);
      for (std::size_t group = 0; group < groups.size(); ++group) {
        kernels::add_to(range.of(std::span(sums.row(group), total.size())), range.of(total));
      }
    });
  }

 private:
  /// Returns groups of consecutive tiles. They shrink towards the end, as in OpenMP's guided
  /// schedule, so that the threads finish together. Each needs `sum_size` floats, which limits
  /// their number.
  std::vector<Range> group_rows(std::size_t sum_size) const {
    constexpr std::size_t floats_per_thread = std::size_t{1} << 21U;
    const std::size_t max_groups = thread_count() * (1 + floats_per_thread / (sum_size + 1));
    std::vector<Range> groups;
    for (std::size_t begin = 0; begin < rows_; begin = groups.back().end) {
      const std::size_t guided = (rows_ - begin) / (threads_ > 1 ? 2 * threads_ : 1);
      const std::size_t rows = round_up(std::max(guided, ceil_div(rows_, max_groups)), size_);
      groups.push_back({begin, std::min(rows_, begin + rows)});
    }
    return groups;
  }

  Device& device_;
  std::size_t rows_;
  std::size_t size_;
  std::size_t threads_;
};

/// Returns an fp32 copy of a parameter's weights, in `storage`.
inline MatrixView<float> widen(Device& device, const Parameter& parameter, Buffer<float>& storage) {
  const Tensor& weights = parameter.weights;
  const MatrixView<float> wide = matrix_in(storage, weights.rows, weights.columns);
  device.convert(weights, Tensor::of(wide));
  return wide;
}

}  // namespace rondo::nn
