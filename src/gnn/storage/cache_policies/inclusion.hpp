// Ranks a node by its chance of being in a batch's sample, worked out as in SALIENT++.
#pragma once

#include "gnn/storage/cache_policy.hpp"

namespace rondo::gnn {

inline Ranking rank_by_inclusion(const Graph& graph, const ListSource& lists,
                                 const Workload& workload) {
  Reach reach = reach_of_batch(
      graph, lists, workload.portion.fraction() * static_cast<double>(workload.batch_size));
  for (const Hop& hop : plan_hops(graph.schema, workload.batches)) reach.expand(hop);
  Ranking ranking;
  for (std::size_t type = 0; type < graph.schema.types.size(); ++type) {
    ranking.emplace_back(reach.chances(type).begin(), reach.chances(type).end());
  }
  return ranking;
}

inline constexpr CachePolicy kByInclusion{"vip", rank_by_inclusion};

}  // namespace rondo::gnn
