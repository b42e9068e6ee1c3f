#include "gnn/storage/cache_policy.hpp"

#include <algorithm>
#include <array>
#include <iterator>

#include "comm/collectives.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace rondo::gnn {
namespace {

Ranking zeros_for(const Schema& schema) {
  Ranking ranking;
  for (const NodeType& type : schema.types) ranking.emplace_back(type.nodes);
  return ranking;
}

/// Collective. Scores a node by the number of the run's steps in which this host needs it. No fixed
/// cache can do better.
Ranking rank_by_sampling(const comm::Cluster& cluster, const Graph& graph,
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

/// Collective. Counts in the same way, but over 32 extra batches that the run does not train on.
Ranking rank_by_presampling(const comm::Cluster& cluster, const Graph& graph,
                            const Workload& workload) {
  Workload trial = workload;
  trial.steps = 32;
  trial.random = workload.random.fork("presample");
  return rank_by_sampling(cluster, graph, trial);
}

const Registration<CachePolicy> kVip{{"vip", rank_by_inclusion}};
const Registration<CachePolicy> kDegree{
    {"degree",
     [](const Graph& graph, const ListSource&, const Workload&) { return rank_by_degree(graph); }}};
const Registration<CachePolicy> kPresample{{"presample", rank_by_inclusion, rank_by_presampling}};
const Registration<CachePolicy> kOracle{{"oracle", rank_by_inclusion, rank_by_sampling}};

}  // namespace

Ranking rank_by_degree(const Graph& graph) {
  Ranking ranking = zeros_for(graph.schema);
  for (std::size_t r = 0; r < graph.edges.size(); ++r) {
    std::vector<float>& of_type = ranking[graph.schema.relations[r].source];
    for (NodeId node = 0; node < of_type.size(); ++node)
      of_type[node] += static_cast<float>(graph.edges[r].out_degrees[node]);
  }
  return ranking;
}

Ranking rank_by_inclusion(const Graph& graph, const ListSource& lists, const Workload& workload) {
  const double batch_size = workload.portion.fraction() * double(workload.batch_size);
  InclusionProbabilities inclusion = batch_probabilities(graph, lists, batch_size);
  for (const Hop& hop : plan_hops(graph.schema, workload.batches)) inclusion.expand(hop);
  return graph.schema.per_type([&](std::size_t type) {
    return std::vector(inclusion.probabilities(type).begin(), inclusion.probabilities(type).end());
  });
}

std::span<const CachePolicy> cache_policies() { return Registration<CachePolicy>::all(); }

InclusionProbabilities batch_probabilities(const Graph& graph, const ListSource& lists,
                                           double batch_size) {
  const Schema& schema = graph.schema;
  const std::size_t training = schema.size_of(Split::train);
  NodeVectors own;
  for (std::size_t type = 0; type < schema.types.size(); ++type) {
    std::erase_if(own.emplace_back(graph.nodes_in(training > 0 ? Split::train : Split::none, type)),
                  [&](NodeId node) { return !graph.placement.is_own(type, node); });
  }
  return {
      graph, lists, NodeLists(own.begin(), own.end()),
      training > 0 ? batch_size / double(training) : 3 * batch_size / double(schema.total_nodes())};
}

}  // namespace rondo::gnn
