// What a host of a partition keeps beside its own nodes, for all its ranks: a halo around its
// training nodes, as in GraNNDis, and a cache of the other features that it is most likely to need.
// None of it changes the result.
#pragma once

#include "rondo/gnn/batch_sampler.hpp"
#include "rondo/graph/reach.hpp"

namespace rondo::gnn {

/// What the cache ranks nodes by.
enum class CachePolicy {
  inclusion,  ///< The chance of being in a batch's sample, worked out as in SALIENT++.
  degree,
  presample,  ///< How often a node is in the samples of some batches that the run does not use.
  oracle      ///< The same for the run's own batches: the best that a fixed cache can do.
};

struct ReplicaOptions {
  double replication = 0.15;  ///< The cache's size, as a share of the host's own features.
  CachePolicy policy = CachePolicy::inclusion;
  /// All that is within so many hops of the host's training nodes is preloaded.
  std::size_t halo_hops = 0;
  bool replicates_topology = false;
};

using graph::NodeVectors;

/// Other hosts' nodes, ascending, by type.
struct Replicas {
  NodeVectors features;
  NodeVectors lists;
};

/// A number for each node, by type.
using Ranking = std::vector<std::vector<float>>;

/// Starts from the host's own nodes in a batch of this size over all hosts.
graph::Reach reach_of_batch(const graph::Graph& graph, const graph::ListSource& lists,
                            double batch_size);

/// For the host of `graph.placement`, by inclusion or by degree, unless a `ranking` is given.
Replicas choose_replicas(const graph::Graph& graph, const graph::ListSource& lists,
                         const Workload& workload, const ReplicaOptions& options,
                         std::optional<Ranking> ranking = {});

/// Collective. Chooses the replicas, gives the graph their lists, and returns the nodes whose
/// features the host is to copy.
NodeVectors replicate(graph::GraphFile& file, graph::Graph& graph, const Workload& workload,
                      const ReplicaOptions& options);

}  // namespace rondo::gnn
