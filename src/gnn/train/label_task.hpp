// The task of predicting labels: those of nodes, or those of edges, which are stored as edge rows.
#pragma once

#include "gnn/train/graph_task.hpp"
#include "gnn/train/training_nodes.hpp"

namespace rondo::gnn {

/// Collective. `class_weights` are the values of --class-weights.
std::unique_ptr<GraphTask> make_label_task(const GraphTask::Parts& parts, TrainingNodes training,
                                           const options::Values& class_weights);

}  // namespace rondo::gnn
