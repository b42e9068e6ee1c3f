// The GPU's kernels for kernels/elementwise.hpp.
#include "kernels/cuda/loops.cuh"

namespace rondo::cuda {

void fill_zero(const Tensor& target) {
  for_each_element(target.rows, target.columns,
                   [=] RONDO_DEVICE(std::size_t i, std::size_t j) { store(target, i, j, 0); });
}

void convert(const Tensor& source, const Tensor& target) {
  for_each_element(source.rows, source.columns, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    store(target, i, j, load(source, i, j));
  });
}

void add(const Tensor& source, const Tensor& target) {
  for_each_element(source.rows, source.columns, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    store(target, i, j, load(target, i, j) + load(source, i, j));
  });
}

void drop(const Dropout& dropout, const Tensor& values) {
  if (dropout.rate == 0) return;
  for_each_element(values.rows, values.columns, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    store(values, i, j, load(values, i, j) * kept_share(dropout, i, j));
  });
}

void finish_product(const Tensor& sums, const Tensor& bias, bool relu, const Tensor& result) {
  for_each_element(sums.rows, sums.columns, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    const float sum = load(sums, i, j) + (bias.data != nullptr ? load(bias, 0, j) : 0);
    store(result, i, j, relu ? rectify(sum) : sum);
  });
}

void add_columns(MatrixView<const float> values, std::span<float> sums) {
  sum_each_column<float>(
      values.rows, values.columns,
      [=] RONDO_DEVICE(std::size_t i, std::size_t j) { return values(i, j); },
      [=] RONDO_DEVICE(std::size_t j, float sum) { sums[j] += sum; });
}

void bias_relu_backward(const Tensor& output, const Tensor& gradient,
                        std::span<float> bias_gradient, float dropout_rate) {
  const float scale = 1 / (1 - dropout_rate);
  sum_each_column<float>(
      gradient.rows, gradient.columns,
      [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
        const float incoming = load(gradient, i, j);
        if (output.data == nullptr) return incoming;
        const float kept = load(output, i, j) > 0 ? scale * incoming : 0;
        store(gradient, i, j, kept);
        return kept;
      },
      [=] RONDO_DEVICE(std::size_t j, float sum) { bias_gradient[j] = sum; });
}

// The next two kernels index the weights as one row, which their being contiguous allows.

void dot_rows(const Tensor& input, const Tensor& weights, const Tensor& bias,
              std::span<float> output) {
  sum_each_row<float>(
      input.rows, input.columns,
      [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
        return load(input, i, j) * load(weights, 0, j);
      },
      [=] RONDO_DEVICE(std::size_t i, float sum) { output[i] = sum + load(bias, 0, 0); });
}

void dot_rows_backward(const Tensor& input, const Tensor& weights,
                       std::span<const float> output_gradient, const Tensor& input_gradient,
                       std::span<float> weight_gradient, float* bias_gradient) {
  // The bias counts as one more weight, whose input is always 1.
  const std::size_t bias = input.columns;
  sum_each_column<float>(
      input.rows, input.columns + 1,
      [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
        const float dy = output_gradient[i];
        if (j == bias) return dy;
        store(input_gradient, i, j, dy * load(weights, 0, j));
        return dy * load(input, i, j);
      },
      [=] RONDO_DEVICE(std::size_t j, float sum) {
        (j == bias ? *bias_gradient : weight_gradient[j]) = sum;
      });
}

}  // namespace rondo::cuda
