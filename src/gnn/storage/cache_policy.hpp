// What a host of a partition ranks other hosts' nodes by, to fill its cache (gnn/replicas.hpp).
#pragma once

#include <span>
#include <string_view>

#include "gnn/sample/batch_sampler.hpp"
#include "gnn/sample/reach.hpp"

namespace rondo::gnn {

/// A score for each node, by type. The highest are cached, and those of 0 never.
using Ranking = std::vector<std::vector<float>>;

struct CachePolicy {
  std::string_view name;
  /// Runs on one rank, for the host of `graph.placement`.
  Ranking (*estimate)(const Graph& graph, const ListSource& lists, const Workload& workload);
  /// Collective, with the result on each host's first rank. If there is one, training calls it, and
  /// only `--dry-run` makes do with the estimate.
  Ranking (*measure)(const comm::Cluster& cluster, const Graph& graph,
                     const Workload& workload) = nullptr;
};

std::span<const CachePolicy> cache_policies();
/// Throws if there is none.
const CachePolicy& cache_policy_named(std::string_view name);

// For the policies.
Ranking zeros_for(const Schema& schema);
/// Starts from the host's own nodes in a batch of this size over all hosts.
Reach reach_of_batch(const Graph& graph, const ListSource& lists, double batch_size);

}  // namespace rondo::gnn
