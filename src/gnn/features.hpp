#pragma once

#include <memory>
#include <optional>

#include "rondo/graph/graph_file.hpp"
#include "rondo/store/row_store.hpp"

namespace rondo::gnn {

/// Collective. A type's features. Of a partition, a host keeps its own and the `copied` ones.
std::unique_ptr<store::RowStore> load_features(graph::GraphFile& file, std::size_t type,
                                               Precision precision, bool normalizes,
                                               std::span<const graph::NodeId> copied);

/// Tells a `store::SpreadRows` who serves the nodes of a type.
inline auto owners_in(const graph::Placement& placement, std::size_t type) {
  return [&placement, type](graph::NodeId node) { return placement.rank_of(type, node); };
}

}  // namespace rondo::gnn
