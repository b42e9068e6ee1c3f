// Estimates the memory that a model takes, before any data is loaded, by building its network and
// reading the sizes of the operations. All results are in bytes.
#pragma once

#include "gnn/model/network_builder.hpp"

namespace rondo::gnn {

/// The size of one stage of the network in a batch.
struct StageSize {
  std::vector<double> rows;   ///< The number of targets of each type.
  std::vector<double> edges;  ///< The number of edges of each relation; none in the first stage.
};
using StageSizes = std::vector<StageSize>;

class Footprint {
 public:
  Footprint(const ModelSpec& spec, const Dropouts& dropouts, const Schema& schema,
            Precision precision, Use use = Use::training);

  const std::deque<Stage>& stages() const { return builder_.stages(); }
  Precision precision() const { return network_.precision(); }
  double weights() const { return static_cast<double>(network_.weights().size()); }
  /// Returns the size of a node's features, or 0 if the type has none or the model does not use
  /// them.
  double feature_row(std::size_t type) const;

  /// Returns the size of the weights and of one rank's embeddings. For training, it adds their
  /// gradients, the optimiser's moments and the order of the training nodes.
  double model_bytes(std::size_t ranks, bool trains) const;
  /// Returns the size of the copy of those weights and embeddings that --average-weights keeps.
  double average_bytes(std::size_t ranks) const;
  /// Returns an upper bound on the messages between sites, and on the copies of weights or the
  /// residuals that those refer to. `keeps_rows` includes the embeddings.
  double exchange_bytes(std::size_t sites, std::size_t ranks, bool keeps_rows) const;
  /// Returns the size of a batch's activations and edges, with an extra `edge_bytes` for each edge.
  double network_bytes(const StageSizes& sizes, double edge_bytes) const;
  /// Returns what a stage's operations keep for one target in inference, summed over the types.
  static double inference_row_bytes(const Stage& stage);
  /// Returns what one thread holds for its current tile of rows and for its matrix products.
  double workspace_bytes(bool trains, bool infers) const;
  /// Returns what a stage's operations keep for one edge.
  double bytes_per_edge(const Stage& stage) const;

  /// Returns the size of the sampler's lists and hash tables for one edge. A graph that is spread
  /// over hosts has two samples at a time, and the requests to other hosts.
  static double sampler_bytes_per_edge(bool is_spread) { return is_spread ? 60 : 20; }

 private:
  std::size_t embedded_nodes() const;
  /// Returns how many values one rank's embeddings have.
  double own_embedding_values(std::size_t ranks) const;

  const ModelSpec& spec_;
  const Schema& schema_;
  nn::Network network_;
  NetworkBuilder builder_;
  Endpoints endpoints_;
};

}  // namespace rondo::gnn
