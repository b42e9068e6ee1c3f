// What a host of a partition keeps beside its own nodes, for all its ranks: a halo around its
// training nodes, as in GraNNDis, and a cache of the other features that it is most likely to need.
// None of it changes the result.
#pragma once

#include "gnn/storage/cache_policy.hpp"

namespace rondo::gnn {

struct ReplicaOptions {
  double replication = 0.15;  ///< The cache's size, as a share of the host's own features.
  std::string policy = "vip";
  /// All that is within so many hops of the host's training nodes is preloaded.
  std::size_t halo_hops = 0;
  bool replicates_topology = false;
};

/// Other hosts' nodes, ascending, by type.
struct Replicas {
  NodeVectors features;
  NodeVectors lists;
};

/// For the host of `graph.placement`, by the policy's estimate unless a `ranking` is given.
Replicas choose_replicas(const Graph& graph, const ListSource& lists, const Workload& workload,
                         const ReplicaOptions& options, std::optional<Ranking> ranking = {});

/// Collective. Chooses the replicas, gives the graph their lists, and returns the nodes whose
/// features the host is to copy.
NodeVectors replicate(GraphFile& file, Graph& graph, const Workload& workload,
                      const ReplicaOptions& options);

}  // namespace rondo::gnn
