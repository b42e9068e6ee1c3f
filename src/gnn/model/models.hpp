// Graph models. Each is a function that begins a layer's hop, and returns the terms that the layer
// sums for each node type. What follows the sum is the same for all.
#pragma once

#include <span>
#include <string_view>

#include "core/registry.hpp"
#include "gnn/model/network_builder.hpp"

namespace rondo::gnn {

/// By node type.
using Terms = std::vector<std::vector<nn::Term>>;

/// What a model's function works with.
struct Layer {
  NetworkBuilder& builder;
  const ModelSpec& spec;
  const Dropouts& dropouts;
  const Schema& schema;
  std::string name;
  bool is_last;
  Activations inputs;
  std::vector<std::size_t> widths;  ///< Of the outputs, by type; 0 where none is needed.
};

struct Model {
  /// All that others need to know of a model, such as the flags that it heeds.
  enum Trait : unsigned {
    heterographs = 1,  ///< It takes several node types and relations.
    norm = 2,          ///< It scales edges by `ModelSpec::norm`.
    loops = 4,         ///< With `ModelSpec::has_self`, it adds a loop to each node.
    self_term = 8,     ///< With `ModelSpec::has_self`, it adds a term for the node's own row.
    attention = 16,    ///< It has heads, and drops attention.
    projection = 32,   ///< Its hop reads a product of the layer's input, never the input itself.
  };

  bool has(Trait trait) const { return (traits & trait) != 0; }

  std::string_view name;
  Terms (*terms)(const Layer&);
  unsigned traits = 0;
  Norm default_norm = Norm::right;
};

std::span<const Model> models();
/// Throws if there is none.
const Model& model_named(std::string_view name);
const Model& default_model(const Schema& schema);

}  // namespace rondo::gnn
