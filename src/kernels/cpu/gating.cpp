#include "kernels/gating.hpp"

#include <cmath>

#include "core/vectorize.hpp"
#include "kernels/cpu/loops.hpp"
#include "kernels/logistic.hpp"

namespace rondo::kernels {
namespace {

template <class T>
RONDO_VECTORIZED void multiply_rows(MatrixView<T> first, MatrixView<T> second,
                                    MatrixView<T> product) {
  for (std::size_t i = 0; i < first.rows; ++i) {
#pragma omp simd
    for (std::size_t j = 0; j < first.columns; ++j)
      round_into(product(i, j), float(first(i, j)) * float(second(i, j)));
  }
}

template <bool Adds, class T>
RONDO_VECTORIZED void scale_each_row(MatrixView<T> values, MatrixView<const float> column,
                                     MatrixView<T> target) {
  for (std::size_t i = 0; i < values.rows; ++i) {
    const float factor = column(i, 0);
#pragma omp simd
    for (std::size_t j = 0; j < values.columns; ++j) {
      const float scaled = factor * float(values(i, j));
      round_into(target(i, j), Adds ? float(target(i, j)) + scaled : scaled);
    }
  }
}

template <class T>
RONDO_VECTORIZED void dot_each_row(MatrixView<T> first, MatrixView<T> second,
                                   MatrixView<float> column) {
  for (std::size_t i = 0; i < first.rows; ++i) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (std::size_t j = 0; j < first.columns; ++j) sum += float(first(i, j)) * float(second(i, j));
    column(i, 0) = sum;
  }
}

}  // namespace

void multiply(const Tensor& first, const Tensor& second, const Tensor& product) {
  parallel_rows(std::array{first, second, product},
                [](Range, auto... views) { multiply_rows(views...); });
}

void open_gates(const Tensor& scores, const Tensor& gates) {
  parallel_rows(std::array{scores, gates}, [](Range, auto from, auto to) {
    std::vector<float> powers(from.columns);
    for (std::size_t i = 0; i < from.rows; ++i) {
      for (std::size_t j = 0; j < from.columns; ++j) powers[j] = -float(from(i, j));
      exponentiate(powers);
      for (std::size_t j = 0; j < from.columns; ++j) round_into(to(i, j), 2 / (1 + powers[j]));
    }
  });
}

void open_gates_backward(const Tensor& gates, const Tensor& gradient) {
  parallel_rows(std::array{gates}, [&](Range rows, auto y) {
    gradient.slice_rows(rows).visit([&](auto dy) {
      for (std::size_t i = 0; i < y.rows; ++i) {
#pragma omp simd
        for (std::size_t j = 0; j < y.columns; ++j)
          round_into(dy(i, j), float(dy(i, j)) * float(y(i, j)) * (1 - float(y(i, j)) / 2));
      }
    });
  });
}

void scale_rows(const Tensor& values, MatrixView<const float> column, bool adds,
                const Tensor& target) {
  parallel_rows(std::array{values, target}, [&](Range rows, auto from, auto to) {
    if (adds) return scale_each_row<true>(from, column.slice_rows(rows), to);
    scale_each_row<false>(from, column.slice_rows(rows), to);
  });
}

void dot_row_pairs(const Tensor& first, const Tensor& second, MatrixView<float> column) {
  parallel_rows(std::array{first, second},
                [&](Range rows, auto a, auto b) { dot_each_row(a, b, column.slice_rows(rows)); });
}

void softmax_rows(const Tensor& scores, MatrixView<float> shares) {
  convert(scores, Tensor::of(shares));
  parallel_for(shares.rows, kRowGrain,
               [&](Range rows) { softmax(shares.slice_rows(rows), shares.slice_rows(rows)); });
}

void softmax_rows_backward(MatrixView<const float> shares, MatrixView<const float> share_gradients,
                           const Tensor& score_gradients) {
  parallel_rows(std::array{score_gradients}, [&](Range rows, auto dx) {
    for (std::size_t i = rows.begin; i < rows.end; ++i) {
      float mean = 0;
      for (std::size_t j = 0; j < shares.columns; ++j) mean += shares(i, j) * share_gradients(i, j);
      for (std::size_t j = 0; j < shares.columns; ++j)
        round_into(dx(i - rows.begin, j), shares(i, j) * (share_gradients(i, j) - mean));
    }
  });
}

}  // namespace rondo::kernels
