// The GPU's kernels for kernels/self_mask.hpp.
#include <cmath>

#include "kernels/cuda/loops.cuh"

namespace rondo::cuda {
namespace {

/// One element of h, with its values before and after the gain and the shift of the layer norm.
struct Element {
  RONDO_DEVICE Element(const SelfMask& mask, std::size_t i, std::size_t j)
      : value(load(mask.products, i, j)),
        unit((value - mask.moments(i, 0)) * mask.moments(i, 1)),
        normed(unit * load(mask.gain, 0, j) + load(mask.shift, 0, j)) {}

  float value;
  float unit;
  float normed;
};

/// Returns the gradient of an element's masked copy, or 0 if it has none or its mask is shut.
RONDO_DEVICE float open_gradient(const Element& element, const Tensor& masked_gradient,
                                 std::size_t i, std::size_t j) {
  return j < masked_gradient.columns && element.normed > 0 ? load(masked_gradient, i, j) : 0;
}

}  // namespace

void self_mask(const SelfMask& mask, const Tensor& gate) {
  const std::size_t half = mask.products.columns;
  const auto count = static_cast<float>(half);
  sum_each_row<float>(
      gate.rows, half,
      [=] RONDO_DEVICE(std::size_t i, std::size_t j) { return load(mask.products, i, j); },
      [=] RONDO_DEVICE(std::size_t i, float sum) { mask.moments(i, 0) = sum / count; });
  sum_each_row<float>(
      gate.rows, half,
      [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
        const float centred = load(mask.products, i, j) - mask.moments(i, 0);
        return centred * centred;
      },
      [=] RONDO_DEVICE(std::size_t i, float squares) {
        mask.moments(i, 1) = 1 / std::sqrt(squares / count + kernels::LayerNorm::kEpsilon);
      });
  for_each_element(gate.rows, gate.columns, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    const Element h(mask, i, j < half ? j : j - half);
    store(gate, i, j, h.value * (j < half ? 1 : rectify(h.normed)) + load(mask.bias, 0, j));
  });
}

void self_mask_backward(const SelfMask& mask, const Tensor& gate_gradient,
                        const Tensor& product_gradient, std::span<float> norm_gradients) {
  const std::size_t rows = gate_gradient.rows;
  const std::size_t half = mask.products.columns;
  const Tensor masked = gate_gradient.slice_columns({half, gate_gradient.columns});
  sum_each_column<Two<float>>(
      rows, half,
      [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
        const Element h(mask, i, j);
        const float normed_gradient = open_gradient(h, masked, i, j) * h.value;
        return Two<float>{normed_gradient * h.unit, normed_gradient};
      },
      [=] RONDO_DEVICE(std::size_t j, Two<float> sums) {
        norm_gradients[j] = sums.first;
        norm_gradients[half + j] = sums.second;
      });
  Scratch scratch;
  const std::span<Two<float>> row_sums = scratch.take<Two<float>>(rows);
  sum_each_row<Two<float>>(
      rows, half,
      [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
        const Element h(mask, i, j);
        const float unit_gradient =
            open_gradient(h, masked, i, j) * h.value * load(mask.gain, 0, j);
        return Two<float>{unit_gradient, unit_gradient * h.unit};
      },
      [=] RONDO_DEVICE(std::size_t i, Two<float> sums) { row_sums[i] = sums; });
  for_each_element(rows, half, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    const Element h(mask, i, j);
    const float open = open_gradient(h, masked, i, j);
    const float through_moments =
        (row_sums[i].first + h.unit * row_sums[i].second) / static_cast<float>(half);
    store(product_gradient, i, j,
          load(gate_gradient, i, j) + open * h.normed +
              mask.moments(i, 1) * (open * h.value * load(mask.gain, 0, j) - through_moments));
  });
}

}  // namespace rondo::cuda
