#include "gnn/sample/inclusion.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace rondo::gnn {

InclusionProbabilities::InclusionProbabilities(const Graph& graph, ListSource lists,
                                               const NodeLists& seeds, double chance)
    : graph_(graph), lists_(std::move(lists)), probabilities_(seeds.size()) {
  for (std::size_t type = 0; type < seeds.size(); ++type) {
    probabilities_[type].resize(graph.schema.types[type].nodes);
    for (const NodeId node : seeds[type])
      probabilities_[type][node] = static_cast<float>(std::min(chance, 1.0));
  }
}

std::vector<double> InclusionProbabilities::expand(const Hop& hop) {
  // The product is computed as a sum of logarithms, since floats near 1 would lose small
  // probabilities.
  std::vector<std::vector<float>> logs = probabilities_;
  for (std::vector<float>& of_type : logs) {
    for (float& value : of_type) value = std::log1p(-value);
  }
  const Placement& placement = graph_.placement;
  const bool is_aware = hop.sampling == Sampling::expansion_aware;
  std::vector<double> edges(graph_.edges.size());
  for (std::size_t r = 0; r < edges.size(); ++r) {
    const Relation& relation = graph_.schema.relations[r];
    float* const sums = logs[relation.source].data();
    const auto is_sampled = [&](NodeId source) {
      return !is_aware || !placement.is_own(relation.source, source);
    };
    std::vector<NodeId> targets = nodes(relation.target);
    if (is_aware)
      std::erase_if(targets, [&](NodeId node) { return !placement.is_own(relation.target, node); });
    lists_(r, targets, [&](NodeId target, std::span<const NodeId> sources) {
      const double chance = probabilities_[relation.target][target];
      const std::size_t pool = std::ranges::count_if(sources, is_sampled);
      const auto drawn = static_cast<double>(std::min(hop.fanouts[r], pool));
      const auto if_sampled = float(std::log1p(-chance * drawn / std::max(double(pool), 1.0)));
      const auto if_kept = static_cast<float>(std::log1p(-chance));
      for (const NodeId source : sources) sums[source] += is_sampled(source) ? if_sampled : if_kept;
      edges[r] += chance * (drawn + static_cast<double>(sources.size() - pool));
    });
  }
  for (std::vector<float>& of_type : logs) {
    for (float& value : of_type) value = -std::expm1(value);
  }
  probabilities_ = std::move(logs);
  return edges;
}

double InclusionProbabilities::expected_nodes(std::size_t type) const {
  return std::accumulate(probabilities_[type].begin(), probabilities_[type].end(), 0.0);
}

std::vector<NodeId> InclusionProbabilities::nodes(std::size_t type) const {
  std::vector<NodeId> nodes;
  for (NodeId node = 0; node < probabilities_[type].size(); ++node) {
    if (probabilities_[type][node] > 0) nodes.push_back(node);
  }
  return nodes;
}

}  // namespace rondo::gnn
