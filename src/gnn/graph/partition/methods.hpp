// Assigns the nodes of a flat graph to parts. One of three methods makes a first assignment, and
// greedy moves of single nodes then balance it and lower its cut.
#pragma once

#include "gnn/graph/partition/flat_graph.hpp"
#include "gnn/graph/partition/partition.hpp"

namespace rondo::gnn {

struct Assignment {
  std::vector<PartId> parts;  ///< Each node's part.
  std::vector<Load> loads;    ///< Each part's load.
};

/// Throws if the method is METIS and the graph does not fit in memory.
Assignment assign_parts(const FlatGraph& graph, Partitioner method, std::size_t parts,
                        const Random& random);

}  // namespace rondo::gnn
