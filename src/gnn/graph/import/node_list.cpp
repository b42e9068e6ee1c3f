// Reads a list of nodes: a file with one id on each line, or any table that has a column of ids.
#include <cmath>
#include <filesystem>

#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/graph/import/column_words.hpp"
#include "gnn/graph/import/tables.hpp"

namespace rondo::gnn {
namespace {

/// Returns the node with this id. Without `ids`, a node's id is its number.
std::optional<NodeId> find_listed(std::string_view id, const NodeType& type, const NameIndex* ids) {
  if (ids != nullptr) return ids->find_id(id);
  const double number = io::is_number(id) ? io::parse_number(id).value : -1;
  if (number < 0 || number >= static_cast<double>(type.nodes) || number != std::floor(number))
    return std::nullopt;
  return static_cast<NodeId>(number);
}

std::size_t listed_column(const Table& table, const NodeType& type) {
  if (table.width() <= 1) return 0;
  if (const auto column = find_id_column(table, type.name)) return *column;
  if (const auto column = table.find({to_lower(type.name)})) return *column;
  if (!table.has_names() || table.is_unnamed(0))
    throw table.error("expected one id a line, or a header with a column called id");
  log::info("{}: the id is {}", table.name(), table.describe(0));
  return 0;
}

}  // namespace

void for_each_listed_node(const io::Path& path, const NodeType& type, const NameIndex* ids,
                          const std::function<void(NodeId, const Place&)>& visit) {
  bool is_split_right = false;
  const auto is_header = [&](io::Cells cells) {
    const bool is_node = find_listed(cells[0], type, ids).has_value();
    is_split_right =
        cells.size() > 1 || is_node || cells[0].find_first_of(",;|\x01") == std::string_view::npos;
    if (is_node || io::is_number(cells[0])) return false;
    // In one column, any other text may be a mistyped id, which must not pass for a header.
    return cells.size() > 1 || is_id_heading(cells[0], type.name) || has_any(cells, {"node"});
  };
  // An id may hold commas and spaces, so a line is split at those only if the first is no id.
  const std::vector paths{path};
  std::optional<Table> opened;
  opened.emplace(paths, io::FormHints{.separator = '\t', .is_header = is_header},
                 /*keeps_empty_rows=*/true);
  if (!is_split_right && !std::filesystem::is_other(path))
    opened.emplace(paths, io::FormHints{.is_header = is_header});

  Table& table = *opened;
  const std::size_t column = listed_column(table, type);
  const Place place = [&] { return table.place(); };
  while (table.next()) {
    const std::string_view id = table.row().text(column);
    if (id.empty()) throw table.error("the id is empty");
    const std::optional<NodeId> node = find_listed(id, type, ids);
    if (!node) throw table.error("the graph has no {} {}", type.name, quote(id));
    visit(*node, place);
  }
}

std::vector<NodeId> read_node_list(const io::Path& path, const NodeType& type,
                                   const NameIndex* ids) {
  std::vector<NodeId> nodes;
  for_each_listed_node(path, type, ids, [&](NodeId node, const Place&) { nodes.push_back(node); });
  if (nodes.empty()) throw bad_input("{}: the file lists no node", path.string());
  return nodes;
}

}  // namespace rondo::gnn
