// Finds an edge table's header, and the columns of its source and target. The user's flags come
// first, then columns that are named after the node types, then names such as `source` and
// `target`, and last the first two columns. That last guess is a question wherever the names speak
// against it.
#include <algorithm>

#include "core/text.hpp"
#include "gnn/graph/import/column_words.hpp"
#include "gnn/graph/import/edge_table.hpp"

namespace rondo::gnn {
namespace {

using MaybeColumn = std::optional<std::size_t>;
using MaybeEnds = std::array<MaybeColumn, 2>;

ColumnWords words_of(const Table& table, std::size_t column) {
  return ColumnWords(table.has_names() ? table.info().column_names[column] : "");
}

template <class Test>
MaybeColumn first_column(const Table& table, const Test& test) {
  for (std::size_t column = 0; column < table.width(); ++column) {
    if (test(words_of(table, column))) return column;
  }
  return std::nullopt;
}

/// Returns the name of the id column in the end's node table, or empty text.
std::string_view id_name_of(const EdgeEnd& end) {
  return end.origin == nullptr ? std::string_view() : end.origin->keys[end.origin->id];
}

/// Returns the column that is called like the id in the type's table, or else after the type.
MaybeColumn find_by_type(const Table& table, const EdgeEnd& end) {
  const std::string& type = end.nodes->type.name;
  const std::string_view id = id_name_of(end);
  // In an edge table, a plain "id" is the edge's own.
  if (!ColumnWords(id).subject().empty()) {
    if (const MaybeColumn column = table.find({id})) return column;
  }
  if (const MaybeColumn column = table.find({to_lower(type) + "_id", to_lower(type)}))
    return column;
  return first_column(table, [&](const ColumnWords& words) { return words.is_about(type); });
}

/// Whether a name marks an end and at most the kind of its nodes, as `src` and `from_account` do.
bool is_end_name(const ColumnWords& words, std::size_t side, const EdgeEnd& end) {
  return words.end() == side && (words.subject().empty() || words.is_about("node") ||
                                 words.is_about(end.nodes->type.name) ||
                                 words.is_about(ColumnWords(id_name_of(end)).subject()));
}

/// Returns the columns with names such as `source` and `target`, if there are both. Of several, it
/// takes two that are worded alike, since `source` may also say where a row came from.
MaybeEnds find_by_role(const Table& table, const std::array<EdgeEnd, 2>& ends) {
  MaybeEnds found;
  for (const bool needs_id : {true, false}) {
    for (std::size_t side = 0; side < 2; ++side) {
      found[side] = first_column(table, [&](const ColumnWords& words) {
        return is_end_name(words, side, ends[side]) && (words.is_id() || !needs_id);
      });
    }
    if (found[0] && found[1]) return found;
  }
  return {};
}

MaybeEnds find_by_name(const Table& table, const std::array<EdgeEnd, 2>& ends) {
  MaybeEnds by_type;
  if (ends[0].nodes != ends[1].nodes)
    by_type = {find_by_type(table, ends[0]), find_by_type(table, ends[1])};
  if (by_type[0] == by_type[1]) by_type = {};
  if (by_type[0] && by_type[1]) return by_type;
  const MaybeEnds by_role = find_by_role(table, ends);
  return by_role[0] ? by_role : by_type;
}

/// Takes the ends that are still unknown from the first two columns that have no other use.
void guess_ends(const Table& table, const MaybeEnds& found, EdgeLayout& layout) {
  std::vector<std::size_t> free;
  for (std::size_t column = 0; column < table.width(); ++column) {
    if (std::ranges::count(layout.value_columns, column) == 0) free.push_back(column);
  }
  if (free.size() < 2) {
    throw table.error("expected two ids a row, but found {}{}", count_of(free.size(), "column"),
                      layout.value_columns.empty() ? "" : " without another use");
  }
  if (free.size() > 2 && !table.has_names() && !layout.is_typed && layout.value_columns.empty()) {
    throw ask_for_ends(table,
                       fmt::format("expected two ids a row, but found {} columns", table.width()));
  }
  // pandas writes its index as a first column without a name.
  const std::size_t first = free.size() > 2 && table.is_unnamed(free[0]) ? 1 : 0;
  std::array columns{free[first], free[first + 1]};
  const bool is_backwards =
      words_of(table, columns[0]).end() == 1 && words_of(table, columns[1]).end() == 0;
  if (found[0] == columns[1] || found[1] == columns[0] || (!found[0] && !found[1] && is_backwards))
    std::swap(columns[0], columns[1]);
  for (std::size_t side = 0; side < 2; ++side) {
    if (found[side] && found[side] != columns[side]) {
      throw ask_for_ends(table, fmt::format("{} is one end of an edge, but the other is unclear",
                                            table.describe(*found[side])));
    }
    layout.ends[side].column = columns[side];
    layout.ends[side].is_guessed = !found[side] && (free.size() > 2 || table.width() == 2);
  }
}

/// Throws if the names suggest that a guessed column is no end, and its ids cannot show that.
void check_guess(const Table& table, const EdgeLayout& layout, std::size_t side) {
  const EdgeEnd& end = layout.ends[side];
  if (!end.is_guessed || table.width() == 2 || is_verifiable(end)) return;
  const ColumnWords words = words_of(table, end.column);
  const ColumnWords other = words_of(table, layout.ends[1 - side].column);
  const bool is_plain_id = table.key(end.column) == "id" || table.key(end.column) == "index";
  if (is_plain_id || words.is_about("edge") || words.is_about("row")) {
    throw ask_for_ends(table, table.describe(end.column) + " may be the id of the row itself");
  }
  if (!words.is_id() && other.is_id() && has_other_ids(table, layout)) {
    throw ask_for_ends(table,
                       table.describe(end.column) + " is not named like an id, but a later one is");
  }
}

/// Throws if the edges are named after another column of a node table than its guessed id.
void check_node_id(const Table& table, const EdgeEnd& end) {
  if (end.origin == nullptr || !end.origin->is_id_guessed || !table.has_names()) return;
  const std::string& key = table.key(end.column);
  if (key == id_name_of(end) || std::ranges::count(end.origin->keys, key) == 0) return;
  throw bad_input(
      "{}: the id may be {}, which comes first, or {}, which {} has too; pass --id-column {}={} or "
      "--id-column {}={}",
      end.origin->name, end.origin->id_description, quote(key), table.name(), end.nodes->type.name,
      id_name_of(end), end.nodes->type.name, key);
}

/// Whether a cell is likely to be the name of a column of the end's ids.
bool is_column_name(std::string_view cell, const EdgeEnd& end) {
  if (!cell.empty() && to_lower(cell) == id_name_of(end)) return true;
  return is_id_heading(cell, end.nodes->type.name) || (!has_digits(cell) && cell.ends_with("id"));
}

}  // namespace

NodeOrigin::NodeOrigin(const Table& table, std::size_t id_column, bool is_guessed)
    : name(table.name()),
      id(id_column),
      id_description(table.describe(id_column)),
      is_id_guessed(is_guessed) {
  for (std::size_t column = 0; column < table.width(); ++column) keys.push_back(table.key(column));
}

Error ask_for_ends(const Table& table, std::string_view doubt) {
  return bad_input("{}: {}; choose the ends with --source-column and --target-column", table.name(),
                   doubt);
}

bool has_other_ids(const Table& table, const EdgeLayout& layout) {
  const std::size_t last = std::max(layout.ends[0].column, layout.ends[1].column);
  for (std::size_t column = last + 1; column < table.width(); ++column) {
    if (const ColumnWords words = words_of(table, column); words.is_id() || words.end())
      return true;
  }
  return false;
}

bool is_verifiable(const EdgeEnd& end) {
  if (end.origin == nullptr) return false;
  const NameIndex& ids = end.nodes->ids.value();
  return ids.size() == 0 || !io::is_number(ids[0]);
}

io::FormHints edge_table_hints(const EdgeLayout& layout,
                               std::function<bool(io::Cells)> is_flagged) {
  if (layout.has_header) return given_header(*layout.has_header);
  const auto is_header =
      [&layout, is_flagged = std::move(is_flagged)](io::Cells cells) -> std::optional<bool> {
    const auto is_node = [&](std::string_view cell) {
      return std::ranges::any_of(layout.ends, [&](const EdgeEnd& end) {
        return end.origin != nullptr && end.nodes->ids.value().find_id(cell);
      });
    };
    const auto names_end = [&](std::size_t side) {
      return std::ranges::any_of(cells, [&](std::string_view cell) {
        return !has_digits(cell) && is_end_name(ColumnWords(cell), side, layout.ends[side]);
      });
    };
    if (cells.front().empty() || (names_end(0) && names_end(1))) return true;
    if (is_flagged(cells)) return true;
    const bool has_node_table =
        layout.ends[0].origin != nullptr || layout.ends[1].origin != nullptr;
    // pandas calls two columns without names 0 and 1.
    if (has_node_table && std::ranges::equal(cells, std::array{"0", "1"})) return !is_node("0");
    const auto may_be_id = [&](std::string_view cell) {
      return io::is_number(cell) || is_node(cell);
    };
    if (std::ranges::any_of(cells, may_be_id)) return false;
    const auto is_name = [&](std::string_view cell) {
      return is_column_name(cell, layout.ends[0]) || is_column_name(cell, layout.ends[1]);
    };
    if (has_node_table || std::ranges::count_if(cells, is_name) > 1) return true;
    return std::nullopt;
  };
  return {.is_header = is_header};
}

void find_ends(const Table& table, const std::array<std::string, 2>& wanted, EdgeLayout& layout) {
  if (table.width() == 0) throw bad_input("{}: the file is empty", table.name());
  MaybeEnds found;
  for (std::size_t side = 0; side < 2; ++side) {
    if (!wanted[side].empty()) found[side] = table.find_given(wanted[side]);
  }
  if (found[0] && found[0] == found[1]) {
    throw bad_input("{}: --source-column and --target-column both name {}", table.name(),
                    table.describe(*found[0]));
  }
  if (!found[0] || !found[1]) {
    const MaybeEnds named = find_by_name(table, layout.ends);
    for (std::size_t side = 0; side < 2; ++side) {
      if (!found[side] && named[side] != found[1 - side]) found[side] = named[side];
    }
  }
  if (found[0] && found[1]) {
    for (std::size_t side = 0; side < 2; ++side) layout.ends[side].column = *found[side];
  } else {
    guess_ends(table, found, layout);
  }
  for (std::size_t side = 0; side < 2; ++side) {
    check_guess(table, layout, side);
    check_node_id(table, layout.ends[side]);
  }
}

}  // namespace rondo::gnn
