#pragma once

#include "rondo/train/job.hpp"

namespace rondo::train {

/// What the loop and its checkpoints work with.
struct Trainer {
  const comm::Sites& sites;
  std::span<const double> shares;  ///< Each site's, of the examples.
  const Options& options;
  Task& task;
  sync::Synchronizer& synchronizer;
  sync::AcrossSites* across;  ///< The same, if there are several sites.
};

}  // namespace rondo::train
