// What follows a layer's sums, row by row: layer norm, ReLU and dropout. These work on a tile that
// is in the cache, on the calling thread.
#pragma once

#include <cstdint>
#include <span>

#include "core/matrix_view.hpp"
#include "core/random.hpp"

namespace rondo::kernels {

/// Which values it drops depends on a row's key and on the column, not on where the row stands.
struct Dropout {
  float rate = 0;
  Random random{0};
  std::span<const std::uint32_t> keys{};  ///< One a row.
};

/// output = dropout(relu(sums)), with the survivors scaled by 1 / (1 - rate).
void activate(MatrixView<const float> sums, bool relu, const Dropout& dropout,
              const Tensor& output);

/// Turns the gradient of that `output` into the gradient of its sums.
void activate_backward(const Tensor& output, bool relu, const Dropout& dropout,
                       MatrixView<float> gradient);

/// Layer normalisation (Ba, Kiros and Hinton, 2016), with ε = 1e-5.
struct LayerNorm {
  std::span<const float> gain;
  std::span<const float> shift;
  // From the forward pass, for the backward one.
  MatrixView<float> normalized;
  std::span<float> inverse_deviations;

  void forward(MatrixView<float> values) const;
  /// Turns the output's gradient into the input's, and adds to those of the parameters.
  void backward(MatrixView<float> gradient, std::span<float> gain_gradient,
                std::span<float> shift_gradient) const;
};

}  // namespace rondo::kernels
