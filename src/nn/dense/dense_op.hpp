// Defines the base class of a dense network's operations, the arguments that their constructors
// read, and the registry that finds them by name (docs/extending.md).
#pragma once

#include <cmath>
#include <memory>
#include <set>

#include "core/registry.hpp"
#include "nn/dense/dense_network.hpp"
#include "nn/onnx_builder.hpp"

namespace rondo::nn {

class OpArguments;

/// An operation that owns its one output.
class DenseOp : public Op {
 public:
  explicit DenseOp(const OpArguments& arguments);

  Value& output() { return output_; }

 protected:
  Device& device_;
  /// This is one logit unless the constructor replaces it. A logit is fp32 whatever the network's
  /// precision, since bf16 logits would often tie, and that lowers the AUC.
  Value output_{1, Precision::fp32, device_};
};

/// The two parameters of x · weight + bias. The weight is [inputs × outputs]. Both start uniform in
/// ±1/√inputs, as PyTorch's do.
struct Affine {
  Affine(const std::string& name, std::size_t inputs, std::size_t outputs)
      : weight{name + "/weight", {inputs, outputs}, 1 / std::sqrt(static_cast<float>(inputs))},
        bias{name + "/bias", {outputs}, weight.initial_bound} {}

  std::string export_to_onnx(OnnxBuilder& onnx, const std::string& input) const {
    return onnx.node("Gemm", {input, onnx.constant(weight), onnx.constant(bias)});
  }

  Parameter weight;
  Parameter bias;
};

/// Dropout for a layer's output. A mask depends on the step, the layer's name and the example's
/// position in the batch.
struct LayerDropout {
  /// Returns the dropout for the current pass, which drops nothing unless the network trains.
  kernels::Dropout in(const Context& context) const {
    if (rate == 0 || !context.noise) return {};
    return {rate, context.noise->fork(layer), context.batch<Examples>().positions};
  }

  float rate = 0;
  std::string layer{};
};

/// Records what the operations that have been built so far produce and use.
struct BuildState {
  InputShape shape;
  Precision precision;
  Device& device;
  float dropout = 0;
  std::map<std::string, Value*> outputs{};  ///< The key is the name of the operation.
  std::set<std::string> consumed{};         ///< These outputs are an input of some operation.
  std::set<std::string> parameter_names{};
  std::vector<Range> table_columns{};
  std::size_t total_width = 0;  ///< The columns of all values that `make_value` has made.
};

/// An operation's constructor reads its `OpSpec` through this. The functions throw if what they are
/// asked for is missing or out of range.
class OpArguments {
 public:
  OpArguments(const OpSpec& spec, BuildState& state) : spec_(spec), state_(state) {}

  const std::string& op() const { return spec_.op; }
  const std::string& name() const { return spec_.name; }
  const InputShape& shape() const { return state_.shape; }
  Precision precision() const { return state_.precision; }
  Device& device() const { return state_.device; }
  /// Returns a new value with this many columns, by default in the network's precision.
  Value make_value(std::size_t columns, std::optional<Precision> type = {}) const {
    state_.total_width += columns;
    return {columns, type.value_or(precision()), device()};
  }

  /// Returns an input, which must have the network's precision.
  Value& input(std::size_t index) const;
  /// Returns an input, which must be one logit.
  Value& logit(std::size_t index) const;
  /// Returns an attribute, which must be from 1 to `most`.
  std::size_t size(const std::string& attribute, std::size_t most) const;
  /// Returns whether an attribute is present and not 0.
  bool flag(const std::string& attribute) const { return value_of(attribute) != 0; }
  /// Returns the network's dropout if the operation has the flag `dropout`, and otherwise none.
  LayerDropout dropout() const { return {flag("dropout") ? state_.dropout : 0, name()}; }
  /// Reserves `width` columns of the embedding table, from the attribute `column` on.
  Range claim_table_columns(std::size_t width) const;

  /// Throws if the operation was given an input or an attribute that it never asked for.
  void require_all_used() const;

 private:
  Value& any_input(std::size_t index) const;
  std::size_t value_of(const std::string& attribute) const;

  const OpSpec& spec_;
  BuildState& state_;
  mutable std::size_t inputs_used_ = 0;
  mutable std::set<std::string> attributes_used_;
};

inline DenseOp::DenseOp(const OpArguments& arguments) : device_(arguments.device()) {}

/// An operation runs on any device if it touches tensors only through that device's kernels.
enum class RunsOn { cpu, any_device };

struct OpKind {
  std::string_view name;
  std::unique_ptr<DenseOp> (*make)(const OpArguments&);
  RunsOn runs_on;
};

using OpRegistration = Registration<OpKind>;

/// Returns the kind that builds a `Class`, which derives from `DenseOp`.
template <class Class>
OpKind op_kind(std::string_view name, RunsOn runs_on) {
  const auto make = [](const OpArguments& arguments) -> std::unique_ptr<DenseOp> {
    return std::make_unique<Class>(arguments);
  };
  return {name, make, runs_on};
}

/// Builds one operation, and records its output in `state`.
std::unique_ptr<DenseOp> make_op(const OpSpec& spec, BuildState& state);

}  // namespace rondo::nn
