// Reads a node table row by row. Feature cells go straight to scratch files, while ids, labels and
// the split stay in memory.
#include <algorithm>
#include <map>

#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/graph/import/feature_cells.hpp"
#include "gnn/graph/import/label_reader.hpp"
#include "gnn/graph/import/tables.hpp"
#include "gnn/graph/import/time_column.hpp"
#include "gnn/graph/import/total_row.hpp"
#include "table/cells/tokens.hpp"

namespace rondo::gnn {
namespace {

/// Whether the last column's first value is a word, as a label is and a feature is not.
bool ends_in_text(const table::Source::Info& info) {
  for (const std::vector<std::string>& row : info.preview) {
    const std::string& cell = row.back();
    if (!cell.empty() && !cell.starts_with('['))
      return !io::is_number(cell, info.mark_of(row.size() - 1));
  }
  return false;
}

/// What each column is for, from the user's flags and the columns' names. The members are indices.
struct NodeLayout {
  NodeLayout(const Table& table, const NodeColumns& wanted, Dialect dialect);

  std::size_t id = 0;
  std::vector<std::size_t> labels;
  std::optional<std::size_t> split;
  std::optional<std::size_t> time;
  std::array<std::optional<std::size_t>, 3> masks;  ///< In the order of `kSplits`.
  std::vector<std::size_t> features;

 private:
  void find_labels(const Table& table, const NodeColumns& wanted);
  void find_features(const Table& table, const NodeColumns& wanted, Dialect dialect);
};

NodeLayout::NodeLayout(const Table& table, const NodeColumns& wanted, Dialect dialect) {
  id = table.require(wanted.id, dialect == Dialect::dgl ? "node_id_field" : "--id-column");
  find_labels(table, wanted);
  split =
      wanted.split.empty() ? table.find({"split"}) : table.require(wanted.split, "--split-column");
  if (!wanted.time.empty()) time = table.require(wanted.time, "--time-column");
  masks = {table.find({"train_mask"}), table.find({"val_mask", "valid_mask"}),
           table.find({"test_mask"})};
  find_features(table, wanted, dialect);
}

void NodeLayout::find_labels(const Table& table, const NodeColumns& wanted) {
  if (wanted.labels == std::vector<std::string>{"none"}) return;
  for (const std::string& name : wanted.labels) {
    labels.push_back(table.require(name, "--label-column"));
    if (labels.back() == id)
      throw bad_input("{}: {} is the id, and so cannot be the label", table.name(),
                      table.describe(id));
  }
  if (!labels.empty() || table.width() == 1) return;
  if (table.has_names()) {
    if (const auto named = table.find({"label", "labels"})) labels.push_back(*named);
  } else if (ends_in_text(table.info())) {
    labels.push_back(table.width() - 1);
  } else {
    throw table.error(
        "without a header, it is unclear which column is the label; give --label-column a "
        "position, last or none");
  }
}

void NodeLayout::find_features(const Table& table, const NodeColumns& wanted, Dialect dialect) {
  std::vector<bool> is_taken(table.width());
  for (const std::string& name : wanted.ignored) {
    const auto column = table.require(name, "--ignore-columns");
    is_taken[column] = true;
    if (split == column) split.reset();
    std::ranges::replace(masks, std::optional(column), std::optional<std::size_t>());
    std::erase(labels, column);
  }
  is_taken[id] = true;
  for (const std::size_t column : labels) is_taken[column] = true;
  for (const auto& role : {split, time, masks[0], masks[1], masks[2]}) {
    if (role) is_taken[*role] = true;
  }
  if (wanted.features == std::vector<std::string>{"none"}) return;
  for (const std::string& name : wanted.features) {
    features.push_back(table.require(name, "--feature-columns"));
    if (!is_taken[features.back()]) continue;
    throw bad_input("--feature-columns: {} is already the id, label, time or split column",
                    table.describe(features.back()));
  }
  if (!features.empty()) return;
  const auto is_feat = [&](std::size_t column) {
    return !is_taken[column] && table.key(column).starts_with("feat");
  };
  bool takes_only_feat = false;
  for (std::size_t column = 0; column < table.width(); ++column)
    takes_only_feat |= dialect == Dialect::dgl && is_feat(column);
  for (std::size_t column = 0; column < table.width(); ++column) {
    if (is_taken[column]) continue;
    // Even when another column is the label, one of this name would give the answer away.
    const bool is_label = table.key(column) == "label" || table.key(column) == "labels";
    const auto is_this = [&](const std::string& name) { return table.find_given(name) == column; };
    if ((table.is_unnamed(column) || is_label || (takes_only_feat && !is_feat(column))) &&
        std::ranges::none_of(wanted.kept, is_this)) {
      log::info("{}: {} is left out; --keep-columns keeps it", table.name(),
                table.describe(column));
    } else {
      features.push_back(column);
    }
  }
}

/// Whether --keep-columns names the label and nothing else says what it is, so that each of its
/// values is a class.
bool keeps_label(const Table& table, const NodeColumns& wanted, const NodeLayout& layout,
                 LabelKind kind) {
  return kind == LabelKind::automatic && layout.labels.size() == 1 &&
         std::ranges::any_of(wanted.kept, [&](const std::string& name) {
           return table.find_given(name) == layout.labels[0];
         });
}

class NodeTableReader {
 public:
  NodeTableReader(Table& table, const NodeColumns& wanted, Dialect dialect, NodeDraft& nodes)
      : table_(table),
        nodes_(nodes),
        ids_(nodes.ids.emplace()),
        layout_(table, wanted, dialect),
        place_([&table] { return table.place(); }),
        labels_(table, layout_.labels, wanted, dialect,
                keeps_label(table, wanted, layout_, nodes.label_kind) ? LabelKind::classes
                                                                      : nodes.label_kind),
        features_(table, layout_.features, wanted, dialect, nodes) {}

  void read(bool reads_split) && {
    while (table_.next()) {
      const NodeId node = read_id();
      features_.read();
      const bool has_label = labels_.read();
      if (layout_.time) nodes_.times.push_back(read_time(table_, *layout_.time));
      if (reads_split) read_split(node, has_label);
    }
    nodes_.set_count(ids_.size(), table_.name());
    nodes_.type.has_times = layout_.time.has_value();
    std::move(features_).finish();
    check_for_totals();
    std::move(labels_).finish(nodes_);
  }

 private:
  std::string_view cell(std::size_t column) const { return table_.row().text(column); }

  Error cell_error(std::size_t column, std::string_view problem) const {
    return table_.error("{}: {}", table_.describe(column), problem);
  }

  NodeId read_id() {
    const std::string_view id = cell(layout_.id);
    if (id.empty()) throw cell_error(layout_.id, "the id is empty");
    const std::size_t count = ids_.size();
    if (count == kMaxNodes) nodes_.set_count(count + 1, table_.place());
    if (ids_.add(id) != count) {
      throw cell_error(
          layout_.id,
          fmt::format("node {} is listed twice; if this column is not the id, pass --id-column",
                      quote(id)));
    }
    const auto node = static_cast<NodeId>(count);
    if (node == 0 || names_a_total(id)) possible_totals_[node] = table_.place();
    return node;
  }

  /// A row of sums has a name that says so, or is the first or the last one.
  void check_for_totals() {
    if (ids_.size() == 0) return;
    const auto last = static_cast<NodeId>(ids_.size() - 1);
    possible_totals_.emplace(last, table_.name() + ": its last row");
    for (const auto& [node, place] : possible_totals_) {
      refuse_total(nodes_, node, place);
      if ((node != 0 && node != last) || !names_a_total(ids_[node])) continue;
      log::warning("{}: {} is taken for a node; if the row sums up the others, remove it", place,
                   quote(ids_[node]));
    }
  }

  Split split_named(std::size_t column) const {
    return read_split_name(table_, column, labels_.is_missing(cell(column)));
  }

  void read_split(NodeId node, bool has_label) {
    if (const Split split = layout_.split ? split_named(*layout_.split) : Split::none;
        split != Split::none) {
      nodes_.assign(node, split, has_label, place_);
    }
    for (std::size_t i = 0; i < kSplits.size(); ++i) {
      const std::optional<std::size_t> column = layout_.masks[i];
      if (!column || cell(*column).empty()) continue;
      const io::Number number = table_.row().number(*column);
      const std::optional<bool> flag = table::parse_boolean(
          number.problem.empty() ? spell_number(number.value) : std::string(cell(*column)));
      if (!flag) throw cell_error(*column, "a mask is true or false");
      if (*flag) nodes_.assign(node, kSplits[i], has_label, place_);
    }
  }

  Table& table_;
  NodeDraft& nodes_;
  NameIndex& ids_;
  NodeLayout layout_;
  Place place_;
  LabelReader labels_;
  FeatureCells features_;
  std::map<NodeId, std::string> possible_totals_;  // The places of their rows.
};

}  // namespace

void read_node_table(Table& table, const NodeColumns& columns, Dialect dialect, NodeDraft& nodes) {
  if (table.width() == 0) throw bad_input("{}: the file holds no node", table.name());
  NodeTableReader(table, columns, dialect, nodes).read(columns.reads_split);
}

}  // namespace rondo::gnn
