// The analyses of a graph's structure. Each returns one value for each node, which does not depend
// on the number of threads or on where the lists lie. Each keeps only a few numbers for a node.
#pragma once

#include "gnn/analyze/load_lists.hpp"

namespace rondo::gnn {

/// Returns each node's PageRank from its weighted in-edges. A node without out-edges leads to all
/// nodes. The ranks add up to 1.
std::vector<float> page_rank(const Lists& in, bool is_undirected, double damping);

/// Returns each node's connected component. Those are numbered from 0 by falling size.
std::vector<NodeId> find_components(const Lists& undirected);

inline constexpr std::uint32_t kUnreached = ~std::uint32_t{0};
/// Returns the fewest hops from `source` to each node, or `kUnreached`. In an undirected graph,
/// both lists are the same.
std::vector<std::uint32_t> search_breadth_first(const Lists& out, const Lists& in, NodeId source);

/// Returns the number of triangles that each node is in.
std::vector<std::uint64_t> count_triangles(Lists undirected, const ListSpace& space);

/// Returns for each node the largest k such that it is in a subgraph whose degrees are all k or
/// more.
std::vector<std::uint32_t> find_cores(const Lists& undirected);

}  // namespace rondo::gnn
