// The sigmoid and softmax functions, and their cross-entropy losses. They are a small part of a
// step, so Eigen computes them on the calling thread. The spans of a call have one length, and its
// matrices are [examples × classes].
#pragma once

#include <span>

#include "core/matrix_view.hpp"

namespace rondo::kernels {

/// Replaces each value x by exp(x).
void exponentiate(std::span<float> values);

/// Sets each probability to 1 / (1 + exp(-logit)). The two spans may be the same.
void sigmoid(std::span<const float> logits, std::span<float> probabilities);

/// Returns the sum of the binary cross-entropies of the `labels` in [0, 1], each times its weight
/// if there are `weights`. The sum is not finite if any logit is not.
double logistic_loss(std::span<const float> logits, std::span<const float> labels,
                     std::span<const float> weights = {});

/// Sets `gradient` to that of `scale` × `logistic_loss` with respect to the logits.
void logistic_loss_gradient(std::span<const float> probabilities, std::span<const float> labels,
                            float scale, std::span<float> gradient,
                            std::span<const float> weights = {});

/// Sets each row of `probabilities` to the softmax of that row of `logits`. The two may be the
/// same.
void softmax(MatrixView<const float> logits, MatrixView<float> probabilities);

/// Returns the sum of the cross-entropies of each row's softmax and its entry in classes[examples],
/// each times its weight if there are `weights`. The sum is not finite if any logit is not.
double softmax_loss(MatrixView<const float> logits, std::span<const float> classes,
                    std::span<const float> weights = {});

/// Sets `gradient` to that of `scale` × `softmax_loss` with respect to the logits, whose
/// softmax is `probabilities`.
void softmax_loss_gradient(MatrixView<const float> probabilities, std::span<const float> classes,
                           float scale, MatrixView<float> gradient,
                           std::span<const float> weights = {});

/// Returns the cross-entropy of the softmax of one example's `logits`, of which some may be -∞, and
/// replaces them by the gradient of `scale` times that. It suits a softmax over very many classes.
float softmax_cross_entropy(std::span<float> logits, std::size_t label, float scale);

}  // namespace rondo::kernels
