#include "gnn/storage/features.hpp"

#include <algorithm>
#include <iterator>

#include "comm/collectives.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/graph/features/columns.hpp"
#include "gnn/model/models.hpp"
#include "kernels/elementwise.hpp"
#include "store/spread_rows.hpp"

namespace rondo::gnn {
namespace {

/// Returns the share of non-zeros up to which the model's first product is faster without zeros.
double break_even_density(const Schema& schema, const ModelSpec& spec) {
  // Such a model multiplies each node's features once, before it sums over neighbours.
  if (spec.projects_inputs || model_named(spec.name).has(Model::projection)) return 1.0 / 8;
  // For one feature of a node, the dense method makes an addition for each neighbour, and then
  // `hidden` products at about four times that rate. The sparse method makes the products for each
  // neighbour whose value is not zero.
  const auto nodes = double(schema.total_nodes());
  const auto edges = double(schema.total_edges());
  return std::min(1 / double(spec.hidden) + nodes / (4 * (nodes + edges)), 1.0 / 16);
}

void append_row(const kernels::NonZeros& from, std::size_t row, kernels::NonZeros& to) {
  const Range entries{from.starts[row], from.starts[row + 1]};
  std::ranges::copy(entries.of(std::span(from.columns)), std::back_inserter(to.columns));
  std::ranges::copy(entries.of(std::span(from.values)), std::back_inserter(to.values));
  to.starts.push_back(to.values.size());
}

}  // namespace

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

void remove_scales(GraphFile& file) {
  for (std::size_t type = 0; type < file.schema().types.size(); ++type) {
    file.encode_as(type, [&] {
      FeatureColumns columns = file.columns(type);
      for (FeatureColumn& column : columns.all) {
        std::vector<Scale>& scales = column.encoding.scales;
        // A sparse column of large amounts beside a bag of words would take over the norm.
        const bool is_sparse_amount = scales.size() == 1 && scales.front()(0) == 0;
        if (column.encoding.kind == FeatureKind::numbers && !is_sparse_amount) scales.clear();
      }
      return columns;
    });
  }
}

void remove_node_features(GraphFile& file) {
  for (std::size_t type = 0; type < file.schema().node_types(); ++type) {
    if (file.schema().types[type].features == 0) continue;
    log::info("this model does not read the features of type {}",
              quote(file.schema().types[type].name));
    file.encode_as(type, [] { return FeatureColumns(); });
  }
}

std::unique_ptr<nn::SparseFeatures> load_sparse_features(GraphFile& file, std::size_t type,
                                                         const ModelSpec& spec,
                                                         Precision precision) {
  const NodeType& kind = file.schema().types[type];
  if (kind.nodes == 0) return nullptr;
  const double limit = break_even_density(file.schema(), spec) * double(kind.nodes * kind.features);
  kernels::NonZeros in_file_order;
  kernels::NonZeros chunk;
  std::vector<NodeId> order;
  Buffer<std::byte> storage;
  bool is_dense = false;
  const auto compress = [&](std::span<const NodeId> nodes, MatrixView<float> values) {
    if (spec.normalizes_features) kernels::normalize_rows(values);
    Tensor rounded = Tensor::of(values);
    if (precision != Precision::fp32) {
      rounded = tensor_in(storage, precision, values.rows, values.columns);
      kernels::convert(Tensor::of(values), rounded);
    }
    is_dense = !chunk.assign(rounded, 1) ||
               double(in_file_order.values.size() + chunk.values.size()) > limit;
    for (std::size_t i = 0; i < nodes.size() && !is_dense; ++i) append_row(chunk, i, in_file_order);
    order.insert(order.end(), nodes.begin(), nodes.end());
    // The start of a large dense table is enough to tell.
    const std::size_t seen = order.size() * kind.features;
    is_dense |= seen >= (1U << 20U) && 2 * in_file_order.values.size() > seen;
  };
  file.read_features(type, compress, [&] { return is_dense; });
  if (comm::max(file.cluster().world, is_dense ? 1 : 0) > 0) return nullptr;

  auto sparse = std::make_unique<nn::SparseFeatures>();
  kernels::NonZeros& table = sparse->table;
  std::vector<NodeId> places(order.size());
  for (NodeId place = 0; place < order.size(); ++place) places[order[place]] = place;
  for (const NodeId place : places) append_row(in_file_order, place, table);
  comm::broadcast_all(file.cluster().host, table.starts);
  comm::broadcast_all(file.cluster().host, table.columns);
  comm::broadcast_all(file.cluster().host, table.values);
  return sparse;
}

}  // namespace rondo::gnn
