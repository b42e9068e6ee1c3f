#include "features.hpp"

#include "rondo/kernels/elementwise.hpp"
#include "rondo/store/spread_rows.hpp"

namespace rondo::gnn {

std::unique_ptr<store::RowStore> load_features(graph::GraphFile& file, std::size_t type,
                                               Precision precision, bool normalizes,
                                               std::span<const graph::NodeId> copied) {
  const graph::NodeType& kind = file.schema().types[type];
  const auto read_into = [&](const auto& rows) {
    file.read_features(type, [&](std::span<const graph::NodeId> nodes, MatrixView<float> values) {
      if (normalizes) kernels::normalize_rows(values);
      for (std::size_t i = 0; i < nodes.size(); ++i)
        kernels::convert(Tensor::of(values.slice_rows({i, i + 1})), rows.row_of(nodes[i]));
    });
  };
  const graph::Placement& placement = file.placement();
  if (!placement.is_spread) {
    auto rows = std::make_unique<store::HostRows>(file.cluster(), kind.nodes, kind.features,
                                                  precision, "the features");
    read_into(*rows);
    return rows;
  }
  RankedSet held(kind.nodes);
  held.insert(copied);
  for (graph::NodeId node = 0; node < kind.nodes; ++node) {
    if (placement.is_own(type, node)) held.insert(node);
  }
  auto rows = std::make_unique<store::SpreadRows>(file.cluster(), std::move(held),
                                                  owners_in(placement, type), kind.features,
                                                  precision, "the features");
  read_into(*rows);
  rows->copy_in(copied);
  return rows;
}

}  // namespace rondo::gnn
