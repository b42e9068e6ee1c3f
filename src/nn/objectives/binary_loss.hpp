#pragma once

#include <span>

#include "nn/op.hpp"

namespace rondo::nn {

/// Two classes from one logit an example: a softmax over two, less its redundant output.
class BinaryLoss {
 public:
  explicit BinaryLoss(Value& logits) : logits_(logits) {}

  /// P(class 1) for each example of the last forward pass; valid until the next call.
  std::span<const float> predict();

  /// The cross-entropy of the last forward pass, times any `weights`, summed over its examples.
  double sum(std::span<const float> labels, std::span<const float> weights = {});

  /// After `predict`: sets the logits' gradient to that of `scale` times the sum.
  void start_backward(std::span<const float> labels, float scale,
                      std::span<const float> weights = {});

 private:
  Value& logits_;
  Buffer<float> probabilities_;
};

}  // namespace rondo::nn
