// Each node's chance of being in a batch's sample, by the recurrence of SALIENT++ (Kaler et al.,
// 2023). A node is in the sample after a hop if it was before, or if a node that was draws it:
//
//     1 - p'(u) = (1 - p(u)) · Π over edges u → v of (1 - p(v) · min(1, fan-out / degree(v)))
//
// That takes the draws as independent. Where all neighbours are taken and the seeds are certain, it
// is a breadth-first search.
#pragma once

#include <functional>
#include <vector>

#include "gnn/sample/draw.hpp"

namespace rondo::gnn {

/// Does what `visit_lists` does, for ascending targets, wherever the lists are.
using ListSource =
    std::function<void(std::size_t relation, std::span<const NodeId> targets, const ListVisitor&)>;

class Reach {
 public:
  /// Each of the `seeds` is in the batch with this chance.
  Reach(const Graph& graph, ListSource lists, const NodeLists& seeds, double chance);

  /// Returns the expected number of edges that the hop draws, by relation.
  std::vector<double> expand(const Hop& hop);

  /// By node.
  std::span<const float> chances(std::size_t type) const { return chances_[type]; }
  double expected_nodes(std::size_t type) const;
  /// The nodes that have any chance, ascending.
  std::vector<NodeId> nodes(std::size_t type) const;

 private:
  const Graph& graph_;
  ListSource lists_;
  std::vector<std::vector<float>> chances_;
};

}  // namespace rondo::gnn
