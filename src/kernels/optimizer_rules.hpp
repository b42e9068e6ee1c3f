// How each optimiser changes one weight. The kernels of all devices apply these same rules.
#pragma once

#include <cmath>

#include "kernels/optimizer.hpp"

namespace rondo::kernels {

// Each rule updates one weight. That weight's state values are state[0], state[stride] and so on.

struct SgdRule {
  RONDO_HOST_DEVICE void operator()(float& weight, float gradient, float*, std::size_t) const {
    weight -= rate * gradient;
  }
  float rate;
};

struct AdamRule {
  static constexpr double kBeta1 = 0.9;
  static constexpr double kBeta2 = 0.999;
  static constexpr double kEpsilon = 1e-8;

  /// Folds both bias corrections into two constants. PyTorch's dense Adam adds ε after correcting
  /// the second moment, and its sparse one before; embedding gradients are so small that this
  /// matters.
  AdamRule(const Update& update, bool sparse) {
    const auto t = static_cast<double>(update.number) + static_cast<double>(update.age_offset);
    const double correction = std::sqrt(1 - std::pow(kBeta2, t));
    rate = static_cast<float>(update.learning_rate * correction / (1 - std::pow(kBeta1, t)));
    epsilon = static_cast<float>(sparse ? kEpsilon : kEpsilon * correction);
  }

  RONDO_HOST_DEVICE void operator()(float& weight, float gradient, float* state,
                                    std::size_t stride) const {
    const float mean = state[0] + float(1 - kBeta1) * (gradient - state[0]);
    const float square = state[stride] + float(1 - kBeta2) * (gradient * gradient - state[stride]);
    state[0] = mean;
    state[stride] = square;
    weight -= rate * mean / (std::sqrt(square) + epsilon);
  }

  float rate;
  float epsilon;
};

struct AdagradRule {
  RONDO_HOST_DEVICE void operator()(float& weight, float gradient, float* state,
                                    std::size_t) const {
    *state += gradient * gradient;
    weight -= rate * gradient / (std::sqrt(*state) + 1e-10F);
  }
  float rate;
};

/// Scales the gradient and adds the weight decay, and then applies a rule.
template <class Rule>
struct Decayed {
  RONDO_HOST_DEVICE void operator()(float& weight, float gradient, float* state,
                                    std::size_t stride) const {
    rule(weight, scale * gradient + decay * weight, state, stride);
  }
  Rule rule;
  float scale;
  float decay;
};

/// Calls `function(rule)`, so that each optimiser's rule is inlined into its own copy of a loop.
template <class Function>
void with_rule(const Update& update, bool sparse, const Function& function) {
  const auto with = [&]<class Rule>(Rule rule) {
    function(Decayed<Rule>{rule, update.gradient_scale, update.weight_decay});
  };
  switch (update.optimizer) {
    case Optimizer::adam:
      return with(AdamRule(update, sparse));
    case Optimizer::sgd:
      return with(SgdRule{update.learning_rate});
    case Optimizer::adagrad:
      return with(AdagradRule{update.learning_rate});
  }
}

}  // namespace rondo::kernels
