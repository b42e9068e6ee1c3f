// Applies an objective to batch after batch of logits, and keeps the loss and the metrics.
#pragma once

#include "core/buffer.hpp"
#include "nn/objectives/objective.hpp"

namespace rondo::nn {

/// Computes the predictions for `logits` in `storage`, and returns views of both.
Outputs predict(const Objective& objective, MatrixView<const float> logits, Buffer<float>& storage);

class Evaluator {
 public:
  /// The objective must outlive the evaluator.
  Evaluator(const Objective& objective, MetricsMode mode)
      : objective_(objective), mode_(mode), metrics_(objective.make_metrics(mode)) {}

  /// Adds this rank's examples to the metrics, and returns the sum of their losses. Unless
  /// `gradient` is empty, it receives the gradient of `scale` times that sum.
  double add(MatrixView<const float> logits, const Labels& labels, MatrixView<float> gradient = {},
             float scale = 1);

  /// Collective. Returns the mean loss so far, or in training that of the last step.
  double mean_loss(const comm::Communicator& comm) const;
  /// Collective. Returns the loss and the metrics over all ranks.
  Evaluation finish(const comm::Communicator& comm);

  Metrics& metrics() { return *metrics_; }

 private:
  const Objective& objective_;
  MetricsMode mode_;
  std::unique_ptr<Metrics> metrics_;
  Buffer<float> predictions_;
  std::size_t examples_ = 0;
  double weight_ = 0;
  double loss_ = 0;
};

/// Combines the evaluations of one or more targets, such as a graph's node types. Classes are
/// scored as if all belonged to one target, and other scores are averaged by weight.
Evaluation pool(std::vector<Evaluation> targets);

}  // namespace rondo::nn
