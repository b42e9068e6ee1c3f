// Loops over activations. All run on the rank's threads, and sum in fp32 in a fixed order.
#pragma once

#include <span>

#include "core/matrix_view.hpp"
#include "kernels/activation.hpp"

namespace rondo::kernels {

/// The fewest rows worth a thread of their own.
inline constexpr std::size_t kRowGrain = 32;

void fill_zero(const Tensor& target);

/// Copies between any two precisions.
void convert(const Tensor& source, const Tensor& target);

/// target += source
void add_to(std::span<const float> source, std::span<float> target);

/// The same for two tensors of one precision.
void add(const Tensor& source, const Tensor& target);

/// Dropout in place.
void drop(const Dropout& dropout, const Tensor& values);

/// Adds the sum of each column to `sums`, on the calling thread.
void add_columns(MatrixView<const float> values, std::span<float> sums);

/// Divides each row by the sum of its magnitudes, unless that is zero.
void normalize_rows(MatrixView<float> values);

/// The first step back through dropout(relu(x · W + b)): zeroes `gradient` where `output` is zero,
/// and sums its columns into `bias_gradient`. Without a ReLU, pass no `output`.
void bias_relu_backward(const Tensor& output, const Tensor& gradient,
                        std::span<float> bias_gradient, float dropout_rate = 0);

/// output[i] = input[i, :] · weights + bias, for a layer too narrow for a matrix product.
/// `weights` is one column, and `bias` one value.
void dot_rows(const Tensor& input, const Tensor& weights, const Tensor& bias,
              std::span<float> output);

/// The gradients of `dot_rows`, in one sweep over `input`.
void dot_rows_backward(const Tensor& input, const Tensor& weights,
                       std::span<const float> output_gradient, const Tensor& input_gradient,
                       std::span<float> weight_gradient, float& bias_gradient);

}  // namespace rondo::kernels
