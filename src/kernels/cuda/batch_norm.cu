// The GPU's kernels for kernels/batch_norm.hpp.
#include "kernels/cuda/loops.cuh"

namespace rondo::cuda {

void sum_moments(const Tensor& input, std::span<double> sums) {
  sum_each_column<Two<double>>(
      input.rows, input.columns,
      [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
        const double value = load(input, i, j);
        return Two<double>{value, value * value};
      },
      [=] RONDO_DEVICE(std::size_t j, Two<double> moments) {
        sums[j] = moments.first;
        sums[input.columns + j] = moments.second;
        if (j == 0) sums.back() = static_cast<double>(input.rows);
      });
}

void scale_and_activate(const Tensor& input, const ColumnAffine& affine, const Dropout& dropout,
                        const Tensor& output) {
  for_each_element(input.rows, input.columns, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    const float value = affine.slopes[j] * load(input, i, j) + affine.offsets[j];
    store(output, i, j, rectify(value) * kept_share(dropout, i, j));
  });
}

void sum_gradient_moments(const Tensor& input, const Tensor& output, float dropout_rate,
                          const Tensor& gradient, std::span<double> sums) {
  const float scale = 1 / (1 - dropout_rate);
  sum_each_column<Two<double>>(
      input.rows, input.columns,
      [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
        const float kept = load(output, i, j) > 0 ? scale * load(gradient, i, j) : 0;
        store(gradient, i, j, kept);
        return Two<double>{kept, double{kept} * load(input, i, j)};
      },
      [=] RONDO_DEVICE(std::size_t j, Two<double> moments) {
        sums[j] = moments.first;
        sums[input.columns + j] = moments.second;
      });
}

void blend_columns(std::span<const float> factors, const Tensor& gradient,
                   const ColumnAffine& affine, const Tensor& input, const Tensor& result) {
  for_each_element(input.rows, input.columns, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    store(result, i, j,
          factors[j] * load(gradient, i, j) + affine.slopes[j] * load(input, i, j) +
              affine.offsets[j]);
  });
}

void step_columns(const kernels::BatchNormColumns& columns, kernels::ColumnStep step) {
  launch(columns.slopes.size(), [=] RONDO_DEVICE(std::size_t j) { columns.update(step, j); });
}

}  // namespace rondo::cuda
