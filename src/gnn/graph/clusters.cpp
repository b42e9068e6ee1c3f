#include "gnn/graph/clusters.hpp"

#include <numeric>

namespace rondo::gnn {

std::vector<std::uint32_t> find_clusters(std::size_t nodes, const ListSweep& sweep,
                                         std::size_t most_nodes, const Random& random) {
  constexpr std::size_t most_rounds = 8;
  // It has converged when a round moves at most one node in this many.
  constexpr std::size_t converged_one_in = 50;
  std::vector<std::uint32_t> clusters(nodes);
  std::iota(clusters.begin(), clusters.end(), 0);
  std::vector<std::uint32_t> sizes(nodes, 1);
  LabelCounts label_counts(nodes);
  for (std::size_t round = 0; round < most_rounds; ++round) {
    std::size_t seen = 0;
    std::size_t moved = 0;
    sweep([&](NodeId node, std::span<const NodeId> neighbours) {
      label_counts.count(node, neighbours, clusters);
      const std::uint32_t own = clusters[node];
      std::uint32_t best = own;
      const Random tie_breaker = random.fork(round * nodes + node);
      for (const std::uint32_t other : label_counts.found()) {
        const bool wins_tie = label_counts[other] == label_counts[best] && best != own &&
                              tie_breaker.bits(other) > tie_breaker.bits(best);
        if ((label_counts[other] > label_counts[best] || wins_tie) && other != own &&
            sizes[other] < most_nodes)
          best = other;
      }
      --sizes[own];
      ++sizes[clusters[node] = best];
      ++seen;
      moved += best != own ? 1 : 0;
    });
    if (moved * converged_one_in <= seen) break;
  }
  return clusters;
}

}  // namespace rondo::gnn
