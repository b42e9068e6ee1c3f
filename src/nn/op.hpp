// The parts of a network: values, parameters, and the operations between them.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/buffer.hpp"
#include "core/matrix_view.hpp"
#include "core/random.hpp"
#include "kernels/elementwise.hpp"
#include "kernels/matmul.hpp"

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
  friend class Input;

  Tensor view(Buffer<std::byte>& storage) const {
    return tensor_in(storage, precision_, rows_, columns_);
  }

  std::size_t rows_ = 0;
  std::size_t columns_;
  Precision precision_;
  bool is_rectified_ = false;
  std::size_t consumers_ = 0;
  Buffer<std::byte> data_;
  Buffer<std::byte> gradient_;
};

/// An operation's input. A value may feed several, whose gradients add up.
class Input {
 public:
  explicit Input(Value& value) : value_(value), number_(++value.consumers_) {}

  Value& operator*() const { return value_; }
  Value* operator->() const { return &value_; }

  /// Calls `write(gradient)`, which overwrites that with this operation's part.
  template <class Write>
  void pass_gradient(const Write& write) {
    // The last to be wired is the first in the backward pass.
    if (number_ == value_.consumers_) return write(value_.gradient());
    const Tensor part = value_.view(part_);
    write(part);
    kernels::add(part, value_.gradient());
  }

 private:
  Value& value_;
  std::size_t number_;
  Buffer<std::byte> part_;
};

/// A trained vector or matrix. Its storage is a slice of the network's flat buffers.
struct Parameter {
  std::string name;
  std::vector<std::size_t> dimensions;
  float initial_bound = 0;  ///< It starts uniform in `initial_mean` ± this.
  float initial_mean = 0;
  /// Whether it starts right where the one before it ends, so that one product can use both.
  bool is_stacked = false;

  /// Whether it is measured and not trained. Its gradient stays zero.
  bool is_statistic = false;

  // Set by the network. A vector is seen as one row.
  Range slice{};
  Tensor weights{};           ///< In the network's precision.
  std::span<float> master{};  ///< In fp32. In a step of bf16, a rank updates only its own part.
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

/// The input of one forward pass. It is a value apart from the network, so a task may prepare one
/// batch while the network reads another. Each kind of network has its own kind of batch.
struct Batch {
  virtual ~Batch() = default;
};

/// What the network provides to its operations during a forward or a backward pass.
struct Context {
  /// Returns the batch of the latest forward pass. It throws if that is not a `Kind`.
  template <class Kind>
  const Kind& batch() const {
    return dynamic_cast<const Kind&>(*input);
  }

  const Batch* input = nullptr;
  /// The random stream for this step's dropout. Without one, the network only predicts, and keeps
  /// nothing for a backward pass.
  std::optional<Random> noise;
  /// Collective. Sums values in place over all ranks that have a share of the batch.
  std::function<void(std::span<double>)> sum_over_batch = [](std::span<double>) {};
  std::vector<Workspace> workspaces;  ///< There is one for each thread.
  Buffer<float> partial_sums;

  /// For products that run on all threads.
  kernels::Multiplier& multiplier() { return workspaces.front().multiplier; }
};

class OnnxBuilder;

/// A coarse operation with a hand-written backward pass. It holds references to its values.
class Op {
 public:
  virtual ~Op() = default;

  virtual std::vector<Parameter*> parameters() { return {}; }

  virtual void forward(Context& context) = 0;

  /// From the output's gradient, which it may change, overwrites the gradients of its parameters,
  /// and passes one to each input.
  virtual void backward(Context& context) = 0;

  /// Adds the ONNX operators that compute its prediction, or throws if it cannot be exported.
  virtual void export_to_onnx(OnnxBuilder& onnx) const;
};

}  // namespace rondo::nn
