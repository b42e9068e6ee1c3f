// Looks in the edges of one table for signs that it was misread: a header that became an edge, a
// column that is no end, two kinds of node that became one, and many ids that no node table has.
// Each check that needs the edges reads them again from the scratch file, and only if it is in
// doubt.
#include <algorithm>
#include <charconv>

#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/graph/import/column_words.hpp"
#include "gnn/graph/import/edge_table.hpp"

namespace rondo::gnn {
namespace {

constexpr std::size_t kFewestToJudge = 16;

std::optional<std::int64_t> id_number(std::string_view id) {
  std::int64_t number = 0;
  if (id.ends_with(".0")) id.remove_suffix(2);
  const auto [end, error] = std::from_chars(id.data(), id.data() + id.size(), number);
  const bool is_number = error == std::errc() && end == id.data() + id.size();
  return is_number && number < INT64_MAX ? std::optional(number) : std::nullopt;
}

/// For each end, whether each node of its type occurs there.
using Occurrences = std::array<std::vector<bool>, 2>;

/// Whether many ids occur at both ends, and that is no coincidence. Two sets of nodes that are each
/// counted from 1 share ids too, but a source's id plus one is then a target just as often.
bool share_ids(const Occurrences& occurs, const NameIndex& ids) {
  std::size_t shared = 0;
  std::size_t by_chance = 0;
  for (NodeId node = 0; node < ids.size(); ++node) {
    if (!occurs[0][node]) continue;
    shared += occurs[1][node] ? 1 : 0;
    const std::optional<std::int64_t> number = id_number(ids[node]);
    const auto next = number ? ids.find_id(std::to_string(*number + 1)) : std::nullopt;
    by_chance += next && occurs[1][*next] ? 1 : 0;
  }
  const auto fewer = static_cast<std::size_t>(
      std::min(std::ranges::count(occurs[0], true), std::ranges::count(occurs[1], true)));
  const std::size_t margin = ids.size() > 0 && id_number(ids[0]) ? 4 : 0;
  return 10 * shared >= fewer && shared > 3 * by_chance + margin;
}

/// Whether the ids of both ends run up to nearly the same number, as two counts rarely do.
bool end_together(const Occurrences& occurs, const NameIndex& ids) {
  std::array<double, 2> largest{};
  for (NodeId node = 0; node < ids.size(); ++node) {
    const auto number = static_cast<double>(id_number(ids[node]).value_or(0));
    for (std::size_t side = 0; side < 2; ++side) {
      if (occurs[side][node]) largest[side] = std::max(largest[side], number);
    }
  }
  const auto [low, high] = std::ranges::minmax(largest);
  return high > 0 && high - low <= 1 + static_cast<double>(ids.size()) / 20;
}

class EdgeChecker {
 public:
  EdgeChecker(const Table& table, const EdgeLayout& layout, const EdgeDraft& relation,
              const EdgeCounts& counts)
      : table_(table), layout_(layout), ends_(layout.ends), relation_(relation), counts_(counts) {}

  /// Throws if the first row may be a header, or the counts of nodes and edges. Without a node
  /// table, only the other edges can show that.
  void check_first_row() const {
    if (table_.has_names() || layout_.has_header || counts_.edges.size() < 2) return;
    if (ends_[0].origin != nullptr || ends_[1].origin != nullptr) return;
    Edge first{};
    relation_.edges.read(counts_.edges.begin, {&first, 1});
    const std::size_t others = counts_.edges.size() - 1;
    const bool may_be_names = !io::is_number(ids(0)[first.source]);
    const bool may_be_counts =
        others >= kFewestToJudge && ids(1)[first.target] == std::to_string(others);
    if (!may_be_names && !may_be_counts) return;
    std::array<std::size_t, 2> uses{};
    const bool is_one_type = ends_[0].nodes == ends_[1].nodes;
    for_each_edge([&](const Edge& edge) {
      if (edge.source == first.source) ++uses[0];
      if (edge.target == first.target) ++uses[1];
      if (is_one_type && edge.target == first.source) ++uses[0];
      if (is_one_type && edge.source == first.target) ++uses[1];
    });
    if (uses[1] > 1 || (uses[0] > 1 && !may_be_counts)) return;
    throw bad_input("{}: the first row may be an edge or a header; say so with --edges-header",
                    table_.name());
  }

  /// Throws if a guessed first column never repeats a value, as the ids of the rows would not.
  void check_row_ids() const {
    const std::size_t side = ends_[0].column < ends_[1].column ? 0 : 1;
    const EdgeEnd& end = ends_[side];
    if (!end.is_guessed || table_.width() == 2 || is_verifiable(end)) return;
    if (counts_.edges.size() < kFewestToJudge) return;
    if (end.origin != nullptr && !has_other_ids(table_, layout_)) return;
    const auto distinct = static_cast<std::size_t>(std::ranges::count(occurrences()[side], true));
    if (distinct < counts_.edges.size()) return;
    throw ask_for_ends(table_, table_.describe(end.column) +
                                   " never repeats a value, so it may be the id of the row itself");
  }

  /// Throws if two guessed columns of one type have no id in common, as the head and the relation
  /// of a triple have not.
  void check_overlap() const {
    const bool is_guess = ends_[0].is_guessed && ends_[1].is_guessed && table_.width() > 2;
    if (!is_guess || !layout_.is_typed || ends_[0].nodes != ends_[1].nodes) return;
    if (ends_[0].origin != nullptr || counts_.edges.size() < kFewestToJudge) return;
    const Occurrences occurs = occurrences();
    for (std::size_t node = 0; node < ids(0).size(); ++node) {
      if (occurs[0][node] && occurs[1][node]) return;
    }
    throw ask_for_ends(table_, "the first two columns have no id in common");
  }

  /// Throws if the ends of a table without types may be two kinds of node. That is so if their
  /// names differ in more than their roles, unless the ids show that they are one set.
  void check_kinds() const {
    const std::size_t rows = counts_.edges.size() + counts_.dangling;
    if (layout_.is_typed || !table_.has_names() || rows == 0) return;
    const std::array words{ColumnWords(name_at(0)), ColumnWords(name_at(1))};
    const ColumnWords::Likeness names = words[0].compare_kinds(words[1]);
    if (names == ColumnWords::Likeness::same) return;
    // If both ends are mostly unknown, the fault lies with the node table.
    if (2 * std::ranges::min(counts_.unknown) > rows) return;
    const Occurrences occurs = occurrences();
    if (2 * counts_.dangling < rows && share_ids(occurs, ids(0))) return;
    // Equal ranges are weak evidence, and need the names or a node table that has both ends. Two
    // different id names outweigh that table.
    const bool is_covered = ends_[0].origin != nullptr && 20 * counts_.dangling <= rows &&
                            ids(0).size() >= kFewestToJudge &&
                            !(words[0].is_id() && words[1].is_id());
    if ((names == ColumnWords::Likeness::probable || is_covered) && end_together(occurs, ids(0)))
      return;
    throw ask_for_kinds({words[0].subject(), words[1].subject()});
  }

  void report_dangling() const {
    if (counts_.without_id > 0)
      log::warning("{}: left out {} without an id", table_.name(),
                   count_of(counts_.without_id, "row"));
    if (counts_.dangling == 0) return;
    const std::size_t rows = counts_.dangling + counts_.edges.size();
    const bool are_most = counts_.dangling > counts_.edges.size();
    // Public graphs have a few such edges. More suggest that the node table is incomplete.
    const bool are_many = counts_.dangling > std::max<std::size_t>(10, rows / 20);
    if (!are_most && (!are_many || layout_.skips_dangling_edges)) {
      log::warning("{}: left out {} (the first at {})", table_.name(),
                   count_of(counts_.dangling, "dangling edge"), counts_.first_dangling);
      return;
    }
    throw bad_input("{}, and {} of the {} name such nodes{}", counts_.first_dangling,
                    counts_.dangling, count_of(rows, "edge"), explain_dangling(are_most));
  }

 private:
  const NameIndex& ids(std::size_t side) const { return ends_[side].nodes->ids.value(); }

  /// Returns the end's column as a flag takes it.
  std::string name_at(std::size_t side) const {
    const std::size_t column = ends_[side].column;
    return table_.has_names() ? table_.info().column_names[column] : std::to_string(column + 1);
  }

  template <class Visit>
  void for_each_edge(const Visit& visit) const {
    constexpr std::size_t chunk_edges = std::size_t{1} << 16U;
    std::vector<Edge> edges;
    const Range all = counts_.edges;
    for (std::size_t first = all.begin; first < all.end; first += chunk_edges) {
      relation_.edges.read(Range{first, std::min(all.end, first + chunk_edges)}, edges);
      std::ranges::for_each(edges, visit);
    }
  }

  Occurrences occurrences() const {
    Occurrences occurs{std::vector<bool>(ids(0).size()), std::vector<bool>(ids(1).size())};
    for_each_edge(
        [&](const Edge& edge) { occurs[0][edge.source] = occurs[1][edge.target] = true; });
    return occurs;
  }

  Error ask_for_kinds(std::array<std::string, 2> kinds) const {
    if (kinds[0].empty()) kinds[0] = "source";
    if (kinds[1].empty()) kinds[1] = "target";
    const auto flags = [&](std::string_view type, std::string_view source,
                           std::string_view target) {
      const NodeOrigin* const nodes = ends_[0].origin;
      return fmt::format("{}--edges {}:{}:{}={}",
                         nodes == nullptr ? "" : fmt::format("--nodes {}={} ", type, nodes->name),
                         source, kOnlyRelation, target, table_.name());
    };
    // The node table belongs to the end that its id is named after, or else to the one that it
    // covers.
    const NodeOrigin* const nodes = ends_[0].origin;
    const ColumnWords id(nodes == nullptr ? "" : nodes->keys[nodes->id]);
    const bool describes_targets =
        id.is_about(kinds[1]) ||
        (!id.is_about(kinds[0]) && counts_.unknown[1] < counts_.unknown[0]);
    const std::string& type = ends_[0].nodes->type.name;
    return bad_input(
        "{}: {} and {} may be two kinds of node, each with ids of its own. If they are, pass `{}`. "
        "If they are one kind, pass `{}`",
        table_.name(), table_.describe(ends_[0].column), table_.describe(ends_[1].column),
        flags(kinds[describes_targets ? 1 : 0], kinds[0], kinds[1]), flags(type, type, type));
  }

  /// Returns the likeliest cause of many dangling edges with its remedy, to end a message.
  std::string explain_dangling(bool are_most) const {
    const EdgeEnd& end = ends_[counts_.first_dangling_end];
    std::string text;
    if (10 * counts_.fit_swapped >= 9 * counts_.dangling) {
      text = fmt::format(
          "; they would fit with the ends swapped, as by --source-column {0}={1} --target-column "
          "{0}={2}",
          relation_.name, name_at(1), name_at(0));
    } else if (end.origin != nullptr && end.origin->is_id_guessed) {
      text = fmt::format("; its ids were taken from {}, which --id-column changes",
                         end.origin->id_description);
    } else if (end.is_guessed && table_.width() > 2) {
      text = "; --source-column and --target-column choose other columns";
    } else if (!layout_.is_typed && std::ranges::min(counts_.unknown) == 0 && are_most) {
      text =
          "; if the ends are two kinds of node, pass --nodes TYPE=TABLE and --edges "
          "SOURCE:RELATION:TARGET=TABLE";
    }
    if (are_most && text.empty())
      return "; do the two tables belong together, or should --id-column name another column?";
    if (are_most) return text;
    return ", which is more than 5%" + text +
           "; if the node table is meant to be a subset, pass --skip-dangling-edges";
  }

  const Table& table_;
  const EdgeLayout& layout_;
  const std::array<EdgeEnd, 2>& ends_;
  const EdgeDraft& relation_;
  const EdgeCounts& counts_;
};

}  // namespace

void check_edges(const Table& table, const EdgeLayout& layout, const EdgeDraft& relation,
                 const EdgeCounts& counts) {
  const EdgeChecker checker(table, layout, relation, counts);
  checker.check_first_row();
  checker.check_row_ids();
  checker.check_overlap();
  checker.check_kinds();
  checker.report_dangling();
}

}  // namespace rondo::gnn
