// The weighted edges of a graph operation in CSR form, and their reversal for the backward pass.
#pragma once

#include <cstdint>

#include "kernels/gpu.hpp"

namespace rondo::nn {

/// Owns the arrays of a `kernels::Adjacency`, which says which input rows each output row sums.
struct Edges {
  Edges() : Edges(kernels::cpu()) {}
  /// The arrays lie in the memory of `device`.
  explicit Edges(kernels::Device& device)
      : starts(device), sources(device), weights(device), edge_ids(device), device_(&device) {}

  Buffer<std::size_t> starts;     ///< [rows + 1]
  Buffer<std::uint32_t> sources;  ///< [edges]
  Buffer<float> weights;          ///< [edges]
  Buffer<std::size_t> edge_ids;   ///< After `assign_reverse`, gives each entry's original position.
  /// Each `reset` takes a new version, unique in the process. Work on edges that stay the same, as
  /// a full batch's do, can therefore be reused.
  std::uint64_t version = 0;
  std::uint64_t reversed_version = 0;  ///< Is the version of the edges that these reverse, or 0.

  std::size_t rows() const { return starts.size() - 1; }
  kernels::Adjacency view() const {
    return {starts.data(), sources.data(), weights.data(), sources.size()};
  }

  /// Sizes the arrays, which the caller must then fill.
  void reset(std::size_t rows, std::size_t edges);
  /// Sizes the arrays, and calls `fill(Edges&)` to fill them, or a copy in the host's memory.
  template <class Fill>
  void assign(std::size_t rows, std::size_t edges, const Fill& fill) {
    reset(rows, edges);
    if (device_->is_cpu()) return fill(*this);
    if (!on_host_) on_host_ = std::make_unique<Edges>();
    on_host_->assign(rows, edges, fill);
    upload();
  }
  /// Gives each row one edge of weight 1, from the input row with the same number.
  void assign_identity(std::size_t rows);
  /// Becomes the transpose of `edges`, with a row for each row of `input.table`. It fills
  /// `edge_ids` only on request, and does nothing if it already holds that transpose.
  void assign_reverse(const Edges& edges, const IndexedRows& input, bool wants_edge_ids = false);

 private:
  void upload();
  kernels::AdjacencyArrays arrays() const {
    return {starts.span(), sources.span(), weights.span()};
  }

  kernels::Device* device_;
  std::unique_ptr<Edges> on_host_;
};

}  // namespace rondo::nn
