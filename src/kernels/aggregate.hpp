// Weighted sums of rows along edges: the product of a sparse matrix and a dense one (SpMM). Each
// result row pulls from its sources, so threads need no atomics, and the sums have a fixed order.
#pragma once

#include <cstdint>
#include <span>

#include "core/matrix_view.hpp"

namespace rondo::kernels {

/// A view of a sparse matrix in CSR form. Row i has the edges from starts[i] up to starts[i + 1].
struct Adjacency {
  const std::size_t* starts = nullptr;     ///< [rows + 1]
  const std::uint32_t* sources = nullptr;  ///< [edges], each a row of the input.
  const float* weights = nullptr;          ///< [edges]
  std::size_t edges = 0;

  RONDO_HOST_DEVICE Range edges_of(std::size_t row) const { return {starts[row], starts[row + 1]}; }
};

/// The arrays of an `Adjacency`, for a kernel to fill.
struct AdjacencyArrays {
  std::span<std::size_t> starts;
  std::span<std::uint32_t> sources;
  std::span<float> weights;
};

/// Gives each row one edge of weight 1, from the input row with the same number.
void fill_identity(const AdjacencyArrays& edges);

/// Sets `reversed` to the transpose of `edges`, which has `rows` rows. The result has a row for
/// each row of `input.table`, with its entries in their original order. Unless edge_ids[edges] is
/// empty, it receives each entry's position in `edges`.
void reverse_edges(const Adjacency& edges, std::size_t rows, const IndexedRows& input,
                   const AdjacencyArrays& reversed, std::span<std::size_t> edge_ids);

/// Says whether a kernel replaces its result or adds to it.
enum class Store { overwrite, add };

/// Computes result[i, :] = Σ weights[e] · input[sources[e], :] over the edges e of row
/// rows.begin + i. `result` is [rows.size() × input columns]. The CPU uses the calling thread.
void aggregate(const Adjacency& adjacency, Range rows, const IndexedRows& input,
               MatrixView<float> result, Store store);

}  // namespace rondo::kernels
