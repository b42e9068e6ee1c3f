// The graph convolution, which makes up GCN, GraphSAGE and R-GCN, and the layers around GAT's
// attention. It sums one or more terms:
//
//     output = dropout(relu(layer_norm(Σ edges · input · weight + bias)))
//
// The models differ in their terms, and in the weights on the edges.
#pragma once

#include <string>
#include <vector>

#include "nn/graph/graph_batch.hpp"
#include "nn/graph/node_value.hpp"
#include "nn/network.hpp"

namespace rondo::nn {

/// Describes one term: edges · input · weight.
struct Term {
  NodeValue* input = nullptr;
  EdgeSet edges{};
  /// The weight is named LAYER/NAME/weight. It is [inputs × outputs], and starts Glorot-uniform. A
  /// term without a name has no weight, and its input must be as wide as the output.
  std::string name{};
};

struct Convolution {
  std::string name;
  NodeSet nodes{};  ///< The nodes of the output's rows. Their ids key the dropout masks.
  std::vector<Term> terms{};
  bool bias = false;
  bool layer_norm = false;
  bool relu = false;
  float dropout = 0;
  /// Whether the terms' inputs take no gradient, and change only when their edges do. Full-batch
  /// training then aggregates them only once.
  bool has_constant_inputs = false;
};

/// Adds the operation to `network`. The layer's width is that of `output`.
void convolve(Network& network, Convolution layer, NodeValue& output);

}  // namespace rondo::nn
