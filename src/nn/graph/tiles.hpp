// How the graph operations divide their rows among threads, and add up the threads' gradients.
#pragma once

#include <algorithm>
#include <atomic>
#include <span>
#include <vector>

#include "core/parallel.hpp"
#include "kernels/elementwise.hpp"
#include "nn/op.hpp"

namespace rondo::nn {

/// Runs of rows that a thread takes through a whole operation while they are in its cache.
class Tiles {
 public:
  /// Products are padded to a multiple of this. Row counts change with every step, and oneDNN
  /// compiles each shape.
  static constexpr std::size_t kQuantum = 64;
  static constexpr std::size_t kMaxRows = 512;

  explicit Tiles(std::size_t rows, std::size_t most_rows = kMaxRows)
      : rows_(rows),
        size_(std::clamp(round_up(ceil_div(rows, thread_count()), kQuantum), kQuantum, most_rows)),
        threads_(std::min(thread_count(), ceil_div(rows, size_))) {}

  /// Calls `body(workspace, rows)` for each tile. A free thread takes a group of consecutive ones.
  template <class Body>
  void for_each(Context& context, const Body& body) const {
    const std::vector<Range> groups = group_rows(0);
    for_each_group(context, groups.size(), [&](Workspace& space, std::size_t group) {
      for_each_tile(groups[group], space, body);
    });
  }

  /// The same, where `body` adds to `workspace.gradients`, whose sum goes to `total`. Each group of
  /// tiles has a sum of its own, so the result is the same whichever thread takes it.
  template <class Body>
  void sum(Context& context, std::span<float> total, const Body& body) const {
    const std::vector<Range> groups = group_rows(total.size());
    const MatrixView<float> sums =
        matrix_in(context.partial_sums, groups.size(), round_up(total.size(), 32));
    for_each_group(context, groups.size(), [&](Workspace& space, std::size_t group) {
      space.gradients = {sums.row(group), total.size()};
      std::ranges::fill(space.gradients, 0.0F);
      for_each_tile(groups[group], space, body);
    });
    parallel_for(total.size(), 8192, [&](Range range) {
      std::ranges::fill(range.of(total), 0.0F);
      for (std::size_t group = 0; group < groups.size(); ++group) {
        kernels::add_to(range.of(std::span(sums.row(group), total.size())), range.of(total));
      }
    });
  }

 private:
  template <class Body>
  void for_each_group(Context& context, std::size_t groups, const Body& body) const {
    std::atomic<std::size_t> next = 0;
    on_threads(threads_, [&](std::size_t thread) {
      for (std::size_t group = 0; (group = next++) < groups;)
        body(context.workspaces[thread], group);
    });
  }

  template <class Body>
  void for_each_tile(Range group, Workspace& space, const Body& body) const {
    for (std::size_t begin = group.begin; begin < group.end; begin += size_)
      body(space, tile_at(begin));
  }

  /// Groups shrink towards the end, so that the threads finish together, as far as memory for sums
  /// of this size allows.
  std::vector<Range> group_rows(std::size_t sum_size) const {
    constexpr std::size_t floats_a_thread = std::size_t{1} << 21U;
    const std::size_t affordable = thread_count() * (1 + floats_a_thread / (sum_size + 1));
    std::vector<Range> groups;
    for (std::size_t begin = 0; begin < rows_; begin = groups.back().end) {
      const std::size_t guided = (rows_ - begin) / (threads_ > 1 ? 2 * threads_ : 1);
      const std::size_t rows = round_up(std::max(guided, ceil_div(rows_, affordable)), size_);
      groups.push_back({begin, std::min(rows_, begin + rows)});
    }
    return groups;
  }

  Range tile_at(std::size_t begin) const { return {begin, std::min(rows_, begin + size_)}; }

  std::size_t rows_;
  std::size_t size_;
  std::size_t threads_;
};

/// A parameter's weights in fp32.
inline MatrixView<float> widen(const Parameter& parameter, Buffer<float>& storage) {
  const Tensor& weights = parameter.weights;
  const MatrixView<float> wide = matrix_in(storage, weights.rows, weights.columns);
  kernels::convert(weights, Tensor::of(wide));
  return wide;
}

}  // namespace rondo::nn
