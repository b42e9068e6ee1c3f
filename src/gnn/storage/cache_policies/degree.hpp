// Ranks a node by its out-degree.
#pragma once

#include "gnn/storage/cache_policy.hpp"

namespace rondo::gnn {

inline Ranking rank_by_degree(const Graph& graph, const ListSource& /*lists*/,
                              const Workload& /*workload*/) {
  Ranking ranking = zeros_for(graph.schema);
  for (std::size_t r = 0; r < graph.edges.size(); ++r) {
    std::vector<float>& of_type = ranking[graph.schema.relations[r].source];
    for (NodeId node = 0; node < of_type.size(); ++node)
      of_type[node] += static_cast<float>(graph.edges[r].out_degrees[node]);
  }
  return ranking;
}

inline constexpr CachePolicy kByDegree{"degree", rank_by_degree};

}  // namespace rondo::gnn
