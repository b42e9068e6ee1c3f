// Completes the split of a graph that is being imported, by drawing one where the source has none.
#pragma once

#include "gnn/graph/import/graph_builder.hpp"

namespace rondo::gnn {

/// Draws a split of the nodes and one of the edge rows, unless they are given, and takes unlabelled
/// ones out of it. It then counts the splits, and measures the training nodes' quantities.
void complete_split(GraphBuilder& builder, const WriteOptions& options);

/// Returns the shares of the links that link prediction holds out.
LinkShares link_shares_of(const GraphBuilder& builder, const WriteOptions& options);

/// Returns the nodes' times as the graph file stores them.
std::vector<Time> stored_times(const NodeDraft& nodes, const TimeScale& scale);

}  // namespace rondo::gnn
