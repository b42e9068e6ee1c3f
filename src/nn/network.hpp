// Operations in a fixed order. The graph never changes, so there is no tape.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/random.hpp"
#include "nn/op.hpp"

namespace rondo::nn {

/// Parameters and gradients lie in flat buffers in the order in which the backward pass finishes
/// them, so that a bucket of the all-reduce is a slice.
class Network {
 public:
  explicit Network(Precision precision) : precision_(precision) {}

  Precision precision() const { return precision_; }

  // Wiring: add values and operations in forward order, then call `initialize` once.

  Value& add_value(std::size_t columns, Precision precision) {
    return values_.emplace_back(columns, precision);
  }
  void add_op(std::unique_ptr<Op> op) { ops_.push_back(std::move(op)); }

  /// Lays out the parameters and draws each from the stream of its name.
  void initialize(const Random& random);

  /// Or instead: for a network that is wired like `owner`, and predicts with its weights.
  void share_weights(const Network& owner);
  /// Reads each parameter with `source.read_weights(name, values, dimensions)`.
  template <class Source>
  void load_weights(Source& source) {
    for (const Parameter* parameter : parameters_)
      source.read_weights(parameter->name, parameter->master, parameter->dimensions);
    round_weights();
  }
  void export_to_onnx(OnnxBuilder& onnx) const;

  std::size_t op_count() const { return ops_.size(); }

  /// Predicts with all operations, or with some.
  void forward() { forward({0, op_count()}); }
  void forward(Range ops);
  /// The pass before `backward`. Dropout draws from `noise`.
  void forward_to_train(const Random& noise);

  /// Starts from the gradient of the last value. After each operation it calls `finished(count)`:
  /// the first `count` gradients are final, and their weights are no longer read.
  void backward(const std::function<void(std::size_t)>& finished);

  /// The counts that `backward` reports, in order.
  const std::vector<std::size_t>& op_boundaries() const { return op_boundaries_; }
  const std::vector<Parameter*>& parameters() const { return parameters_; }
  std::span<float> gradients() const { return gradients_.span(); }
  /// The fp32 master copy. After changing it, call `round_weights`.
  std::span<float> weights() const { return weights_.span(); }
  /// The copy that a bf16 network computes with; empty in fp32.
  std::span<BFloat16> rounded_weights() const { return rounded_.span(); }
  void round_weights();

 private:
  /// Returns the size of the flat buffers.
  std::size_t lay_out();
  void bind_weights(const Network& owner);
  void run(Range ops);

  Precision precision_;
  std::deque<Value> values_;
  std::vector<std::unique_ptr<Op>> ops_;
  std::vector<std::size_t> op_boundaries_;
  std::vector<Parameter*> parameters_;
  Buffer<float> weights_;
  Buffer<BFloat16> rounded_;
  Buffer<float> gradients_;
  Context context_;
};

}  // namespace rondo::nn
