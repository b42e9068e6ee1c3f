// Metrics for named classes: accuracy, F1, each class's AUC against the rest, and a confusion
// matrix.
//
// The best pass is chosen by `balanced_score`, the mean of the accuracy (or micro-F1) and of the
// classes' mean AUC. A rare class weighs as much in the AUC as a common one, even before it is
// predicted for any example. The accuracy tells passes apart once the ranking is nearly perfect.
#pragma once

#include <algorithm>

#include "nn/objectives/objective.hpp"

namespace rondo::nn {

/// Calls `visit(class)` for each class that an example's logits predict.
template <class Visit>
void for_each_predicted_class(MatrixView<const float> logits, std::size_t example,
                              bool is_multi_label, const Visit& visit) {
  const float* const row = logits.row(example);
  if (!is_multi_label) return visit(std::max_element(row, row + logits.columns) - row);
  for (std::size_t c = 0; c < logits.columns; ++c) {
    if (row[c] > 0) visit(c);
  }
}

/// The target must outlive the metrics.
std::unique_ptr<Metrics> make_class_metrics(const Target& target, bool is_multi_label,
                                            MetricsMode mode);

/// Adds a target's totals to those of `result`, whose examples and loss include the target already,
/// and computes the scores anew.
void add_class_totals(const ClassTotals& more, Evaluation& result);

}  // namespace rondo::nn
