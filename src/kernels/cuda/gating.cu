// The GPU's kernels for kernels/gating.hpp.
#include <cmath>

#include "kernels/cuda/loops.cuh"

namespace rondo::cuda {

void multiply(const Tensor& first, const Tensor& second, const Tensor& product) {
  for_each_element(first.rows, first.columns, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    store(product, i, j, load(first, i, j) * load(second, i, j));
  });
}

void open_gates(const Tensor& scores, const Tensor& gates) {
  for_each_element(scores.rows, scores.columns, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    store(gates, i, j, 2 / (1 + std::exp(-load(scores, i, j))));
  });
}

void open_gates_backward(const Tensor& gates, const Tensor& gradient) {
  for_each_element(gates.rows, gates.columns, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    const float gate = load(gates, i, j);
    store(gradient, i, j, load(gradient, i, j) * gate * (1 - gate / 2));
  });
}

void scale_rows(const Tensor& values, MatrixView<const float> column, bool adds,
                const Tensor& target) {
  for_each_element(values.rows, values.columns, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    store(target, i, j, (adds ? load(target, i, j) : 0) + column(i, 0) * load(values, i, j));
  });
}

void dot_row_pairs(const Tensor& first, const Tensor& second, MatrixView<float> column) {
  sum_each_row<float>(
      first.rows, first.columns,
      [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
        return load(first, i, j) * load(second, i, j);
      },
      [=] RONDO_DEVICE(std::size_t i, float sum) { column(i, 0) = sum; });
}

// A row has a score for each expert, which are so few that one thread takes all of them.

void softmax_rows(const Tensor& scores, MatrixView<float> shares) {
  launch(scores.rows, [=] RONDO_DEVICE(std::size_t i) {
    float largest = load(scores, i, 0);
    for (std::size_t j = 1; j < scores.columns; ++j)
      largest = std::fmax(largest, load(scores, i, j));
    float sum = 0;
    for (std::size_t j = 0; j < scores.columns; ++j)
      sum += shares(i, j) = std::exp(load(scores, i, j) - largest);
    for (std::size_t j = 0; j < scores.columns; ++j) shares(i, j) /= sum;
  });
}

void softmax_rows_backward(MatrixView<const float> shares, MatrixView<const float> share_gradients,
                           const Tensor& score_gradients) {
  launch(shares.rows, [=] RONDO_DEVICE(std::size_t i) {
    float mean = 0;
    for (std::size_t j = 0; j < shares.columns; ++j) mean += shares(i, j) * share_gradients(i, j);
    for (std::size_t j = 0; j < shares.columns; ++j)
      store(score_gradients, i, j, shares(i, j) * (share_gradients(i, j) - mean));
  });
}

}  // namespace rondo::cuda
