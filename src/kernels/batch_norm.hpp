// The sweeps of batch normalisation with a ReLU and dropout. Sums over the batch are in double, so
// that they hardly depend on how it is split. All tensors of a call have one precision and shape.
#pragma once

#include <span>

#include "kernels/activation.hpp"

namespace rondo::kernels {

/// A line for each column.
struct Lines {
  std::span<const float> slopes;
  std::span<const float> offsets;
};

/// Sets `sums` to the sum of each column, followed by the sum of each column's squares.
void sum_moments(const Tensor& input, std::span<double> sums);

/// output = dropout(relu(lines(input)))
void scale_and_activate(const Tensor& input, const Lines& lines, const Dropout& dropout,
                        const Tensor& output);

/// Turns the gradient of that `output` into that of lines(input). Sets `sums` to the sum of each of
/// its columns, followed by the sums of their products with the input's.
void sum_gradient_moments(const Tensor& input, const Tensor& output, float dropout_rate,
                          const Tensor& gradient, std::span<double> sums);

/// result = factors · gradient + lines(input), with a factor for each column.
void blend_columns(std::span<const float> factors, const Tensor& gradient, const Lines& lines,
                   const Tensor& input, const Tensor& result);

}  // namespace rondo::kernels
