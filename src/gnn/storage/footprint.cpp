#include "gnn/storage/footprint.hpp"

#include <algorithm>
#include <numeric>

namespace rondo::gnn {

Footprint::Footprint(const ModelSpec& spec, const Dropouts& dropouts, const Schema& schema,
                     Precision precision, Use use)
    : spec_(spec),
      schema_(schema),
      network_(precision),
      builder_(network_, schema.types.size(), use),
      endpoints_(build_model(builder_, spec, dropouts, schema)) {
  network_.initialize(Random(0));
}

double Footprint::feature_row(std::size_t type) const {
  if (endpoints_.inputs[type] == nullptr) return 0;
  return double(size_of(precision()) * schema_.types[type].features);
}

std::size_t Footprint::embedded_nodes() const {
  std::size_t embedded = 0;
  for (std::size_t type = 0; type < schema_.types.size(); ++type) {
    if (endpoints_.inputs[type] != nullptr && schema_.types[type].features == 0)
      embedded += schema_.types[type].nodes;
  }
  return embedded;
}

double Footprint::exchange_bytes(std::size_t sites, std::size_t ranks, bool keeps_rows) const {
  // Every rank holds each site's message, and several versions of its own rows.
  const double copies = double(sites) + 1 + 5 / double(ranks);
  const auto values = double(keeps_rows ? embedded_nodes() * spec_.embedding_size : 0);
  return 4 * (copies * values + (copies + 6) * weights());
}

double Footprint::own_embedding_values(std::size_t ranks) const {
  return double(ceil_div(embedded_nodes(), ranks) * spec_.embedding_size);
}

double Footprint::average_bytes(std::size_t ranks) const {
  return 4 * (weights() + own_embedding_values(ranks));
}

double Footprint::model_bytes(std::size_t ranks, bool trains) const {
  const double values = own_embedding_values(ranks);
  if (!trains) return 12 * weights() + 4 * values;
  return 20 * weights() + 12 * values + 12 * double(schema_.size_of(Split::train));
}

double Footprint::inference_row_bytes(const Stage& stage) {
  return double(std::reduce(stage.row_bytes.begin(), stage.row_bytes.end()) -
                std::reduce(stage.sum_bytes.begin(), stage.sum_bytes.end()));
}

double Footprint::workspace_bytes(bool trains, bool infers) const {
  constexpr double tile_rows = 512;
  std::size_t widest_row = 0;
  for (const Stage& stage : stages())
    widest_row = std::max(widest_row, std::ranges::max(stage.row_bytes));
  std::size_t largest_matrix = 0;
  for (const nn::Parameter* parameter : network_.parameters())
    largest_matrix = std::max(largest_matrix, parameter->slice.size());

  // A product in bf16 may copy a factor without its empty columns, and again in fp32, which takes
  // three times the factor's size. In training, the tile itself is counted among a batch's rows.
  const bool is_narrow = precision() == Precision::bf16;
  const double tiles = (is_narrow ? 3 : 0) + (infers ? 1 : 0);
  // A layer multiplies by up to two stacked matrices. Training adds two copies of their gradient.
  const double bytes_per_weight = (is_narrow ? 6 : 4) + (trains ? 8 : 0);
  return tiles * tile_rows * double(widest_row) +
         bytes_per_weight * std::min(2 * double(largest_matrix), weights());
}

double Footprint::bytes_per_edge(const Stage& stage) const {
  const bool is_reversed = std::ranges::any_of(
      stage.inputs, [](const Activation* input) { return input->value.wants_gradient(); });
  return double((is_reversed ? 16 : 8) + (stage.attends ? 8 + 12 * spec_.heads : 0));
}

double Footprint::network_bytes(const StageSizes& sizes, double edge_bytes) const {
  double bytes = 0;
  for (std::size_t index = 0; index < sizes.size(); ++index) {
    const Stage& stage = stages()[index];
    for (std::size_t type = 0; type < schema_.types.size(); ++type)
      bytes += sizes[index].rows[type] * double(stage.row_bytes[type]);
    for (const double edges : sizes[index].edges)
      bytes += edges * (edge_bytes + bytes_per_edge(stage));
  }
  return bytes;
}

}  // namespace rondo::gnn
