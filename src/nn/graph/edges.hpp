#pragma once

#include <cstdint>

#include "core/buffer.hpp"
#include "kernels/aggregate.hpp"

namespace rondo::nn {

/// The storage of a `kernels::Adjacency`: which rows of its input each row of an output draws on.
struct Edges {
  Buffer<std::size_t> starts;
  Buffer<std::uint32_t> sources;
  Buffer<float> weights;
  Buffer<std::size_t> origins;  ///< After `assign_reverse`: which edge each one reverses.
  /// Each `reset` draws a new one. So edges that stay, as a full batch's do, are reversed only
  /// once.
  std::uint64_t stamp = 0;
  std::uint64_t reversed_stamp = 0;

  std::size_t rows() const { return starts.size() - 1; }
  kernels::Adjacency view() const {
    return {starts.data(), sources.data(), weights.data(), sources.size()};
  }

  /// Makes room, for the caller to fill.
  void reset(std::size_t rows, std::size_t edges);
  /// Each row draws on the input's row of the same number.
  void assign_identity(std::size_t rows);
  /// The transpose of `edges`, with a row for each of `input.table`.
  void assign_reverse(const Edges& edges, const IndexedRows& input, bool wants_origins = false);
};

}  // namespace rondo::nn
