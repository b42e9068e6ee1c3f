// The list of cache policies (docs/extending.md), and what they share.
#include "rondo/gnn/cache_policy.hpp"

#include <algorithm>
#include <array>

#include "rondo/core/error.hpp"
#include "rondo/core/text.hpp"

#include "cache_policies/degree.hpp"
#include "cache_policies/inclusion.hpp"
#include "cache_policies/sampling.hpp"

namespace rondo::gnn {

std::span<const CachePolicy> cache_policies() {
  static constexpr std::array kPolicies{kByInclusion, kByDegree, kByPresampling, kByOracle};
  return kPolicies;
}

const CachePolicy& cache_policy_named(std::string_view name) {
  const auto found = std::ranges::find(cache_policies(), name, &CachePolicy::name);
  if (found == cache_policies().end()) throw bad_input("there is no cache policy {}", quote(name));
  return *found;
}

Ranking zeros_for(const graph::Schema& schema) {
  Ranking ranking;
  for (const graph::NodeType& type : schema.types) ranking.emplace_back(type.nodes);
  return ranking;
}

graph::Reach reach_of_batch(const graph::Graph& graph, const graph::ListSource& lists,
                            double batch_size) {
  graph::NodeVectors own;
  for (std::size_t type = 0; type < graph.schema.types.size(); ++type) {
    std::erase_if(own.emplace_back(graph.nodes_in(graph::Split::train, type)),
                  [&](graph::NodeId node) { return !graph.placement.is_own(type, node); });
  }
  return {graph, lists, graph::NodeLists(own.begin(), own.end()),
          batch_size / static_cast<double>(graph.schema.size_of(graph::Split::train))};
}

}  // namespace rondo::gnn
