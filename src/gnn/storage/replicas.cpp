#include "gnn/storage/replicas.hpp"

#include <numeric>

#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/sample/owners.hpp"

namespace rondo::gnn {
namespace {

NodeVectors others_among(const Graph& graph,
                         const std::function<std::vector<NodeId>(std::size_t)>& nodes) {
  NodeVectors others;
  for (std::size_t type = 0; type < graph.schema.types.size(); ++type) {
    std::erase_if(others.emplace_back(nodes(type)),
                  [&](NodeId node) { return graph.placement.is_own(type, node); });
  }
  return others;
}

Replicas find_halo(const Graph& graph, const ListSource& lists, const ReplicaOptions& options) {
  Replicas halo{NodeVectors(graph.schema.types.size()), NodeVectors(graph.schema.types.size())};
  if (options.halo_hops > 0) {
    Reach reach =
        reach_of_batch(graph, lists, static_cast<double>(graph.schema.size_of(Split::train)));
    for (std::size_t hop = 0; hop < options.halo_hops; ++hop) {
      reach.expand({std::vector(graph.edges.size(), kAllNeighbours)});
      halo.lists = std::exchange(
          halo.features, others_among(graph, [&](std::size_t type) { return reach.nodes(type); }));
    }
  }
  if (options.replicates_topology) {
    halo.lists = others_among(graph, [&](std::size_t type) {
      std::vector<NodeId> all(graph.schema.types[type].nodes);
      std::iota(all.begin(), all.end(), 0);
      return all;
    });
  }
  return halo;
}

/// Adds the best of the nodes that are not there yet, up to `replication` times the host's own
/// features.
void fill_cache(const Graph& graph, const Ranking& ranking, double replication,
                NodeVectors& features) {
  struct Candidate {
    float score;
    std::uint32_t type;
    NodeId node;
  };
  std::vector<Candidate> candidates;
  double room = 0;
  for (std::uint32_t type = 0; type < features.size(); ++type) {
    const NodeType& kind = graph.schema.types[type];
    for (NodeId node = 0; kind.features > 0 && node < kind.nodes; ++node) {
      if (graph.placement.is_own(type, node)) {
        room += replication * static_cast<double>(kind.features);
      } else if (ranking[type][node] > 0 && !std::ranges::binary_search(features[type], node)) {
        candidates.push_back({ranking[type][node], type, node});
      }
    }
  }
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::score);
  for (const Candidate& candidate : candidates) {
    room -= static_cast<double>(graph.schema.types[candidate.type].features);
    if (room < 0) break;
    features[candidate.type].push_back(candidate.node);
  }
  for (std::vector<NodeId>& nodes : features) std::ranges::sort(nodes);
}

std::size_t size_of(const NodeVectors& nodes) {
  std::size_t size = 0;
  for (const std::vector<NodeId>& of_type : nodes) size += of_type.size();
  return size;
}

}  // namespace

Replicas choose_replicas(const Graph& graph, const ListSource& lists, const Workload& workload,
                         const ReplicaOptions& options, std::optional<Ranking> ranking) {
  Replicas replicas = find_halo(graph, lists, options);
  for (std::size_t type = 0; type < replicas.features.size(); ++type) {
    if (graph.schema.types[type].features == 0) replicas.features[type].clear();
  }
  if (options.replication == 0) return replicas;
  if (!ranking) ranking = cache_policy_named(options.policy).estimate(graph, lists, workload);
  fill_cache(graph, *ranking, options.replication, replicas.features);
  return replicas;
}

NodeVectors replicate(GraphFile& file, Graph& graph, const Workload& workload,
                      const ReplicaOptions& options) {
  const comm::Cluster& cluster = file.cluster();
  const CachePolicy& policy = cache_policy_named(options.policy);
  std::optional<Ranking> ranking;
  if (options.replication > 0 && policy.measure != nullptr)
    ranking = policy.measure(cluster, graph, workload);

  // The host's first rank chooses. The others hear from it when to serve other hosts' lists.
  constexpr std::size_t done = ~std::size_t{0};
  Replicas replicas{NodeVectors(graph.schema.types.size()), NodeVectors(graph.schema.types.size())};
  if (cluster.host.is_root()) {
    const auto lists = [&](std::size_t relation, std::span<const NodeId> targets,
                           const ListVisitor& visit) {
      visit_lists(graph, comm::broadcast(cluster.host, relation), targets, visit);
    };
    replicas = choose_replicas(graph, lists, workload, options, std::move(ranking));
    comm::broadcast(cluster.host, done);
  } else {
    for (std::size_t relation = 0; (relation = comm::broadcast(cluster.host, done)) != done;) {
      visit_lists(graph, relation, {}, {});
    }
  }
  for (NodeVectors* nodes : {&replicas.features, &replicas.lists}) {
    for (std::vector<NodeId>& of_type : *nodes) comm::broadcast_all(cluster.host, of_type);
  }
  if (options.halo_hops > 1 || options.replicates_topology)
    copy_lists(file, graph, {replicas.lists.begin(), replicas.lists.end()});
  log::info("a host copies the features of up to {} from others, and the edges of {}",
            count_of(comm::max(cluster.world, size_of(replicas.features)), "node"),
            fmt::group_digits(comm::max(cluster.world, size_of(replicas.lists))));
  return std::move(replicas.features);
}

}  // namespace rondo::gnn
