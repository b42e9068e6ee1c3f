// A graph as the partitioners see it: the nodes of all types in one sequence, and each with its
// neighbours over all relations and in both directions. The lists lie in a scratch file.
#pragma once

#include <array>
#include <vector>

#include "gnn/graph/clusters.hpp"
#include "gnn/graph/graph.hpp"
#include "io/spool.hpp"

namespace rondo::gnn {

/// What parts are balanced on: nodes, the edges that end in them, and training nodes.
using Load = std::array<std::size_t, 3>;

inline void operator+=(Load& load, const Load& more) {
  for (std::size_t i = 0; i < load.size(); ++i) load[i] += more[i];
}

class FlatGraph {
 public:
  /// `graph` needs no lists.
  FlatGraph(GraphFile& file, const Graph& graph, const io::Path& scratch_dir);

  std::size_t nodes() const { return degrees_.size(); }
  /// The lengths of all lists together.
  std::size_t entries() const { return neighbours_.size(); }
  Load load_of(NodeId node) const { return {1, in_degrees_[node], is_training_[node] ? 1U : 0U}; }
  const Load& total_load() const { return total_load_; }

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
