// Ranks a node by the number of steps in which the host needs it.
#pragma once

#include <algorithm>
#include <iterator>

#include "comm/collectives.hpp"
#include "gnn/storage/cache_policies/inclusion.hpp"
#include "gnn/storage/cache_policy.hpp"

namespace rondo::gnn {

/// Over the run's own batches, which is the best that a fixed cache can do.
inline Ranking rank_by_sampling(const comm::Cluster& cluster, const Graph& graph,
                                const Workload& workload) {
  BatchSampler sampler(cluster, graph, workload, /*merges_inputs=*/true);
  Ranking ranking = cluster.host.is_root() ? zeros_for(graph.schema) : Ranking();
  Sample sample;
  for (std::size_t step = 0; step < workload.steps; ++step) {
    comm::check_for_stop(cluster.world);
    sampler.sample_own_share(step, sample);
    for (std::size_t type = 0; type < graph.schema.types.size(); ++type) {
      std::vector<NodeId> others;
      std::ranges::copy_if(sample.inputs()[type], std::back_inserter(others),
                           [&](NodeId node) { return !graph.placement.is_own(type, node); });
      std::vector<NodeId> pooled = comm::route(cluster.host, others, [](NodeId) { return 0; });
      std::ranges::sort(pooled);
      pooled.erase(std::unique(pooled.begin(), pooled.end()), pooled.end());
      for (const NodeId node : pooled) ++ranking[type][node];
    }
  }
  return ranking;
}

/// Over some batches that the run does not use.
inline Ranking rank_by_presampling(const comm::Cluster& cluster, const Graph& graph,
                                   const Workload& workload) {
  constexpr std::size_t steps = 32;
  return rank_by_sampling(cluster, graph,
                          {workload.batches, workload.batch_size, steps,
                           workload.random.fork("presample"), workload.portion});
}

inline constexpr CachePolicy kByOracle{"oracle", rank_by_inclusion, rank_by_sampling};
inline constexpr CachePolicy kByPresampling{"presample", rank_by_inclusion, rank_by_presampling};

}  // namespace rondo::gnn
