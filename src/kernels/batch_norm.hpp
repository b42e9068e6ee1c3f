// The sweeps over a batch that make up batch normalisation with a ReLU and dropout, on the rank's
// threads. Sums over the batch are in double, so that they hardly depend on how it is divided. All
// tensors of a call are [examples × columns], in one precision, and `sums` is [2 × columns].
#pragma once

#include <span>

#include "kernels/activation.hpp"

namespace rondo::kernels {

/// Maps x[i, j] to slopes[j] · x[i, j] + offsets[j].
struct ColumnAffine {
  std::span<const float> slopes;
  std::span<const float> offsets;
};

/// Sets `sums` to the sum of each column, followed by the sum of each column's squares.
void sum_moments(const Tensor& input, std::span<double> sums);

/// Sets output = dropout(relu(affine(input))).
void scale_and_activate(const Tensor& input, const ColumnAffine& affine, const Dropout& dropout,
                        const Tensor& output);

/// Turns `gradient`, in place, from that of `scale_and_activate`'s output into that of
/// affine(input). Sets `sums` to the column sums of the new gradient, followed by those of gradient
/// ⊙ input.
void sum_gradient_moments(const Tensor& input, const Tensor& output, float dropout_rate,
                          const Tensor& gradient, std::span<double> sums);

/// Sets result = factors ⊙ gradient + affine(input), with a factor for each column. The gradient of
/// batch normalisation's input has this form.
void blend_columns(std::span<const float> factors, const Tensor& gradient,
                   const ColumnAffine& affine, const Tensor& input, const Tensor& result);

}  // namespace rondo::kernels
