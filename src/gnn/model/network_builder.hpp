// Builds a graph network from convolutions and attention, and groups its operations into stages of
// one hop each (stage.hpp).
#pragma once

#include <deque>

#include "gnn/model/stage.hpp"
#include "nn/graph/attention.hpp"
#include "nn/graph/convolution.hpp"

namespace rondo::gnn {

/// Holds an activation for each node type, or null where none is needed.
using Activations = std::vector<Activation*>;

/// Says what a network is built for. The parameters are the same in each case.
enum class Use {
  training,
  training_with_halos,  ///< Each activation that a hop reads gets a `Halo`.
  inference,            ///< Only layer-wise inference runs it, so `multiply_first` takes effect.
};

/// Adds operations to a network, and records the inputs, edges and memory that each stage needs.
class NetworkBuilder {
 public:
  NetworkBuilder(nn::Network& network, std::size_t types, Use use);
  NetworkBuilder(const NetworkBuilder&) = delete;
  NetworkBuilder& operator=(const NetworkBuilder&) = delete;

  const std::deque<Stage>& stages() const { return stages_; }

  bool has_halos() const { return use_ == Use::training_with_halos; }

  /// Points the input activations at the batch's gathered rows, without copying them.
  void bind_inputs(const nn::GraphBatch& batch) {
    for (const auto& [number, rows] : batch.inputs) activations_[number].value.borrow(rows);
  }

  /// Adds an input for a type's features, or with `is_trained` for its embeddings.
  Activation* input(std::size_t type, std::size_t columns, bool is_trained);
  /// Starts a new stage. Until the next call, `neighbours` and `attend` use the edges of its hop.
  void begin_hop(Weighting weighting);

  // These return a term of a convolution, which reads a node's own row or the sum over its
  // neighbours. `name` names the term's weight, and a term without a name has none.
  nn::Term own_row(Activation* input, std::string name = "");
  nn::Term neighbours(std::size_t relation, Activation* input, std::string name);

  /// A term that a convolution with this name and width will have.
  struct PlannedTerm {
    nn::Term* term;
    std::string layer;
    std::size_t columns;
  };
  /// Moves the products of terms to the stage before, where that at least halves the width of the
  /// rows that the hop reads. The terms then only sum those products. This pays in inference, where
  /// a row is read once for each of its edges, but not in a sample, where most are read only once.
  /// Pass all terms of the current stage, before any is convolved.
  void multiply_first(std::span<const PlannedTerm> terms);

  /// Adds a convolution. With `keeps_fp32`, its output is fp32 whatever the network's precision.
  Activation* convolve(std::size_t type, std::size_t columns, nn::Convolution layer,
                       bool keeps_fp32 = false);
  /// Adds attention over a relation's edges, between the projected rows of their two ends.
  Activation* attend(std::size_t relation, Activation* sources, Activation* targets,
                     nn::Attention layer);
  /// Adds the element-wise product of two fp32 activations of the current stage.
  Activation* multiply(Activation* first, Activation* second);
  /// Adds a parameter that no operation reads. The loss does, and writes its gradient.
  nn::Parameter* add_free_parameter(nn::Parameter parameter);

 private:
  std::size_t current_stage() const { return stages_.size() - 1; }
  Activation& owner_of(const nn::NodeValue* value);
  nn::NodeValue* use(Activation* activation);
  nn::NodeValue* use_across_edges(Activation* activation);
  Activation* add_activation(std::size_t type, std::size_t columns, bool keeps_fp32,
                             bool wants_gradient);

  nn::Network& network_;
  std::size_t types_;
  Use use_;
  std::deque<Activation> activations_;
  std::deque<Stage> stages_;
};

/// Holds the activations through which a model is fed and read.
struct Endpoints {
  Activations inputs;
  /// The nodes' embeddings. If nodes are predicted, those are the inputs of the layer that does it.
  Activations hidden;
  Activations logits;  ///< Only the types that have training nodes have these.
  /// The vectors with which a decoder scores links, if it has any (link_scorer.hpp).
  nn::Parameter* relation_vectors = nullptr;
};

/// Returns a sparse copy of a type's features, or null if the dense ones are faster.
using FindSparse = std::function<std::unique_ptr<nn::SparseFeatures>(std::size_t type)>;

/// Adds all layers of a model to the builder's network. Throws if the model does not suit the
/// graph.
Endpoints build_model(NetworkBuilder& builder, const ModelSpec& spec, const Dropouts& dropouts,
                      const Schema& schema, const FindSparse& find_sparse = {});

/// Returns the selection with `needs_out_weights` set if the model scales edges by their sources.
EdgeSelection with_needs_of(const ModelSpec& spec, const Schema& schema, EdgeSelection selection);

}  // namespace rondo::gnn
