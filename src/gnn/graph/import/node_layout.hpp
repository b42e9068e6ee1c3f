#pragma once

#include "gnn/graph/import/tables.hpp"

namespace rondo::gnn {

/// What each column of a node table is for.
struct NodeLayout {
  /// Takes any header from the table.
  NodeLayout(io::TextTable& table, const NodeColumns& wanted, Dialect dialect);

  Header header;
  std::size_t id = 0;
  std::vector<std::size_t> labels;
  std::optional<std::size_t> split;
  std::array<std::optional<std::size_t>, 3> masks;  ///< In the order of `kSplits`.
  std::optional<std::size_t> graph_id;
  std::vector<std::size_t> features;

 private:
  void find_labels(const io::TextTable& table, const NodeColumns& wanted);
  void find_features(const NodeColumns& wanted, Dialect dialect);
};

}  // namespace rondo::gnn
