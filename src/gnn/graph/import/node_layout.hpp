// Works out what each column of a node table is for, from the user's flags and the columns' names.
#pragma once

#include "gnn/graph/import/tables.hpp"

namespace rondo::gnn {

/// Each member holds indices of columns.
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

}  // namespace rondo::gnn
