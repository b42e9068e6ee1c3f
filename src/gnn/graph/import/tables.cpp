#include "gnn/graph/import/tables.hpp"

#include <algorithm>
#include <cmath>

#include "core/text.hpp"

namespace rondo::gnn {

Table::Table(io::File file, const io::FormHints& hints, bool keeps_empty_rows)
    : input_{file.path().string(), std::move(file)},
      source_(table::open_source(input_, {hints, /*is_read_once=*/true, keeps_empty_rows})),
      cursor_(*source_, {0, info().chunks}),
      keys_(info().width()) {
  std::ranges::transform(info().column_names, keys_.begin(), to_lower);
}

bool Table::is_unnamed(std::size_t column) const {
  return has_names() && (keys_[column].empty() || keys_[column].starts_with("unnamed: "));
}

std::optional<std::size_t> Table::find(Names keys) const {
  for (const std::string_view key : keys) {
    const auto found = std::ranges::find(keys_, key);
    if (found == keys_.end()) continue;
    if (std::ranges::count(keys_, key) > 1) throw error("two columns are called {}", quote(key));
    return found - keys_.begin();
  }
  return std::nullopt;
}

std::size_t Table::require(const std::string& wanted, std::string_view flag) const {
  if (const auto column = find({to_lower(wanted)})) return *column;
  if (wanted == "last" && width() > 0) return width() - 1;
  for (std::size_t column = 0; column < width(); ++column) {
    if (wanted == std::to_string(column + 1)) return column;
  }
  throw error("none of the {} is {} ({})", count_of(width(), "column"), quote(wanted), flag);
}

std::string Table::describe(std::size_t column) const {
  return fmt::format("column {}{}", column + 1,
                     has_names() ? fmt::format(" ({})", quote(info().column_names[column])) : "");
}

bool Table::next() {
  if (!cursor_.next()) return false;
  if (!cursor_.decode()) throw error("{}", cursor_.note().problem);
  return true;
}

io::FormHints given_header(bool has_header, std::optional<char> separator) {
  return {.separator = separator, .is_header = [=](io::Cells) { return has_header; }};
}

bool has_any(io::Cells cells, Table::Names keys) {
  return std::ranges::find_first_of(cells, keys, {}, to_lower) != cells.end();
}

void for_each_listed_node(const io::Path& path, const NodeType& type, const NameIndex* ids,
                          const std::function<void(NodeId, const Place&)>& visit) {
  const auto find = [&](std::string_view id) -> std::optional<NodeId> {
    if (ids != nullptr) return ids->find_id(id);
    const double number = io::is_number(id) ? io::parse_number(id).value : -1;
    if (number < 0 || number >= static_cast<double>(type.nodes) || number != std::floor(number)) {
      return std::nullopt;
    }
    return static_cast<NodeId>(number);
  };
  // Any other first line may be a mistyped id, which must not pass for a header.
  const auto is_header = [&](io::Cells cells) {
    return !find(cells[0]) && has_any(cells, {"id", "node", "node_id"});
  };
  Table table(io::File::open(path), {.separator = '\t', .is_header = is_header},
              /*keeps_empty_rows=*/true);
  if (table.width() > 1) throw table.error("expected one id a line");
  const Place place = [&] { return table.place(); };
  while (table.next()) {
    const std::string_view id = table.row().text(0);
    if (id.empty()) throw table.error("the id is empty");
    const std::optional<NodeId> node = find(id);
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
