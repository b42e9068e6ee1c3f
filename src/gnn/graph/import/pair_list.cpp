// Reads a table of pairs of nodes, whose links a model is to score. Its ends are found as those of
// an edge table are.
#include <map>

#include "core/text.hpp"
#include "gnn/graph/import/edge_table.hpp"

namespace rondo::gnn {
namespace {

NameIndex numbers_as_ids(std::size_t nodes) {
  NameIndex ids;
  for (std::size_t node = 0; node < nodes; ++node) ids.add(std::to_string(node));
  return ids;
}

/// Returns the column that names each pair's relation. Throws if several relations need one.
std::optional<std::size_t> find_relation_column(const Table& table, std::size_t relations) {
  if (const std::optional<std::size_t> named = table.find({"relation"})) return named;
  if (relations == 1) return std::nullopt;
  // Without a header, the rows are triples of head, relation and tail.
  if (!table.has_names() && table.width() == 3) return 1;
  throw bad_input(
      "{}: the model predicts {}; add a column called relation, or choose one with --relation",
      table.name(), count_of(relations, "relation"));
}

}  // namespace

void read_pairs(const io::Path& path, const Schema& schema,
                const std::vector<std::size_t>& relations,
                const std::function<std::optional<NameIndex>(std::size_t type)>& ids,
                const std::function<void(std::size_t, NodeId, NodeId)>& visit) {
  std::map<std::size_t, NodeDraft> types;
  std::map<std::string, std::optional<std::size_t>, std::less<>>
      by_name;  // A shared name has none.
  for (const std::size_t r : relations) {
    const Relation& relation = schema.relations[r];
    by_name[schema.full_name(relation)] = r;
    if (const auto [entry, is_new] = by_name.emplace(relation.name, r); !is_new)
      entry->second.reset();
    for (const std::size_t type : {relation.source, relation.target}) {
      if (types.contains(type)) continue;
      NodeDraft& nodes =
          types.emplace(type, NodeDraft{schema.types[type], FeatureDraft({}), ids(type)})
              .first->second;
      if (!nodes.ids) nodes.ids = numbers_as_ids(nodes.type.nodes);
    }
  }
  const Relation& first = schema.relations[relations.front()];
  const NodeOrigin origin("the graph");
  EdgeLayout layout{
      {EdgeEnd{&types.at(first.source), &origin}, EdgeEnd{&types.at(first.target), &origin}}};
  Table table({path}, edge_table_hints(
                          layout, [](io::Cells cells) { return has_any(cells, {"relation"}); }));

  const std::optional<std::size_t> kind = find_relation_column(table, relations.size());
  if (kind) layout.value_columns = {*kind};
  try {
    find_ends(table, {}, layout);
  } catch (const Error& error) {
    throw bad_input(
        "{}", replace_all(error.what(), "choose the ends with --source-column and --target-column",
                          "call the columns of the ends source and target"));
  }
  // Otherwise a first pair of unknown ids would pass for a header, and shift all scores by a row.
  if (table.has_names() && layout.ends[0].is_guessed)
    throw table.error(
        "the graph lacks these ids; if this row is a header, call its columns source and target");
  while (table.next()) {
    std::size_t r = relations.front();
    if (kind) {
      const auto found = by_name.find(table.row().text(*kind));
      if (found == by_name.end() || !found->second) {
        throw table.error("{} is not the name of exactly one relation that is to be scored",
                          quote(table.row().text(*kind)));
      }
      r = *found->second;
    }
    const auto node_at = [&](std::size_t side, std::size_t type) {
      const std::string_view id = table.row().text(layout.ends[side].column);
      if (const std::optional<NodeId> node = types.at(type).ids.value().find_id(id)) return *node;
      throw table.error("the graph has no {} {}", schema.types[type].name, quote(id));
    };
    const NodeId source = node_at(0, schema.relations[r].source);
    visit(r, source, node_at(1, schema.relations[r].target));
  }
}

}  // namespace rondo::gnn
