#include <algorithm>

#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/graph/import/tables.hpp"

namespace rondo::gnn {
namespace {

const std::initializer_list<std::string_view> kSourceNames{"src",       "source", "src_id",
                                                           "source_id", "from",   "fromnodeid"};
const std::initializer_list<std::string_view> kTargetNames{
    "dst", "target", "dst_id", "target_id", "to", "tonodeid", "destination", "dest"};

const std::vector<std::string> kPandasNames{"0", "1"};

bool has_any(const std::vector<std::string>& row, std::initializer_list<std::string_view> keys) {
  return std::ranges::any_of(
      row, [&](const std::string& cell) { return std::ranges::count(keys, to_lower(cell)) > 0; });
}

/// The first row is a header if it has the columns' names, or has neither a number nor a node.
bool has_header(const io::TextTable& table, const EdgeColumns& wanted, const EdgeDraft& relation) {
  if (wanted.has_header) return *wanted.has_header;
  const std::vector<std::string> first = table.peek();
  const auto is_numeric = [&](const std::string& cell) { return is_number(cell, ','); };
  if (first.empty()) return false;
  if (first.front().empty() || (has_any(first, kSourceNames) && has_any(first, kTargetNames))) {
    return true;
  }
  if (!wanted.source.empty() && wanted.source != "last" && !is_numeric(wanted.source)) return true;
  if (const std::optional<NameIndex>& ids = relation.source->ids) {
    const auto may_be_id = [&](const auto& cell) { return is_numeric(cell) || ids->find_id(cell); };
    return first == kPandasNames ? !ids->find_id("0") : std::ranges::none_of(first, may_be_id);
  }
  return std::ranges::none_of(first, is_numeric) && std::ranges::any_of(table.peek(1), is_numeric);
}

std::array<std::size_t, 2> find_ends(const io::TextTable& table, const Header& header,
                                     const EdgeColumns& wanted) {
  if (!wanted.source.empty()) {
    return {header.require(wanted.source, "the sources' column"),
            header.require(wanted.target, "the targets' column")};
  }
  const auto source = header.find(kSourceNames);
  const auto target = header.find(kTargetNames);
  if (source && target) return {*source, *target};
  const std::size_t first = header.size() == 3 && header.is_unnamed(0) ? 1 : 0;
  if (header.size() == first + 2) return {first, first + 1};
  throw table.error("expected two ids a row, but found {}{}", count_of(header.size(), "column"),
                    header.size() > 2 ? "; choose with --source-column and --target-column" : "");
}

void log_unused_columns(const io::TextTable& table, const Header& header,
                        const std::array<std::size_t, 2>& ends) {
  for (std::size_t column = 0; column < header.size(); ++column) {
    if (column == ends[0] || column == ends[1]) continue;
    log::info("{}: {} is left out, since an edge is only its two ends", table.name(),
              header.describe(column));
  }
}

/// Without a node table, only the other edges can show that the first row is none.
void check_first_edge(const io::TextTable& table, const EdgeDraft& relation, const NameIndex& ids) {
  const std::size_t others = relation.edges.size() - 1;
  if (others == 0 || ids.size() < 2) return;
  std::array<std::size_t, 2> uses{};
  relation.edges.for_each_chunk([&](std::span<const Edge> edges) {
    for (const Edge& edge : edges) {
      if (edge.source < 2) ++uses[edge.source];
      if (edge.target < 2) ++uses[edge.target];
    }
  });
  const bool is_names = !is_number(ids[0], ',') && uses[0] == 1 && uses[1] == 1;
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
  NodeId add(std::string_view id, const io::TextTable& table, NameIndex& ids) {
    constexpr std::array<std::string_view, 6> marks{"na", "nan", "null", "none", "\\n", "#n/a"};
    const bool is_numeric = is_number(id, ',');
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

void report_dangling(const io::TextTable& table, const EdgeDraft& relation,
                     const std::string& first, bool skips_many) {
  if (relation.dangling == 0) return;
  if (relation.dangling > relation.edges.size()) {
    throw bad_input("{}, and {} of the {} name such nodes; do the two tables belong together?",
                    first, relation.dangling,
                    count_of(relation.dangling + relation.edges.size(), "edge"));
  }
  // Public graphs have a few such edges. More suggest that the node table is incomplete.
  const std::size_t all = relation.dangling + relation.edges.size();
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

void read_edge_table(io::TextTable& table, const EdgeColumns& columns, bool skips_dangling_edges,
                     EdgeDraft& relation) {
  const bool makes_nodes = !relation.source->ids;
  if (table.width() == 0) throw bad_input("{}: the file is empty", table.name());
  const Header header(table, has_header(table, columns, relation));
  const std::array<std::size_t, 2> ends = find_ends(table, header, columns);
  if (is_number(header.name(ends[0]), ',') && header.name(ends[0]) != "0") {
    log::warning("{} is taken as the header, although it looks like an edge", table.place());
  } else if (header.is_present() && columns.source.empty()) {
    log::info("{} is a header; edges run from {} to {}", table.place(), quote(header.name(ends[0])),
              quote(header.name(ends[1])));
  }
  log_unused_columns(table, header, ends);
  if (makes_nodes) relation.source->ids.emplace();
  const std::array ids{&relation.source->ids.value(), &relation.target->ids.value()};

  std::string first_dangling;
  NewIds new_ids;
  const auto node_at = [&](std::size_t end) {
    const std::string_view id = table.cells()[ends[end]];
    if (id.empty()) throw table.error("{}: the id is empty", header.describe(ends[end]));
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
  warn_of_empty_rows(table);
  report_dangling(table, relation, first_dangling, skips_dangling_edges);
  if (!makes_nodes) return;
  new_ids.check();
  relation.source->set_count(ids[0]->size(), table.name());
  if (!header.is_present() && !columns.has_header) check_first_edge(table, relation, *ids[0]);
}

}  // namespace rondo::gnn
