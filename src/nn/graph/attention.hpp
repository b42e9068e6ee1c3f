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
  NodeSet nodes{};  ///< These are the targets, which are also the input's first rows.
  EdgeSet edges{};
  NodeValue* input = nullptr;  ///< Is already projected. In training, it must have no index.
  std::size_t heads = 1;
  float dropout = 0;  ///< Applies to the attention coefficients.
};

/// Adds the operation to `network`. `output` must be fp32, and as wide as the input.
void attend(Network& network, Attention layer, NodeValue& output);

}  // namespace rondo::nn
