// Weighted sums of rows along edges: the product of a sparse matrix and a dense one. Each result
// pulls from its sources, so threads that own rows need no atomics, and sums have a fixed order.
#pragma once

#include <cstdint>
#include <span>

#include "core/matrix_view.hpp"

namespace rondo::kernels {

/// Row i has the edges from starts[i] up to starts[i + 1].
struct Adjacency {
  const std::size_t* starts = nullptr;
  const std::uint32_t* sources = nullptr;
  const float* weights = nullptr;
  std::size_t edges = 0;

  Range edges_of(std::size_t row) const { return {starts[row], starts[row + 1]}; }
};

enum class Store { overwrite, add };

/// result[i, :] = Σ weights[e] · input[sources[e], :] over the edges e of row rows.begin + i. It
/// runs on the calling thread.
void aggregate(const Adjacency& adjacency, Range rows, const IndexedRows& input,
               MatrixView<float> result, Store store);

}  // namespace rondo::kernels
