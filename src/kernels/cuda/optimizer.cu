// The GPU's kernels for kernels/optimizer.hpp.
#include "kernels/cuda/loops.cuh"
#include "kernels/optimizer_rules.hpp"

namespace rondo::cuda {
namespace {

template <class Rule>
void apply_dense(const Rule rule, std::span<float> weights, std::span<const float> gradients,
                 MatrixView<float> state, std::span<BFloat16> rounded) {
  launch(weights.size(), [=] RONDO_DEVICE(std::size_t i) {
    rule(weights[i], gradients[i], state.data + i, state.stride);
    if (!rounded.empty()) rounded[i] = BFloat16(weights[i]);
  });
}

template <class Rule>
void apply_rows(const Rule rule, MatrixView<float> slots, std::span<const std::uint32_t> rows,
                MatrixView<const float> gradients) {
  const std::size_t width = gradients.columns;
  for_each_element(rows.size(), width, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    float* const slot = slots.row(rows[i]);
    rule(slot[j], gradients(i, j), slot + width + j, width);
  });
}

template <class Rule>
void apply_all_rows(const Rule rule, MatrixView<float> slots, std::span<const std::uint32_t> places,
                    MatrixView<const float> gradients) {
  const std::size_t width = gradients.columns;
  for_each_element(slots.rows, width, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    float* const slot = slots.row(i);
    rule(slot[j], places[i] < gradients.rows ? gradients(places[i], j) : 0, slot + width + j,
         width);
  });
}

}  // namespace

void update_dense(const Update& update, std::span<float> weights, std::span<const float> gradients,
                  MatrixView<float> state, std::span<BFloat16> rounded) {
  kernels::with_rule(update, /*sparse=*/false,
                     [&](auto rule) { apply_dense(rule, weights, gradients, state, rounded); });
}

void update_rows(const Update& update, MatrixView<float> slots, std::span<const std::uint32_t> rows,
                 MatrixView<const float> gradients) {
  kernels::with_rule(update, /*sparse=*/true,
                     [&](auto rule) { apply_rows(rule, slots, rows, gradients); });
}

void update_all_rows(const Update& update, MatrixView<float> slots,
                     std::span<const std::uint32_t> rows, MatrixView<const float> gradients,
                     std::span<std::uint32_t> places) {
  launch(places.size(), [=] RONDO_DEVICE(std::size_t i) { places[i] = ~std::uint32_t{0}; });
  launch(rows.size(),
         [=] RONDO_DEVICE(std::size_t i) { places[rows[i]] = static_cast<std::uint32_t>(i); });
  kernels::with_rule(update, /*sparse=*/false,
                     [&](auto rule) { apply_all_rows(rule, slots, places, gradients); });
}

double sum_of_squares(MatrixView<const float> values) {
  Scratch scratch;
  double* const total = scratch.take<double>(1).data();
  sum_each_column<double>(
      values.rows * values.columns, 1,
      [=] RONDO_DEVICE(std::size_t at, std::size_t) {
        const double value = values(at / values.columns, at % values.columns);
        return value * value;
      },
      [=] RONDO_DEVICE(std::size_t, double sum) { *total = sum; });
  return fetch(total);
}

void pull_to_anchors(const kernels::Anchors& anchors, std::span<const std::uint32_t> rows,
                     MatrixView<const float> gradients, MatrixView<float> pulled) {
  for_each_element(rows.size(), gradients.columns, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    pulled(i, j) = anchors.pull(rows[i], j, gradients(i, j));
  });
}

void move_towards(MatrixView<const float> goal, float share, MatrixView<float> values) {
  for_each_element(values.rows, values.columns, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    values(i, j) += share * (goal(i, j) - values(i, j));
  });
}

void swap_values(MatrixView<float> first, MatrixView<float> second) {
  for_each_element(first.rows, first.columns, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    const float value = first(i, j);
    first(i, j) = second(i, j);
    second(i, j) = value;
  });
}

}  // namespace rondo::cuda
