// `gnn train --dry-run`, which forecasts what a job would take from its inclusion probabilities.
#pragma once

#include "gnn/train/trainer.hpp"

namespace rondo::gnn {

/// Returns a table of each rank's expected memory and traffic. `file` is open on one rank, which
/// streams its edges and keeps only a few numbers for each node. `rank_hosts` has each rank's host.
std::string forecast(GraphFile& file, const TrainOptions& options, Precision precision,
                     const std::vector<int>& rank_hosts);

}  // namespace rondo::gnn
