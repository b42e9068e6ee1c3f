// Clustering by size-constrained label propagation (Meyerhenke, Sanders and Schulz, 2014): each
// node in turn joins the cluster that most of its neighbours are in, unless that is full. It keeps
// three numbers for each node, and only streams the edges.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "core/random.hpp"
#include "gnn/graph/graph_file.hpp"

namespace rondo::gnn {

/// A function that makes one pass over a graph, calling its argument with each node and that node's
/// neighbours. The nodes of all types are numbered in one sequence.
using ListSweep = std::function<void(const ListVisitor&)>;

/// Returns each node's cluster, as a number below `nodes`. No cluster exceeds `most_nodes`. A node
/// that `sweep` does not visit stays in the cluster with its own number.
std::vector<std::uint32_t> find_clusters(std::size_t nodes, const ListSweep& sweep,
                                         std::size_t most_nodes, const Random& random);

/// Counts how many of one node's neighbours have each label, such as a cluster or a part.
class LabelCounts {
 public:
  explicit LabelCounts(std::size_t labels) : counts_(labels) {}

  /// Replaces the counts with those for `node`, ignoring self-loops. `labels` has every node's
  /// label.
  template <class Label>
  void count(NodeId node, std::span<const NodeId> neighbours, const std::vector<Label>& labels) {
    for (const std::uint32_t label : found_) counts_[label] = 0;
    found_.clear();
    // The labels are fetched in a loop of their own, so that the cache misses overlap.
    fetched_.resize(neighbours.size());
    std::ranges::transform(neighbours, fetched_.begin(),
                           [&](NodeId other) { return labels[other]; });
    for (std::size_t i = 0; i < neighbours.size(); ++i) {
      if (neighbours[i] != node && counts_[fetched_[i]]++ == 0) found_.push_back(fetched_[i]);
    }
  }

  /// Returns the labels whose counts are not zero.
  std::span<const std::uint32_t> found() const { return found_; }
  std::uint32_t operator[](std::size_t label) const { return counts_[label]; }

 private:
  std::vector<std::uint32_t> counts_;
  std::vector<std::uint32_t> found_;
  std::vector<std::uint32_t> fetched_;
};

}  // namespace rondo::gnn
