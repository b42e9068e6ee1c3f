#pragma once

#include "gnn/storage/storage.hpp"
#include "nn/graph/node_value.hpp"

namespace rondo::gnn {

/// Collective. A type's features. Of a partition, a host keeps its own and the `copied` ones.
std::unique_ptr<store::RowStore> load_features(Storage& storage, std::size_t type,
                                               Precision precision, bool normalizes,
                                               std::span<const NodeId> copied);

/// Tells a `store::SpreadRows` who serves the nodes of a type.
inline auto owners_in(const Placement& placement, std::size_t type) {
  return [&placement, type](NodeId node) { return placement.rank_of(type, node); };
}

/// Null unless a layer of this width is faster on the table's non-zeros alone.
std::unique_ptr<nn::SparseFeatures> without_zeros(const Tensor& table, const Schema& schema,
                                                  std::size_t width);

}  // namespace rondo::gnn
