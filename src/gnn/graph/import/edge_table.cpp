// Reads an edge table's rows. It looks up each id in its type's node table, or makes a node of it
// if the type has no table.
#include "gnn/graph/import/edge_table.hpp"

#include <algorithm>
#include <cmath>

#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/graph/import/column_words.hpp"
#include "gnn/graph/import/edge_sink.hpp"

namespace rondo::gnn {
namespace {

constexpr NodeId kNoNode = ~NodeId{0};
constexpr std::size_t kNoNumber = ~std::size_t{0};

/// Returns the value of a cell that is a whole number of up to nine digits, in its usual spelling.
std::size_t small_number(table::Cursor& row, std::size_t column) {
  if (!row.is_text(column)) {
    const double value = row.number(column).value;
    const bool is_small = value >= 0 && value < 1e9 && value == std::floor(value);
    return is_small ? static_cast<std::size_t>(value) : kNoNumber;
  }
  const std::string_view text = row.text(column);
  if (text.empty() || text.size() > 9 || (text.size() > 1 && text[0] == '0')) return kNoNumber;
  std::size_t value = 0;
  for (const char c : text) {
    if (c < '0' || c > '9') return kNoNumber;
    value = 10 * value + static_cast<std::size_t>(c - '0');
  }
  return value;
}

/// Finds the nodes of one type. Most large graphs count their nodes from 0 or 1, so an id that is a
/// small number is also noted in an array, where it is found again without text or hashing.
class NodeFinder {
 public:
  explicit NodeFinder(const EdgeEnd& end)
      : nodes_(*end.nodes), makes_nodes_(end.origin == nullptr) {
    if (!nodes_.ids) nodes_.ids.emplace();
    has_words_ = ids().size() > 0 && !has_digits(ids()[0]);
  }

  /// Returns the node in a cell of the current row, or `kNoNode`.
  NodeId find(Table& table, std::size_t column) {
    const std::size_t number = small_number(table.row(), column);
    if (number < by_number_.size() && by_number_[number] != kNoNode) return by_number_[number];
    const std::optional<NodeId> node = ids().find_id(table.row().text(column));
    if (!node) return kNoNode;
    // The array takes at most 8 bytes a node, which is less than sorting the edges does later.
    if (number < 2 * ids().size()) {
      if (number >= by_number_.size()) by_number_.resize(number + 1, kNoNode);
      by_number_[number] = *node;
    }
    return *node;
  }

  /// Returns the node in a cell that is not empty, and makes it if it is new.
  NodeId add(Table& table, const EdgeEnd& end) {
    const std::string_view id = table.row().text(end.column);
    if (const std::optional<NodeId> node = ids().find_id(id)) return *node;
    if (ids().size() == kMaxNodes) nodes_.set_count(kMaxNodes + 1, table.place());
    inspect(id, table, end);
    const bool has_exponent = id.find("e+") != std::string_view::npos;
    return ids().add(has_exponent ? as_whole_number(id).value_or(std::string(id)) : id);
  }

  /// Whether the text is a mark such as NULL, among ids that cannot be words.
  bool is_null(std::string_view id) const { return !has_words_ && io::looks_missing(id); }

  void finish(const Table& table) {
    if (!makes_nodes_) return;
    if (!suspect_.empty() && !has_words_) throw bad_input("{}", suspect_);
    nodes_.set_count(ids().size(), table.name());
  }

 private:
  NameIndex& ids() { return nodes_.ids.value(); }

  /// Among ids that all have digits, a mark of a missing value or a rounded number would join
  /// unrelated edges, so this looks out for those.
  void inspect(std::string_view id, const Table& table, const EdgeEnd& end) {
    const bool is_numeric = io::is_number(id);
    if (is_numeric && end.is_guessed && table.width() > 2) {
      if (const double value = io::parse_number(id).value; value != std::floor(value)) {
        throw ask_for_ends(table, fmt::format("{} has the fraction {}, which is hardly an id",
                                              table.describe(end.column), quote(id)));
      }
    }
    const bool is_rounded = is_numeric && id.find("E+") != std::string_view::npos;
    if (!is_rounded && !io::looks_missing(id)) {
      has_words_ = has_words_ || !has_digits(id);
    } else if (suspect_.empty()) {
      suspect_ = fmt::format(
          "{}: {} in {} {}", table.place(), quote(id), table.describe(end.column),
          is_rounded ? "is an id that a spreadsheet has rounded; correct or remove that row"
                     : "marks a missing id; --skip-dangling-edges leaves out such rows");
    }
  }

  NodeDraft& nodes_;
  bool makes_nodes_;
  std::vector<NodeId> by_number_;
  std::string suspect_;     // The first doubtful id, with its place.
  bool has_words_ = false;  // Whether some id has no digit.
};

class EdgeTableReader {
 public:
  EdgeTableReader(Table& table, const EdgeLayout& layout)
      : table_(table), layout_(layout), ends_(layout.ends) {
    finders_.emplace_back(ends_[0]);
    if (ends_[1].nodes != ends_[0].nodes) finders_.emplace_back(ends_[1]);
  }

  EdgeCounts read(EdgeSink& sink) && {
    EdgeDraft& relation = sink.draft();
    counts_.edges.begin = relation.edges.size();
    while (table_.next()) {
      std::array nodes{finder(0).find(table_, ends_[0].column),
                       finder(1).find(table_, ends_[1].column)};
      if ((nodes[0] != kNoNode && nodes[1] != kNoNode) || complete(nodes))
        sink.add({nodes[0], nodes[1]});
    }
    counts_.edges.end = relation.edges.size();
    relation.dangling += counts_.dangling + counts_.without_id;
    for (NodeFinder& nodes : finders_) nodes.finish(table_);
    return std::move(counts_);
  }

 private:
  NodeFinder& finder(std::size_t side) { return side == 0 ? finders_.front() : finders_.back(); }
  std::string_view id_at(std::size_t side) { return table_.row().text(ends_[side].column); }

  /// Makes the row's new nodes, unless the edge dangles. Returns whether it has both nodes then.
  bool complete(std::array<NodeId, 2>& nodes) {
    if (lacks_id(nodes)) {
      ++counts_.without_id;
      return false;
    }
    bool dangles = false;
    for (std::size_t side = 0; side < 2; ++side) {
      if (nodes[side] != kNoNode || ends_[side].origin == nullptr) continue;
      note_unknown(side);
      dangles = true;
    }
    if (dangles) {
      ++counts_.dangling;
      counts_.fit_swapped += fits_swapped() ? 1 : 0;
      return false;
    }
    for (std::size_t side = 0; side < 2; ++side) {
      if (nodes[side] == kNoNode) nodes[side] = finder(side).add(table_, ends_[side]);
    }
    return true;
  }

  /// Whether either end is a null, which is an error unless the user lets such rows be left out.
  bool lacks_id(const std::array<NodeId, 2>& nodes) {
    for (std::size_t side = 0; side < 2; ++side) {
      if (nodes[side] != kNoNode) continue;
      const std::string_view id = id_at(side);
      if (layout_.skips_dangling_edges && (id.empty() || finder(side).is_null(id))) return true;
      if (!id.empty()) continue;
      throw table_.error("{}: the id is empty; --skip-dangling-edges leaves out such rows",
                         table_.describe(ends_[side].column));
    }
    return false;
  }

  void note_unknown(std::size_t side) {
    const EdgeEnd& end = ends_[side];
    ++counts_.unknown[side];
    if (!counts_.first_dangling.empty()) return;
    counts_.first_dangling_end = side;
    counts_.first_dangling =
        fmt::format("{}: {}: {} {} is not in {}", table_.place(), table_.describe(end.column),
                    end.nodes->type.name, quote(id_at(side)), end.origin->name);
  }

  bool fits_swapped() {
    const auto fits = [&](std::size_t side) {
      const EdgeEnd& end = ends_[side];
      return end.origin == nullptr || end.nodes->ids.value().find_id(id_at(1 - side));
    };
    return finders_.size() == 2 && fits(0) && fits(1);
  }

  Table& table_;
  const EdgeLayout& layout_;
  const std::array<EdgeEnd, 2>& ends_;
  std::vector<NodeFinder> finders_;  // There is one for each type.
  EdgeCounts counts_;
};

void log_ends(const Table& table, const std::array<EdgeEnd, 2>& ends) {
  if (!table.has_names()) return;
  const std::string& source = table.info().column_names[ends[0].column];
  const std::string& target = table.info().column_names[ends[1].column];
  if (io::is_number(source) && source != "0") {
    log::warning("{} is taken as the header, although it looks like an edge", table.place());
  } else {
    log::info("{} names the columns; edges run from {} to {}", table.place(), quote(source),
              quote(target));
  }
}

}  // namespace

void read_edge_table(Table& table, const EdgeLayout& layout, EdgeSink& sink) {
  log_ends(table, layout.ends);
  sink.begin({layout.ends[0].column, layout.ends[1].column});
  const EdgeCounts counts = EdgeTableReader(table, layout).read(sink);
  check_edges(table, layout, sink.draft(), counts);
  sink.close();
}

}  // namespace rondo::gnn
