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
  /// This is one logit unless the constructor replaces it.
  Value output_ = Value::of_logits(1, device_);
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

/// Connects an operation to the columns of the embedding table that it reads. If several read the
/// same ones, their gradients are summed, as `Input` does for a value.
class TableColumns {
 public:
  TableColumns(Range columns, std::shared_ptr<std::size_t> readers, Device& device)
      : device_(device), columns_(columns), readers_(std::move(readers)), number_(++*readers_) {}

  std::size_t width() const { return columns_.size(); }
  MatrixView<const float> of(const Examples& examples) const {
    return examples.rows.slice_columns(columns_);
  }
  /// Returns the columns of each id's row, as [examples × ids × width].
  OnnxBuilder::Name of(OnnxBuilder& onnx) const {
    return onnx.slice(OnnxBuilder::kRows, 2, columns_, onnx.table_width());
  }

  /// Calls `write(sums)`, which must overwrite that matrix with this operation's contribution to
  /// the gradients of the examples' rows.
  template <class Write>
  void pass_gradient(const Examples& examples, const Write& write) {
    const MatrixView<float> sums = examples.row_gradients.slice_columns(columns_);
    if (number_ == *readers_) return write(sums);
    const MatrixView<float> part = matrix_in(part_, sums.rows, sums.columns);
    write(part);
    device_.add(Tensor::of(part), Tensor::of(sums));
  }

 private:
  Device& device_;
  Range columns_;
  std::shared_ptr<std::size_t> readers_;
  std::size_t number_;
  Buffer<float> part_{device_};
};

/// Records what the operations that have been built so far produce and use.
struct BuildState {
  /// Some columns of the embedding table, with their first reader and the number of all.
  struct Claim {
    std::size_t width;
    const OpSpec* reader;
    std::shared_ptr<std::size_t> readers = std::make_shared<std::size_t>(0);
  };

  InputShape shape;
  Precision precision;
  Device& device;
  float dropout = 0;
  std::vector<std::size_t> targets{1};      ///< The number of logits of each.
  std::map<std::string, Value*> outputs{};  ///< The key is the name of the operation.
  std::set<std::string> consumed{};         ///< These outputs are an input of some operation.
  /// The stored arrays are named after these, and after the embedding table.
  std::set<std::string> parameter_names{"embedding"};
  std::map<std::size_t, Claim> table_columns{};  ///< The key is the first column.
  /// For each output that begins with an embedding for each field, the width of one.
  std::map<std::string, std::size_t> field_widths{};
  std::vector<OutputBias> output_biases{};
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

  Value make_logits(std::size_t columns) const {
    state_.total_width += 2 * columns;
    return Value::of_logits(columns, device());
  }

  std::size_t input_count() const { return spec_.inputs.size(); }
  /// Returns an input, which may hold logits.
  Value& any_input(std::size_t index) const;
  /// Returns an input, which must not hold logits, and so has the network's precision.
  Value& input(std::size_t index) const;
  /// Throws unless both values have one width, and both or neither hold logits.
  static void require_same_shape(const Value& first, const Value& second);

  bool has(const std::string& attribute) const { return spec_.attributes.contains(attribute); }
  /// Returns an attribute, which must be from 1 to `most`.
  std::size_t size(const std::string& attribute, std::size_t most) const;
  /// Returns whether an attribute is present and not 0.
  bool flag(const std::string& attribute) const { return value_of(attribute) != 0; }
  /// Returns the network's dropout if the operation has the flag `dropout`, and otherwise none.
  LayerDropout dropout() const { return {flag("dropout") ? state_.dropout : 0, name()}; }
  /// Returns the fields of the table's columns that the operation names, in that order.
  std::vector<std::size_t> named_fields() const;

  /// Returns `width` columns of the embedding table, from the attribute `column` on.
  TableColumns table_columns(std::size_t width) const;
  /// Records that the output begins with an embedding of this width for each field.
  void set_field_width(std::size_t width) const { state_.field_widths[name()] = width; }
  /// Returns that width for an input, or throws if it has none.
  std::size_t field_width_of(std::size_t input) const;

  /// Returns the logits of the target that the attribute `target` numbers from 1, or else all.
  Range target_logits() const;
  /// Records that this bias is added to the network's logits, from `first` on.
  void add_output_bias(Parameter& bias, std::size_t first) const {
    state_.output_biases.push_back({&bias, first});
  }

  /// Throws if the operation was given an input or an attribute that it never asked for.
  void require_all_used() const;

 private:
  std::size_t value_of(const std::string& attribute) const;

  const OpSpec& spec_;
  BuildState& state_;
  mutable std::size_t inputs_used_ = 0;
  mutable std::set<std::string> attributes_used_;
  mutable bool are_columns_used_ = false;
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

/// Returns a value's shape for a message, such as "[rows × 64]" or "1 logit".
std::string describe(const Value& value);
/// Returns an error that names the operation, and its line if it comes from a file.
Error error_in(const OpSpec& spec, std::string_view cause);

/// Builds one operation, and records its output in `state`.
std::unique_ptr<DenseOp> make_op(const OpSpec& spec, BuildState& state);

}  // namespace rondo::nn
