// Computes each node's probability of being in a batch's sample, without sampling, by the
// recurrence of SALIENT++ (Kaler et al., 2023). A node is in the sample after a hop if it was in it
// before, or if a node that was in it chooses it:
//
//     1 - p'(u) = (1 - p(u)) · Π over edges u → v of (1 - p(v) · min(1, fan-out / degree(v)))
//
// This treats the choices as independent. If all neighbours are taken and the seeds have
// probability 1, it is a breadth-first search.
#pragma once

#include <functional>
#include <vector>

#include "gnn/sample/draw.hpp"

namespace rondo::gnn {

/// A function that calls the visitor with the neighbour list of each of the ascending `targets`,
/// whether it gets those from memory, a file or other hosts.
using ListSource =
    std::function<void(std::size_t relation, std::span<const NodeId> targets, const ListVisitor&)>;

class InclusionProbabilities {
 public:
  /// Starts from a batch that has each of the `seeds` with probability `chance`.
  InclusionProbabilities(const Graph& graph, ListSource lists, const NodeLists& seeds,
                         double chance);

  /// Advances the probabilities by one hop, and returns its expected number of edges in each
  /// relation.
  std::vector<double> expand(const Hop& hop);

  /// Returns the probability of each node of a type.
  std::span<const float> probabilities(std::size_t type) const { return probabilities_[type]; }
  double expected_nodes(std::size_t type) const;
  /// Returns the nodes whose probability is above zero, ascending.
  std::vector<NodeId> nodes(std::size_t type) const;

 private:
  const Graph& graph_;
  ListSource lists_;
  std::vector<std::vector<float>> probabilities_;
};

}  // namespace rondo::gnn
