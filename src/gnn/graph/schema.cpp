#include "gnn/graph/schema.hpp"

#include <algorithm>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"

namespace rondo::gnn {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NodeType, name, nodes, features, classes, multi_label,
                                   split_sizes, ids_digest, columns_digest)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Relation, name, source, target, edges)

std::string_view name_of(Split split) {
  constexpr std::array<std::string_view, 4> names{"none", "train", "valid", "test"};
  return names.at(static_cast<std::size_t>(split));
}

Schema Schema::from_json(const io::Json& json) {
  return {json.at("types").get<std::vector<NodeType>>(),
          json.at("relations").get<std::vector<Relation>>(), json.at("undirected")};
}

io::Json Schema::to_json() const {
  return {{"types", types}, {"relations", relations}, {"undirected", undirected}};
}

Schema Schema::load(const io::ArraySource& source) {
  Schema schema = source.parse_section("graph", from_json);
  const auto is_type = [](const NodeType& type) {
    return type.nodes <= kMaxNodes && type.features <= kMaxFeatures &&
           type.classes.size() <= kMaxClasses;
  };
  const auto is_relation = [&](const Relation& relation) {
    return std::max(relation.source, relation.target) < schema.types.size();
  };
  if (schema.types.empty() || schema.types.size() > kMaxTypes ||
      schema.relations.size() > kMaxRelations || !std::ranges::all_of(schema.types, is_type) ||
      !std::ranges::all_of(schema.relations, is_relation)) {
    throw bad_input("{}: its description of the graph is impossible", source.origin());
  }
  return schema;
}

std::size_t Schema::total_edges() const {
  std::size_t total = 0;
  for (const Relation& relation : relations) total += relation.edges;
  return total;
}

std::size_t Schema::size_of(Split split) const {
  std::size_t size = 0;
  for (const NodeType& type : types) size += type.size_of(split);
  return size;
}

std::vector<std::size_t> Schema::first_nodes() const {
  std::vector<std::size_t> firsts{0};
  for (const NodeType& type : types) firsts.push_back(firsts.back() + type.nodes);
  return firsts;
}

std::string Schema::full_name(const Relation& relation) const {
  return fmt::format("{}:{}:{}", types[relation.source].name, relation.name,
                     types[relation.target].name);
}

std::size_t Schema::find_type(std::string_view name) const {
  std::vector<std::string> names;
  for (const NodeType& type : types) {
    if (type.name == name) return names.size();
    names.push_back(quote(type.name));
  }
  throw bad_input("the graph has no node type {}; it has {}", quote(name), fmt::join(names, ", "));
}

void warn_if_few_in_edges(const Schema& schema, std::size_t unreached, std::size_t total,
                          std::string_view nodes) {
  if (schema.undirected || 20 * unreached <= total) return;
  log::warning(
      "no edge leads to {:.0f}% of the {}; if each edge is listed in one direction only, import "
      "with --undirected",
      100 * double(unreached) / double(total), nodes);
}

std::optional<std::int64_t> truth_value(std::string_view name) {
  const std::string word = to_lower(name);
  if (word == "1" || word == "true") return 1;
  if (word == "0" || word == "false") return 0;
  return std::nullopt;
}

std::vector<std::string> spell_classes_as_in(const NodeType& model, const NodeType& given) {
  std::vector<std::string> names = given.classes;
  for (std::string& name : names) {
    const std::optional<std::int64_t> truth = truth_value(name);
    if (!truth || std::ranges::count(model.classes, name) > 0) continue;
    const auto same = std::ranges::find(model.classes, truth, truth_value);
    if (same != model.classes.end()) name = *same;
  }
  return names;
}

std::string node_array(std::size_t type, std::string_view name) {
  return fmt::format("nodes/{}/{}", type, name);
}

std::string edge_array(std::size_t relation, std::string_view name) {
  return fmt::format("edges/{}/{}", relation, name);
}

}  // namespace rondo::gnn
