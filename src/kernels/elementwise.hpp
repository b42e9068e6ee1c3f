// Element-wise loops and row and column sums over activations. Their sums have a fixed order, so
// results repeat. The CPU runs them on the rank's threads, unless a comment names the calling
// thread.
#pragma once

#include <span>

#include "core/matrix_view.hpp"
#include "kernels/activation.hpp"

namespace rondo::kernels {

/// A thread is given at least this many rows, since fewer would not repay waking it.
inline constexpr std::size_t kRowGrain = 32;

/// Sets every element to zero, on the calling thread.
void fill_zero(const Tensor& target);

/// Copies `source` to a `target` of the same shape. Each may have either precision.
void convert(const Tensor& source, const Tensor& target);

/// Adds `source` to `target`, on the calling thread.
void add_to(std::span<const float> source, std::span<float> target);

/// Adds `source` to a `target` of the same shape and precision.
void add(const Tensor& source, const Tensor& target);

/// Applies dropout to `values` in place.
void drop(const Dropout& dropout, const Tensor& values);

/// Adds the sum of each column of `values` to sums[columns], on the calling thread.
void add_columns(MatrixView<const float> values, std::span<float> sums);

/// Divides each row by its L1 norm, unless that is zero, on the calling thread.
void normalize_rows(MatrixView<float> values);

/// Takes the first step back through output = dropout(relu(x · W + b)). It zeroes `gradient` where
/// `output` is zero, scales the rest as dropout did, and sets bias_gradient[columns] to the column
/// sums. Both tensors are [rows × columns]. For a layer without a ReLU, pass an absent `output`.
void bias_relu_backward(const Tensor& output, const Tensor& gradient,
                        std::span<float> bias_gradient, float dropout_rate);

/// Sets output[i] = input[i, :] · weights + bias, for a layer with one output, which is too narrow
/// for a matrix product. `input` is [rows × columns], `weights` holds `columns` contiguous values
/// and `bias` holds one, all in the same precision.
void dot_rows(const Tensor& input, const Tensor& weights, const Tensor& bias,
              std::span<float> output);

/// Sets the three gradients of `dot_rows` from output_gradient[rows], in one sweep over `input`.
void dot_rows_backward(const Tensor& input, const Tensor& weights,
                       std::span<const float> output_gradient, const Tensor& input_gradient,
                       std::span<float> weight_gradient, float* bias_gradient);

}  // namespace rondo::kernels
