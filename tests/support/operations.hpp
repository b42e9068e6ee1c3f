// Builds a network one operation at a time, from an input that the test supplies.
#pragma once

#include "nn/dense/dense_op.hpp"

namespace rondo::test {

struct OpChain {
  /// Operations may read the input "x", which has this many columns.
  OpChain(Precision precision, std::size_t columns, InputShape shape = {},
          nn::Device& device = kernels::cpu())
      : network(precision, device),
        x(columns, precision, device),
        state{std::move(shape), precision, device} {
    state.outputs["x"] = &x;
  }

  nn::Value& add(const nn::OpSpec& spec) {
    network.add_op(nn::make_op(spec, state));
    return *state.outputs.at(spec.name);
  }

  nn::Network network;
  nn::Value x;
  nn::BuildState state;
};

}  // namespace rondo::test
