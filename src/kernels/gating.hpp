// The kernels of layers in which one value weighs another: gates, mixtures of experts and bilinear
// forms. Unless a comment says otherwise, the tensors of a call have one shape and one precision. A
// `column` has one value for each of their rows.
#pragma once

#include "core/matrix_view.hpp"

namespace rondo::kernels {

/// Sets product = first ⊙ second. `second` may have a stride of 0, and so repeat one row.
void multiply(const Tensor& first, const Tensor& second, const Tensor& product);

/// Sets gates = 2 σ(scores), which is 1 for a score of 0.
void open_gates(const Tensor& scores, const Tensor& gates);
/// Turns the gradient of the gates into that of their scores, in place. It may have either
/// precision.
void open_gates_backward(const Tensor& gates, const Tensor& gradient);

/// Multiplies each row of `values` by its entry in `column`. It adds the result to `target` if
/// `adds`, and otherwise overwrites that.
void scale_rows(const Tensor& values, MatrixView<const float> column, bool adds,
                const Tensor& target);
/// Sets `column` to the dot product of each row of `first` with that row of `second`.
void dot_row_pairs(const Tensor& first, const Tensor& second, MatrixView<float> column);

/// Sets each row of `shares` to the softmax of that row of `scores`.
void softmax_rows(const Tensor& scores, MatrixView<float> shares);
/// Sets the gradient of the scores from that of their shares.
void softmax_rows_backward(MatrixView<const float> shares, MatrixView<const float> share_gradients,
                           const Tensor& score_gradients);

}  // namespace rondo::kernels
