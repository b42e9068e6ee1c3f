// Products of an example's features with each other. All tensors of a call have one precision, and
// a row an example. A row of `vectors` holds vectors of `width` values, side by side.
#pragma once

#include <span>

#include "core/matrix_view.hpp"

namespace rondo::kernels {

/// The sum of the dot products of all pairs of vectors, in time linear in their number.
void sum_pair_dots(const Tensor& vectors, std::size_t width, std::span<float> sums);
void sum_pair_dots_backward(const Tensor& vectors, std::size_t width,
                            std::span<const float> sum_gradients, const Tensor& gradient);

/// Each pair's dot product, in the order (1, 0), (2, 0), (2, 1), (3, 0) and so on.
void pair_dots(const Tensor& vectors, std::size_t width, const Tensor& dots);
void pair_dots_backward(const Tensor& vectors, std::size_t width, const Tensor& dot_gradients,
                        const Tensor& gradient);

/// output = first ⊙ gate + last
void cross(const Tensor& first, const Tensor& gate, const Tensor& last, const Tensor& output);

/// Replaces `gate` by its gradient, whose columns it sums into `bias_gradient`. It adds to
/// `first_gradient` if `adds`, and otherwise sets it.
void cross_backward(const Tensor& first, const Tensor& gate, const Tensor& output_gradient,
                    const Tensor& first_gradient, bool adds, std::span<float> bias_gradient);

}  // namespace rondo::kernels
