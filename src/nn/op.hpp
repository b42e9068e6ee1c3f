// Defines the parts of a network: values, parameters, and the operations between them.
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
#include "kernels/device.hpp"

namespace rondo::nn {

using kernels::Device;

/// Holds a matrix with one row for each example, and its gradient, on a device. The operation that
/// computes it sets the number of rows in each forward pass.
class Value {
 public:
  Value(std::size_t columns, Precision precision, Device& device)
      : device_(&device),
        columns_(columns),
        precision_(precision),
        data_(device),
        gradient_(device) {}

  Device& device() const { return *device_; }
  std::size_t rows() const { return rows_; }
  std::size_t columns() const { return columns_; }
  Precision precision() const { return precision_; }
  void set_rows(std::size_t rows) { rows_ = rows; }

  /// Returns whether it is the output of a ReLU, whose gradient matters only where the value is not
  /// zero.
  bool is_rectified() const { return is_rectified_; }
  void set_rectified(bool is_rectified) { is_rectified_ = is_rectified; }

  /// Returns whether it holds logits, which are fp32 whatever the network's precision. Logits in
  /// bf16 would often tie, and that lowers the AUC.
  bool holds_logits() const { return holds_logits_; }
  static Value of_logits(std::size_t columns, Device& device) {
    Value value(columns, Precision::fp32, device);
    value.holds_logits_ = true;
    return value;
  }

  // These allocate on first use, so a network that only predicts holds no gradients.
  Tensor data() { return view(data_); }
  Tensor gradient() { return view(gradient_); }

 private:
  friend class Input;

  Tensor view(Buffer<std::byte>& storage) const {
    return tensor_in(storage, precision_, rows_, columns_);
  }

  Device* device_;
  std::size_t rows_ = 0;
  std::size_t columns_;
  Precision precision_;
  bool is_rectified_ = false;
  bool holds_logits_ = false;
  std::size_t consumers_ = 0;
  Buffer<std::byte> data_;
  Buffer<std::byte> gradient_;
};

/// Connects a value to an operation that reads it. If several do, their gradients are summed.
class Input {
 public:
  explicit Input(Value& value)
      : value_(value), number_(++value.consumers_), part_(value.device()) {}

  Value& operator*() const { return value_; }
  Value* operator->() const { return &value_; }

  /// Calls `write(gradient)`, which must overwrite that tensor with this operation's contribution
  /// to the input's gradient.
  template <class Write>
  void pass_gradient(const Write& write) {
    if (!must_add()) return write(value_.gradient());
    const Tensor part = value_.view(part_);
    write(part);
    value_.device().add(part, value_.gradient());
  }

  /// Passes a contribution that has been computed already.
  void pass_copy_of(const Tensor& gradient) const {
    if (must_add()) return value_.device().add(gradient, value_.gradient());
    value_.device().convert(gradient, value_.gradient());
  }

  /// Returns whether the input's gradient already holds another operation's contribution in the
  /// backward pass. An operation that can add to it directly need not call `pass_gradient`. The
  /// consumer that was added last runs first, and so overwrites it.
  bool must_add() const { return number_ < value_.consumers_; }

 private:
  Value& value_;
  std::size_t number_;
  Buffer<std::byte> part_;
};

/// A trained vector or matrix. Its storage is a slice of the network's flat buffers, which lie on
/// the network's device.
struct Parameter {
  std::string name;
  std::vector<std::size_t> dimensions;
  float initial_bound = 0;  ///< The initial values are uniform in `initial_mean` ± this.
  float initial_mean = 0;
  /// If set, it follows the previous parameter without padding, so that one product can use both.
  bool is_stacked = false;

  /// If set, it is a running statistic, like a buffer in PyTorch, and its gradient stays zero.
  bool is_statistic = false;

  // The network sets the rest. A vector counts as a matrix of one row.
  Range slice{};
  Tensor weights{};  ///< These are in the network's precision.
  /// These are in fp32. While training in bf16, a rank updates only its own segment of them.
  std::span<float> master{};
  MatrixView<float> gradient{};

  std::span<float> flat_gradient() const { return {gradient.data, slice.size()}; }
};

/// Holds the scratch memory that one thread reuses from one operation to the next.
struct Workspace {
  explicit Workspace(Device& device)
      : multiplier(device.make_multiplier()), strip(device), product(device), factor(device) {}

  std::unique_ptr<kernels::Multiplier> multiplier;
  Buffer<float> strip;
  Buffer<float> product;
  Buffer<std::byte> factor;  ///< It holds an operand in the network's precision.
  /// The thread accumulates the current operation's parameter gradients here.
  std::span<float> gradients;
};

/// The input of one forward pass. It is a value apart from the network, so a task may prepare one
/// batch while the network reads another. Each kind of network has its own kind of batch, whose
/// arrays lie on the network's device.
struct Batch {
  virtual ~Batch() = default;
};

/// Holds what the network provides to its operations during a forward or a backward pass.
struct Context {
  /// Returns the batch of the latest forward pass. It throws if that is not a `Kind`.
  template <class Kind>
  const Kind& batch() const {
    return dynamic_cast<const Kind&>(*input);
  }

  Device& device;
  const Batch* input = nullptr;
  /// The random stream for this step's dropout. Without one, the network only predicts, and keeps
  /// nothing for a backward pass.
  std::optional<Random> noise{};
  /// Collective. Sums values on the device, in place, over all ranks that have a share of the
  /// batch.
  std::function<void(std::span<double>)> sum_over_batch = [](std::span<double>) {};
  /// There is one for each thread of the CPU, or one on a GPU.
  std::vector<Workspace> workspaces{};
  Buffer<float> partial_sums{};

  /// Returns the multiplier for products that run on all threads.
  kernels::Multiplier& multiplier() { return *workspaces.front().multiplier; }
};

class OnnxBuilder;

/// An operation is a whole layer with a hand-written backward pass. It refers to its input values.
class Op {
 public:
  virtual ~Op() = default;

  virtual std::vector<Parameter*> parameters() { return {}; }

  virtual void forward(Context& context) = 0;

  /// Overwrites the gradients of its parameters, and passes a gradient to each input. It reads the
  /// gradient of its output, and may modify that.
  virtual void backward(Context& context) = 0;

  /// Adds the ONNX operators that compute its prediction, or throws if it cannot be exported.
  virtual void export_to_onnx(OnnxBuilder& onnx) const;
};

}  // namespace rondo::nn
