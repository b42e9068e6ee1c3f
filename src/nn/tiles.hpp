// How the graph operations divide their rows among threads, and add up the threads' gradients.
#pragma once

#include <algorithm>
#include <atomic>
#include <span>

#include "rondo/core/parallel.hpp"
#include "rondo/kernels/elementwise.hpp"
#include "rondo/nn/op.hpp"

namespace rondo::nn {

/// Runs of rows that a thread takes through a whole operation while they are in its cache.
class Tiles {
 public:
  /// Products are padded to a multiple of this. Row counts change with every step, and oneDNN
  /// compiles each shape.
  static constexpr std::size_t kQuantum = 64;
  static constexpr std::size_t kMaxRows = 512;

  explicit Tiles(std::size_t rows)
      : rows_(rows),
        size_(std::clamp(round_up(ceil_div(rows, thread_count()), kQuantum), kQuantum, kMaxRows)),
        threads_(std::min(thread_count(), ceil_div(rows, size_))) {}

  /// Calls `body(workspace, rows)` for each tile, on whichever thread is free.
  template <class Body>
  void for_each(Context& context, const Body& body) const {
    std::atomic<std::size_t> next = 0;
    on_threads(threads_, [&](std::size_t thread) {
      for (std::size_t begin = 0; (begin = next.fetch_add(size_)) < rows_;) {
        body(context.workspaces[thread], tile_at(begin));
      }
    });
  }

  /// The same, where `body` adds to `workspace.gradients`, whose sum goes to `total`. Here threads
  /// take the tiles in turn, so that the sum repeats from run to run.
  template <class Body>
  void sum(Context& context, std::span<float> total, const Body& body) const {
    on_threads(threads_, [&](std::size_t thread) {
      Workspace& space = context.workspaces[thread];
      space.gradients.reset(total.size());
      std::ranges::fill(space.gradients, 0.0F);
      for (std::size_t begin = thread * size_; begin < rows_; begin += threads_ * size_) {
        body(space, tile_at(begin));
      }
    });
    parallel_for(total.size(), 8192, [&](Range range) {
      std::ranges::fill(range.of(total), 0.0F);
      for (std::size_t thread = 0; thread < threads_; ++thread) {
        kernels::add_to(range.of(context.workspaces[thread].gradients.span()), range.of(total));
      }
    });
  }

 private:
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
