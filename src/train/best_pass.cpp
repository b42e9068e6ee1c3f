#include "train/best_pass.hpp"

#include <cmath>

namespace rondo::train {

bool beats_best_pass(const nn::Evaluation& result, const Progress& progress) {
  if (!progress.best_step || result.merit() > progress.best_score) return true;
  return progress.best_loss > result.constant_loss && result.loss < progress.best_loss;
}

bool record_pass(const nn::Evaluation& result, bool is_best, Progress& progress) {
  const bool is_loss_falling = progress.best_step && result.loss < progress.lowest_loss;
  if (is_loss_falling || !progress.best_step) progress.lowest_loss = result.loss;
  if (is_best) {
    progress.best_step = progress.step;
    progress.best_score = result.merit();
    progress.best_loss = result.loss;
  }
  const bool is_plateau = !is_best && !progress.repeats_validation;
  const bool is_learning =
      result.has_unlearnt_class || (is_loss_falling && std::isfinite(result.constant_loss));
  progress.passes_since_best = is_plateau && !is_learning ? progress.passes_since_best + 1 : 0;
  return is_plateau;
}

std::string flaw_of(const nn::Evaluation& result) {
  return result.loss > result.constant_loss ? "has a higher loss than a constant prediction would"
                                            : result.flaw;
}

}  // namespace rondo::train
