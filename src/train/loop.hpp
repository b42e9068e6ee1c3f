// The training loop, which all tasks share. It takes the steps, validates after each pass (epoch),
// stops early, and decides when to save a checkpoint.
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

/// Collective. Trains until the run is finished, or until any rank is asked to stop. Returns the
/// cause of that request, or `Cause::none`. Either way it saves the last step, unless that would
/// replace an earlier run by a diverged or interrupted one.
stop::Cause run_loop(const LoopParts& parts);

}  // namespace rondo::train
