// Chooses what a host copies from the other hosts of a partition, to save traffic: a halo of the
// nodes around its training nodes, as in GraNNDis, and a cache of the other features that it is
// most likely to need. The host's ranks share the copies, which never change the result.
#pragma once

#include "gnn/storage/cache_policy.hpp"

namespace rondo::gnn {

struct ReplicaOptions {
  double replication = 0.15;  ///< The cache's size, as a share of the host's own features.
  std::string policy = "vip";
  /// Everything within this many hops of the host's training nodes is copied.
  std::size_t halo_hops = 0;
  bool replicates_topology = false;  ///< Whether every host copies all neighbour lists.
};

/// The other hosts' nodes whose features, and whose neighbour lists, a host copies. Each has an
/// ascending list for every type.
struct Replicas {
  explicit Replicas(const Schema& schema) : features(schema.types.size()), lists(features) {}

  NodeVectors features;
  NodeVectors lists;
};

/// Calls `visit` with all the in-neighbours of each target, in any order. It is collective if the
/// graph has `owners`, and fetches the lists that this host lacks a chunk at a time.
void visit_lists(const Graph& graph, std::size_t relation, std::span<const NodeId> targets,
                 const ListVisitor& visit);

/// Chooses the replicas for the host of `graph.placement`. The cache is filled by `ranking` if that
/// is given, and otherwise by the policy's estimate.
Replicas choose_replicas(const Graph& graph, const ListSource& lists, const Workload& workload,
                         const ReplicaOptions& options, std::optional<Ranking> ranking = {});

/// Collective. Chooses the replicas, gives the graph their lists, and returns the nodes whose
/// features the host is to copy.
NodeVectors replicate(GraphFile& file, Graph& graph, const Workload& workload,
                      const ReplicaOptions& options);

}  // namespace rondo::gnn
