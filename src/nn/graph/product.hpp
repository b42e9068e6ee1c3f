// The element-wise product of two values, with which a model compares the two ends of an edge.
#pragma once

#include "nn/graph/node_value.hpp"
#include "nn/network.hpp"

namespace rondo::nn {

/// Adds the operation to `network`. All three values are fp32 and equally wide, and the inputs have
/// rows of their own.
void multiply(Network& network, NodeValue& first, NodeValue& second, NodeValue& output);

}  // namespace rondo::nn
