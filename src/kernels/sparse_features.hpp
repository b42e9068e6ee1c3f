// Computes adjacency · features · weight for features that are nearly all zeros, such as bags of
// words. The dense sums over neighbours are never formed: each non-zero of each neighbour adds one
// scaled row of the weight to the result. Everything runs on the calling thread.
#pragma once

#include <vector>

#include "kernels/activation.hpp"
#include "kernels/aggregate.hpp"

namespace rondo::kernels {

/// Holds the non-zeros of a table in CSR form.
struct NonZeros {
  std::vector<std::size_t> starts{0};
  std::vector<std::uint32_t> columns;
  std::vector<float> values;

  /// Compresses `table`. Gives up and returns false if more than the fraction `share` is not zero.
  bool assign(const Tensor& table, double share);
};

/// Stands for the matrix edges · dropout(table), which is [targets × features].
struct SparseSums {
  const NonZeros& table;
  /// Dropout applies to the table's values, and a row's key is its position in the table.
  float dropout_rate;
  Random random;
  Adjacency edges;
  IndexedRows input;  ///< Maps an edge's source to a row of `table`. Its values are not read.

  /// Adds `rows` of this matrix, times weight[features × outputs], to result[rows.size() ×
  /// outputs].
  void multiply(Range rows, const Tensor& weight, MatrixView<float> result) const;
  /// Adds to weight_gradient[features × outputs], given result_gradient[rows.size() × outputs].
  void multiply_backward(Range rows, MatrixView<const float> result_gradient,
                         MatrixView<float> weight_gradient) const;
};

}  // namespace rondo::kernels
