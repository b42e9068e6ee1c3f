// The self-mask of DCNv3 (Li et al., 2024), which widens a layer's product h to twice its width:
//
//     gate = [h, h ⊙ relu(layer_norm(h))] + bias
//
// If the gate's width is odd, the second half lacks its last column.
#pragma once

#include <span>

#include "core/matrix_view.hpp"

namespace rondo::kernels {

/// Views a layer's values. The tensors have one precision.
struct SelfMask {
  Tensor products;  ///< h, as [rows × half]
  Tensor gain;      ///< [1 × half]
  Tensor shift;     ///< [1 × half]
  Tensor bias;      ///< [1 × width]
  /// [rows × 2]: the forward pass writes the mean and the inverse deviation of each row of h.
  MatrixView<float> moments;
};

/// Sets gate[rows × width].
void self_mask(const SelfMask& mask, const Tensor& gate);

/// Sets the gradient of h, and norm_gradients[2 · half] to those of the gain and then the shift.
void self_mask_backward(const SelfMask& mask, const Tensor& gate_gradient,
                        const Tensor& product_gradient, std::span<float> norm_gradients);

}  // namespace rondo::kernels
