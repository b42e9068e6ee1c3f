#pragma once

#include <string>

#include "gnn/graph/graph.hpp"

namespace rondo::gnn {

/// Deals the features and the lists out to the parts in one reading of the graph file. No file gets
/// its name before all parts are written.
void write_partition(GraphFile& file, const Graph& graph, const Placement& placement,
                     const std::string& method, const io::Path& folder);

/// The cut, each part's halo and loads, and the balance.
std::string describe_partition(GraphFile& file, const Graph& graph, const Placement& placement);

}  // namespace rondo::gnn
