// The objective `soft` has the logistic loss of `binary`, for labels anywhere from 0 to 1, such as
// a teacher model's probabilities or the share of a video that was watched.
#pragma once

#include "nn/objectives/binary.hpp"
#include "nn/objectives/metrics/errors.hpp"

namespace rondo::nn {

/// Computes the metrics of both a binary label and a quantity. For the former, an example with the
/// label y counts as a positive one of weight y and a negative one of weight 1 - y.
class SoftMetrics final : public Metrics {
 public:
  explicit SoftMetrics(const Target& target)
      : errors_(make_error_metrics(target, MetricsMode::evaluation)) {}

  void add(const Outputs& outputs, const Labels& labels) override {
    errors_->add(outputs, labels);
    const std::size_t count = labels.values.rows;
    std::vector<float> weights(count);
    for (const float side : {0.0F, 1.0F}) {
      for (std::size_t i = 0; i < count; ++i)
        weights[i] = labels.weight_of(i) * (1 - std::abs(side - labels.values(i, 0)));
      const std::vector<float> sides(count, side);
      ranking_.add(outputs, {{sides.data(), count, 1}, weights, labels.groups});
    }
  }

  void finish(const comm::Communicator& comm, Evaluation& result) override {
    Evaluation errors;
    errors_->finish(comm, errors);
    ranking_.finish(comm, result);
    result.scores.merge(errors.scores);
    result.logged = result.printed = {"auc", "rmse", "r2"};
  }

 private:
  BinaryMetrics ranking_;
  std::unique_ptr<Metrics> errors_;
};

class Soft final : public Binary {
 public:
  explicit Soft(const Target& target) : Binary(target), target_(target) {}

  std::unique_ptr<Metrics> make_metrics(MetricsMode mode) const override {
    if (mode == MetricsMode::training) return make_error_metrics(target_, mode);
    return std::make_unique<SoftMetrics>(target_);
  }

 private:
  Target target_;
};

inline const ObjectiveRegistration kSoft{objective_kind<Soft>("soft")};

}  // namespace rondo::nn
