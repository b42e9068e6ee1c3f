// Loads node features from the graph file into the kind of `RowStore` that the partition and the
// memory plan call for.
#pragma once

#include "gnn/storage/storage.hpp"
#include "nn/graph/node_value.hpp"

namespace rondo::gnn {

/// Collective. Returns a store of one type's features. With a partition, a host keeps those of its
/// own nodes and of the `copied` ones, and fetches the rest when they are gathered.
std::unique_ptr<store::RowStore> load_features(Storage& storage, std::size_t type,
                                               Precision precision, bool normalizes,
                                               std::span<const NodeId> copied);

/// Returns the function that tells a `store::SpreadRows` which rank serves a node of this type.
inline auto owners_in(const Placement& placement, std::size_t type) {
  return [&placement, type](NodeId node) { return placement.rank_of(type, node); };
}

/// Returns a sparse copy of `table` if a layer of this width is faster on that, and otherwise null.
std::unique_ptr<nn::SparseFeatures> sparse_copy_if_faster(const Tensor& table, const Schema& schema,
                                                          std::size_t width);

}  // namespace rondo::gnn
