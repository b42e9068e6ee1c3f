// The core decomposition by peeling. For each k in turn, the nodes with k remaining neighbours are
// removed in parallel, and so are those that this brings down to k. Each list is read once.
#include <numeric>

#include "gnn/analyze/algorithms.hpp"

namespace rondo::gnn {

std::vector<std::uint32_t> find_cores(const Lists& undirected) {
  // A node's number of remaining neighbours never falls below the current k, and so ends as its
  // core.
  std::vector<std::uint32_t> degrees(undirected.nodes());
  std::vector<NodeId> remaining(undirected.nodes());
  std::iota(remaining.begin(), remaining.end(), 0);
  for (const NodeId node : remaining)
    degrees[node] = static_cast<std::uint32_t>(undirected.degree(node));
  const auto degree_of = [&](NodeId node) { return degrees[node]; };
  std::vector<NodeId> removed;
  Frontier next;
  while (!remaining.empty()) {
    const std::uint32_t k = degrees[std::ranges::min(remaining, {}, degree_of)];
    std::ranges::copy_if(remaining, std::back_inserter(removed),
                         [&](NodeId node) { return degrees[node] == k; });
    for (; !removed.empty(); next.move_to(removed)) {
      undirected.for_each_of(
          removed, [&](std::size_t thread, NodeId, std::span<const NodeId> list) {
            for (const NodeId node : list) {
              const std::atomic_ref degree(degrees[node]);
              std::uint32_t before = degree.load(std::memory_order_relaxed);
              while (before > k &&
                     !degree.compare_exchange_weak(before, before - 1, std::memory_order_relaxed)) {
              }
              if (before == k + 1) next.add(thread, node);
            }
          });
    }
    std::erase_if(remaining, [&](NodeId node) { return degrees[node] <= k; });
  }
  return degrees;
}

}  // namespace rondo::gnn
