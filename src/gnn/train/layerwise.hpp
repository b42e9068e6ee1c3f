// Runs exact inference, with every neighbour, one layer at a time. Each stage runs on all the nodes
// that the next one needs, so that no row is computed twice. The ranks divide a stage's nodes among
// them, and each host keeps one copy of its output until the next stage is done. If the graph is
// partitioned, a host computes and keeps only the rows of its own nodes.
#pragma once

#include <functional>

#include "gnn/train/graph_model.hpp"
#include "gnn/train/scores.hpp"

namespace rondo::gnn {

/// Receives a chunk of nodes of one type, and their output rows.
using RowConsumer = std::function<void(std::size_t type, std::span<const NodeId>, const Tensor&)>;

/// Chooses the rank that computes and consumes each target node.
enum class TargetAssignment {
  /// Every rank's consumer is called equally often, sometimes without nodes. Taken call by call,
  /// and within a call rank by rank, the targets arrive in order.
  in_order,
  /// A target goes to a rank of the host that owns it, where most of its neighbours are.
  to_owners
};

/// Collective. Computes `outputs` for `targets`, and passes them to `consume` in chunks. All
/// outputs must belong to one stage. A target that has a time sees the edges before its period.
void run_layerwise(GraphModel& model, const Graph& graph, const NodeLists& targets,
                   TargetAssignment assignment, const Activations& outputs,
                   const RowConsumer& consume);

/// Collective. Does the same for distinct targets that all see one period, and gives each to its
/// owner.
void run_from_period(GraphModel& model, const Graph& graph, std::size_t period,
                     const NodeLists& targets, const Activations& outputs,
                     const RowConsumer& consume);

/// Returns the nodes of a split by type, with none for the types that the model does not predict.
/// If there are no such nodes at all, the result is empty.
NodeVectors predicted_nodes(const GraphModel& model, const Graph& graph, Split split);

/// Collective. Returns the exact metrics for some nodes, of which there must be at least one.
nn::Evaluation evaluate(GraphModel& model, const Graph& graph, const std::string& graph_name,
                        const NodeVectors& nodes);

}  // namespace rondo::gnn
