// The one test that every operation passes. Its forward pass must match a naive reference in double
// precision, and its backward pass the finite differences of that reference.
#pragma once

#include <functional>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "core/parallel.hpp"
#include "nn/network.hpp"
#include "support/catch.hpp"
#include "support/helpers.hpp"

namespace rondo::test {

/// Holds the inputs and parameters by name, in row-major order.
using Variables = std::map<std::string, std::vector<double>>;
using Reference = std::function<std::vector<double>(const Variables&)>;

struct Differentiable {
  std::string name;
  Tensor value;
  Tensor gradient;
};

inline constexpr std::uint64_t kNoiseSeed = 2;

/// Gives the test access to the operation's output and its gradient.
struct Outlet {
  std::function<Tensor()> data;
  std::function<Tensor()> gradient;  ///< It is called once after each forward pass.
  std::function<void()> after_backward = [] {};
};

inline Outlet outlet_of(nn::Value& value) {
  return {[&] { return value.data(); }, [&] { return value.gradient(); }};
}

/// Checks a network that has its operations but no weights yet. It fills the inputs with random
/// values.
inline void check_conformance(nn::Network& network, const nn::Batch& batch, const Outlet& output,
                              std::vector<Differentiable> variables, const Reference& reference) {
  Dice dice(7);
  for (const Differentiable& input : variables) {
    assign(input.value, dice.normal(input.value.rows * input.value.columns));
  }
  network.initialize(Random(1));
  for (const nn::Parameter* parameter : network.parameters()) {
    variables.push_back({parameter->name, parameter->weights, Tensor::of(parameter->gradient)});
  }
  Variables point;
  for (const Differentiable& variable : variables) point[variable.name] = values_of(variable.value);
  const double tolerance = network.precision() == Precision::fp32 ? 1e-5 : 2e-2;

  // It runs twice, since a backward pass must overwrite the gradients of the previous one.
  std::vector<double> upstream;
  for (int pass = 0; pass < 2; ++pass) {
    network.forward_to_train(batch, Random(kNoiseSeed));
    REQUIRE(relative_error(values_of(output.data()), reference(point)) < tolerance);
    const Tensor gradient = output.gradient();
    assign(gradient, dice.normal(gradient.rows * gradient.columns));
    upstream = values_of(gradient);
    network.backward([](std::size_t) {});
    output.after_backward();
  }

  const auto objective = [&] {
    return std::inner_product(upstream.begin(), upstream.end(), reference(point).begin(), 0.0);
  };
  for (const Differentiable& variable : variables) {
    CAPTURE(variable.name);
    std::vector<double>& values = point.at(variable.name);
    const std::vector<double> gradient = values_of(variable.gradient);
    std::vector<double> actual;
    std::vector<double> expected;
    for (std::size_t i = 0; i < values.size(); i += 1 + dice.below(1 + values.size() / 20)) {
      constexpr double step = 1e-7;
      const double value = std::exchange(values[i], values[i] + step);
      const double above = objective();
      values[i] = value - step;
      expected.push_back((above - objective()) / (2 * step));
      values[i] = value;
      actual.push_back(gradient[i]);
    }
    // Terms may cancel in a gradient, as those of a softmax do, which magnifies fp32's rounding.
    REQUIRE(relative_error(actual, expected) < std::max(tolerance, 3e-5));
  }
}

}  // namespace rondo::test
