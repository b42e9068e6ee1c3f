#pragma once

#include "nn/dense/linear.hpp"

namespace rondo::nn {

/// dropout(relu(norm(input))), with batch normalisation (Ioffe and Szegedy, 2015) as PyTorch has
/// it: ε = 1e-5, and running statistics with momentum 0.1 for prediction.
///
/// Its statistics cover the whole batch, so in training both of its passes are collective.
Value& batch_norm(Network& network, const std::string& name, Value& input, const Examples& examples,
                  float dropout_rate);

}  // namespace rondo::nn
