// Connected components by Afforest (Sutton, Ben-Nun and Barak, 2018). Joining each node to its
// first two neighbours already finds most of the largest component, whose other edges then need no
// look.
#include <map>
#include <numeric>

#include "core/random.hpp"
#include "gnn/analyze/algorithms.hpp"

namespace rondo::gnn {
namespace {

/// A union-find forest that threads share. A parent's number is below its child's.
class Forest {
 public:
  explicit Forest(std::size_t nodes) : parents_(nodes) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  NodeId parent_of(NodeId node) {
    return std::atomic_ref(parents_[node]).load(std::memory_order_relaxed);
  }

  /// Returns a node's root, and halves the path to it.
  NodeId root_of(NodeId node) {
    for (NodeId parent = parent_of(node), above = 0; (above = parent_of(parent)) != parent;
         parent = parent_of(node)) {
      std::atomic_ref(parents_[node]).store(above, std::memory_order_relaxed);
      node = above;
    }
    return parent_of(node);
  }

  void join(NodeId one, NodeId other) {
    while (parent_of(one) != parent_of(other)) {
      one = root_of(one);
      other = root_of(other);
      NodeId high = std::max(one, other);
      if (one != other &&
          std::atomic_ref(parents_[high])
              .compare_exchange_weak(high, std::min(one, other), std::memory_order_relaxed))
        return;
    }
  }

  /// Makes each node's parent its root. No other thread may use the forest meanwhile.
  std::vector<NodeId>& flatten() {
    for (NodeId& parent : parents_) parent = parents_[parent];
    return parents_;
  }

 private:
  std::vector<NodeId> parents_;
};

NodeId most_frequent_in_sample(const std::vector<NodeId>& roots) {
  std::map<NodeId, std::size_t> counts;
  for (std::size_t i = 0; i < 1024; ++i) ++counts[roots[Random(0).below(i, roots.size())]];
  return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })
      ->first;
}

void number_by_size(std::vector<NodeId>& roots) {
  std::vector<NodeId> sizes(roots.size());
  std::vector<NodeId> order;
  for (const NodeId root : roots) {
    if (sizes[root]++ == 0) order.push_back(root);
  }
  std::ranges::stable_sort(order, std::greater(), [&](NodeId root) { return sizes[root]; });
  std::vector<NodeId>& numbers = sizes;
  for (NodeId number = 0; number < order.size(); ++number) numbers[order[number]] = number;
  for (NodeId& root : roots) root = numbers[root];
}

}  // namespace

std::vector<NodeId> find_components(const Lists& undirected) {
  Forest forest(undirected.nodes());
  share_dynamically({0, undirected.nodes()}, [&](std::size_t, Range range) {
    for (std::size_t node = range.begin; node < range.end; ++node) {
      for (const NodeId other : undirected.head_of(node))
        forest.join(static_cast<NodeId>(node), other);
    }
  });
  std::vector<NodeId>& roots = forest.flatten();
  const NodeId largest = most_frequent_in_sample(roots);
  std::vector<NodeId> others;
  for (NodeId node = 0; node < roots.size(); ++node) {
    if (roots[node] != largest && undirected.degree(node) > Lists::kHeadEntries)
      others.push_back(node);
  }
  undirected.for_each_of(others, [&](std::size_t, NodeId node, std::span<const NodeId> list) {
    for (const NodeId other : list.subspan(Lists::kHeadEntries)) forest.join(node, other);
  });
  number_by_size(forest.flatten());
  return std::move(roots);
}

}  // namespace rondo::gnn
