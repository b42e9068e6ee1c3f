// Validation nodes for a graph whose split has none, so that training need not go blind.
#pragma once

#include "gnn/train/trainer.hpp"

namespace rondo::gnn {

/// A run that holds nodes out has their number under this name among its fixed settings.
inline constexpr const char* kHeldOutSetting = "the held-out nodes";

/// Collective. If the graph has no validation nodes and the options allow it, this turns some
/// training nodes, chosen by their ids, into validation nodes. A run that resumes `earlier_run`
/// does as that did, whatever its length. Returns the number of those nodes.
std::size_t hold_out_if_needed(GraphFile& file, const TrainOptions& options,
                               const std::optional<train::Settings>& earlier_run);

}  // namespace rondo::gnn
