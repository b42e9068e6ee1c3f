#include "nn/objectives/binary_loss.hpp"

#include "kernels/logistic.hpp"

namespace rondo::nn {

std::span<const float> BinaryLoss::predict() {
  probabilities_.reset(logits_.rows());
  kernels::sigmoid(logits_.data().floats(), probabilities_.span());
  return probabilities_.span();
}

double BinaryLoss::sum(std::span<const float> labels, std::span<const float> weights) {
  return kernels::logistic_loss(logits_.data().floats(), labels, weights);
}

void BinaryLoss::start_backward(std::span<const float> labels, float scale,
                                std::span<const float> weights) {
  kernels::logistic_loss_gradient(probabilities_.span(), labels, scale, logits_.gradient().floats(),
                                  weights);
}

}  // namespace rondo::nn
