// Reads an edge table. It looks up each row's two ids among the nodes, or makes nodes of them if
// there is no node table, and checks for the mistakes that would silently give a wrong graph.
#include <algorithm>

#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/graph/import/tables.hpp"

namespace rondo::gnn {
namespace {

const Table::Names kSourceNames{"src", "source", "src_id", "source_id", "from", "fromnodeid"};
const Table::Names kTargetNames{"dst", "target",   "dst_id",      "target_id",
                                "to",  "tonodeid", "destination", "dest"};

/// Returns the columns of the source and the target.
std::array<std::size_t, 2> find_ends(const Table& table, const EdgeColumns& wanted) {
  if (!wanted.source.empty()) {
    return {table.require(wanted.source, "the sources' column"),
            table.require(wanted.target, "the targets' column")};
  }
  const auto source = table.find(kSourceNames);
  const auto target = table.find(kTargetNames);
  if (source && target) return {*source, *target};
  const std::size_t first = table.width() == 3 && table.is_unnamed(0) ? 1 : 0;
  if (table.width() == first + 2) return {first, first + 1};
  throw table.error("expected two ids a row, but found {}{}", count_of(table.width(), "column"),
                    table.width() > 2 ? "; choose with --source-column and --target-column" : "");
}

void log_unused_columns(const Table& table, const std::array<std::size_t, 2>& ends) {
  for (std::size_t column = 0; column < table.width(); ++column) {
    if (column == ends[0] || column == ends[1]) continue;
    log::info("{}: {} is left out, since edge features are not supported", table.name(),
              table.describe(column));
  }
}

/// Throws if the first row may be a header, or the counts of nodes and edges. Without a node table,
/// only the other edges can show that.
void check_first_edge(const Table& table, const EdgeDraft& relation, const NameIndex& ids) {
  const std::size_t others = relation.edges.size() - 1;
  if (others == 0 || ids.size() < 2) return;
  std::array<std::size_t, 2> uses{};
  relation.edges.for_each_chunk([&](std::span<const Edge> edges) {
    for (const Edge& edge : edges) {
      if (edge.source < 2) ++uses[edge.source];
      if (edge.target < 2) ++uses[edge.target];
    }
  });
  const bool is_names = !io::is_number(ids[0]) && uses[0] == 1 && uses[1] == 1;
  constexpr std::size_t fewest_to_judge = 16;
  const bool is_counts =
      others >= fewest_to_judge && ids[1] == std::to_string(others) && uses[1] == 1;
  if (!is_names && !is_counts) return;
  throw bad_input("{}: the first row may be an edge or a header; say so with --edges-header",
                  table.name());
}

/// Without a node table, every new id makes a node. Among ids that are all numbers, a mark of a
/// missing value or a rounded number would join unrelated edges, so this looks out for those.
class NewIds {
 public:
  NodeId add(std::string_view id, const Table& table, NameIndex& ids) {
    constexpr std::array<std::string_view, 6> marks{"na", "nan", "null", "none", "\\n", "#n/a"};
    const bool is_numeric = io::is_number(id);
    const bool is_rounded = is_numeric && id.find("E+") != std::string_view::npos;
    if (is_rounded || std::ranges::count(marks, to_lower(id)) > 0) {
      if (suspect_.empty()) {
        suspect_ = fmt::format("{}: {} {}", table.place(), quote(id),
                               is_rounded ? "is an id that a spreadsheet has rounded"
                                          : "marks a missing id, where the others are numbers");
      }
    } else {
      has_text_ |= !is_numeric;
    }
    const bool has_exponent = id.find("e+") != std::string_view::npos;
    return ids.add(has_exponent ? as_whole_number(id).value_or(std::string(id)) : id);
  }

  void check() const {
    if (!suspect_.empty() && !has_text_)
      throw bad_input("{}; correct or remove that row", suspect_);
  }

 private:
  std::string suspect_;  // The first such id, with its place.
  bool has_text_ = false;
};

void report_dangling(const Table& table, const EdgeDraft& relation, const std::string& first,
                     bool skips_many) {
  if (relation.dangling == 0) return;
  const std::size_t all = relation.dangling + relation.edges.size();
  if (relation.dangling > relation.edges.size()) {
    throw bad_input("{}, and {} of the {} name such nodes; do the two tables belong together?",
                    first, relation.dangling, count_of(all, "edge"));
  }
  // Public graphs have a few such edges. More suggest that the node table is incomplete.

  if (!skips_many && relation.dangling > std::max<std::size_t>(10, all / 20)) {
    throw bad_input(
        "{}, and {} of the {} name such nodes, which is more than 5%; if the node table is meant "
        "to be a subset, pass --skip-dangling-edges",
        first, relation.dangling, count_of(all, "edge"));
  }
  log::warning("{}: left out {} (the first at {})", table.name(),
               count_of(relation.dangling, "dangling edge"), first);
}

}  // namespace

io::FormHints edge_table_hints(const EdgeColumns& columns, const NodeDraft& nodes) {
  if (columns.has_header) return given_header(*columns.has_header);
  const auto is_header = [&](io::Cells cells) -> std::optional<bool> {
    const std::string& source = columns.source;
    const bool is_chosen_by_name = !source.empty() && source != "last" && !io::is_number(source);
    const bool has_names = has_any(cells, kSourceNames) && has_any(cells, kTargetNames);
    if (cells.front().empty() || has_names || is_chosen_by_name) return true;
    // pandas calls two columns without names 0 and 1.
    if (nodes.ids && std::ranges::equal(cells, std::array{"0", "1"}))
      return !nodes.ids->find_id("0");
    const auto may_be_id = [&](std::string_view cell) {
      return io::is_number(cell) || (nodes.ids && nodes.ids->find_id(cell));
    };
    if (std::ranges::any_of(cells, may_be_id)) return false;
    return nodes.ids ? std::optional(true) : std::nullopt;
  };
  return {.is_header = is_header};
}

void read_edge_table(Table& table, const EdgeColumns& columns, bool skips_dangling_edges,
                     EdgeDraft& relation) {
  const bool makes_nodes = !relation.source->ids;
  if (table.width() == 0) throw bad_input("{}: the file is empty", table.name());

  const std::array<std::size_t, 2> ends = find_ends(table, columns);
  if (const std::vector<std::string>& names = table.info().column_names; !names.empty()) {
    if (io::is_number(names[ends[0]]) && names[ends[0]] != "0") {
      log::warning("{} is taken as the header, although it looks like an edge", table.place());
    } else if (columns.source.empty()) {
      log::info("{} names the columns; edges run from {} to {}", table.place(),
                quote(names[ends[0]]), quote(names[ends[1]]));
    }
  }
  log_unused_columns(table, ends);
  if (makes_nodes) relation.source->ids.emplace();
  const std::array ids{&relation.source->ids.value(), &relation.target->ids.value()};

  std::string first_dangling;
  NewIds new_ids;
  const auto node_at = [&](std::size_t end) {
    const std::string_view id = table.row().text(ends[end]);
    if (id.empty()) throw table.error("{}: the id is empty", table.describe(ends[end]));
    if (ids[end]->size() == kMaxNodes) relation.source->set_count(kMaxNodes + 1, table.place());
    std::optional<NodeId> node = ids[end]->find_id(id);
    if (!node && makes_nodes) node = new_ids.add(id, table, *ids[end]);
    if (!node && first_dangling.empty()) {
      first_dangling =
          fmt::format("{}: node {} is not in the node table", table.place(), quote(id));
    }
    return node;
  };
  while (table.next()) {
    const std::optional<NodeId> source = node_at(0);
    const std::optional<NodeId> target = node_at(1);
    if (source && target) {
      relation.edges.push_back({*source, *target});
    } else {
      ++relation.dangling;
    }
  }

  report_dangling(table, relation, first_dangling, skips_dangling_edges);
  if (!makes_nodes) return;
  new_ids.check();
  relation.source->set_count(ids[0]->size(), table.name());
  if (!table.has_names() && !columns.has_header) check_first_edge(table, relation, *ids[0]);
}

}  // namespace rondo::gnn
