#pragma once

#include "gnn/train/trainer.hpp"

namespace rondo::gnn {

/// A table of the memory and the traffic that each rank of a job can expect. `file` is open on one
/// rank, which streams the edges and holds only some numbers a node. `rank_hosts` has each rank's
/// host.
std::string forecast(GraphFile& file, const TrainOptions& options, Precision precision,
                     const std::vector<int>& rank_hosts);

}  // namespace rondo::gnn
