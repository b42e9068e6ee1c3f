// Computes the area under the ROC curve (AUC), which is the chance that a positive example scores
// above a negative one, with a tie counting half. It is NaN until both classes have been seen. Each
// rank adds its own examples. The functions that take a communicator are collective, and return the
// result over all ranks.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "comm/communicator.hpp"
#include "io/arrays.hpp"
#include "nn/objectives/metrics/diagnosis.hpp"

namespace rondo::nn {

/// Computes the exact AUC by a distributed sort. It keeps four bytes for each example, or eight
/// with weights, and no rank has to hold all of them.
class ExactAuc {
 public:
  struct Result {
    double auc = 0;
    /// The mean, over the positive examples, of the precision at each one's score. This is
    /// scikit-learn's `average_precision_score`. It is NaN whenever the AUC is.
    double average_precision = 0;
    /// These are about a hundred points of the exact curve, from (0, 0) to (1, 1). There are none
    /// if the AUC is NaN.
    std::vector<RocPoint> roc;
  };

  /// Adds examples, whose probabilities lie in [0, 1]. Either all calls pass weights, or none does.
  void add(std::span<const float> probabilities, std::span<const float> labels,
           std::span<const float> weights = {});
  Result finish(const comm::Communicator& comm) &&;

 private:
  struct Plain {
    static constexpr float weight = 1;
    std::uint32_t key;
  };
  struct Weighted {
    std::uint32_t key;
    float weight;
  };

  std::vector<Plain> plain_;
  std::vector<Weighted> weighted_;
};

/// The AUC of each of many classes against all the others. It counts examples in bins of their
/// odds, so its memory does not grow with their number. There are 1,024 bins a class, each about 4%
/// wide, or fewer and wider ones if there are more than 256 classes.
class OneVsRestAucs {
 public:
  explicit OneVsRestAucs(std::size_t classes);

  /// Adds one example, with its probability and its label of 0 or 1 for each class.
  void add(std::span<const float> probabilities, std::span<const float> labels);
  /// Returns one AUC for each class.
  std::vector<double> finish(const comm::Communicator& comm) &&;

 private:
  std::size_t bins_;
  std::vector<std::uint64_t> counts_;  // [classes, bins, 2], where the last index is the label.
};

/// Approximates the AUC for the training log in constant memory. As PaddlePaddle does, it counts
/// the examples in a histogram of 4,096 bins.
class RunningAuc {
 public:
  static constexpr std::size_t kRecentSteps = 20;

  RunningAuc();

  void add_step(std::span<const float> probabilities, std::span<const float> labels);

  double overall(const comm::Communicator& comm) const;
  /// Returns the AUC over the last `kRecentSteps` steps.
  double recent(const comm::Communicator& comm) const;

  // The names of the arrays begin with `prefix`.
  void save(const comm::Communicator& comm, io::ArraySink& sink, const std::string& prefix) const;
  void load(const comm::Communicator& comm, io::ArraySource& source, const std::string& prefix);

 private:
  // An example falls in cell 2 · bin + label.
  std::vector<std::uint64_t> counts_;
  std::deque<std::vector<std::uint16_t>> recent_cells_;
};

}  // namespace rondo::nn
