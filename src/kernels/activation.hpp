// The row-wise steps that follow a layer's sums: layer norm, ReLU and dropout. Each works on the
// calling thread, on a tile of rows that is still in its cache. All matrices are [rows × columns].
#pragma once

#include <cstdint>
#include <span>

#include "core/matrix_view.hpp"
#include "core/random.hpp"

namespace rondo::kernels {

/// Describes a dropout mask. Whether a value is dropped depends on `random`, its row's key and its
/// column, but not on the row's position, so the mask is the same however a batch is divided.
struct Dropout {
  float rate = 0;
  Random random{0};
  std::span<const std::uint32_t> keys{};  ///< [rows], such as example or node ids.

  /// Returns the mask of some rows. A mask that drops nothing needs no keys.
  Dropout slice_rows(Range rows) const { return {rate, random, rate == 0 ? keys : rows.of(keys)}; }
};

/// Sets output = dropout(relu(sums)). Dropout scales the values that it keeps by 1 / (1 - rate).
void activate(MatrixView<const float> sums, bool relu, const Dropout& dropout,
              const Tensor& output);

/// Turns `gradient`, in place, from that of `activate`'s output into that of its sums.
void activate_backward(const Tensor& output, bool relu, const Dropout& dropout,
                       MatrixView<float> gradient);

/// Implements layer normalisation (Ba, Kiros and Hinton, 2016), with ε = 1e-5.
struct LayerNorm {
  std::span<const float> gain;   ///< [columns]
  std::span<const float> shift;  ///< [columns]
  // The forward pass writes these two, and the backward pass reads them.
  MatrixView<float> normalized;         ///< Holds the values before the gain and the shift.
  std::span<float> inverse_deviations;  ///< [rows]

  /// Normalises each row in place.
  void forward(MatrixView<float> values) const;
  /// Turns the output's gradient into the input's, in place, and adds to the parameters' gradients.
  void backward(MatrixView<float> gradient, std::span<float> gain_gradient,
                std::span<float> shift_gradient) const;
};

}  // namespace rondo::kernels
