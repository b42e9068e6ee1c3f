#include <cmath>

#include "core/text.hpp"
#include "gnn/graph/import/tables.hpp"

namespace rondo::gnn {

void for_each_listed_node(const io::Path& path, const NodeType& type, const NameIndex* ids,
                          const std::function<void(NodeId, const Place&)>& visit) {
  const auto find = [&](std::string_view id) -> std::optional<NodeId> {
    if (ids != nullptr) return ids->find_id(id);
    const double number = is_number(id, ',') ? io::parse_number(id, ',').value : -1;
    if (number < 0 || number >= static_cast<double>(type.nodes) || number != std::floor(number)) {
      return std::nullopt;
    }
    return static_cast<NodeId>(number);
  };
  io::TextTable table(path, '\t', io::TextTable::EmptyCells::are_a_row);
  if (table.width() > 1) throw table.error("expected one id a line");
  // Any other first line may be a mistyped id, which must not pass for a header.
  if (const std::vector<std::string> first = table.peek(); !first.empty() && !find(first[0])) {
    const std::string word = to_lower(first[0]);
    if (word == "id" || word == "node" || word == "node_id") table.skip_header();
  }
  const Place place = [&] { return table.place(); };
  while (table.next()) {
    if (table.cells()[0].empty()) throw table.error("the id is empty");
    const std::optional<NodeId> node = find(table.cells()[0]);
    if (!node) throw table.error("the graph has no {} {}", type.name, quote(table.cells()[0]));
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
