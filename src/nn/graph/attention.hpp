// The attention operation of GAT. kernels/attention.hpp has its equations.
#pragma once

#include <string>

#include "nn/graph/graph_batch.hpp"
#include "nn/graph/node_value.hpp"
#include "nn/network.hpp"

namespace rondo::nn {

/// Describes GAT's attention-weighted sums, with the heads side by side. Its parameters are
/// NAME/attention/source and NAME/attention/target, each [heads × the width of a head].
struct Attention {
  std::string name;
  NodeSet nodes{};  ///< These are the targets.
  EdgeSet edges{};
  /// These are the projected rows of the sources, and rows that begin with those of the targets.
  /// They may be one value. In training, neither may have an index.
  NodeValue* sources = nullptr;
  NodeValue* targets = nullptr;
  std::size_t heads = 1;
  float dropout = 0;  ///< Applies to the attention coefficients.
};

/// Adds the operation to `network`. `output` must be fp32, and as wide as the inputs.
void attend(Network& network, Attention layer, NodeValue& output);

}  // namespace rondo::nn
