// The row-wise steps that follow a layer's sums: layer norm, ReLU and dropout. The CPU does each on
// the calling thread, for a tile of rows that is still in its cache. All matrices are [rows ×
// columns].
#pragma once

#include <span>

#include "core/matrix_view.hpp"
#include "kernels/dropout.hpp"

namespace rondo::kernels {

/// Sets output = dropout(relu(sums)). Dropout scales the values that it keeps by 1 / (1 - rate).
void activate(MatrixView<const float> sums, bool relu, const Dropout& dropout,
              const Tensor& output);

/// Turns `gradient`, in place, from that of `activate`'s output into that of its sums.
void activate_backward(const Tensor& output, bool relu, const Dropout& dropout,
                       MatrixView<float> gradient);

/// Views of the state of layer normalisation (Ba, Kiros and Hinton, 2016).
struct LayerNorm {
  static constexpr float kEpsilon = 1e-5F;

  std::span<const float> gain;   ///< [columns]
  std::span<const float> shift;  ///< [columns]
  // The forward pass writes these two, and the backward pass reads them.
  MatrixView<float> normalized;         ///< Holds the values before the gain and the shift.
  std::span<float> inverse_deviations;  ///< [rows]
};

/// Normalises each row in place.
void layer_norm(const LayerNorm& norm, MatrixView<float> values);
/// Turns the output's gradient into the input's, in place, and adds to the parameters' gradients.
void layer_norm_backward(const LayerNorm& norm, MatrixView<float> gradient,
                         std::span<float> gain_gradient, std::span<float> shift_gradient);

}  // namespace rondo::kernels
