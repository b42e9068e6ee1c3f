#include "gnn/graph/import/numbered.hpp"

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "gnn/graph/import/label_collector.hpp"

namespace rondo::gnn {
namespace {

bool is_below(double value, std::size_t bound) {
  return value >= 0 && value < static_cast<double>(bound) && value == std::floor(value);
}

NodeId node_at(const io::NumberRows& rows, double value, const NodeType& type) {
  if (is_below(value, type.nodes)) return static_cast<NodeId>(value);
  throw rows.error("id {} is out of range: type {} has {}, numbered from 0", value,
                   quote(type.name), count_of(type.nodes, "node"));
}

void require_columns(const io::NumberRows& rows, std::span<const double> row, std::size_t wanted) {
  if (row.size() == wanted) return;
  throw rows.error("expected {}, but found {}", count_of(wanted, "id"), row.size());
}

}  // namespace

std::size_t read_count(io::NumberRows& rows) {
  const std::span<const double> row = rows.next();
  if (row.size() != 1 || !is_below(row[0], std::size_t{1} << 53U)) {
    throw bad_input("{}: expected one count", rows.name());
  }
  const auto count = static_cast<std::size_t>(row[0]);
  if (!rows.next().empty()) throw rows.error("there are several graphs, and Rondo takes one");
  return count;
}

std::size_t read_features(io::NumberRows& rows, NodeDraft& nodes) {
  std::size_t count = 0;
  std::vector<float> values;
  for (auto row = rows.next(); !row.empty(); row = rows.next(), ++count) {
    values.assign(row.begin(), row.end());
    const auto is_infinite = [](float x) { return std::isinf(x); };
    if (std::ranges::count_if(values, is_infinite) > 0) {
      const auto column = std::ranges::find_if(values, is_infinite) - values.begin();
      throw rows.error("feature {} of node {} is {}, not a finite float32", column, count,
                       row[column]);
    }
    nodes.features.append(values);
  }
  nodes.features.origin = rows.name();
  return count;
}

std::size_t read_labels(io::NumberRows& rows, NodeDraft& nodes) {
  LabelCollector labels([&] { return rows.place(); }, nodes.label_kind);
  std::size_t count = 0;
  for (auto row = rows.next(); !row.empty(); row = rows.next(), ++count) labels.add_numbers(row);
  std::move(labels).finish(nodes, rows.name());
  return count;
}

void require_one_row_per_node(const io::NumberRows& rows, std::size_t count,
                              const NodeDraft& nodes) {
  if (count == nodes.type.nodes) return;
  throw bad_input("{}: has {}, but the graph has {}{}", rows.name(), count_of(count, "row"),
                  count_of(nodes.type.nodes, "node"),
                  count < nodes.type.nodes ? "; the file may be truncated" : "");
}

void read_edges(io::NumberRows& rows, EdgeDraft& relation) {
  for (auto row = rows.next(); !row.empty(); row = rows.next()) {
    require_columns(rows, row, 2);
    relation.edges.push_back({node_at(rows, row[0], relation.source->type),
                              node_at(rows, row[1], relation.target->type)});
  }
}

void read_split(io::NumberRows& rows, Split split, NodeDraft& nodes) {
  // Leading 0s and 1s may be node numbers or a mask, so they are buffered until that is known.
  std::vector<bool> bits;
  const auto assign = [&](NodeId node, const Place& place) {
    nodes.assign(node, split, nodes.is_labelled(node), place);
  };
  bool may_be_mask = true;
  for (auto row = rows.next(); !row.empty(); row = rows.next()) {
    require_columns(rows, row, 1);
    may_be_mask &= is_below(row[0], 2);
    if (may_be_mask) {
      bits.push_back(row[0] == 1);
    } else {
      assign(node_at(rows, row[0], nodes.type), [&] { return rows.place(); });
    }
  }
  const bool is_mask = may_be_mask && bits.size() > 2;
  if (is_mask) require_one_row_per_node(rows, bits.size(), nodes);
  for (NodeId i = 0; i < bits.size(); ++i) {
    if (is_mask && !bits[i]) continue;
    assign(is_mask ? i : node_at(rows, bits[i] ? 1 : 0, nodes.type), [&] { return rows.name(); });
  }
}

}  // namespace rondo::gnn
