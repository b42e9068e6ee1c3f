// Reads a node table row by row. Features go straight to a scratch file, while ids, labels and the
// split stay in memory.
#include <algorithm>
#include <cmath>

#include <fmt/ranges.h>

#include "core/hash.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/graph/import/label_reader.hpp"
#include "gnn/graph/import/tables.hpp"

namespace rondo::gnn {
namespace {

/// Whether the last column's first value is a word, as a label is and a feature is not.
bool ends_in_text(const table::Source::Info& info) {
  for (const std::vector<std::string>& row : info.preview) {
    const std::string& cell = row.back();
    if (!cell.empty() && !cell.starts_with('[')) return !io::is_number(cell, info.decimal_mark);
  }
  return false;
}

/// What each column is for, from the user's flags and the columns' names. The members are indices.
struct NodeLayout {
  NodeLayout(const Table& table, const NodeColumns& wanted, Dialect dialect);

  std::size_t id = 0;
  std::vector<std::size_t> labels;
  std::optional<std::size_t> split;
  std::array<std::optional<std::size_t>, 3> masks;  ///< In the order of `kSplits`.
  std::optional<std::size_t> graph_id;
  std::vector<std::size_t> features;

 private:
  void find_labels(const Table& table, const NodeColumns& wanted);
  void find_features(const Table& table, const NodeColumns& wanted, Dialect dialect);
};

NodeLayout::NodeLayout(const Table& table, const NodeColumns& wanted, Dialect dialect) {
  if (!wanted.id.empty()) {
    id = table.require(wanted.id, dialect == Dialect::dgl ? "node_id_field" : "--id-column");
  } else if (const auto named = table.find({"id", "node_id"})) {
    id = *named;
  } else if (table.has_names()) {
    throw table.error("no column is called id; name the one with --id-column");
  }
  find_labels(table, wanted);
  split =
      wanted.split.empty() ? table.find({"split"}) : table.require(wanted.split, "--split-column");
  masks = {table.find({"train_mask"}), table.find({"val_mask", "valid_mask"}),
           table.find({"test_mask"})};
  if (dialect == Dialect::dgl) graph_id = table.find({"graph_id"});
  find_features(table, wanted, dialect);
}

void NodeLayout::find_labels(const Table& table, const NodeColumns& wanted) {
  if (wanted.labels == std::vector<std::string>{"none"}) return;
  for (const std::string& name : wanted.labels) {
    labels.push_back(table.require(name, "--label-column"));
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
  for (const auto& role : {split, masks[0], masks[1], masks[2], graph_id}) {
    if (role) is_taken[*role] = true;
  }
  if (wanted.features == std::vector<std::string>{"none"}) return;
  for (const std::string& name : wanted.features) {
    features.push_back(table.require(name, "--feature-columns"));
    if (!is_taken[features.back()]) continue;
    throw bad_input("--feature-columns: {} is already the id, label or split column",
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
    if (table.is_unnamed(column) || is_label || (takes_only_feat && !is_feat(column))) {
      log::info("{} is left out; see --feature-columns", table.describe(column));
    } else {
      features.push_back(column);
    }
  }
}

class NodeTableReader {
 public:
  NodeTableReader(Table& table, const NodeColumns& wanted, Dialect dialect, NodeDraft& nodes)
      : table_(table),
        dialect_(dialect),
        nodes_(nodes),
        ids_(nodes.ids.emplace()),
        layout_(table, wanted, dialect),
        place_([&table] { return table.place(); }),
        labels_(table, layout_.labels, wanted, dialect) {}

  void read(bool reads_split) && {
    while (table_.next()) {
      const NodeId node = read_id();
      read_features();
      const bool has_label = labels_.read();
      if (reads_split) read_split(node, has_label);
    }
    nodes_.set_count(ids_.size(), table_.name());
    std::move(labels_).finish(nodes_);
    name_features();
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
    if (ids_.add(id) != count) throw table_.error("node {} is listed twice", quote(id));
    if (layout_.graph_id) {
      if (count == 0) graph_id_ = cell(*layout_.graph_id);
      if (graph_id_ != cell(*layout_.graph_id)) {
        throw table_.error("there are several graphs, and Rondo takes one");
      }
    }
    return static_cast<NodeId>(count);
  }

  bool is_vector(std::string_view text) const {
    return text.starts_with('[') ||
           (dialect_ == Dialect::dgl && text.find(',') != std::string_view::npos);
  }

  /// Returns 1 or 0 if text that is no number is "true" or "false", and otherwise throws.
  double boolean(std::size_t column, std::string_view text, const io::Number& number) const {
    const std::string word = to_lower(text);
    if (word == "true" || word == "false") return word == "true" ? 1 : 0;
    const bool is_feature = std::ranges::count(layout_.features, column) > 0;
    throw cell_error(column, fmt::format("{} {}{}", quote(text), number.problem,
                                         is_feature ? " (--ignore-columns leaves it out)" : ""));
  }

  /// Returns the one number in a cell, or NaN if the cell is empty.
  double scalar(std::size_t column) const {
    const io::Number number = table_.row().number(column);
    return number.problem.empty() ? number.value : boolean(column, cell(column), number);
  }

  /// Appends a cell's numbers to `values_`. A vector is "[1, 2]", or "[1 2]" as NumPy prints it.
  void append_numbers(std::size_t column) {
    if (!table_.row().is_text(column) || !is_vector(cell(column))) {
      if (const double value = scalar(column); !std::isnan(value)) values_.push_back(value);
      return;
    }
    std::string_view text = cell(column);
    if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
    io::CellSplitter& splitter = text.find(',') != std::string_view::npos ? by_commas_ : by_spaces_;
    if (const std::string_view problem = splitter.split(text); !problem.empty()) {
      throw cell_error(column, problem);
    }
    for (const std::string_view part : splitter.cells()) {
      if (part.empty()) throw cell_error(column, "a value of the vector is empty");
      const io::Number number = io::parse_number(part);
      values_.push_back(number.problem.empty() ? number.value : boolean(column, part, number));
    }
  }

  /// The first row sets how many numbers each column has, which is 0 for a column that is empty
  /// throughout.
  void read_features() {
    values_.clear();
    if (first_row_.empty()) first_row_ = table_.place();
    for (std::size_t i = 0; i < layout_.features.size(); ++i) {
      const std::size_t before = values_.size();
      append_numbers(layout_.features[i]);
      const std::size_t width = values_.size() - before;
      if (widths_.size() == i) widths_.push_back(width);
      if (width == widths_[i]) continue;
      if (widths_[i] == 0) {
        throw bad_input("{}: {} is empty here, but has a value at {}; no feature may be missing",
                        first_row_, table_.describe(layout_.features[i]), table_.place());
      }
      throw cell_error(
          layout_.features[i],
          fmt::format("has {} here, but {} in the first row; no feature may be missing",
                      count_of(width, "value"), widths_[i]));
    }
    if (values_.size() > kMaxFeatures) {
      throw table_.error("there are more than {}", count_of(kMaxFeatures, "feature"));
    }
    nodes_.type.features = values_.size();
    row_.assign(values_.begin(), values_.end());
    nodes_.features.append(row_);
  }

  Split split_named(std::size_t column) const {
    const std::string word = to_lower(cell(column));
    if (word == "train" || word == "training") return Split::train;
    if (word == "valid" || word == "val" || word == "validation") return Split::valid;
    if (word == "test") return Split::test;
    if (word == "none" || labels_.is_missing(cell(column))) return Split::none;
    throw cell_error(column, quote(cell(column)) + " is none of train, valid, test and empty");
  }

  void read_split(NodeId node, bool has_label) {
    if (const Split split = layout_.split ? split_named(*layout_.split) : Split::none;
        split != Split::none) {
      nodes_.assign(node, split, has_label, place_);
    }
    for (std::size_t i = 0; i < kSplits.size(); ++i) {
      const std::optional<std::size_t> column = layout_.masks[i];
      if (!column || cell(*column).empty()) continue;
      const double flag = scalar(*column);
      if (flag != 0 && flag != 1) throw cell_error(*column, "a mask is true or false");
      if (flag == 1) nodes_.assign(node, kSplits[i], has_label, place_);
    }
  }

  void name_features() {
    constexpr std::size_t most_shown = 12;
    Digest digest;
    std::vector<std::string> shown;
    for (std::size_t i = 0; i < widths_.size(); ++i) {
      const std::size_t column = layout_.features[i];
      if (widths_[i] == 0) {
        log::info("{} is empty, and left out", table_.describe(column));
        continue;
      }
      digest.add(table_.key(column) + '\n');
      if (table_.has_names()) shown.push_back(quote(table_.info().column_names[column]));
    }
    if (shown.empty()) return;
    nodes_.type.columns_digest = digest.hex();
    if (shown.size() > most_shown) {
      shown.erase(shown.begin() + most_shown / 2, shown.end() - most_shown / 2);
      shown.insert(shown.begin() + most_shown / 2, "...");
    }
    log::info("{}: the features are {}", table_.name(), fmt::join(shown, ", "));
  }

  Table& table_;
  Dialect dialect_;
  NodeDraft& nodes_;
  NameIndex& ids_;
  NodeLayout layout_;
  Place place_;
  LabelReader labels_;
  std::string graph_id_;
  std::string first_row_;
  std::vector<std::size_t> widths_;
  std::vector<double> values_;
  std::vector<float> row_;
  io::CellSplitter by_commas_{','};
  io::CellSplitter by_spaces_{' '};
};

}  // namespace

void read_node_table(Table& table, const ImportOptions& /*options*/, const NodeColumns& columns,
                     Dialect dialect, NodeDraft& nodes) {
  if (table.width() == 0) throw bad_input("{}: the file holds no node", table.name());
  NodeTableReader(table, columns, dialect, nodes).read(columns.reads_split);
}

}  // namespace rondo::gnn
