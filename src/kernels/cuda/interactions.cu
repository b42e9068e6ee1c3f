// The GPU's kernels for kernels/interactions.hpp.
#include <cmath>

#include "kernels/cuda/loops.cuh"

namespace rondo::cuda {
namespace {

/// Returns the number of the pair (a, b), for b < a.
RONDO_DEVICE std::size_t pair_of(std::size_t a, std::size_t b) { return a * (a - 1) / 2 + b; }

}  // namespace

void sum_pair_dots(const Tensor& vectors, std::size_t width, std::span<float> sums) {
  sum_each_row<float>(
      vectors.rows, width,
      [=] RONDO_DEVICE(std::size_t i, std::size_t k) {
        float total = 0;
        float squares = 0;
        for (std::size_t j = k; j < vectors.columns; j += width) {
          const float x = load(vectors, i, j);
          total += x;
          squares += x * x;
        }
        return total * total - squares;
      },
      [=] RONDO_DEVICE(std::size_t i, float twice) { sums[i] = twice / 2; });
}

void sum_pair_dots_backward(const Tensor& vectors, std::size_t width,
                            std::span<const float> sum_gradients, const Tensor& gradient) {
  for_each_element(vectors.rows, width, [=] RONDO_DEVICE(std::size_t i, std::size_t k) {
    float total = 0;
    for (std::size_t j = k; j < vectors.columns; j += width) total += load(vectors, i, j);
    for (std::size_t j = k; j < vectors.columns; j += width)
      store(gradient, i, j, sum_gradients[i] * (total - load(vectors, i, j)));
  });
}

void pair_dots(const Tensor& vectors, std::size_t width, const Tensor& dots) {
  for_each_element(dots.rows, dots.columns, [=] RONDO_DEVICE(std::size_t i, std::size_t pair) {
    // This solves pair_of(a, 0) ≤ pair for the largest a.
    const auto a = static_cast<std::size_t>((1 + std::sqrt(8 * static_cast<double>(pair) + 1)) / 2);
    const std::size_t b = pair - pair_of(a, 0);
    float sum = 0;
    for (std::size_t k = 0; k < width; ++k)
      sum += load(vectors, i, a * width + k) * load(vectors, i, b * width + k);
    store(dots, i, pair, sum);
  });
}

void pair_dots_backward(const Tensor& vectors, std::size_t width, const Tensor& dot_gradients,
                        const Tensor& gradient) {
  const std::size_t count = vectors.columns / width;
  for_each_element(vectors.rows, vectors.columns, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    const std::size_t a = j / width;
    const std::size_t k = j % width;
    float sum = 0;
    for (std::size_t b = 0; b < count; ++b) {
      if (b == a) continue;
      sum += load(dot_gradients, i, b < a ? pair_of(a, b) : pair_of(b, a)) *
             load(vectors, i, b * width + k);
    }
    store(gradient, i, j, sum);
  });
}

void cross(const Tensor& first, const Tensor& gate, const Tensor& last, const Tensor& output) {
  for_each_element(first.rows, first.columns, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    store(output, i, j, load(first, i, j) * load(gate, i, j) + load(last, i, j));
  });
}

void cross_backward(const Tensor& first, const Tensor& gate, const Tensor& output_gradient,
                    const Tensor& first_gradient, bool adds, std::span<float> bias_gradient) {
  sum_each_column<float>(
      first.rows, first.columns,
      [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
        const float dy = load(output_gradient, i, j);
        const float before = adds ? load(first_gradient, i, j) : 0;
        const float gate_gradient = dy * load(first, i, j);
        store(first_gradient, i, j, before + dy * load(gate, i, j));
        store(gate, i, j, gate_gradient);
        return gate_gradient;
      },
      [=] RONDO_DEVICE(std::size_t j, float sum) { bias_gradient[j] = sum; });
}

}  // namespace rondo::cuda
