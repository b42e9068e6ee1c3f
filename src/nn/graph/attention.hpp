#pragma once

#include <span>
#include <string>

#include "core/id_set.hpp"
#include "nn/graph/node_value.hpp"
#include "nn/network.hpp"

namespace rondo::nn {

/// GAT's weighted sums (kernels/attention.hpp), with the heads side by side. Its parameters are
/// NAME/attention/source and NAME/attention/target, [heads × the width of a head].
struct Attention {
  std::string name;
  // Set these two before each forward pass. The targets are the input's first rows.
  const std::span<const RowId>* nodes = nullptr;
  const Edges* edges = nullptr;
  NodeValue* input = nullptr;  ///< Projected already. In training, it has no index.
  std::size_t heads = 1;
  float dropout = 0;  ///< Of the edges' shares.
};

/// `output` is fp32, and as wide as the input.
void attend(Network& network, Attention layer, NodeValue& output);

}  // namespace rondo::nn
