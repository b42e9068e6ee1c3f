// The parts of a network: values, parameters, and the operations between them.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "rondo/core/buffer.hpp"
#include "rondo/core/matrix_view.hpp"
#include "rondo/kernels/matmul.hpp"

namespace rondo::nn {

/// A matrix with a row an example, and its gradient. The operation that makes it sets its rows.
class Value {
 public:
  Value(std::size_t columns, Precision precision) : columns_(columns), precision_(precision) {}

  std::size_t rows() const { return rows_; }
  std::size_t columns() const { return columns_; }
  Precision precision() const { return precision_; }
  void set_rows(std::size_t rows) { rows_ = rows; }

  /// Whether a ReLU makes it, so that its gradient counts only where it is not zero.
  bool is_rectified() const { return is_rectified_; }
  void set_rectified(bool is_rectified) { is_rectified_ = is_rectified; }

  // Storage comes with first use, so a network that only predicts holds no gradients.
  Tensor data() { return view(data_); }
  Tensor gradient() { return view(gradient_); }

 private:
  Tensor view(Buffer<std::byte>& storage) const {
    storage.reset(rows_ * columns_ * size_of(precision_));
    return {storage.data(), precision_, rows_, columns_};
  }

  std::size_t rows_ = 0;
  std::size_t columns_;
  Precision precision_;
  bool is_rectified_ = false;
  Buffer<std::byte> data_;
  Buffer<std::byte> gradient_;
};

/// A trained vector or matrix. Its storage is a slice of the network's flat buffers.
struct Parameter {
  std::string name;
  std::vector<std::size_t> dimensions;
  float initial_bound = 0;  ///< It starts uniform in ±this.

  // Set by the network. A vector is seen as one row.
  Range slice{};
  Tensor weights{};  ///< In the network's precision.
  MatrixView<float> gradient{};

  std::span<float> flat_gradient() const { return {gradient.data, slice.size()}; }
};

/// A coarse operation with a hand-written backward pass. It holds references to its values.
class Op {
 public:
  virtual ~Op() = default;

  virtual std::vector<Parameter*> parameters() { return {}; }

  virtual void forward(kernels::Multiplier& multiplier) = 0;

  /// From the output's gradient, which it may change, overwrites the gradients of its inputs and
  /// parameters. So a value has one consumer.
  virtual void backward(kernels::Multiplier& multiplier) = 0;
};

}  // namespace rondo::nn
