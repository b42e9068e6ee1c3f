#include "kernels/optimizer.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "core/parallel.hpp"
#include "core/vectorize.hpp"
#include "kernels/cpu/loops.hpp"
#include "kernels/optimizer_rules.hpp"

namespace rondo::kernels {
namespace {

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

/// Calls `visit(a, b)` for the corresponding values of two matrices of one shape, on all threads.
template <class A, class Visit>
void for_each_pair(MatrixView<A> a, MatrixView<float> b, const Visit& visit) {
  parallel_for(a.rows, 4096, [&](Range rows) {
    for (std::size_t i = rows.begin; i < rows.end; ++i) {
      for (std::size_t j = 0; j < a.columns; ++j) visit(a(i, j), b(i, j));
    }
  });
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
                     std::span<const std::uint32_t> rows, MatrixView<const float> gradients,
                     std::span<std::uint32_t> places) {
  std::ranges::fill(places, ~std::uint32_t{0});
  for (std::uint32_t place = 0; const std::uint32_t row : rows) places[row] = place++;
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

void pull_to_anchors(const Anchors& anchors, std::span<const std::uint32_t> rows,
                     MatrixView<const float> gradients, MatrixView<float> pulled) {
  parallel_for(rows.size(), 1024, [&](Range share) {
    for (std::size_t i = share.begin; i < share.end; ++i) {
      for (std::size_t j = 0; j < gradients.columns; ++j)
        pulled(i, j) = anchors.pull(rows[i], j, gradients(i, j));
    }
  });
}

void move_towards(MatrixView<const float> goal, float share, MatrixView<float> values) {
  for_each_pair(goal, values, [share](float to, float& value) { value += share * (to - value); });
}

void swap_values(MatrixView<float> first, MatrixView<float> second) {
  for_each_pair(first, second, [](float& a, float& b) { std::swap(a, b); });
}

}  // namespace rondo::kernels
