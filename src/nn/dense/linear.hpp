// Fully connected layers. Weights are [inputs × outputs] and, like biases, start uniform in
// ±1/√inputs, as PyTorch's do.
#pragma once

#include <string>

#include "nn/dense/examples.hpp"
#include "nn/network.hpp"

namespace rondo::nn {

/// The two parameters of x · weight + bias.
struct Affine {
  Affine(const std::string& name, std::size_t inputs, std::size_t outputs);

  std::string export_to_onnx(OnnxBuilder& onnx, const std::string& input) const;

  Parameter weight;
  Parameter bias;
};

/// Dropout for a layer's output. A mask depends on the layer's name and on the example's key.
struct LayerDropout {
  float rate = 0;
  const Examples* examples = nullptr;

  /// None, unless the network trains.
  kernels::Dropout in(const Context& context, const std::string& name) const;
};

/// input · weight
Value& project(Network& network, const std::string& name, Value& input, std::size_t outputs);

/// dropout(relu(input · weight + bias))
Value& dense(Network& network, const std::string& name, Value& input, std::size_t outputs,
             const LayerDropout& dropout = {});

/// input · weight + bias with one output, which is fp32 whatever the network's precision: bf16
/// logits would tie, and blunt the ranking.
Value& logit(Network& network, const std::string& name, Value& input);

/// The sum of two logits.
Value& add(Network& network, Value& first, Value& second);

}  // namespace rondo::nn
