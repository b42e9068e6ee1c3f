// The one training loop: steps, validation, early stopping and when to save, for every task.
#pragma once

#include "train/checkpoints.hpp"
#include "train/job.hpp"

namespace rondo::train {

struct LoopParts : RunParts {
  Checkpoints& checkpoints;
  Progress& progress;
  PhaseTimer& timer;
  Summary& summary;
};

/// Collective. Trains until the run is finished, or until a rank is asked to stop: then it returns
/// why. Either way the last step has been saved.
stop::Cause run_loop(const LoopParts& parts);

}  // namespace rondo::train
