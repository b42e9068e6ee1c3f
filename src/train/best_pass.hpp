// Decides which pass (epoch) is the best so far, and which passes count towards early stopping.
//
// The validation score decides. But a score from few examples is noisy, and a lucky one could
// select a pass that has learnt next to nothing, and then end the run. So where the task knows the
// loss of a constant prediction, the validation loss is considered too.
#pragma once

#include <cmath>

#include "train/progress.hpp"

namespace rondo::train {

/// Returns whether a model with this result should replace the best pass so far. It does if its
/// score is higher. If the best pass's loss is worse than a constant prediction's, the lowest loss
/// so far suffices too. A merely lower one does not, since an overfitted model's loss wavers for
/// ever.
inline bool beats_best_pass(const nn::Evaluation& result, const Progress& progress) {
  if (!progress.best_step || result.selection_score() > progress.best_score) return true;
  return progress.best_loss > result.constant_loss && result.loss < progress.lowest_loss;
}

/// Records the result of the pass that has just ended. Returns whether the pass is a plateau, after
/// which the learning rate may drop. A plateau counts towards --patience unless the model is still
/// learning. With classes, one that it has yet to learn indicates that, if `waits_for_all_classes`
/// is set. With other labels, a falling loss does.
inline bool record_pass(const nn::Evaluation& result, bool is_best, bool waits_for_all_classes,
                        Progress& progress) {
  const bool is_loss_falling = progress.best_step && result.loss < progress.lowest_loss;
  if (is_loss_falling || !progress.best_step) progress.lowest_loss = result.loss;
  if (is_best) {
    progress.best_step = progress.step;
    progress.best_score = result.selection_score();
    progress.best_loss = result.loss;
  }
  const bool is_plateau = !is_best && !progress.repeats_validation;
  const bool is_learning = result.class_totals
                               ? waits_for_all_classes && result.has_unlearnt_class
                               : is_loss_falling && std::isfinite(result.constant_loss);
  progress.passes_since_best = is_plateau && !is_learning ? progress.passes_since_best + 1 : 0;
  return is_plateau;
}

/// If the result shows the model to be useless, returns words that complete "that model ...".
/// Otherwise it returns an empty string.
inline std::string flaw_of(const nn::Evaluation& result) {
  if (!result.flaw.empty() || result.loss <= result.constant_loss) return result.flaw;
  return "has a higher loss than a constant prediction would";
}

}  // namespace rondo::train
