#include "gnn/sample/reach.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace rondo::gnn {

Reach::Reach(const Graph& graph, ListSource lists, const NodeLists& seeds, double chance)
    : graph_(graph), lists_(std::move(lists)), chances_(seeds.size()) {
  for (std::size_t type = 0; type < seeds.size(); ++type) {
    chances_[type].resize(graph.schema.types[type].nodes);
    for (const NodeId node : seeds[type])
      chances_[type][node] = static_cast<float>(std::min(chance, 1.0));
  }
}

std::vector<double> Reach::expand(const Hop& hop) {
  // The product is computed as a sum of logarithms, since floats near 1 would lose small
  // probabilities.
  std::vector<std::vector<float>> logs = chances_;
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
      const double chance = chances_[relation.target][target];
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
  chances_ = std::move(logs);
  return edges;
}

double Reach::expected_nodes(std::size_t type) const {
  return std::accumulate(chances_[type].begin(), chances_[type].end(), 0.0);
}

std::vector<NodeId> Reach::nodes(std::size_t type) const {
  std::vector<NodeId> nodes;
  for (NodeId node = 0; node < chances_[type].size(); ++node) {
    if (chances_[type][node] > 0) nodes.push_back(node);
  }
  return nodes;
}

}  // namespace rondo::gnn
