// The parts of a network: values, parameters, and the operations between them.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "rondo/core/buffer.hpp"
#include "rondo/core/matrix_view.hpp"
#include "rondo/core/random.hpp"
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
    return tensor_in(storage, precision_, rows_, columns_);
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
  float initial_bound = 0;  ///< It starts uniform in `initial_mean` ± this.
  float initial_mean = 0;
  /// Whether it starts right where the one before it ends, so that one product can use both.
  bool is_stacked = false;

  // Set by the network. A vector is seen as one row.
  Range slice{};
  Tensor weights{};  ///< In the network's precision.
  MatrixView<float> gradient{};

  std::span<float> flat_gradient() const { return {gradient.data, slice.size()}; }
};

/// What one thread reuses from one operation to the next.
struct Workspace {
  kernels::Multiplier multiplier;
  Buffer<float> strip;
  Buffer<float> product;
  Buffer<std::byte> factor;    ///< In the network's precision.
  std::span<float> gradients;  ///< Where the thread adds to an operation's.
};

/// What the network lends to its operations.
struct Context {
  /// The step's draws for dropout. Without them the network only predicts, and keeps nothing for a
  /// backward pass.
  std::optional<Random> noise;
  std::vector<Workspace> workspaces;  ///< One a thread.
  Buffer<float> partial_sums;

  /// For products that run on all threads.
  kernels::Multiplier& multiplier() { return workspaces.front().multiplier; }
};

/// A coarse operation with a hand-written backward pass. It holds references to its values.
class Op {
 public:
  virtual ~Op() = default;

  virtual std::vector<Parameter*> parameters() { return {}; }

  virtual void forward(Context& context) = 0;

  /// From the output's gradient, which it may change, overwrites the gradients of its parameters,
  /// and passes one to each input. A `Value` has room for one, and so has one consumer.
  virtual void backward(Context& context) = 0;
};

}  // namespace rondo::nn
