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

/// Holds the sums from which the scores for classes are computed. The totals of several targets can
/// be added. `hits` counts true positives, and `labels_and_predictions` is the denominator of the
/// F1.
struct ClassTotals {
  double hits = 0;
  double labels_and_predictions = 0;
  std::vector<double> f1s;  ///< The macro-F1 is the mean of these classes' scores.
  bool is_multi_label = false;

  // Training steps leave the rest empty.

  /// It has the one-vs-rest AUC of each class that has both positive and negative examples.
  std::vector<double> aucs;
  /// The average precision of each target. It is NaN unless the target has two classes.
  std::vector<double> average_precisions;
};

/// Holds metrics that cover the examples of all ranks. Every rank has the same values.
struct Evaluation {
  /// Returns the score that chooses the best pass, with the sign that makes higher better.
  double selection_score() const {
    if (selects_by_loss) return -loss;
    return lower_is_better ? -scores.at(metric) : scores.at(metric);
  }
  /// Returns " auc: 0.7302" for each of the named scores that it has.
  std::string format(const std::vector<std::string>& keys) const;
  /// Adds the loss, the scores that are defined, the diagnosis and each target's results to a JSON
  /// object (docs/commands.md).
  void add_to(io::Json& object) const;

  std::size_t examples = 0;
  double weight = 0;  ///< The sum of the examples' weights.
  double loss = 0;    ///< This is the weighted mean over the examples.

  // These go into a test's summary under their keys. A score that is undefined is NaN.
  std::map<std::string, double> scores;
  std::map<std::string, std::size_t> counts;
  std::map<std::string, std::string> names;
  Diagnosis diagnosis;

  std::vector<std::string> logged;   ///< The scores that a TRAIN or VALID line shows, in order.
  std::vector<std::string> printed;  ///< The scores that a TEST line shows, in order.
  std::string details;               ///< Lines that a test adds to the log, such as a table.

  std::string metric;  ///< The logged score that chooses the best pass.
  bool lower_is_better = false;
  bool selects_by_loss = false;  ///< If it is set, the loss chooses the best pass instead.
  /// It describes any degenerate behaviour that the scores may hide, such as "predicts one class,
  /// 'no', for all nodes".
  std::string flaw;
  /// It is set if a class occurs among the labels but is never predicted. Such a pass does not
  /// count towards early stopping.
  bool has_unlearnt_class = false;
  /// The loss of the best constant prediction, if the objective knows it. A pass that does worse is
  /// replaced by any with a lower loss, whatever their scores.
  double constant_loss = std::numeric_limits<double>::infinity();

  std::optional<ClassTotals> class_totals;

  /// If a model has several targets, these are their own results. The scores above then repeat
  /// their logged ones, under keys such as "click/auc".
  std::vector<Evaluation> targets{};
  std::string target_name{};
};

}  // namespace rondo::nn
