// The errors of predicted quantities, in the label's own units: their root mean square, their mean
// size, and R², the share of the labels' variance that the predictions explain.
#pragma once

#include "nn/objectives/objective.hpp"

namespace rondo::nn {

/// `target` gives the labels' mean and deviation, which place the bins of the diagnosis.
std::unique_ptr<Metrics> make_error_metrics(const Target& target, MetricsMode mode);

}  // namespace rondo::nn
