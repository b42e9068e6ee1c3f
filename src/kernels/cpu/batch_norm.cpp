#include "kernels/batch_norm.hpp"

#include "core/vectorize.hpp"
#include "kernels/cpu/loops.hpp"

namespace rondo::kernels {
namespace {

template <class T>
RONDO_VECTORIZED void add_moments(MatrixView<T> input, double* __restrict sums,
                                  double* __restrict squares) {
  for (std::size_t i = 0; i < input.rows; ++i) {
    const T* __restrict x = input.row(i);
    for (std::size_t j = 0; j < input.columns; ++j) {
      const double value = float(x[j]);
      sums[j] += value;
      squares[j] += value * value;
    }
  }
}

template <class T>
RONDO_VECTORIZED void scale_rows(MatrixView<T> input, const float* __restrict slopes,
                                 const float* __restrict offsets, const Dropout& dropout,
                                 MatrixView<T> output) {
  for (std::size_t i = 0; i < input.rows; ++i) {
    const T* __restrict x = input.row(i);
    store_dropped(dropout, i, output, [&](std::size_t j) {
      const float value = slopes[j] * float(x[j]) + offsets[j];
      return value < 0 ? 0.0F : value;  // This comparison lets a NaN through.
    });
  }
}

template <class T>
RONDO_VECTORIZED void add_gradient_moments(MatrixView<T> input, MatrixView<T> output, float scale,
                                           MatrixView<T> gradient, double* __restrict sums,
                                           double* __restrict products) {
  for (std::size_t i = 0; i < input.rows; ++i) {
    const T* __restrict x = input.row(i);
    const T* __restrict y = output.row(i);
    T* __restrict dy = gradient.row(i);
#pragma omp simd
    for (std::size_t j = 0; j < input.columns; ++j) {
      const float scaled = scale * float(dy[j]);
      const float kept = float(y[j]) > 0 ? scaled : 0.0F;
      round_into(dy[j], kept);
      sums[j] += kept;
      products[j] += double{kept} * float(x[j]);
    }
  }
}

template <class T>
RONDO_VECTORIZED void blend_rows(const float* __restrict factors, MatrixView<T> gradient,
                                 const float* __restrict slopes, const float* __restrict offsets,
                                 MatrixView<T> input, MatrixView<T> result) {
  for (std::size_t i = 0; i < input.rows; ++i) {
    const T* __restrict dy = gradient.row(i);
    const T* __restrict x = input.row(i);
    T* __restrict dx = result.row(i);
    for (std::size_t j = 0; j < input.columns; ++j) {
      dx[j] = T(factors[j] * float(dy[j]) + slopes[j] * float(x[j]) + offsets[j]);
    }
  }
}

}  // namespace

void sum_moments(const Tensor& input, std::span<double> sums) {
  sums.back() = static_cast<double>(input.rows);
  sum_over_rows(
      std::array{input}, sums.first(2 * input.columns),
      [](Range, double* partial, auto x) { add_moments(x, partial, partial + x.columns); });
}

void scale_and_activate(const Tensor& input, const ColumnAffine& affine, const Dropout& dropout,
                        const Tensor& output) {
  parallel_rows(std::array{input, output}, [&](Range rows, auto x, auto y) {
    scale_rows(x, affine.slopes.data(), affine.offsets.data(), dropout.slice_rows(rows), y);
  });
}

void sum_gradient_moments(const Tensor& input, const Tensor& output, float dropout_rate,
                          const Tensor& gradient, std::span<double> sums) {
  const float scale = 1 / (1 - dropout_rate);
  sum_over_rows(std::array{input, output, gradient}, sums,
                [&](Range, double* partial, auto x, auto y, auto dy) {
                  add_gradient_moments(x, y, scale, dy, partial, partial + x.columns);
                });
}

void blend_columns(std::span<const float> factors, const Tensor& gradient,
                   const ColumnAffine& affine, const Tensor& input, const Tensor& result) {
  parallel_rows(std::array{input, gradient, result}, [&](Range, auto x, auto dy, auto dx) {
    blend_rows(factors.data(), dy, affine.slopes.data(), affine.offsets.data(), x, dx);
  });
}

void step_columns(const BatchNormColumns& columns, ColumnStep step) {
  for (std::size_t j = 0; j < columns.slopes.size(); ++j) columns.update(step, j);
}

}  // namespace rondo::kernels
