// The targets of a model that predicts one or more labels for each example. Each has an objective,
// and takes the next of the network's logits.
//
// The model's loss is the sum over the targets of weight × loss. An example whose label is missing
// adds nothing to that target's loss or metrics.
#pragma once

#include "nn/objectives/evaluator.hpp"

namespace rondo::nn {

class Targets {
 public:
  struct Entry {
    std::string name;
    double weight;
    std::unique_ptr<Objective> objective;
    Range logits;
  };

  /// In a funnel, as in ESMM (Ma et al., 2018), all targets are binary, and each can be 1 only if
  /// the one before is. The network gives the logit of a target given the one before, and the
  /// prediction is the product of those probabilities so far.
  explicit Targets(bool is_funnel = false) : is_funnel_(is_funnel) {}

  void add(const Target& target, std::string_view objective, double weight = 1);

  std::span<const Entry> entries() const { return entries_; }
  bool is_funnel() const { return is_funnel_; }
  /// Returns the number of logits of all targets, which is also that of the predictions.
  std::size_t outputs() const { return entries_.back().logits.end; }
  std::vector<std::size_t> outputs_by_target() const;

  /// Returns [examples × outputs] predictions in `storage`.
  MatrixView<const float> predict(MatrixView<const float> logits, Buffer<float>& storage) const;

 private:
  std::vector<Entry> entries_;
  bool is_funnel_;
};

/// Does for all targets what an `Evaluator` does for one objective. Its labels are [examples ×
/// targets], with NaN for a missing one.
class TargetsEvaluator {
 public:
  /// The targets must outlive the evaluator.
  TargetsEvaluator(const Targets& targets, MetricsMode mode);

  double add(MatrixView<const float> logits, const Labels& labels, MatrixView<float> gradient = {},
             float scale = 1);
  double mean_loss(const comm::Communicator& comm) const;
  Evaluation finish(const comm::Communicator& comm);

  // Collective. These keep the training metrics in a checkpoint.
  void save(const comm::Communicator& comm, io::ArraySink& sink);
  void load(const comm::Communicator& comm, io::ArraySource& source);

 private:
  /// Adds the examples that have a label for one target, and returns their weighted loss.
  double add_target(std::size_t target, MatrixView<const float> logits, const Labels& labels,
                    MatrixView<float> gradient, float scale);

  const Targets& targets_;
  MetricsMode mode_;
  std::vector<Evaluator> evaluators_;
  std::size_t examples_ = 0;
  double weight_ = 0;
  double loss_ = 0;

  // These are temporaries, which are members only to reuse their storage. Most hold one target's
  // examples.
  Buffer<float> joint_logits_, own_logits_, own_gradient_;
  std::vector<std::size_t> rows_;
  std::vector<float> labels_, weights_;
  std::vector<std::uint64_t> groups_;
};

}  // namespace rondo::nn
