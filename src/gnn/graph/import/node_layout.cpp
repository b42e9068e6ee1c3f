#include "gnn/graph/import/node_layout.hpp"

#include <algorithm>

#include "core/log.hpp"
#include "core/text.hpp"

namespace rondo::gnn {
namespace {

/// A header names the id or the label, or is text above numbers.
bool has_header(const io::TextTable& table, const NodeColumns& wanted) {
  if (wanted.has_header) return *wanted.has_header;
  const auto is_numeric = [&](const std::string& cell) {
    return is_number(cell, table.separator());
  };
  std::vector<std::string> telling = wanted.labels;
  telling.insert(telling.end(), {wanted.id, "id", "node_id", "label"});
  std::erase_if(telling, [&](const std::string& name) {
    return name.empty() || is_numeric(name) || name == "last" || name == "none";
  });
  const std::vector<std::string> first = table.peek();
  for (const std::string& name : telling) {
    if (std::ranges::count(first, to_lower(name), to_lower) > 0) return true;
  }
  return std::ranges::none_of(first, is_numeric) && std::ranges::any_of(table.peek(1), is_numeric);
}

bool ends_in_text(const io::TextTable& table) {
  for (std::size_t row = 0; !table.peek(row).empty(); ++row) {
    const std::string cell = table.peek(row).back();
    if (!cell.empty() && !cell.starts_with('[')) return !is_number(cell, table.separator());
  }
  return false;
}

}  // namespace

NodeLayout::NodeLayout(io::TextTable& table, const NodeColumns& wanted, Dialect dialect)
    : header(table, has_header(table, wanted)) {
  if (!wanted.id.empty()) {
    id = header.require(wanted.id, dialect == Dialect::dgl ? "node_id_field" : "--id-column");
  } else if (const auto named = header.find({"id", "node_id"})) {
    id = *named;
  } else if (header.is_present()) {
    throw table.error("no column is called id; name the one with --id-column");
  }
  find_labels(table, wanted);
  split = wanted.split.empty() ? header.find({"split"})
                               : header.require(wanted.split, "--split-column");
  masks = {header.find({"train_mask"}), header.find({"val_mask", "valid_mask"}),
           header.find({"test_mask"})};
  if (dialect == Dialect::dgl) graph_id = header.find({"graph_id"});
  find_features(wanted, dialect);
}

void NodeLayout::find_labels(const io::TextTable& table, const NodeColumns& wanted) {
  if (wanted.labels == std::vector<std::string>{"none"}) return;
  for (const std::string& name : wanted.labels) {
    labels.push_back(header.require(name, "--label-column"));
  }
  if (!labels.empty() || header.size() == 1) return;
  if (header.is_present()) {
    if (const auto named = header.find({"label", "labels"})) labels.push_back(*named);
  } else if (ends_in_text(table)) {
    labels.push_back(header.size() - 1);
  } else {
    throw table.error(
        "without a header, it is unclear which column is the label; give --label-column a "
        "position, "
        "last or none");
  }
}

void NodeLayout::find_features(const NodeColumns& wanted, Dialect dialect) {
  std::vector<bool> is_taken(header.size());
  for (const std::string& name : wanted.ignored) {
    const auto column = header.require(name, "--ignore-columns");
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
    features.push_back(header.require(name, "--feature-columns"));
    if (!is_taken[features.back()]) continue;
    throw bad_input("--feature-columns: {} has another use", header.describe(features.back()));
  }
  if (!features.empty()) return;
  // Even when another column is the label, one of this name would give the answer away.
  const auto is_label = [&](std::size_t column) {
    return header.key(column) == "label" || header.key(column) == "labels";
  };
  for (std::size_t column = 0; column < header.size(); ++column) {
    if (is_taken[column]) continue;
    if (header.is_unnamed(column) || is_label(column)) {
      log::info("{} is left out; see --feature-columns", header.describe(column));
    } else {
      features.push_back(column);
    }
  }
  const auto is_feat = [&](std::size_t column) { return header.key(column).starts_with("feat"); };
  if (dialect != Dialect::dgl || std::ranges::none_of(features, is_feat)) return;
  std::erase_if(features, [&](std::size_t column) {
    if (!is_feat(column))
      log::info("{} is left out; see --feature-columns", header.describe(column));
    return !is_feat(column);
  });
}

}  // namespace rondo::gnn
