#include "features.hpp"

#include "rondo/kernels/elementwise.hpp"
#include "rondo/store/spread_rows.hpp"

namespace rondo::gnn {

std::unique_ptr<store::RowStore> load_features(Storage& storage, std::size_t type,
                                               Precision precision, bool normalizes,
                                               std::span<const graph::NodeId> copied) {
  graph::GraphFile& file = storage.file();
  const graph::NodeType& kind = file.schema().types[type];
  const graph::Placement& placement = file.placement();
  RankedSet held(kind.nodes);
  held.insert(copied);
  for (graph::NodeId node = 0; node < kind.nodes; ++node) {
    if (placement.is_own(type, node)) held.insert(node);
  }
  const store::RowsShape shape{held.number(), kind.features, precision};
  std::unique_ptr<store::LocalRows> local =
      storage.make_rows(shape, storage.plan().slots.contains(type), "the features");
  file.read_features(type, [&](std::span<const graph::NodeId> nodes, MatrixView<float> values) {
    if (normalizes) kernels::normalize_rows(values);
    local->scatter(Tensor::of(values), [&](std::size_t i) { return held.place_of(nodes[i]); });
  });
  local->publish();
  if (!placement.is_spread) return local;

  auto rows = std::make_unique<store::SpreadRows>(
      file.cluster(), std::move(held), owners_in(placement, type), std::move(local), shape);
  rows->copy_in(copied);
  return rows;
}

}  // namespace rondo::gnn
