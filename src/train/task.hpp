// What the one training loop needs from a job.
#pragma once

#include <cstddef>
#include <limits>
#include <map>
#include <span>
#include <string>

#include "core/timer.hpp"
#include "io/arrays.hpp"
#include "nn/network.hpp"
#include "sync/synchronizer.hpp"
#include "train/diagnosis.hpp"

namespace rondo::train {

/// Values by what the user calls them: {"--batch-size", "1000"}.
using Settings = std::map<std::string, std::string>;

/// Settings whose names begin with this may change when a site leaves or joins.
inline constexpr const char* kTrainingData = "the training data";

inline const char* on_or_off(bool is_on) { return is_on ? "on" : "off"; }

/// How the latest steps have fared.
struct RunningMetrics {
  std::map<std::string, double> values;
  std::string text;  ///< For the log line.
};

/// The result of a sweep over held-out data, the same on all ranks.
struct Validation {
  double loss = 0;
  std::string metric;
  double score = 0;  ///< Higher is better.
  Diagnosis diagnosis;
  /// Further scores, which are reported but do not choose the best pass.
  std::map<std::string, double> other_scores{};
  /// A flaw that the scores may hide, such as "predicts 'no' for every node". Empty if none.
  std::string flaw{};
  /// Whether the model has yet to learn some class. Such a pass does not use up patience.
  bool has_unlearnt_class = false;
  /// The loss of the best constant prediction, if the task knows it. A pass that does worse gives
  /// way to any with a lower loss, whatever their scores.
  double constant_loss = std::numeric_limits<double>::infinity();
};

/// The functions that are not const are collective, except for `network`, `tables`,
/// `start_backward` and `row_gradients`. A task knows only the ranks of its site, but its steps are
/// those of the whole job.
class Task {
 public:
  virtual ~Task() = default;

  virtual nn::Network& network() = 0;
  /// Those that `row_gradients` are for.
  virtual std::vector<store::ShardedTable*> tables() = 0;
  virtual std::size_t steps_per_pass() const = 0;

  /// Makes this rank's share of a step the network's input. It depends on the seed and `step`
  /// alone. Returns the number of examples over all sites.
  virtual std::size_t load_batch(std::size_t step, PhaseTimer& timer) = 0;
  /// After the forward pass: scores the predictions, and sets the output's gradient to that of the
  /// loss times `scale`. Returns the loss, summed over this rank's examples.
  virtual double start_backward(float scale) = 0;
  /// After the backward pass.
  virtual std::span<const sync::RowGradients> row_gradients() = 0;
  virtual RunningMetrics describe_metrics() = 0;

  /// Tells validation sets apart. Empty if there is none.
  virtual std::string validation_digest() const = 0;
  virtual Validation validate() = 0;
  /// Whether the first weights are a trained model's. They are then validated as pass 0.
  virtual bool is_warm_start() const { return false; }

  /// Totals over all ranks, for the summary.
  virtual std::map<std::string, std::size_t> counts() = 0;

  /// What a resumed run must share with its checkpoint.
  virtual Settings fixed_settings() const = 0;
  /// Everything but the network's weights. Arrays that only training needs go under "training/".
  virtual void save(io::ArraySink& sink) = 0;
  virtual void load(io::ArraySource& source) = 0;
};

}  // namespace rondo::train
