#include "kernels/optimizer.hpp"

#include <array>
#include <cmath>
#include <vector>

#include "core/parallel.hpp"
#include "core/vectorize.hpp"
#include "kernels/cpu/loops.hpp"

namespace rondo::kernels {
namespace {

constexpr double kBeta1 = 0.9;
constexpr double kBeta2 = 0.999;
constexpr double kEpsilon = 1e-8;

// Each rule updates one weight. That weight's state values are state[0], state[stride] and so on.

struct SgdRule {
  void operator()(float& weight, float gradient, float*, std::size_t) const {
    weight -= rate * gradient;
  }
  float rate;
};

struct AdamRule {
  /// Folds both bias corrections into two constants. PyTorch's dense Adam adds ε after correcting
  /// the second moment, and its sparse one before; embedding gradients are so small that this
  /// matters.
  AdamRule(const Update& update, bool sparse) {
    const auto t = static_cast<double>(update.number);
    const double correction = std::sqrt(1 - std::pow(kBeta2, t));
    rate = static_cast<float>(update.learning_rate * correction / (1 - std::pow(kBeta1, t)));
    epsilon = static_cast<float>(sparse ? kEpsilon : kEpsilon * correction);
  }

  void operator()(float& weight, float gradient, float* state, std::size_t stride) const {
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
  void operator()(float& weight, float gradient, float* state, std::size_t) const {
    *state += gradient * gradient;
    weight -= rate * gradient / (std::sqrt(*state) + 1e-10F);
  }
  float rate;
};

/// Scales the gradient and adds the weight decay, and then applies a rule.
template <class Rule>
struct Decayed {
  void operator()(float& weight, float gradient, float* state, std::size_t stride) const {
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

template <class Rule>
RONDO_VECTORIZED void apply_dense(Rule rule, Range range, float* weights, const float* gradients,
                                  MatrixView<float> state, BFloat16* rounded) {
#pragma omp simd
  for (std::size_t i = range.begin; i < range.end; ++i) {
    rule(weights[i], gradients[i], state.data + i, state.stride);
  }
  if (rounded == nullptr) return;
  for (std::size_t i = range.begin; i < range.end; ++i) rounded[i] = BFloat16(weights[i]);
}

template <class Rule>
RONDO_VECTORIZED void apply_rows(Rule rule, MatrixView<float> slots,
                                 std::span<const std::uint32_t> rows,
                                 MatrixView<const float> gradients) {
  const std::size_t width = gradients.columns;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (i + kPrefetchDistance < rows.size()) {
      prefetch_row(slots.row(rows[i + kPrefetchDistance]), slots.columns);
    }
    float* slot = slots.row(rows[i]);
    const float* gradient = gradients.row(i);
    for_short_row(width,
                  [&](std::size_t j) { rule(slot[j], gradient[j], slot + width + j, width); });
  }
}

template <class Rule>
RONDO_VECTORIZED void apply_all_rows(Rule rule, MatrixView<float> slots,
                                     const std::uint32_t* places,
                                     MatrixView<const float> gradients) {
  const std::size_t width = gradients.columns;
  const std::vector<float> zeros(width);
  for (std::size_t i = 0; i < slots.rows; ++i) {
    float* slot = slots.row(i);
    const float* gradient = places[i] < gradients.rows ? gradients.row(places[i]) : zeros.data();
    for_short_row(width,
                  [&](std::size_t j) { rule(slot[j], gradient[j], slot + width + j, width); });
  }
}

}  // namespace

std::string_view name_of(Optimizer optimizer) {
  constexpr std::array<std::string_view, 3> names{"adam", "sgd", "adagrad"};
  return names.at(static_cast<std::size_t>(optimizer));
}

std::span<const std::string_view> state_names(Optimizer optimizer) {
  static constexpr std::array<std::string_view, 2> moments{"first_moment", "second_moment"};
  static constexpr std::array<std::string_view, 1> squares{"sum_of_squares"};
  if (optimizer == Optimizer::adagrad) return squares;
  return std::span(moments).first(optimizer == Optimizer::adam ? moments.size() : 0);
}

void update_dense(const Update& update, std::span<float> weights, std::span<const float> gradients,
                  MatrixView<float> state, std::span<BFloat16> rounded) {
  with_rule(update, /*sparse=*/false, [&](auto rule) {
    parallel_for(weights.size(), 8192, [&](Range range) {
      apply_dense(rule, range, weights.data(), gradients.data(), state,
                  rounded.empty() ? nullptr : rounded.data());
    });
  });
}

void update_rows(const Update& update, MatrixView<float> slots, std::span<const std::uint32_t> rows,
                 MatrixView<const float> gradients) {
  with_rule(update, /*sparse=*/true, [&](auto rule) {
    parallel_for(rows.size(), 512, [&](Range range) {
      apply_rows(rule, slots, range.of(rows), gradients.slice_rows(range));
    });
  });
}

void update_all_rows(const Update& update, MatrixView<float> slots,
                     std::span<const std::uint32_t> places, MatrixView<const float> gradients) {
  with_rule(update, /*sparse=*/false, [&](auto rule) {
    parallel_for(slots.rows, 512, [&](Range range) {
      apply_all_rows(rule, slots.slice_rows(range), range.of(places).data(), gradients);
    });
  });
}

RONDO_VECTORIZED double sum_of_squares(MatrixView<const float> values) {
  if (values.stride == values.columns) values = {values.data, 1, values.rows * values.columns};
  double sum = 0;
  for (std::size_t i = 0; i < values.rows; ++i) {
    const float* row = values.row(i);
#pragma omp simd reduction(+ : sum)
    for (std::size_t j = 0; j < values.columns; ++j) sum += double{row[j]} * row[j];
  }
  return sum;
}

}  // namespace rondo::kernels
