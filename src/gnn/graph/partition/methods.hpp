// Each function returns a part for each node.
#pragma once

#include "gnn/graph/partition/flat_graph.hpp"

namespace rondo::gnn {

/// By how much a part may exceed the mean, in each kind of load.
inline constexpr double kImbalance = 1.03;

/// METIS's multi-constraint k-way method (Karypis and Kumar, 1998), on the whole graph in memory.
/// Throws if that does not fit.
std::vector<PartId> split_by_metis(const FlatGraph& graph, std::size_t parts, const Random& random);

/// Finds clusters while the edges stream by, and lets METIS split a small graph of those. Its
/// memory follows the nodes, not the edges.
std::vector<PartId> split_by_streaming(const FlatGraph& graph, std::size_t parts,
                                       const Random& random);

std::vector<PartId> split_by_hash(const FlatGraph& graph, std::size_t parts, const Random& random);

/// Moves single nodes out of overloaded parts; and, if `lowers_cut`, to the part that most of their
/// neighbours are in.
void refine(const FlatGraph& graph, std::size_t parts, bool lowers_cut,
            std::vector<PartId>& assignment);

}  // namespace rondo::gnn
