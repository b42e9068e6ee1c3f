#include "footprint.hpp"

#include <algorithm>

namespace rondo::gnn {

Footprint::Footprint(const ModelSpec& spec, const Dropouts& dropouts, const graph::Schema& schema,
                     Precision precision)
    : spec_(spec),
      schema_(schema),
      network_(precision),
      wiring_(network_, schema.types.size(), /*has_halos=*/false),
      ports_(wire_model(wiring_, spec, dropouts, schema)) {
  network_.initialize(Random(0));
}

double Footprint::feature_row(std::size_t type) const {
  return ports_.inputs[type] == nullptr
             ? 0
             : static_cast<double>(size_of(precision()) * schema_.types[type].features);
}

std::size_t Footprint::embedded_nodes() const {
  std::size_t embedded = 0;
  for (std::size_t type = 0; type < schema_.types.size(); ++type) {
    if (ports_.inputs[type] != nullptr && schema_.types[type].features == 0)
      embedded += schema_.types[type].nodes;
  }
  return embedded;
}

double Footprint::exchange_bytes(std::size_t sites, std::size_t ranks, bool keeps_rows) const {
  // Every rank has each site's message, and several forms of its own rows.
  const double copies = static_cast<double>(sites) + 1 + 5 / static_cast<double>(ranks);
  const auto values = static_cast<double>(keeps_rows ? embedded_nodes() * spec_.embedding_size : 0);
  return 4 * (copies * values + (copies + 6) * weights());
}

double Footprint::model_bytes(std::size_t ranks, bool trains) const {
  const auto values = static_cast<double>(ceil_div(embedded_nodes(), ranks) * spec_.embedding_size);
  if (!trains) return 12 * weights() + 4 * values;
  return 20 * weights() + 12 * values +
         12 * static_cast<double>(schema_.size_of(graph::Split::train));
}

double Footprint::bytes_an_edge(const Stage& stage) const {
  const bool is_reversed = std::ranges::any_of(
      stage.inputs, [](const Signal* input) { return input->value.wants_gradient(); });
  return static_cast<double>((is_reversed ? 16 : 8) + (stage.attends ? 8 + 12 * spec_.heads : 0));
}

double Footprint::network_bytes(const Shape& shape, double edge_bytes) const {
  double bytes = 0;
  for (std::size_t index = 0; index < shape.rows.size(); ++index) {
    const Stage& stage = stages()[index];
    for (std::size_t type = 0; type < schema_.types.size(); ++type)
      bytes += shape.rows[index][type] * static_cast<double>(stage.row_bytes[type]);
    for (const double edges : shape.edges[index])
      bytes += edges * (edge_bytes + bytes_an_edge(stage));
  }
  return bytes;
}

}  // namespace rondo::gnn
