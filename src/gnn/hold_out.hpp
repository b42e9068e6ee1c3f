// Validation nodes for a graph whose split has none, so that training need not go blind.
#pragma once

#include "rondo/gnn/commands.hpp"

namespace rondo::gnn {

/// A run that holds nodes out has their number under this name among its fixed settings.
inline constexpr const char* kHeldOutSetting = "the held-out nodes";

/// Collective over `job`, which has the ranks of all sites. If the graph has no validation nodes
/// and the user has named no length for the run, this turns some training nodes, chosen by their
/// ids, into validation nodes. A resumed run does as its checkpoint did, whatever its length.
/// Returns the number of those nodes.
std::size_t hold_out_if_needed(const comm::Communicator& job, graph::GraphFile& file,
                               const TrainOptions& options);

}  // namespace rondo::gnn
