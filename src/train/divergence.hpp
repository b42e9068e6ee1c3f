// Detects a run that has diverged although its loss is still finite.
#pragma once

#include <algorithm>
#include <optional>

namespace rondo::train {

/// A run counts as diverged while its loss is far above that of this command's first step.
class Divergence {
 public:
  void add_step(double loss) {
    if (!limit_) limit_ = kTimesFirstLoss * std::max(loss, 1.0);
    // A short last batch may have a high loss by chance, so it takes two steps in a row.
    has_diverged_ = std::min(loss, previous_loss_) > *limit_;
    previous_loss_ = loss;
  }
  void add_validation(double loss) { has_diverged_ = limit_ && loss > *limit_; }

  bool has_diverged() const { return has_diverged_; }

 private:
  static constexpr double kTimesFirstLoss = 20;

  std::optional<double> limit_;
  double previous_loss_ = 0;
  bool has_diverged_ = false;
};

}  // namespace rondo::train
