// With a partition, each host caches the features of some other hosts' nodes (replicas.hpp). A
// cache policy scores the nodes, to decide which. docs/extending.md shows how to add one.
#pragma once

#include <span>
#include <string_view>

#include "core/registry.hpp"
#include "gnn/sample/batch_sampler.hpp"
#include "gnn/sample/inclusion.hpp"

namespace rondo::gnn {

/// A score for each node, by type. The highest scores are cached, and a score of 0 never is.
using Ranking = std::vector<std::vector<float>>;

struct CachePolicy {
  std::string_view name;
  /// Computes the scores on one rank, for the host of `graph.placement`.
  Ranking (*estimate)(const Graph& graph, const ListSource& lists, const Workload& workload);
  /// Collective and optional. Computes the scores from real samples, and returns them on each
  /// host's first rank. If it is set, training calls it, and only `--dry-run` uses `estimate`.
  Ranking (*measure)(const comm::Cluster& cluster, const Graph& graph,
                     const Workload& workload) = nullptr;
};

/// Scores a node by its out-degree.
Ranking rank_by_degree(const Graph& graph);
/// Scores a node by its probability of being in a batch's sample, as SALIENT++ does.
Ranking rank_by_inclusion(const Graph& graph, const ListSource& lists, const Workload& workload);

std::span<const CachePolicy> cache_policies();
/// Returns the policy with this name, or throws.
inline const CachePolicy& cache_policy_named(std::string_view name) {
  return find_named(cache_policies(), name, "cache policy");
}

/// Returns the probabilities before the first hop: those with which this host's training nodes are
/// in a batch that has `batch_size` examples over all hosts. If the examples are links, all nodes
/// count as equally likely to be an end or a negative.
InclusionProbabilities batch_probabilities(const Graph& graph, const ListSource& lists,
                                           double batch_size);

}  // namespace rondo::gnn
