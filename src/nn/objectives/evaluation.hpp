// The result of comparing predictions with labels, whatever the objective.
#pragma once

#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "comm/communicator.hpp"
#include "nn/objectives/metrics/diagnosis.hpp"

namespace rondo::nn {

/// Sums from which the scores for classes follow. Those of several targets add up.
struct ClassTotals {
  double hits = 0;
  double labels_and_predictions = 0;
  double sum_of_f1 = 0;
  double classes = 0;  ///< Those that count towards the macro-F1.
  bool is_multi_label = false;

  // Only an evaluation has the rest.

  /// The AUC against the other classes, of each class that some examples have and some lack.
  std::vector<double> aucs;
  /// The average precision of each target. It is NaN unless the target has two classes.
  std::vector<double> average_precisions;
};

/// Metrics over all ranks. They are the same on each.
struct Evaluation {
  /// Returns the score that chooses the best pass, with the sign that makes higher better.
  double merit() const { return lower_is_better ? -scores.at(metric) : scores.at(metric); }
  /// Returns " auc: 0.7302" for each of the named scores that it has.
  std::string format(const std::vector<std::string>& keys) const;

  std::size_t examples = 0;
  double weight = 0;  ///< The sum of the examples' weights.
  double loss = 0;    ///< The weighted mean.

  // These go into a test's summary under their keys. A score that is undefined is NaN.
  std::map<std::string, double> scores;
  std::map<std::string, std::size_t> counts;
  std::map<std::string, std::string> names;
  Diagnosis diagnosis;

  std::vector<std::string> logged;   ///< The scores that a TRAIN or VALID line shows, in order.
  std::vector<std::string> printed;  ///< Those that a TEST line shows.
  std::string details;               ///< Lines that a test adds to the log, such as a table.

  std::string metric;  ///< The logged score that chooses the best pass.
  bool lower_is_better = false;
  /// A flaw that the scores may hide, such as "predicts one class, 'no', for all nodes".
  std::string flaw;
  /// Whether some examples have a class that is predicted for none. Such a pass does not count
  /// towards early stopping.
  bool has_unlearnt_class = false;
  /// The loss of the best constant prediction, if the objective knows it. A pass that does worse is
  /// replaced by any with a lower loss, whatever their scores.
  double constant_loss = std::numeric_limits<double>::infinity();

  std::optional<ClassTotals> class_totals;
};

}  // namespace rondo::nn
