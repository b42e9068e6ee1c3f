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

  Range edges_of(std::size_t row) const { return {starts[row], starts[row + 1]}; }
};

/// Says whether a kernel replaces its result or adds to it.
enum class Store { overwrite, add };

/// Computes result[i, :] = Σ weights[e] · input[sources[e], :] over the edges e of row
/// rows.begin + i, on the calling thread. `result` is [rows.size() × input columns].
void aggregate(const Adjacency& adjacency, Range rows, const IndexedRows& input,
               MatrixView<float> result, Store store);

}  // namespace rondo::kernels
