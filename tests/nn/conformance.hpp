// The one test that every operation passes, on every device. Its forward pass must match a naive
// reference in double precision, and its backward pass the finite differences of that reference.
// With TEST_DEVICE=cuda, the GPU's output and all its gradients must also match the CPU's.
#pragma once

#include <functional>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "core/parallel.hpp"
#include "nn/network.hpp"
#include "support/catch.hpp"
#include "support/device.hpp"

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
/// values. Returns the output, and each variable's gradient.
inline Variables check_conformance(nn::Network& network, const nn::Batch& batch,
                                   const Outlet& output, std::vector<Differentiable> variables,
                                   const Reference& reference) {
  Device& device = network.device();
  Dice dice(7);
  for (const Differentiable& input : variables) {
    assign(device, input.value, dice.normal(input.value.rows * input.value.columns));
  }
  network.initialize(Random(1));
  for (const nn::Parameter* parameter : network.parameters()) {
    variables.push_back({parameter->name, parameter->weights, Tensor::of(parameter->gradient)});
  }
  Variables point;
  for (const Differentiable& variable : variables)
    point[variable.name] = values_of(device, variable.value);
  const double tolerance = network.precision() == Precision::fp32 ? 1e-5 : 2e-2;

  // It runs twice, since a backward pass must overwrite the gradients of the previous one.
  Variables results;
  std::vector<double> upstream;
  for (int pass = 0; pass < 2; ++pass) {
    network.forward_to_train(batch, Random(kNoiseSeed));
    REQUIRE(relative_error(values_of(device, output.data()), reference(point)) < tolerance);
    results["the output"] = values_of(device, output.data());
    const Tensor gradient = output.gradient();
    assign(device, gradient, dice.normal(gradient.rows * gradient.columns));
    upstream = values_of(device, gradient);
    network.backward([](std::size_t) {});
    output.after_backward();
  }

  const auto objective = [&] {
    return std::inner_product(upstream.begin(), upstream.end(), reference(point).begin(), 0.0);
  };
  for (const Differentiable& variable : variables) {
    CAPTURE(variable.name);
    std::vector<double>& values = point.at(variable.name);
    const std::vector<double>& gradient = results[variable.name] =
        values_of(device, variable.gradient);
    std::vector<double> actual;
    std::vector<double> expected;
    // Too few of a short variable's entries might all have a gradient of 0.
    const std::size_t longest_gap = values.size() / 20 * (values.size() > 100 ? kThinning : 1);
    for (std::size_t i = 0; i < values.size(); i += 1 + dice.below(1 + longest_gap)) {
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
  return results;
}

/// Calls `check(device)`, which builds an operation there and returns what `check_conformance`
/// does.
template <class Check>
void on_each_device(Precision precision, const Check& check) {
  const Variables on_cpu = check(kernels::cpu());
  if (!is_gpu_wanted()) return;
  INFO("on the GPU");
  for (const auto& entry : check(gpu())) {
    CAPTURE(entry.first);
    REQUIRE(relative_error(entry.second, on_cpu.at(entry.first)) <
            (precision == Precision::fp32 ? 3e-5 : 2e-2));
  }
}

}  // namespace rondo::test
