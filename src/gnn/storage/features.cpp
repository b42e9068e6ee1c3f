#include "gnn/storage/features.hpp"

#include "core/error.hpp"
#include "core/log.hpp"
#include "kernels/elementwise.hpp"
#include "store/spread_rows.hpp"

namespace rondo::gnn {

std::unique_ptr<store::RowStore> load_features(Storage& storage, std::size_t type,
                                               Precision precision, bool normalizes,
                                               std::span<const NodeId> copied) {
  GraphFile& file = storage.file();
  const NodeType& kind = file.schema().types[type];
  const Placement& placement = file.placement();
  RankedSet held(kind.nodes);
  held.insert(copied);
  for (NodeId node = 0; node < kind.nodes; ++node) {
    if (placement.is_own(type, node)) held.insert(node);
  }
  const store::RowsShape shape{held.number(), kind.features, precision};
  const bool is_on_disk = storage.plan().slots.contains(type);
  std::unique_ptr<store::LocalRows> local;
  try {
    local = storage.make_rows(shape, is_on_disk, "the features");
  } catch (const Error& error) {
    // All ranks get this error. If the disk has no space for a copy, the features may be read
    // straight from the graph file.
    if (error.code() != ExitCode::failed || !is_on_disk || normalizes) throw;
    local = storage.features_in_place(type, shape);
    if (!local) throw;
    log::warning("the features are read from the graph file, which may be slower: {}",
                 error.what());
    return local;
  }
  file.read_features(type, [&](std::span<const NodeId> nodes, MatrixView<float> values) {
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

std::unique_ptr<nn::SparseFeatures> sparse_copy_if_faster(const Tensor& table, const Schema& schema,
                                                          std::size_t width) {
  // For one feature of a node, the dense method makes an addition for each neighbour, and then
  // `width` products at about four times that rate. The sparse method makes the products for each
  // neighbour whose value is not zero. The two cost the same at this density.
  const auto nodes = double(schema.total_nodes());
  const auto edges = double(schema.total_edges());
  const double break_even = 1 / static_cast<double>(width) + nodes / (4 * (nodes + edges));
  auto sparse = std::make_unique<nn::SparseFeatures>();
  return sparse->table.assign(table, std::min(break_even, 1.0 / 16)) ? std::move(sparse) : nullptr;
}

}  // namespace rondo::gnn
