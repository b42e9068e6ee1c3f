// Which rank computes which nodes of a full batch, and in which order.
//
// A stage computes only the nodes that a later one needs, and those come first among the rows of
// the stage before. Within that rule, rows stand in blocks of nodes that are neighbours of each
// other, each small enough for the cache. So most of what a tile of targets sums has been loaded
// for the tiles just before it.
#pragma once

#include <vector>

#include "gnn/graph/graph.hpp"

namespace rondo::gnn {

class RowOrder {
 public:
  /// Collective. A partition's nodes go to the ranks that serve them. Otherwise each rank gets
  /// consecutive blocks, with about as many edges as the others.
  RowOrder(const comm::Cluster& cluster, const Graph& graph, std::size_t layers);

  int rank_of(std::size_t type, NodeId node) const { return ranks_[firsts_[type] + node]; }
  /// For one of this rank's nodes that some stage computes.
  std::uint32_t row_of(std::size_t type, NodeId node) const { return rows_[firsts_[type] + node]; }
  /// This rank's nodes of a type: all that any stage computes, and how many of them one stage does.
  const std::vector<NodeId>& nodes(std::size_t type) const { return nodes_[type]; }
  std::size_t count(std::size_t stage, std::size_t type) const { return counts_[stage][type]; }

 private:
  /// Returns this rank's nodes by block, in the numbering over all types.
  std::vector<NodeId> deal_blocks(const comm::Communicator& world, const Graph& graph);

  std::vector<std::size_t> firsts_;
  std::vector<int> ranks_;
  std::vector<std::uint32_t> rows_;
  std::vector<std::vector<NodeId>> nodes_;
  std::vector<std::vector<std::size_t>> counts_;
};

}  // namespace rondo::gnn
