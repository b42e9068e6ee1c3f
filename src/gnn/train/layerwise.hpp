// Exact inference, with every neighbour: each stage runs on all the nodes that the next one needs,
// so that no row is computed twice. The ranks share out each stage. Its rows are held once a host
// until the next stage is done. Of a partition, a host computes and holds only its own nodes' rows.
#pragma once

#include <functional>

#include "gnn/train/graph_model.hpp"
#include "gnn/train/scores.hpp"

namespace rondo::gnn {

/// Gets some nodes of a type, and their rows.
using RowConsumer = std::function<void(std::size_t type, std::span<const NodeId>, const Tensor&)>;

/// Which rank gets a target.
enum class Dealing {
  /// All ranks consume equally often, at times without nodes. Call by call and rank by rank, they
  /// get the targets in order.
  in_order,
  /// One on the host that owns it, where its neighbours mostly are.
  to_owners
};

/// Collective. Computes `outputs`, which one stage makes, for `targets`.
void run_layerwise(GraphModel& model, const Graph& graph, const NodeLists& targets, Dealing dealing,
                   const Activations& outputs, const RowConsumer& consume);

/// The nodes of a split, of the types that the model predicts.
class SplitNodes {
 public:
  SplitNodes(const GraphModel& model, const Graph& graph, Split split);

  const NodeLists& lists() const { return lists_; }
  std::size_t size() const { return size_; }

 private:
  std::vector<std::vector<NodeId>> nodes_;
  NodeLists lists_;
  std::size_t size_ = 0;
};

/// Collective. Returns the exact metrics for some nodes, of which there must be at least one.
nn::Evaluation evaluate(GraphModel& model, const Graph& graph, const std::string& graph_name,
                        const SplitNodes& nodes);

}  // namespace rondo::gnn
