// The memory that a model takes, in bytes, worked out from its wiring before there is any data.
#pragma once

#include "gnn/model/wiring.hpp"

namespace rondo::gnn {

/// Rows by type, and edges by relation, for each stage.
struct Shape {
  std::vector<std::vector<double>> rows;
  std::vector<std::vector<double>> edges;
};

class Footprint {
 public:
  Footprint(const ModelSpec& spec, const Dropouts& dropouts, const Schema& schema,
            Precision precision);

  const std::deque<Stage>& stages() const { return wiring_.stages(); }
  Precision precision() const { return network_.precision(); }
  double weights() const { return static_cast<double>(network_.weights().size()); }
  /// 0 if the type has no features, or the model does not use them.
  double feature_row(std::size_t type) const;

  /// The weights and a rank's embeddings; in training with their gradients, their moments and the
  /// order of the training nodes.
  double model_bytes(std::size_t ranks, bool trains) const;
  /// At most, for the messages between sites, and for the weights or residuals that they refer to.
  double exchange_bytes(std::size_t sites, std::size_t ranks, bool keeps_rows) const;
  /// The operations' rows, and `edge_bytes` for each edge beside its weight and its reverse.
  double network_bytes(const Shape& shape, double edge_bytes) const;
  /// What a stage's operations keep for a target in inference, summed over the types.
  static double inference_row_bytes(const Stage& stage);
  /// What one thread holds for the tile of rows that it works on, and for its products.
  double workspace_bytes(bool trains, bool infers) const;
  /// What a stage's operations keep for an edge.
  double bytes_an_edge(const Stage& stage) const;

  /// For the sampler's lists and hash tables. A partition has two samples, and its requests.
  static double sampler_bytes_an_edge(bool is_spread) { return is_spread ? 60 : 20; }

 private:
  std::size_t embedded_nodes() const;

  const ModelSpec& spec_;
  const Schema& schema_;
  nn::Network network_;
  Wiring wiring_;
  Ports ports_;
};

}  // namespace rondo::gnn
