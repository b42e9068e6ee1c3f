#include "gnn/graph/import/node_layout.hpp"

#include <algorithm>

#include "core/log.hpp"
#include "core/text.hpp"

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

}  // namespace

io::FormHints node_table_hints(const NodeColumns& columns) {
  if (columns.has_header) return given_header(*columns.has_header);
  const auto is_header = [&](io::Cells cells) {
    const auto has_name = [&](const std::string& name) {
      const bool is_name =
          !name.empty() && !io::is_number(name) && name != "last" && name != "none";
      return is_name && has_any(cells, {to_lower(name)});
    };
    const bool is_known = has_any(cells, {"id", "node_id", "label"}) || has_name(columns.id) ||
                          std::ranges::any_of(columns.labels, has_name);
    return is_known ? std::optional(true) : std::nullopt;
  };
  return {.is_header = is_header};
}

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
    throw bad_input("--feature-columns: {} has another use", table.describe(features.back()));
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

}  // namespace rondo::gnn
