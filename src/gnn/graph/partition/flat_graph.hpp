// A graph as the partitioners see it: homogeneous and undirected. The nodes of all types are
// numbered in one sequence, and each has its neighbours over all relations and in both directions.
// The neighbour lists are kept in a scratch file and streamed, so memory does not grow with the
// edges.
#pragma once

#include <array>
#include <vector>

#include "gnn/graph/clusters.hpp"
#include "gnn/graph/graph.hpp"
#include "io/spool.hpp"

namespace rondo::gnn {

/// The three quantities that parts are balanced on: nodes, the edges that end in them, and training
/// nodes.
using Load = std::array<std::size_t, 3>;

inline void operator+=(Load& load, const Load& more) {
  for (std::size_t i = 0; i < load.size(); ++i) load[i] += more[i];
}

class FlatGraph {
 public:
  /// Reads the edges from `file`, so `graph` may have been loaded without lists.
  FlatGraph(GraphFile& file, const Graph& graph, const io::Path& scratch_dir);

  std::size_t nodes() const { return degrees_.size(); }
  /// Returns the total length of the neighbour lists.
  std::size_t entries() const { return neighbours_.size(); }
  Load load_of(NodeId node) const { return {1, in_degrees_[node], is_training_[node] ? 1U : 0U}; }
  const Load& total_load() const { return total_load_; }

  /// Calls `visit` with each node and its neighbours, in ascending order of the nodes.
  void sweep(const ListVisitor& visit) const;

 private:
  void gather_lists(GraphFile& file, const Graph& graph);

  std::vector<std::uint32_t> degrees_;
  std::vector<std::uint32_t> in_degrees_;
  std::vector<bool> is_training_;
  Load total_load_{};
  io::Spool<NodeId> neighbours_;
};

}  // namespace rondo::gnn
