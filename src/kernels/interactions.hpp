// The feature interactions of FM, DLRM and DCNv2. All tensors of a call have one precision and a
// row for each example. A row of `vectors` holds one vector of `width` values for each field, side
// by side, and `gradient` has the shape of `vectors`.
#pragma once

#include <span>

#include "core/matrix_view.hpp"

namespace rondo::kernels {

/// Sets sums[examples] to FM's sum of the dot products of all pairs of vectors. It takes time
/// linear in their number, as half of the square of their sum less the sum of their squares.
void sum_pair_dots(const Tensor& vectors, std::size_t width, std::span<float> sums);
/// Sets `gradient` from sum_gradients[examples].
void sum_pair_dots_backward(const Tensor& vectors, std::size_t width,
                            std::span<const float> sum_gradients, const Tensor& gradient);

/// Sets dots[examples × pairs] to the dot product of each pair of vectors, as DLRM does. The pairs
/// are in the order (1, 0), (2, 0), (2, 1), (3, 0) and so on.
void pair_dots(const Tensor& vectors, std::size_t width, const Tensor& dots);
/// Sets `gradient` from dot_gradients[examples × pairs].
void pair_dots_backward(const Tensor& vectors, std::size_t width, const Tensor& dot_gradients,
                        const Tensor& gradient);

/// Sets output = first ⊙ gate + last, which is DCNv2's cross layer: `first` is the cross network's
/// input, `last` the previous layer's output, and `gate` is last · W + b. All have one shape.
void cross(const Tensor& first, const Tensor& gate, const Tensor& last, const Tensor& output);

/// Replaces `gate` by its gradient, and sets bias_gradient[columns] to that gradient's column sums.
/// It adds to `first_gradient` if `adds`, and otherwise overwrites it. If it adds,
/// `first_gradient` may be `output_gradient` itself.
void cross_backward(const Tensor& first, const Tensor& gate, const Tensor& output_gradient,
                    const Tensor& first_gradient, bool adds, std::span<float> bias_gradient);

}  // namespace rondo::kernels
