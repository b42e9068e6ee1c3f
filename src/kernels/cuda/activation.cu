// The GPU's kernels for kernels/activation.hpp.
#include <cmath>

#include "kernels/cuda/loops.cuh"

namespace rondo::cuda {

void activate(MatrixView<const float> sums, bool relu, const Dropout& dropout,
              const Tensor& output) {
  for_each_element(sums.rows, sums.columns, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    store(output, i, j, (relu ? rectify(sums(i, j)) : sums(i, j)) * kept_share(dropout, i, j));
  });
}

void activate_backward(const Tensor& output, bool relu, const Dropout& dropout,
                       MatrixView<float> gradient) {
  if (!relu) return cuda::drop(dropout, Tensor::of(gradient));
  // The output is zero where it was dropped as well as where it was negative, so no mask is needed.
  const float scale = 1 / (1 - dropout.rate);
  for_each_element(gradient.rows, gradient.columns, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    gradient(i, j) = load(output, i, j) > 0 ? scale * gradient(i, j) : 0;
  });
}

void layer_norm(const kernels::LayerNorm& norm, MatrixView<float> values) {
  const auto count = static_cast<float>(values.columns);
  Scratch scratch;
  const std::span<float> means = scratch.take<float>(values.rows);
  sum_each_row<float>(
      values.rows, values.columns,
      [=] RONDO_DEVICE(std::size_t i, std::size_t j) { return values(i, j); },
      [=] RONDO_DEVICE(std::size_t i, float sum) { means[i] = sum / count; });
  sum_each_row<float>(
      values.rows, values.columns,
      [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
        return (values(i, j) - means[i]) * (values(i, j) - means[i]);
      },
      [=] RONDO_DEVICE(std::size_t i, float squares) {
        norm.inverse_deviations[i] = 1 / std::sqrt(squares / count + kernels::LayerNorm::kEpsilon);
      });
  for_each_element(values.rows, values.columns, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    const float unit = (values(i, j) - means[i]) * norm.inverse_deviations[i];
    norm.normalized(i, j) = unit;
    values(i, j) = unit * norm.gain[j] + norm.shift[j];
  });
}

void layer_norm_backward(const kernels::LayerNorm& norm, MatrixView<float> gradient,
                         std::span<float> gain_gradient, std::span<float> shift_gradient) {
  using Sums = Two<float>;
  sum_each_column<Sums>(
      gradient.rows, gradient.columns,
      [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
        return Sums{gradient(i, j) * norm.normalized(i, j), gradient(i, j)};
      },
      [=] RONDO_DEVICE(std::size_t j, Sums sums) {
        gain_gradient[j] += sums.first;
        shift_gradient[j] += sums.second;
      });

  // A row's gradient loses its mean, and its component along the normalised row.
  const auto count = static_cast<float>(gradient.columns);
  Scratch scratch;
  const std::span<Sums> means = scratch.take<Sums>(gradient.rows);
  sum_each_row<Sums>(
      gradient.rows, gradient.columns,
      [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
        const float dy = gradient(i, j) * norm.gain[j];
        return Sums{dy, dy * norm.normalized(i, j)};
      },
      [=] RONDO_DEVICE(std::size_t i, Sums sums) {
        means[i] = {sums.first / count, sums.second / count};
      });
  for_each_element(gradient.rows, gradient.columns, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    gradient(i, j) = norm.inverse_deviations[i] * (gradient(i, j) * norm.gain[j] - means[i].first -
                                                   norm.normalized(i, j) * means[i].second);
  });
}

}  // namespace rondo::cuda
