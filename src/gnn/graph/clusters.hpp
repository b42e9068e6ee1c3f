// Size-constrained label propagation (Meyerhenke, Sanders and Schulz, 2014): each node in turn
// joins the cluster that most of its neighbours are in, if that has room. It holds three numbers a
// node, and sees the edges only as they stream by.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "core/random.hpp"
#include "gnn/graph/graph_file.hpp"

namespace rondo::gnn {

/// Goes through nodes and their neighbours, with all types' nodes numbered in one sequence.
using ListSweep = std::function<void(const ListVisitor&)>;

/// Each node's cluster, a number below `nodes`. A node that the sweep leaves out keeps its own.
std::vector<std::uint32_t> find_clusters(std::size_t nodes, const ListSweep& sweep,
                                         std::size_t most_nodes, const Random& random);

/// Counts the labels of a node's neighbours.
class LabelCounts {
 public:
  explicit LabelCounts(std::size_t labels) : counts_(labels) {}

  template <class Label>
  void count(NodeId node, std::span<const NodeId> neighbours, const std::vector<Label>& labels) {
    for (const std::uint32_t label : found_) counts_[label] = 0;
    found_.clear();
    // First all the misses to memory, so that they overlap.
    fetched_.resize(neighbours.size());
    std::ranges::transform(neighbours, fetched_.begin(),
                           [&](NodeId other) { return labels[other]; });
    for (std::size_t i = 0; i < neighbours.size(); ++i) {
      if (neighbours[i] != node && counts_[fetched_[i]]++ == 0) found_.push_back(fetched_[i]);
    }
  }

  std::span<const std::uint32_t> found() const { return found_; }
  std::uint32_t operator[](std::size_t label) const { return counts_[label]; }

 private:
  std::vector<std::uint32_t> counts_;
  std::vector<std::uint32_t> found_;
  std::vector<std::uint32_t> fetched_;
};

}  // namespace rondo::gnn
