#include "kernels/batch_norm.hpp"

#include "core/vectorize.hpp"
#include "kernels/cpu/dropout_mask.hpp"
#include "kernels/cpu/sum_over_rows.hpp"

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
RONDO_VECTORIZED void scale_rows(MatrixView<T> input, Range rows, const float* __restrict slopes,
                                 const float* __restrict offsets, const Dropout& dropout,
                                 MatrixView<T> output) {
  for (std::size_t i = rows.begin; i < rows.end; ++i) {
    const T* __restrict x = input.row(i);
    store_dropped(dropout, i, output, [&](std::size_t j) {
      const float value = slopes[j] * float(x[j]) + offsets[j];
      return value < 0 ? 0.0F : value;  // NaN passes.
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
  sum_over_rows(input.rows, sums, [&](Range rows, double* partial) {
    input.slice_rows(rows).visit([&](auto x) { add_moments(x, partial, partial + x.columns); });
  });
}

void scale_and_activate(const Tensor& input, const Lines& lines, const Dropout& dropout,
                        const Tensor& output) {
  parallel_for(input.rows, kRowGrain, [&](Range rows) {
    input.visit([&]<class T>(MatrixView<T> x) {
      scale_rows(x, rows, lines.slopes.data(), lines.offsets.data(), dropout, output.as<T>());
    });
  });
}

void sum_gradient_moments(const Tensor& input, const Tensor& output, float dropout_rate,
                          const Tensor& gradient, std::span<double> sums) {
  sum_over_rows(input.rows, sums, [&](Range rows, double* partial) {
    input.slice_rows(rows).visit([&]<class T>(MatrixView<T> x) {
      add_gradient_moments(x, output.as<T>().slice_rows(rows), 1 / (1 - dropout_rate),
                           gradient.as<T>().slice_rows(rows), partial, partial + x.columns);
    });
  });
}

void blend_columns(std::span<const float> factors, const Tensor& gradient, const Lines& lines,
                   const Tensor& input, const Tensor& result) {
  parallel_for(input.rows, kRowGrain, [&](Range rows) {
    input.slice_rows(rows).visit([&]<class T>(MatrixView<T> x) {
      blend_rows(factors.data(), gradient.as<T>().slice_rows(rows), lines.slopes.data(),
                 lines.offsets.data(), x, result.as<T>().slice_rows(rows));
    });
  });
}

}  // namespace rondo::kernels
