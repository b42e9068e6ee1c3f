// Fully connected layers. Weights are [inputs × outputs] and, like biases, start uniform in
// ±1/√inputs, as PyTorch's do.
#pragma once

#include <string>

#include "rondo/nn/network.hpp"

namespace rondo::nn {

enum class Activation { none, relu };

/// activation(input · weight + bias)
Value& linear(Network& network, const std::string& name, Value& input, std::size_t outputs,
              Activation activation);

/// input · weight + bias with one output, which is fp32 whatever the network's precision: bf16
/// logits would tie, and blunt the ranking.
Value& logit(Network& network, const std::string& name, Value& input);

}  // namespace rondo::nn
