// A network runs a fixed list of operations forward, and then in reverse for the gradients. The
// list never changes, so there is no autograd tape.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/random.hpp"
#include "io/arrays.hpp"
#include "nn/op.hpp"

namespace rondo::nn {

/// Owns the operations, and keeps their weights and gradients in flat buffers. These are ordered as
/// the backward pass finishes them, so that a bucket of the all-reduce is a slice.
class Network {
 public:
  /// The network computes on `device`, and keeps everything in its memory.
  explicit Network(Precision precision, Device& device = kernels::cpu())
      : precision_(precision),
        weights_(device),
        rounded_(device),
        gradients_(device),
        context_{device} {}

  Device& device() const { return context_.device; }
  Precision precision() const { return precision_; }

  // To build a network, add its operations in forward order, and then give it weights with one of
  // `initialize`, `load` and `share_weights`.

  void add_op(std::unique_ptr<Op> op) { ops_.push_back(std::move(op)); }
  std::size_t op_count() const { return ops_.size(); }

  /// Draws each parameter from the random stream of its name.
  void initialize(const Random& random);
  /// Loads stored weights. Their shapes are checked first, so a damaged file cannot make it
  /// allocate more than the file holds.
  void load(io::ArraySource& source);
  /// Predicts with the weights of `owner`, which has the same operations and must outlive it.
  void share_weights(const Network& owner);
  /// Replaces the weights of a network that has some already.
  void reload(io::ArraySource& source);

  /// Sets the collective sum with which batch norm takes its statistics over several ranks. It gets
  /// values in the host's memory.
  void sum_over_batch_with(std::function<void(std::span<double>)> sum);
  /// The network must be on the CPU.
  void export_to_onnx(OnnxBuilder& onnx) const;

  /// Predicts with all operations, or with a range of them.
  void forward(const Batch& batch) { forward(batch, {0, op_count()}); }
  void forward(const Batch& batch, Range ops);
  /// Runs the forward pass of a training step, whose dropout draws from `noise`. The batch must
  /// stay as it is until `backward` has returned.
  void forward_to_train(const Batch& batch, const Random& noise);

  /// Runs the backward pass, for which the caller has set the gradient of the network's output.
  /// After each operation it calls `finished(count)`, which means that the first `count` gradients
  /// are final and that their weights are no longer read.
  void backward(const std::function<void(std::size_t)>& finished);

  /// Returns the counts that `backward` reports, in order.
  const std::vector<std::size_t>& op_boundaries() const { return op_boundaries_; }
  const std::vector<Parameter*>& parameters() const { return parameters_; }
  std::span<float> gradients() const { return gradients_.span(); }
  /// Returns the fp32 master weights. After changing them, call `round_weights`.
  std::span<float> weights() const { return weights_.span(); }
  /// Returns the copy that a bf16 network computes with. It is empty in fp32.
  std::span<BFloat16> rounded_weights() const { return rounded_.span(); }
  void round_weights();

 private:
  /// Gives each parameter its slice of the flat buffers.
  void lay_out();
  void allocate();
  /// Points each parameter at its slice of the weights of `owner`.
  void bind_weights(const Network& owner);
  void run(const Batch& batch, Range ops);

  Precision precision_;
  std::vector<std::unique_ptr<Op>> ops_;
  std::vector<std::size_t> op_boundaries_;
  std::vector<Parameter*> parameters_;
  Buffer<float> weights_;
  Buffer<BFloat16> rounded_;
  Buffer<float> gradients_;
  Context context_;
};

}  // namespace rondo::nn
