// The logistic and softmax functions, and their losses. Small work, left to Eigen.
#pragma once

#include <span>

#include "core/matrix_view.hpp"

namespace rondo::kernels {

void exponentiate(std::span<float> values);

void sigmoid(std::span<const float> logits, std::span<float> probabilities);

/// The binary cross-entropy of 0/1 `labels`, times any `weights`, summed. It is not finite if any
/// logit is not.
double logistic_loss(std::span<const float> logits, std::span<const float> labels,
                     std::span<const float> weights = {});

/// The gradient of `scale` times that loss with respect to the logits.
void logistic_loss_gradient(std::span<const float> probabilities, std::span<const float> labels,
                            float scale, std::span<float> gradient,
                            std::span<const float> weights = {});

/// Of each row.
void softmax(MatrixView<const float> logits, MatrixView<float> probabilities);

/// The cross-entropy of each row's softmax and its class, summed. It is not finite if any logit is
/// not.
double softmax_loss(MatrixView<const float> logits, std::span<const float> classes);

/// The gradient of `scale` times that loss with respect to the logits.
void softmax_loss_gradient(MatrixView<const float> probabilities, std::span<const float> classes,
                           float scale, MatrixView<float> gradient);

}  // namespace rondo::kernels
