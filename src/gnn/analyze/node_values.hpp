// Writes the result of an analysis: as a table of its own, or as one more column of a node table.
#pragma once

#include "gnn/analyze/analyze.hpp"
#include "gnn/graph/graph_file.hpp"

namespace rondo::gnn {

struct NodeValues {
  std::string name;
  bool are_whole = true;
  /// Returns a node's value, or NaN if it has none. The nodes of all types are in one sequence.
  std::function<double(std::size_t node)> of;
};

/// Returns the types whose nodes are written. Throws if the output cannot hold them.
std::vector<std::size_t> written_types(const Schema& schema, const AnalyzeOptions& options);
void write_values(GraphFile& file, const NodeValues& values, const AnalyzeOptions& options);

}  // namespace rondo::gnn
