// Graph models. Each is a function that begins a layer's hop, and returns the terms that the layer
// sums for each node type. What follows the sum is the same for all.
#pragma once

#include <span>
#include <string_view>

#include "core/registry.hpp"
#include "gnn/model/network_builder.hpp"

namespace rondo::gnn {

/// Lists, for each node type, the terms that a layer sums.
using Terms = std::vector<std::vector<nn::Term>>;

/// Describes the layer that a model's function is asked to build.
struct Layer {
  NetworkBuilder& builder;
  const ModelSpec& spec;
  const Dropouts& dropouts;
  const Schema& schema;
  std::string name;
  bool is_last;
  Activations inputs;
  /// Each type's output has this width, or 0 if it is not needed.
  std::vector<std::size_t> widths;
  Activations first_inputs;  ///< These are the inputs of the model's first layer.
};

struct Model {
  /// The traits tell other code what a model supports, and so which flags it accepts.
  enum Trait : unsigned {
    heterographs = 1,  ///< It takes several node types and relations.
    norm = 2,          ///< It scales edges by `ModelSpec::norm`.
    loops = 4,         ///< With `ModelSpec::has_self`, it adds self-loops, if it can.
    self_term = 8,     ///< With `ModelSpec::has_self`, it adds a term for the node's own row.
    attention = 16,    ///< It has attention heads and attention dropout.
    projection = 32,   ///< It multiplies the input by a weight before it aggregates.
    /// It learns an embedding for each node and ignores their features. Its layers are plain sums.
    embeddings = 64,
  };

  bool has(Trait trait) const { return (traits & trait) != 0; }
  bool has_layers() const { return terms != nullptr; }

  std::string_view name;
  Terms (*terms)(const Layer&);
  unsigned traits = 0;
  Norm default_norm = Norm::right;
};

std::span<const Model> models();
/// Returns the registered model of this name, or throws if there is none.
const Model& model_named(std::string_view name);
const Model& default_model(const Schema& schema);
/// Returns the width of the rows that a model's layers compute, unless those are logits.
inline std::size_t embedding_width(const ModelSpec& spec) {
  return model_named(spec.name).has(Model::embeddings) ? spec.embedding_size : spec.hidden;
}

}  // namespace rondo::gnn
