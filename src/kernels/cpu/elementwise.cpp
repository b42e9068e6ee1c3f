#include "kernels/elementwise.hpp"

#include <cmath>
#include <cstring>
#include <numeric>

#include "core/vectorize.hpp"
#include "kernels/cpu/loops.hpp"

namespace rondo::kernels {
namespace {

template <class From, class To>
RONDO_VECTORIZED void convert_rows(MatrixView<From> source, MatrixView<To> target) {
  // Contiguous rows are treated as one long row, so that the scalar tail runs only once.
  if (source.stride == source.columns && target.stride == source.columns)
    source = {source.data, 1, source.rows * source.columns};
  for (std::size_t i = 0; i < source.rows; ++i) {
    const From* __restrict from = source.row(i);
    To* __restrict to = target.row(i);
    for (std::size_t j = 0; j < source.columns; ++j) to[j] = To(float(from[j]));
  }
}

template <class T>
RONDO_VECTORIZED void add_rows(MatrixView<T> source, MatrixView<T> target) {
  for (std::size_t i = 0; i < source.rows; ++i) {
    const T* __restrict from = source.row(i);
    T* __restrict to = target.row(i);
    for (std::size_t j = 0; j < source.columns; ++j) to[j] = T(float(to[j]) + float(from[j]));
  }
}

template <class T>
RONDO_VECTORIZED void drop_rows(const Dropout& dropout, MatrixView<T> values) {
  for (std::size_t i = 0; i < values.rows; ++i) {
    const T* row = values.row(i);
    store_dropped(dropout, i, values, [&](std::size_t j) { return float(row[j]); });
  }
}

/// Zeroes the gradient where the output is not positive, and adds its columns to `sums`. Without
/// `Scales` each value is kept or zeroed, so a bf16 gradient needs no rounding.
template <bool Scales, class T>
RONDO_VECTORIZED void mask_and_sum(MatrixView<T> output, float scale, MatrixView<T> gradient,
                                   float* __restrict sums) {
  for (std::size_t i = 0; i < gradient.rows; ++i) {
    const T* __restrict y = output.row(i);
    T* __restrict dy = gradient.row(i);
    for (std::size_t j = 0; j < gradient.columns; ++j) {
      const float incoming = Scales ? scale * float(dy[j]) : float(dy[j]);
      const float kept = float(y[j]) > 0 ? incoming : 0.0F;
      dy[j] = Scales ? T(kept) : narrow_exactly<T>(kept);
      sums[j] += kept;
    }
  }
}

template <class T>
RONDO_VECTORIZED void sum_columns(MatrixView<T> values, float* __restrict sums) {
  for (std::size_t i = 0; i < values.rows; ++i) {
    const T* __restrict row = values.row(i);
    for (std::size_t j = 0; j < values.columns; ++j) sums[j] += float(row[j]);
  }
}

template <class T>
RONDO_VECTORIZED void dot(MatrixView<T> input, const T* __restrict weights, float bias,
                          float* __restrict output) {
  for (std::size_t i = 0; i < input.rows; ++i) {
    const T* __restrict x = input.row(i);
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (std::size_t j = 0; j < input.columns; ++j) sum += float(x[j]) * float(weights[j]);
    output[i] = sum + bias;
  }
}

template <class T>
RONDO_VECTORIZED void dot_backward(MatrixView<T> input, const T* __restrict weights,
                                   const float* output_gradient, MatrixView<T> input_gradient,
                                   float* __restrict weight_gradient) {
  for (std::size_t i = 0; i < input.rows; ++i) {
    const T* __restrict x = input.row(i);
    T* __restrict dx = input_gradient.row(i);
    const float dy = output_gradient[i];
    for (std::size_t j = 0; j < input.columns; ++j) {
      weight_gradient[j] += dy * float(x[j]);
      dx[j] = T(dy * float(weights[j]));
    }
  }
}

}  // namespace

void fill_zero(const Tensor& target) {
  if (target.columns == 0) return;  // It may have no storage, which memset does not allow.
  for (std::size_t i = 0; i < target.rows; ++i) {
    std::memset(target.slice_rows({i, i + 1}).data, 0, target.columns * size_of(target.precision));
  }
}

void convert(const Tensor& source, const Tensor& target) {
  parallel_rows(std::array{source}, [&](Range rows, auto from) {
    target.slice_rows(rows).visit([&](auto to) { convert_rows(from, to); });
  });
}

RONDO_VECTORIZED void add_to(std::span<const float> source, std::span<float> target) {
#pragma omp simd
  for (std::size_t i = 0; i < source.size(); ++i) target[i] += source[i];
}

void add(const Tensor& source, const Tensor& target) {
  parallel_rows(std::array{source, target}, [](Range, auto from, auto to) { add_rows(from, to); });
}

void drop(const Dropout& dropout, const Tensor& values) {
  if (dropout.rate == 0) return;
  parallel_rows(std::array{values},
                [&](Range rows, auto x) { drop_rows(dropout.slice_rows(rows), x); });
}

void add_columns(MatrixView<const float> values, std::span<float> sums) {
  sum_columns(values, sums.data());
}

void normalize_rows(MatrixView<float> values) {
  for (std::size_t i = 0; i < values.rows; ++i) {
    float* row = values.row(i);
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (std::size_t j = 0; j < values.columns; ++j) sum += std::abs(row[j]);
    if (sum == 0) continue;
    for (std::size_t j = 0; j < values.columns; ++j) row[j] = static_cast<float>(row[j] / sum);
  }
}

void bias_relu_backward(const Tensor& output, const Tensor& gradient,
                        std::span<float> bias_gradient, float dropout_rate) {
  sum_over_rows(std::array{gradient}, bias_gradient,
                [&]<class T>(Range rows, float* sums, MatrixView<T> dy) {
                  if (output.data == nullptr) return sum_columns(dy, sums);
                  const MatrixView<T> y = output.as<T>().slice_rows(rows);
                  if (dropout_rate == 0) return mask_and_sum<false>(y, 1, dy, sums);
                  mask_and_sum<true>(y, 1 / (1 - dropout_rate), dy, sums);
                });
}

void dot_rows(const Tensor& input, const Tensor& weights, const Tensor& bias,
              std::span<float> output) {
  parallel_rows(std::array{input}, [&]<class T>(Range rows, MatrixView<T> x) {
    dot(x, weights.as<T>().data, float(*bias.as<T>().data), rows.of(output).data());
  });
}

void dot_rows_backward(const Tensor& input, const Tensor& weights,
                       std::span<const float> output_gradient, const Tensor& input_gradient,
                       std::span<float> weight_gradient, float* bias_gradient) {
  sum_over_rows(std::array{input, input_gradient}, weight_gradient,
                [&]<class T>(Range rows, float* sums, MatrixView<T> x, MatrixView<T> dx) {
                  dot_backward(x, weights.as<T>().data, rows.of(output_gradient).data(), dx, sums);
                });
  *bias_gradient =
      static_cast<float>(std::accumulate(output_gradient.begin(), output_gradient.end(), 0.0));
}

}  // namespace rondo::kernels
