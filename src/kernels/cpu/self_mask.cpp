#include "kernels/self_mask.hpp"

#include <cmath>

#include "core/vectorize.hpp"
#include "kernels/cpu/loops.hpp"

namespace rondo::kernels {
namespace {

/// Holds a layer's parameters in fp32, so that no row has to widen them.
struct WideParameters {
  explicit WideParameters(const SelfMask& mask)
      : gain(widened(mask.gain)), shift(widened(mask.shift)), bias(widened(mask.bias)) {}

  static std::vector<float> widened(const Tensor& row) {
    std::vector<float> values(row.columns);
    convert(row, Tensor::of(values));
    return values;
  }

  std::vector<float> gain, shift, bias;
};

template <class T>
RONDO_VECTORIZED void mask_rows(const WideParameters& parameters, MatrixView<T> products,
                                MatrixView<float> moments, MatrixView<T> gate) {
  const std::size_t half = products.columns;
  const std::size_t masked = gate.columns - half;
  const float* const gain = parameters.gain.data();
  const float* const shift = parameters.shift.data();
  const float* const bias = parameters.bias.data();
  for (std::size_t i = 0; i < products.rows; ++i) {
    const T* const h = products.row(i);
    T* const y = gate.row(i);
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (std::size_t j = 0; j < half; ++j) {
      sum += float(h[j]);
      round_into(y[j], float(h[j]) + bias[j]);
    }
    const float mean = moments(i, 0) = sum / static_cast<float>(half);
    float squares = 0;
#pragma omp simd reduction(+ : squares)
    for (std::size_t j = 0; j < half; ++j) squares += (float(h[j]) - mean) * (float(h[j]) - mean);
    const float inverse = moments(i, 1) =
        1 / std::sqrt(squares / static_cast<float>(half) + LayerNorm::kEpsilon);
#pragma omp simd
    for (std::size_t j = 0; j < masked; ++j) {
      const float normed = (float(h[j]) - mean) * inverse * gain[j] + shift[j];
      round_into(y[half + j], float(h[j]) * (normed > 0 ? normed : 0.0F) + bias[half + j]);
    }
  }
}

template <class T>
RONDO_VECTORIZED void mask_rows_backward(const WideParameters& parameters, MatrixView<T> products,
                                         MatrixView<const float> moments,
                                         MatrixView<T> gate_gradient,
                                         MatrixView<T> product_gradient, float* sums) {
  const std::size_t half = products.columns;
  const std::size_t masked = gate_gradient.columns - half;
  const float* const gain = parameters.gain.data();
  const float* const shift = parameters.shift.data();
  // This is the part of a row's gradient that does not pass through its moments.
  std::vector<float> storage(half);
  float* const direct = storage.data();
  for (std::size_t i = 0; i < products.rows; ++i) {
    const T* const h = products.row(i);
    const T* const dy = gate_gradient.row(i);
    const float mean = moments(i, 0);
    const float inverse = moments(i, 1);
    float total = 0;
    float along_unit = 0;
#pragma omp simd reduction(+ : total, along_unit)
    for (std::size_t j = 0; j < masked; ++j) {
      const float unit = (float(h[j]) - mean) * inverse;
      const float normed = unit * gain[j] + shift[j];
      const auto incoming = float(dy[half + j]);
      const float open = normed > 0 ? incoming : 0.0F;
      const float normed_gradient = open * float(h[j]);
      sums[j] += normed_gradient * unit;
      sums[half + j] += normed_gradient;
      const float unit_gradient = normed_gradient * gain[j];
      total += unit_gradient;
      along_unit += unit_gradient * unit;
      direct[j] = open * normed + inverse * unit_gradient;
    }
    const float share = inverse / static_cast<float>(half);
    T* const dh = product_gradient.row(i);
#pragma omp simd
    for (std::size_t j = 0; j < half; ++j) {
      const float unit = (float(h[j]) - mean) * inverse;
      round_into(dh[j], float(dy[j]) + direct[j] - share * (total + unit * along_unit));
    }
  }
}

}  // namespace

void self_mask(const SelfMask& mask, const Tensor& gate) {
  const WideParameters parameters(mask);
  parallel_rows(std::array{mask.products, gate}, [&](Range rows, auto h, auto y) {
    mask_rows(parameters, h, mask.moments.slice_rows(rows), y);
  });
}

void self_mask_backward(const SelfMask& mask, const Tensor& gate_gradient,
                        const Tensor& product_gradient, std::span<float> norm_gradients) {
  const WideParameters parameters(mask);
  sum_over_rows(std::array{mask.products, gate_gradient, product_gradient}, norm_gradients,
                [&](Range rows, float* sums, auto h, auto dy, auto dh) {
                  mask_rows_backward(parameters, h, mask.moments.slice_rows(rows), dy, dh, sums);
                });
}

}  // namespace rondo::kernels
