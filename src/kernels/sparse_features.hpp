// Sums along edges of rows that are nearly all zeros, such as bags of words, times a weight. The
// dense sums are never formed: each non-zero adds one row of the weight. On the calling thread.
#pragma once

#include <vector>

#include "kernels/activation.hpp"
#include "kernels/aggregate.hpp"

namespace rondo::kernels {

/// The non-zeros of a table, row by row.
struct NonZeros {
  std::vector<std::size_t> starts{0};
  std::vector<std::uint32_t> columns;
  std::vector<float> values;

  /// Gives up, and returns false, once they are more than `share` of the table.
  bool assign(const Tensor& table, double share);
};

struct SparseSums {
  const NonZeros& table;
  /// Of the table's values. A row's key is its place in the table.
  float dropout_rate;
  Random random;
  Adjacency edges;
  IndexedRows input;  ///< Only its places count.

  /// result[i, :] += (the sum for row rows.begin + i) · weight
  void multiply(Range rows, const Tensor& weight, MatrixView<float> result) const;
  /// Adds the weight's gradient, from that of the result.
  void multiply_backward(Range rows, MatrixView<const float> result_gradient,
                         MatrixView<float> weight_gradient) const;
};

}  // namespace rondo::kernels
