#include "gnn/graph/schema.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"

namespace rondo::gnn {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Quantity, mean, deviation)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TimeScale, origin, unit)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LinkShares, seed, valid, test)
// NOLINTNEXTLINE(modernize-avoid-c-arrays): The macro declares one.
NLOHMANN_JSON_SERIALIZE_ENUM(Role, {{Role::edges, "edges"},
                                    {Role::source_to_row, "source_to_row"},
                                    {Role::target_to_row, "target_to_row"},
                                    {Role::row_to_source, "row_to_source"},
                                    {Role::row_to_target, "row_to_target"}})

namespace {

/// Calls `required(key, member)` and `optional(key, member)` for what is stored of a type. An
/// optional member is stored only if it differs from that of a default-constructed type.
void for_each_field(std::type_identity<NodeType>, const auto& required, const auto& optional) {
  required("name", &NodeType::name);
  required("nodes", &NodeType::nodes);
  required("features", &NodeType::features);
  required("classes", &NodeType::classes);
  required("multi_label", &NodeType::multi_label);
  required("split_sizes", &NodeType::split_sizes);
  required("ids_digest", &NodeType::ids_digest);
  required("columns_digest", &NodeType::columns_digest);
  optional("times", &NodeType::has_times);
  optional("edge_rows", &NodeType::holds_edges);
}

void for_each_field(std::type_identity<Relation>, const auto& required, const auto& optional) {
  required("name", &Relation::name);
  required("source", &Relation::source);
  required("target", &Relation::target);
  required("edges", &Relation::edges);
  optional("role", &Relation::role);
  optional("weights", &Relation::has_weights);
  optional("weight_column", &Relation::has_weight_column);
  optional("times", &Relation::has_times);
  optional("held_out", &Relation::held_out);
}

template <class T>
io::Json write_fields(const T& value) {
  io::Json json;
  const auto write = [&](const char* key, auto member) { json[key] = value.*member; };
  for_each_field(std::type_identity<T>(), write, [&](const char* key, auto member) {
    if (value.*member != T().*member) write(key, member);
  });
  return json;
}

template <class T>
T read_fields(const io::Json& json) {
  T value;
  const auto read = [&](const char* key, auto member) { json.at(key).get_to(value.*member); };
  for_each_field(std::type_identity<T>(), read, [&](const char* key, auto member) {
    if (json.contains(key)) read(key, member);
  });
  return value;
}

/// Returns whether the edge rows come last, and each of their types has its four relations.
bool are_rows_consistent(const Schema& schema) {
  const std::size_t nodes = schema.node_types();
  const std::size_t edges = schema.edge_relations();
  if (nodes == 0 || schema.relations.size() - edges != 4 * (schema.types.size() - nodes))
    return false;
  for (std::size_t r = 0; r < schema.relations.size(); ++r) {
    const Relation& relation = schema.relations[r];
    const auto [node, row] = std::minmax(relation.source, relation.target);
    if (r < edges) {
      if (relation.role != Role::edges || row >= nodes) return false;
    } else if (relation.role != Role(1 + (r - edges) % 4) || node >= nodes ||
               row != nodes + (r - edges) / 4 || !schema.types[row].holds_edges ||
               relation.leads_to_rows() != (relation.target == row)) {
      return false;
    }
  }
  return true;
}

}  // namespace

TimeScale TimeScale::covering(double earliest, double latest) {
  return {earliest, std::floor((latest - earliest) / (kEndOfTime - 2)) + 1};
}

Time TimeScale::stored(double seconds) const {
  constexpr double last = kEndOfTime - 1;
  const double units = (seconds - origin) / unit;
  return static_cast<Time>(units < last ? std::max(units, 0.0) : last);
}

std::string_view name_of(Split split) {
  constexpr std::array<std::string_view, 4> names{"none", "train", "valid", "test"};
  return names.at(static_cast<std::size_t>(split));
}

Schema Schema::from_json(const io::Json& json) {
  Schema schema{{},
                {},
                json.at("undirected"),
                json.value("time_scale", TimeScale()),
                json.value("link_shares", LinkShares())};
  for (const io::Json& stored : json.at("types")) {
    NodeType& type = schema.types.emplace_back(read_fields<NodeType>(stored));
    if (stored.contains("quantity")) type.quantity = stored.at("quantity").get<Quantity>();
  }
  for (const io::Json& stored : json.at("relations"))
    schema.relations.push_back(read_fields<Relation>(stored));
  return schema;
}

io::Json Schema::to_json() const {
  io::Json json{{"types", io::Json::array()},
                {"relations", io::Json::array()},
                {"undirected", undirected},
                {"time_scale", time_scale},
                {"link_shares", link_shares}};
  for (const NodeType& type : types) {
    io::Json& stored = json["types"].emplace_back(write_fields(type));
    if (type.quantity) stored["quantity"] = *type.quantity;
  }
  for (const Relation& relation : relations) json["relations"].push_back(write_fields(relation));
  return json;
}

Schema Schema::load(const io::ArraySource& source) {
  Schema schema = source.parse_section("graph", from_json);
  const auto is_type = [](const NodeType& type) {
    return type.nodes <= kMaxNodes && type.features <= kMaxFeatures &&
           type.classes.size() <= kMaxClasses &&
           (!type.quantity ||
            (type.classes.empty() && !type.multi_label && type.quantity->deviation > 0));
  };
  const auto is_relation = [&](const Relation& relation) {
    return std::max(relation.source, relation.target) < schema.types.size();
  };
  const LinkShares& shares = schema.link_shares;
  if (schema.types.empty() || schema.types.size() > kMaxTypes ||
      schema.relations.size() > kMaxRelations || !std::ranges::all_of(schema.types, is_type) ||
      !std::ranges::all_of(schema.relations, is_relation) || !are_rows_consistent(schema) ||
      schema.time_scale.unit < 1 || std::min(shares.valid, shares.test) < 0 ||
      shares.valid + shares.test > 1) {
    throw bad_input("{}: its description of the graph is impossible", source.origin());
  }
  return schema;
}

std::size_t Schema::node_types() const {
  return std::ranges::count(types, false, &NodeType::holds_edges);
}

std::size_t Schema::edge_relations() const {
  return std::ranges::count(relations, Role::edges, &Relation::role);
}

bool Schema::predicts_edges() const {
  return std::ranges::any_of(
      types, [](const NodeType& type) { return type.holds_edges && type.is_predicted(); });
}

std::optional<std::size_t> Schema::reversed_by(std::size_t relation) const {
  const Relation& reverse = relations[relation];
  if (!reverse.name.starts_with("rev_")) return std::nullopt;
  for (std::size_t r = 0; r < relations.size(); ++r) {
    if (relations[r].source == reverse.target && relations[r].target == reverse.source &&
        relations[r].name == std::string_view(reverse.name).substr(4))
      return r;
  }
  return std::nullopt;
}

std::array<std::size_t, 2> Schema::ends_of(std::size_t row_type) const {
  const std::size_t first = edge_relations() + 4 * (row_type - node_types());
  return {relations[first].source, relations[first + 1].source};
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

std::vector<std::size_t> Schema::find_relations(std::string_view name,
                                                std::string_view flag) const {
  constexpr std::size_t most_listed = 12;
  std::vector<std::size_t> found;
  std::vector<std::string> others;
  for (std::size_t r = 0, count = edge_relations(); r < count; ++r) {
    if (name == relations[r].name || name == full_name(relations[r])) found.push_back(r);
    if (r <= most_listed) others.push_back(r < most_listed ? full_name(relations[r]) : "and more");
  }
  if (!found.empty()) return found;
  throw bad_input("{}: the graph has no relation {}; it has {}", flag, quote(name),
                  fmt::join(others, ", "));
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
