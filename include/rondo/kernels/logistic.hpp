// The logistic function and its loss, on one value an example. Small work, left to Eigen.
#pragma once

#include <span>

namespace rondo::kernels {

void sigmoid(std::span<const float> logits, std::span<float> probabilities);

/// The binary cross-entropy of 0/1 `labels`, summed. It is not finite if any logit is not.
double logistic_loss(std::span<const float> logits, std::span<const float> labels);

/// The gradient of `scale` times that loss with respect to the logits.
void logistic_loss_gradient(std::span<const float> probabilities, std::span<const float> labels,
                            float scale, std::span<float> gradient);

}  // namespace rondo::kernels
