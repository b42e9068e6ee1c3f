// Attention of a field to its history, as in the Deep Interest Network (Zhou et al., 2018). With
// the field's embedding q, each embedding k in the history gets the score
//
//     a = relu([q, k, q ⊙ k] · weight + bias) · output weight + output bias
//
// The result is s = Σ a k, followed by s ⊙ q. As in the paper, no softmax is taken of the scores.
#pragma once

#include "kernels/rows.hpp"

namespace rondo::kernels {

/// The width of the hidden layer. It is fixed, so that the CPU keeps the layer in registers.
inline constexpr std::size_t kAttentionUnits = 32;

struct History {
  // The parameters are one matrix with a column for each hidden unit. These return its rows.
  RONDO_HOST_DEVICE static std::size_t query_row(std::size_t j) { return j; }
  RONDO_HOST_DEVICE std::size_t key_row(std::size_t j) const { return table.columns + j; }
  RONDO_HOST_DEVICE std::size_t product_row(std::size_t j) const { return 2 * table.columns + j; }
  RONDO_HOST_DEVICE std::size_t bias_row() const { return 3 * table.columns; }
  RONDO_HOST_DEVICE std::size_t output_row() const { return bias_row() + 1; }
  /// The output bias follows the last row.
  RONDO_HOST_DEVICE std::size_t output_bias() const { return (output_row() + 1) * kAttentionUnits; }
  RONDO_HOST_DEVICE const float* row(std::size_t index) const {
    return parameters.data() + index * kAttentionUnits;
  }

  /// Returns the place of an example's q in `bags.index`.
  RONDO_HOST_DEVICE std::size_t query_place(std::size_t example) const {
    return example * singles + field;
  }
  RONDO_HOST_DEVICE const float* embedding_at(std::size_t place) const {
    return table.row(bags.index[place]);
  }

  MatrixView<const float> table;  ///< [table rows × w]
  Bags bags;                      ///< Its index begins with the ids of the single-valued fields.
  std::size_t singles = 0;        ///< Each example has this many of those.
  std::size_t field = 0;          ///< The one of them that attends.
  std::size_t bag = 0;            ///< The history.
  std::span<const float> parameters;
};

/// Sets output[examples × 2w].
void attend_to_history(const History& history, const Tensor& output);

/// Sets the parameters' gradients. It adds the gradient of each q and k to the row of
/// id_gradients[bags.index.size() × w] that has its place in the index.
void attend_to_history_backward(const History& history, const Tensor& output_gradient,
                                MatrixView<float> id_gradients,
                                std::span<float> parameter_gradients);

}  // namespace rondo::kernels
