#include "gnn/sample/workload.hpp"

#include <fmt/ranges.h>

#include "core/error.hpp"
#include "core/text.hpp"

namespace rondo::gnn {
namespace {

/// Returns a hop for each of the model's layers.
std::vector<Hop> plan_layers(const Schema& schema, const BatchOptions& options) {
  std::vector<Hop> hops;
  for (const std::size_t fanout : options.fanouts) {
    Hop& hop = hops.emplace_back(Hop{{}, options.sampling});
    const bool is_first_layer = hops.size() == options.fanouts.size();
    for (const Relation& relation : schema.relations) {
      const bool has_edge_features =
          relation.leads_from_rows() && schema.types[relation.source].features > 0;
      hop.fanouts.push_back(
          relation.role == Role::edges || (is_first_layer && has_edge_features) ? fanout : 0);
    }
  }
  for (const RelationFanouts& wanted : options.relation_fanouts) {
    if (wanted.fanouts.size() != hops.size()) {
      throw bad_input("--relation-fanouts: {} needs one for each of the {}", quote(wanted.relation),
                      count_of(hops.size(), "layer"));
    }
    for (const std::size_t r : schema.find_relations(wanted.relation, "--relation-fanouts")) {
      for (std::size_t hop = 0; hop < hops.size(); ++hop)
        hops[hop].fanouts[r] = wanted.fanouts[hop];
    }
  }
  return hops;
}

}  // namespace

std::vector<Hop> plan_hops(const Schema& schema, const BatchOptions& options) {
  std::vector<Hop> hops = plan_layers(schema, options);
  if (!schema.predicts_edges()) return hops;
  Hop to_ends;
  for (const Relation& relation : schema.relations)
    to_ends.fanouts.push_back(relation.leads_to_rows() ? 1 : 0);
  hops.insert(hops.begin(), to_ends);
  return hops;
}

std::string describe_fanouts(const Schema& schema, const BatchOptions& options) {
  const std::vector<Hop> hops = plan_layers(schema, options);
  std::vector<std::string> lists;
  for (std::size_t r = 0; r < schema.edge_relations(); ++r) {
    std::vector<std::string> words;
    words.reserve(hops.size());
    for (const Hop& hop : hops)
      words.push_back(hop.fanouts[r] == kAllNeighbours ? "all" : std::to_string(hop.fanouts[r]));
    if (options.relation_fanouts.empty()) return fmt::to_string(fmt::join(words, ","));
    lists.push_back(fmt::format("{}={}", schema.relations[r].name, fmt::join(words, ",")));
  }
  return fmt::to_string(fmt::join(lists, " "));
}

}  // namespace rondo::gnn
