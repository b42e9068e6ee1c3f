// Decides which rank computes which nodes in full-batch training, and the order of their rows.
//
// A stage computes only the nodes that a later stage needs, and those come first among the rows of
// the stage before. Within that rule, rows are grouped into clusters of neighbouring nodes, each
// small enough for the processor's cache. Most of the rows that a tile of targets sums have then
// just been loaded for the tiles before it.
#pragma once

#include <vector>

#include "gnn/graph/graph.hpp"

namespace rondo::gnn {

class RowOrder {
 public:
  /// Collective. With a partition, nodes go to the ranks that serve them. Otherwise each rank gets
  /// consecutive clusters, with about as many edges as the other ranks.
  RowOrder(const comm::Cluster& cluster, const Graph& graph, std::size_t layers);

  int rank_of(std::size_t type, NodeId node) const { return ranks_[firsts_[type] + node]; }
  /// Returns the row of a node, which must be this rank's and be computed by some stage.
  std::uint32_t row_of(std::size_t type, NodeId node) const { return rows_[firsts_[type] + node]; }
  /// Returns this rank's nodes of a type that any stage computes, in the order of their rows.
  const std::vector<NodeId>& nodes(std::size_t type) const { return nodes_[type]; }
  /// Returns how many of those, from the first on, a stage computes.
  std::size_t count(std::size_t stage, std::size_t type) const { return counts_[stage][type]; }

 private:
  /// Sets `ranks_`, and returns this rank's nodes, sorted by cluster.
  std::vector<NodeId> assign_clusters(const comm::Communicator& world, const Graph& graph);

  // `ranks_` and `rows_` number the nodes of all types in one sequence; these are the types'
  // starts.
  std::vector<std::size_t> firsts_;
  std::vector<int> ranks_;
  std::vector<std::uint32_t> rows_;
  std::vector<std::vector<NodeId>> nodes_;
  std::vector<std::vector<std::size_t>> counts_;
};

}  // namespace rondo::gnn
