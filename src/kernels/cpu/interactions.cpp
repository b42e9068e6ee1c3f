#include "kernels/interactions.hpp"

#include <array>

#include "core/vectorize.hpp"
#include "kernels/cpu/loops.hpp"

namespace rondo::kernels {
namespace {

/// Scratch rows are padded to this many floats, so that their loops have no tails.
constexpr std::size_t kPad = 16;

/// Sets `total` to the sum of an example's vectors.
template <class T>
[[gnu::always_inline]] inline void add_vectors(const T* vectors, std::size_t columns,
                                               std::span<float> total) {
  float* const sum = total.data();
  const std::size_t width = total.size();
  for_short_row(width, [&](std::size_t k) {
    float column = 0;
    for (std::size_t first = 0; first < columns; first += width)
      column += float(vectors[first + k]);
    sum[k] = column;
  });
}

/// `total` is scratch memory, as wide as a vector.
template <class T>
RONDO_VECTORIZED void sum_dots_of_rows(MatrixView<T> vectors, std::span<float> total, float* sums) {
  for (std::size_t i = 0; i < vectors.rows; ++i) {
    const T* x = vectors.row(i);
    add_vectors(x, vectors.columns, total);
    float twice = 0;
#pragma omp simd reduction(+ : twice)
    for (std::size_t j = 0; j < vectors.columns; ++j) twice -= float(x[j]) * float(x[j]);
    for (const float sum : total) twice += sum * sum;
    sums[i] = twice / 2;
  }
}

/// A vector's gradient is the sum of all the other vectors, times the gradient of the example's
/// sum.
template <class T>
RONDO_VECTORIZED void sum_dots_backward(MatrixView<T> vectors, std::span<float> total,
                                        const float* sum_gradients, MatrixView<T> gradient) {
  for (std::size_t i = 0; i < vectors.rows; ++i) {
    add_vectors(vectors.row(i), vectors.columns, total);
    const float dy = sum_gradients[i];
    const float* const sum = total.data();
    for (std::size_t first = 0; first < vectors.columns; first += total.size()) {
      const T* x = vectors.row(i) + first;
      T* dx = gradient.row(i) + first;
      for_short_row(total.size(), [&](std::size_t k) { dx[k] = T(dy * (sum[k] - float(x[k]))); });
    }
  }
}

/// Sets result[0:kPad] = Σ_k factors[k] · matrix[k, 0:kPad], with the sums in registers.
[[gnu::always_inline]] inline void combine_rows(const float* factors,
                                                MatrixView<const float> matrix, float* result) {
  std::array<float, kPad> sum{};
  for (std::size_t k = 0; k < matrix.rows; ++k) {
    const float factor = factors[k];
    const float* row = matrix.row(k);
#pragma omp simd
    for (std::size_t j = 0; j < kPad; ++j) sum[j] += factor * row[j];
  }
  std::ranges::copy(sum, result);
}

/// Multiplies an example's vectors by their transpose, so that SIMD lanes run across the fields and
/// no dot product needs a horizontal sum.
template <class T>
RONDO_VECTORIZED void dots_of_rows(MatrixView<T> vectors, std::size_t width, MatrixView<T> dots) {
  const std::size_t count = vectors.columns / width;
  const std::size_t stride = round_up(count, kPad);
  std::vector<float> wide(vectors.columns);
  std::vector<float> transposed(width * stride);
  std::vector<float> triangle(dots.columns + kPad);
  for (std::size_t i = 0; i < vectors.rows; ++i) {
    for (std::size_t j = 0; j < vectors.columns; ++j) wide[j] = float(vectors(i, j));
    for (std::size_t a = 0; a < count; ++a) {
      for (std::size_t k = 0; k < width; ++k) transposed[k * stride + a] = wide[a * width + k];
    }
    // A row of the triangle is written in whole runs of kPad, and the next row overwrites the
    // excess.
    float* row = triangle.data();
    for (std::size_t a = 1; a < count; row += a++) {
      for (std::size_t b = 0; b < a; b += kPad)
        combine_rows(&wide[a * width], {&transposed[b], width, kPad, stride}, row + b);
    }
    for (std::size_t j = 0; j < dots.columns; ++j) dots(i, j) = T(triangle[j]);
  }
}

/// The gradient is the vectors times the symmetric matrix of the dots' gradients.
template <class T>
RONDO_VECTORIZED void dots_backward(MatrixView<T> vectors, std::size_t width,
                                    MatrixView<T> dot_gradients, MatrixView<T> gradient) {
  const std::size_t count = vectors.columns / width;
  std::vector<float> wide(vectors.columns + kPad);
  std::vector<float> symmetric(count * count);
  std::vector<float> result(vectors.columns + kPad);
  for (std::size_t i = 0; i < vectors.rows; ++i) {
    for (std::size_t j = 0; j < vectors.columns; ++j) wide[j] = float(vectors(i, j));
    const T* dy = dot_gradients.row(i);
    for (std::size_t a = 1; a < count; ++a) {
      for (std::size_t b = 0; b < a; ++b)
        symmetric[a * count + b] = symmetric[b * count + a] = float(*dy++);
    }
    for (std::size_t a = 0; a < count; ++a) {
      for (std::size_t k = 0; k < width; k += kPad)
        combine_rows(&symmetric[a * count], {&wide[k], count, kPad, width}, &result[a * width + k]);
    }
    for (std::size_t j = 0; j < vectors.columns; ++j) gradient(i, j) = T(result[j]);
  }
}

template <class T>
RONDO_VECTORIZED void cross_rows(MatrixView<T> first, MatrixView<T> gate, MatrixView<T> last,
                                 MatrixView<T> output) {
  for (std::size_t i = 0; i < first.rows; ++i) {
#pragma omp simd
    for (std::size_t j = 0; j < first.columns; ++j)
      round_into(output(i, j), float(first(i, j)) * float(gate(i, j)) + float(last(i, j)));
  }
}

template <class T>
RONDO_VECTORIZED void cross_rows_backward(MatrixView<T> first, MatrixView<T> gate,
                                          MatrixView<T> output_gradient,
                                          MatrixView<T> first_gradient, bool adds, float* sums) {
  for (std::size_t i = 0; i < first.rows; ++i) {
    if (!adds) std::fill_n(first_gradient.row(i), first.columns, T(0.0F));
#pragma omp simd
    for (std::size_t j = 0; j < first.columns; ++j) {
      const auto dy = float(output_gradient(i, j));
      const float gate_gradient = dy * float(first(i, j));
      round_into(first_gradient(i, j), float(first_gradient(i, j)) + dy * float(gate(i, j)));
      round_into(gate(i, j), gate_gradient);
      sums[j] += gate_gradient;
    }
  }
}

}  // namespace

void sum_pair_dots(const Tensor& vectors, std::size_t width, std::span<float> sums) {
  parallel_rows(std::array{vectors}, [&](Range rows, auto x) {
    std::vector<float> total(width);
    sum_dots_of_rows(x, total, rows.of(sums).data());
  });
}

void sum_pair_dots_backward(const Tensor& vectors, std::size_t width,
                            std::span<const float> sum_gradients, const Tensor& gradient) {
  parallel_rows(std::array{vectors, gradient}, [&](Range rows, auto x, auto dx) {
    std::vector<float> total(width);
    sum_dots_backward(x, total, rows.of(sum_gradients).data(), dx);
  });
}

void pair_dots(const Tensor& vectors, std::size_t width, const Tensor& dots) {
  parallel_rows(std::array{vectors, dots},
                [&](Range, auto x, auto y) { dots_of_rows(x, width, y); });
}

void pair_dots_backward(const Tensor& vectors, std::size_t width, const Tensor& dot_gradients,
                        const Tensor& gradient) {
  parallel_rows(std::array{vectors, dot_gradients, gradient},
                [&](Range, auto x, auto dy, auto dx) { dots_backward(x, width, dy, dx); });
}

void cross(const Tensor& first, const Tensor& gate, const Tensor& last, const Tensor& output) {
  parallel_rows(std::array{first, gate, last, output},
                [](Range, auto... views) { cross_rows(views...); });
}

void cross_backward(const Tensor& first, const Tensor& gate, const Tensor& output_gradient,
                    const Tensor& first_gradient, bool adds, std::span<float> bias_gradient) {
  sum_over_rows(
      std::array{first, gate, output_gradient, first_gradient}, bias_gradient,
      [&](Range, float* sums, auto... views) { cross_rows_backward(views..., adds, sums); });
}

}  // namespace rondo::kernels
