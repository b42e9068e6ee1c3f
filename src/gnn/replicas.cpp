#include "rondo/gnn/replicas.hpp"

#include <numeric>

#include "rondo/core/log.hpp"
#include "rondo/core/text.hpp"
#include "rondo/graph/owners.hpp"

namespace rondo::gnn {
namespace {

using graph::NodeId;

constexpr std::size_t kPresampledSteps = 32;

graph::NodeLists lists_of(const NodeVectors& nodes) { return {nodes.begin(), nodes.end()}; }

NodeVectors others_among(const graph::Graph& graph,
                         const std::function<std::vector<NodeId>(std::size_t)>& nodes) {
  NodeVectors others;
  for (std::size_t type = 0; type < graph.schema.types.size(); ++type) {
    std::erase_if(others.emplace_back(nodes(type)),
                  [&](NodeId node) { return graph.placement.is_own(type, node); });
  }
  return others;
}

NodeVectors own_training_nodes(const graph::Graph& graph) {
  NodeVectors nodes;
  for (std::size_t type = 0; type < graph.schema.types.size(); ++type) {
    std::erase_if(nodes.emplace_back(graph.nodes_in(graph::Split::train, type)),
                  [&](NodeId node) { return !graph.placement.is_own(type, node); });
  }
  return nodes;
}

Replicas find_halo(const graph::Graph& graph, const graph::ListSource& lists,
                   const ReplicaOptions& options) {
  Replicas halo{NodeVectors(graph.schema.types.size()), NodeVectors(graph.schema.types.size())};
  if (options.halo_hops > 0) {
    graph::Reach reach(graph, lists, lists_of(own_training_nodes(graph)), 1);
    for (std::size_t hop = 0; hop < options.halo_hops; ++hop) {
      reach.expand({std::vector(graph.edges.size(), graph::kAllNeighbours)});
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

Ranking zeros_for(const graph::Schema& schema) {
  Ranking ranking;
  for (const graph::NodeType& type : schema.types) ranking.emplace_back(type.nodes);
  return ranking;
}

Ranking rank_by_degree(const graph::Graph& graph) {
  Ranking ranking = zeros_for(graph.schema);
  for (std::size_t r = 0; r < graph.edges.size(); ++r) {
    std::vector<float>& of_type = ranking[graph.schema.relations[r].source];
    for (NodeId node = 0; node < of_type.size(); ++node)
      of_type[node] += static_cast<float>(graph.edges[r].out_degrees[node]);
  }
  return ranking;
}

Ranking rank_by_inclusion(const graph::Graph& graph, const graph::ListSource& lists,
                          const Workload& workload) {
  graph::Reach reach = reach_of_batch(
      graph, lists, workload.portion.fraction() * static_cast<double>(workload.batch_size));
  for (const graph::Hop& hop : plan_hops(graph.schema, workload.batches)) reach.expand(hop);
  Ranking ranking;
  for (std::size_t type = 0; type < graph.schema.types.size(); ++type) {
    ranking.emplace_back(reach.chances(type).begin(), reach.chances(type).end());
  }
  return ranking;
}

/// Collective. The host's first rank gets, for each node, the steps in which the host needs it.
Ranking rank_by_sampling(const comm::Cluster& cluster, const graph::Graph& graph,
                         const Workload& workload) {
  BatchSampler sampler(cluster, graph, workload, /*merges_inputs=*/true);
  Ranking ranking = cluster.host.is_root() ? zeros_for(graph.schema) : Ranking();
  Sample sample;
  for (std::size_t step = 0; step < workload.steps; ++step) {
    comm::check_for_stop(cluster.world);
    sampler.sample_own_share(step, sample);
    const NodeVectors others = others_among(graph, [&](std::size_t type) {
      return std::vector(sample.inputs()[type].begin(), sample.inputs()[type].end());
    });
    for (std::size_t type = 0; type < others.size(); ++type) {
      std::vector<NodeId> pooled =
          comm::route(cluster.host, others[type], [](NodeId) { return 0; });
      std::ranges::sort(pooled);
      pooled.erase(std::unique(pooled.begin(), pooled.end()), pooled.end());
      for (const NodeId node : pooled) ++ranking[type][node];
    }
  }
  return ranking;
}

/// Adds the best of the nodes that are not there yet, up to `replication` times the host's own
/// features.
void fill_cache(const graph::Graph& graph, const Ranking& ranking, double replication,
                NodeVectors& features) {
  struct Candidate {
    float score;
    std::uint32_t type;
    NodeId node;
  };
  std::vector<Candidate> candidates;
  double room = 0;
  for (std::uint32_t type = 0; type < features.size(); ++type) {
    const graph::NodeType& kind = graph.schema.types[type];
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

graph::Reach reach_of_batch(const graph::Graph& graph, const graph::ListSource& lists,
                            double batch_size) {
  return {graph, lists, lists_of(own_training_nodes(graph)),
          batch_size / static_cast<double>(graph.schema.size_of(graph::Split::train))};
}

Replicas choose_replicas(const graph::Graph& graph, const graph::ListSource& lists,
                         const Workload& workload, const ReplicaOptions& options,
                         std::optional<Ranking> ranking) {
  Replicas replicas = find_halo(graph, lists, options);
  for (std::size_t type = 0; type < replicas.features.size(); ++type) {
    if (graph.schema.types[type].features == 0) replicas.features[type].clear();
  }
  if (options.replication == 0) return replicas;
  if (!ranking) {
    ranking = options.policy == CachePolicy::degree ? rank_by_degree(graph)
                                                    : rank_by_inclusion(graph, lists, workload);
  }
  fill_cache(graph, *ranking, options.replication, replicas.features);
  return replicas;
}

NodeVectors replicate(graph::GraphFile& file, graph::Graph& graph, const Workload& workload,
                      const ReplicaOptions& options) {
  const comm::Cluster& cluster = file.cluster();
  std::optional<Ranking> ranking;
  if (options.replication > 0 && options.policy == CachePolicy::oracle) {
    ranking = rank_by_sampling(cluster, graph, workload);
  } else if (options.replication > 0 && options.policy == CachePolicy::presample) {
    ranking = rank_by_sampling(cluster, graph,
                               {workload.batches, workload.batch_size, kPresampledSteps,
                                workload.random.fork("presample"), workload.portion});
  }

  // The host's first rank chooses. The others hear from it when to serve other hosts' lists.
  constexpr std::size_t done = ~std::size_t{0};
  Replicas replicas{NodeVectors(graph.schema.types.size()), NodeVectors(graph.schema.types.size())};
  if (cluster.host.is_root()) {
    const auto lists = [&](std::size_t relation, std::span<const NodeId> targets,
                           const graph::ListVisitor& visit) {
      graph::visit_lists(graph, comm::broadcast(cluster.host, relation), targets, visit);
    };
    replicas = choose_replicas(graph, lists, workload, options, std::move(ranking));
    comm::broadcast(cluster.host, done);
  } else {
    for (std::size_t relation = 0; (relation = comm::broadcast(cluster.host, done)) != done;) {
      graph::visit_lists(graph, relation, {}, {});
    }
  }
  for (NodeVectors* nodes : {&replicas.features, &replicas.lists}) {
    for (std::vector<NodeId>& of_type : *nodes) comm::broadcast_all(cluster.host, of_type);
  }
  if (options.halo_hops > 1 || options.replicates_topology)
    graph::copy_lists(file, graph, lists_of(replicas.lists));
  log::info("a host copies the features of up to {} from others, and the edges of {}",
            count_of(comm::max(cluster.world, size_of(replicas.features)), "node"),
            fmt::group_digits(comm::max(cluster.world, size_of(replicas.lists))));
  return std::move(replicas.features);
}

}  // namespace rondo::gnn
