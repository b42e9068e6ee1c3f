// The one operation behind GCN, GraphSAGE and R-GCN, and around GAT's attention:
//
//     output = dropout(relu(layer_norm(Σ edges · input · weight + bias)))
//
// The models differ in their terms, and in the weights on the edges.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/id_set.hpp"
#include "nn/graph/node_value.hpp"
#include "nn/network.hpp"

namespace rondo::nn {

struct Term {
  NodeValue* input = nullptr;
  const Edges* edges = nullptr;  ///< Set them before each forward pass.
  /// Its weight is LAYER/NAME/weight, [inputs × outputs], and starts Glorot-uniform. Without a name
  /// it has none, and the input is as wide as the output.
  std::string name{};
};

struct Convolution {
  std::string name;
  /// The nodes of the output's rows, by which dropout draws. Set them before each forward pass.
  const std::span<const RowId>* nodes = nullptr;
  std::vector<Term> terms{};
  bool bias = false;
  bool layer_norm = false;
  bool relu = false;
  float dropout = 0;
  /// The terms' inputs take no gradient, and change only when their edges do. A full batch then
  /// sums them once.
  bool has_constant_inputs = false;
};

void convolve(Network& network, Convolution layer, NodeValue& output);

}  // namespace rondo::nn
