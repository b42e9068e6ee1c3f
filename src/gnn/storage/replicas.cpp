#include "gnn/storage/replicas.hpp"

#include <numeric>

#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/graph/disk_lists.hpp"
#include "gnn/sample/remote_sampler.hpp"

namespace rondo::gnn {
namespace {

/// Returns, for each type, those of `nodes(type)` that other hosts own.
NodeVectors others_among(const Graph& graph,
                         const std::function<std::vector<NodeId>(std::size_t)>& nodes) {
  NodeVectors others = graph.schema.per_type(nodes);
  for (std::size_t type = 0; type < others.size(); ++type)
    std::erase_if(others[type], [&](NodeId node) { return graph.placement.is_own(type, node); });
  return others;
}

/// Returns the features within `halo_hops` of the host's training nodes, and the lists within one
/// hop less, or all lists if the topology is replicated.
Replicas find_halo(const Graph& graph, const ListSource& lists, const ReplicaOptions& options) {
  Replicas halo(graph.schema);
  if (options.halo_hops > 0) {
    InclusionProbabilities reach =
        batch_probabilities(graph, lists, double(graph.schema.size_of(Split::train)));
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

/// Adds to `features` the best-ranked nodes that it lacks, up to `replication` times the size of
/// the host's own features.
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

/// Does what `visit_lists` does, with any weights.
void visit_weighted_lists(const Graph& graph, std::size_t relation, std::span<const NodeId> targets,
                          const EdgeVisitor& visit) {
  constexpr std::size_t chunk_edges = 1U << 20U;
  const InEdges& edges = graph.edges[relation];
  const Hop hop{std::vector(graph.edges.size(), kAllNeighbours)};
  std::vector<NodeId> lacking;
  Draw draw;
  Buffer<NodeId> sources;
  if (graph.disk_lists) {
    graph.disk_lists->visit(
        graph, relation, targets,
        [&](std::size_t i, const NeighbourList& list) { visit(targets[i], list); });
  }
  for (std::size_t next = 0;;) {
    lacking.clear();
    for (std::size_t count = 0; next < targets.size() && count < chunk_edges; ++next) {
      if (edges.has(targets[next])) {
        visit(targets[next], edges.list_of(targets[next]));
      } else if (edges.is_elsewhere(targets[next])) {
        count += 1 + edges.degree(lacking.emplace_back(targets[next]));
      }
    }
    if (!graph.owners || comm::max(graph.owners->comm(), lacking.size()) == 0) return;
    comm::check_for_stop(graph.owners->comm());
    sources.reset(draw.plan(graph, relation, lacking, hop));
    draw.set_output(sources.span());
    graph.owners->run(graph, {&draw, 1}, hop, Random(0));
    for (std::size_t i = 0; i < lacking.size(); ++i)
      visit(lacking[i], {draw.chosen(i), draw.has_weights() ? draw.weights(i).data() : nullptr});
  }
}

/// Collective. Copies the lists of `targets` from other hosts into this host's memory; call it
/// once. All ranks of a host pass the same nodes. If no host then lacks any list, it drops
/// `graph.owners`, and sampling needs no more messages.
void copy_lists(GraphFile& file, Graph& graph, const NodeLists& targets) {
  const comm::Cluster& cluster = file.cluster();
  bool lacks_any = false;
  for (std::size_t r = 0; r < graph.edges.size(); ++r) {
    InEdges& edges = graph.edges[r];
    std::vector<NodeId> lacking;
    std::size_t total = 0;
    for (const NodeId node : targets[graph.schema.relations[r].target]) {
      if (!edges.has(node)) total += edges.degree(lacking.emplace_back(node));
    }
    if (edges.layout.has_times)
      throw bad_input(
          "--replicate-topology and a --halo above 1 do not work where samples respect time");
    const std::size_t own = edges.words.size() / edges.layout.width();
    const std::span<NodeId> copies = file.allocate<NodeId>(total * edges.layout.width());
    // The host's first rank fetches the lists in order. The others only serve other hosts.
    NodeId* next = copies.data();
    visit_weighted_lists(
        graph, r, std::span(lacking).first(cluster.host.is_root() ? lacking.size() : 0),
        [&](NodeId, const NeighbourList& list) { next = edges.layout.pack(list, next); });
    edges.copies = copies;
    comm::on_each_host(cluster, [&] {
      for (std::size_t first = own; const NodeId node : lacking) {
        edges.firsts[node] = std::exchange(first, first + edges.degree(node));
      }
    });
    lacks_any |= own + total < edges.offsets.total();
  }
  if (comm::max(cluster.world, lacks_any ? 1 : 0) == 0) graph.owners.reset();
}

std::size_t size_of(const NodeVectors& nodes) {
  std::size_t size = 0;
  for (const std::vector<NodeId>& of_type : nodes) size += of_type.size();
  return size;
}

}  // namespace

void visit_lists(const Graph& graph, std::size_t relation, std::span<const NodeId> targets,
                 const ListVisitor& visit) {
  visit_weighted_lists(graph, relation, targets,
                       [&](NodeId node, const NeighbourList& list) { visit(node, list.sources); });
}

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

  // The host's first rank chooses. Each time it fetches lists, which is collective, it broadcasts
  // the relation so that the host's other ranks take part.
  constexpr std::size_t done = ~std::size_t{0};
  Replicas replicas(graph.schema);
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
