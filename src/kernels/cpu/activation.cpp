#include "kernels/activation.hpp"

#include <cmath>
#include <limits>

#include "core/vectorize.hpp"
#include "kernels/cpu/loops.hpp"
#include "kernels/elementwise.hpp"

namespace rondo::kernels {
namespace {

template <class T>
RONDO_VECTORIZED void activate_rows(MatrixView<const float> sums, float floor,
                                    const Dropout& dropout, MatrixView<T> output) {
  for (std::size_t i = 0; i < sums.rows; ++i) {
    const float* __restrict x = sums.row(i);
    // The comparison lets NaN through, so that a diverged run is noticed.
    store_dropped(dropout, i, output, [&](std::size_t j) { return x[j] < floor ? floor : x[j]; });
  }
}

template <class T>
RONDO_VECTORIZED void keep_where_positive(MatrixView<T> output, float scale,
                                          MatrixView<float> gradient) {
  for (std::size_t i = 0; i < gradient.rows; ++i) {
    const T* __restrict y = output.row(i);
    float* __restrict dy = gradient.row(i);
    for (std::size_t j = 0; j < gradient.columns; ++j) {
      const float scaled = scale * dy[j];
      dy[j] = float(y[j]) > 0 ? scaled : 0.0F;
    }
  }
}

}  // namespace

void activate(MatrixView<const float> sums, bool relu, const Dropout& dropout,
              const Tensor& output) {
  const float floor = relu ? 0.0F : -std::numeric_limits<float>::infinity();
  output.visit([&](auto y) { activate_rows(sums, floor, dropout, y); });
}

void activate_backward(const Tensor& output, bool relu, const Dropout& dropout,
                       MatrixView<float> gradient) {
  if (relu) {
    // The output is zero where it was dropped as well as where it was negative, so no mask is
    // needed.
    output.visit([&](auto y) { keep_where_positive(y, 1 / (1 - dropout.rate), gradient); });
  } else {
    drop(dropout, Tensor::of(gradient));
  }
}

RONDO_VECTORIZED void layer_norm(const LayerNorm& norm, MatrixView<float> values) {
  const auto count = static_cast<float>(values.columns);
  for (std::size_t i = 0; i < values.rows; ++i) {
    float* x = values.row(i);
    float* unit = norm.normalized.row(i);
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (std::size_t j = 0; j < values.columns; ++j) sum += x[j];
    const float mean = sum / count;
    float squares = 0;
#pragma omp simd reduction(+ : squares)
    for (std::size_t j = 0; j < values.columns; ++j) squares += (x[j] - mean) * (x[j] - mean);
    const float inverse = norm.inverse_deviations[i] =
        1 / std::sqrt(squares / count + LayerNorm::kEpsilon);
#pragma omp simd
    for (std::size_t j = 0; j < values.columns; ++j) {
      unit[j] = (x[j] - mean) * inverse;
      x[j] = unit[j] * norm.gain[j] + norm.shift[j];
    }
  }
}

RONDO_VECTORIZED void layer_norm_backward(const LayerNorm& norm, MatrixView<float> gradient,
                                          std::span<float> gain_gradient,
                                          std::span<float> shift_gradient) {
  const auto count = static_cast<float>(gradient.columns);
  for (std::size_t i = 0; i < gradient.rows; ++i) {
    float* dy = gradient.row(i);
    const float* unit = norm.normalized.row(i);
    float sum = 0;
    float along_unit = 0;
#pragma omp simd reduction(+ : sum, along_unit)
    for (std::size_t j = 0; j < gradient.columns; ++j) {
      gain_gradient[j] += dy[j] * unit[j];
      shift_gradient[j] += dy[j];
      dy[j] *= norm.gain[j];
      sum += dy[j];
      along_unit += dy[j] * unit[j];
    }
    const float inverse = norm.inverse_deviations[i];
#pragma omp simd
    for (std::size_t j = 0; j < gradient.columns; ++j) {
      dy[j] = inverse * (dy[j] - sum / count - unit[j] * (along_unit / count));
    }
  }
}

}  // namespace rondo::kernels
