// Which pass a run keeps, and which passes count towards stopping early.
//
// The validation score decides. But a score from few examples is noisy, and a lucky one could keep
// a pass that has learnt next to nothing and then end the run. So where the task knows the loss of
// a constant prediction, the validation loss has a say too.
#pragma once

#include "train/progress.hpp"

namespace rondo::train {

/// Whether a model with this result should take the place of the best pass so far.
bool beats_best_pass(const nn::Evaluation& result, const Progress& progress);

/// Records the result of the pass that has just ended. Returns whether the pass is a plateau, after
/// which the rate may drop.
bool record_pass(const nn::Evaluation& result, bool is_best, Progress& progress);

/// Words that complete "that model ...", if the result shows it to be useless. Otherwise empty.
std::string flaw_of(const nn::Evaluation& result);

}  // namespace rondo::train
