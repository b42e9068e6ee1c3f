// The list of cache policies (docs/extending.md), and what they share.
#include "gnn/storage/cache_policy.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/text.hpp"
#include "gnn/storage/cache_policies/degree.hpp"
#include "gnn/storage/cache_policies/inclusion.hpp"
#include "gnn/storage/cache_policies/sampling.hpp"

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

Ranking zeros_for(const Schema& schema) {
  Ranking ranking;
  for (const NodeType& type : schema.types) ranking.emplace_back(type.nodes);
  return ranking;
}

Reach reach_of_batch(const Graph& graph, const ListSource& lists, double batch_size) {
  NodeVectors own;
  for (std::size_t type = 0; type < graph.schema.types.size(); ++type) {
    std::erase_if(own.emplace_back(graph.nodes_in(Split::train, type)),
                  [&](NodeId node) { return !graph.placement.is_own(type, node); });
  }
  return {graph, lists, NodeLists(own.begin(), own.end()),
          batch_size / static_cast<double>(graph.schema.size_of(Split::train))};
}

}  // namespace rondo::gnn
