// Graph models, as operations in stages (gnn/stage.hpp).
#pragma once

#include <deque>

#include "gnn/model/stage.hpp"
#include "nn/graph/attention.hpp"
#include "nn/graph/convolution.hpp"

namespace rondo::gnn {

/// A activation for each node type, or null where none is needed.
using Activations = std::vector<Activation*>;

/// Adds operations to a network, and notes which stage needs what.
class NetworkBuilder {
 public:
  /// With `has_halos`, each activation that a hop reads gets a `Halo`.
  NetworkBuilder(nn::Network& network, std::size_t types, bool has_halos);
  NetworkBuilder(const NetworkBuilder&) = delete;
  NetworkBuilder& operator=(const NetworkBuilder&) = delete;

  const std::deque<Stage>& stages() const { return stages_; }

  bool has_halos() const { return has_halos_; }

  /// Makes the gathered rows of a batch the values of the activations that they are for.
  void bind_inputs(const nn::GraphBatch& batch) {
    for (const auto& [number, rows] : batch.inputs) activations_[number].value.borrow(rows);
  }

  Activation* input(std::size_t type, std::size_t columns, bool is_trained);
  /// Ends a stage. Until the next call, `neighbours` and `attend` reach one hop.
  void begin_hop(Weighting weighting);

  // Terms of a convolution. Without a name they have no weight.
  nn::Term own_row(Activation* input, std::string name = "");
  nn::Term neighbours(std::size_t relation, Activation* input, std::string name);

  /// `is_wide` keeps the output in fp32, whatever the network's precision.
  Activation* convolve(std::size_t type, std::size_t columns, nn::Convolution layer,
                       bool is_wide = false);
  Activation* attend(std::size_t relation, Activation* input, nn::Attention layer);

 private:
  std::size_t current_stage() const { return stages_.size() - 1; }
  nn::NodeValue* use(Activation* activation);
  nn::NodeValue* use_across_edges(Activation* activation);
  Activation* add_activation(std::size_t type, std::size_t columns, bool is_wide,
                             bool wants_gradient);

  nn::Network& network_;
  std::size_t types_;
  bool has_halos_;
  std::deque<Activation> activations_;
  std::deque<Stage> stages_;
};

/// The ends of a wired model.
struct Ports {
  Activations inputs;
  Activations hidden;  ///< The last layer's inputs.
  Activations logits;  ///< For the types that have training nodes.
};

/// A type's features without their zeros, or null if they are better read whole.
using FindSparse = std::function<std::unique_ptr<nn::SparseFeatures>(std::size_t type)>;

/// Throws if the model does not suit the graph.
Ports build_model(NetworkBuilder& builder, const ModelSpec& spec, const Dropouts& dropouts,
                  const Schema& schema, const FindSparse& find_sparse = {});

}  // namespace rondo::gnn
