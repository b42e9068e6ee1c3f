// Picks the training nodes of each step. With a partition, a host's ranks share the nodes of the
// batch that the host owns. If the nodes have times, a batch has those of one period.
#pragma once

#include "gnn/sample/sample.hpp"
#include "gnn/sample/workload.hpp"

namespace rondo::gnn {

class NodeOrder {
 public:
  NodeOrder(const comm::Cluster& cluster, const Graph& graph, const Workload& workload);

  std::size_t steps_per_pass() const { return batches_.size(); }
  /// Sets the sample's facts, and its nodes to this rank's share of the batch.
  void pick_own_share(std::size_t step, Sample& sample);
  void pick_whole(std::size_t step, Sample& sample);

 private:
  struct Node {
    std::uint32_t type;
    NodeId id;
  };

  std::size_t period_of(Node node) const { return graph_.period_of(node.type, node.id); }
  /// Returns a step's nodes as indices into `nodes_`, and sets the sample's facts.
  std::span<const std::uint32_t> batch_of(std::size_t step, Sample& sample);
  void set_nodes(std::span<const std::uint32_t> indices, Sample& sample) const;

  const comm::Cluster& cluster_;
  const Graph& graph_;
  Workload workload_;
  std::vector<Node> nodes_;     // All training nodes, by period.
  std::vector<Range> periods_;  // These two divide `nodes_`.
  std::vector<Range> batches_;
  std::vector<bool> is_own_;  // It says for each of `nodes_` whether this host holds it.
  // These permute the nodes of each period, and the batches, for the pass `ordered_pass_`.
  std::vector<std::uint32_t> order_;
  std::vector<std::uint32_t> batch_order_;
  std::optional<std::size_t> ordered_pass_;
};

}  // namespace rondo::gnn
