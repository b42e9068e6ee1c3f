// The task of predicting links.
#pragma once

#include "gnn/train/graph_task.hpp"

namespace rondo::gnn {

/// Collective. `penalty` is that of `LinkLoss`.
std::unique_ptr<GraphTask> make_link_task(const GraphTask::Parts& parts, const LinkSplit& links,
                                          double penalty);

}  // namespace rondo::gnn
