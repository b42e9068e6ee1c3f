// Operations in which learned scores weigh other values.
#pragma once

#include "nn/dense/dense_op.hpp"

namespace rondo::nn {

/// `gate`: x ⊙ 2 σ(scores), which is FinalMLP's feature selection. The scores are the second input.
/// Without one, they are a parameter that all examples share, and that starts at zero.
class Gate final : public DenseOp {
 public:
  explicit Gate(const OpArguments& arguments)
      : DenseOp(arguments),
        input_(arguments.input(0)),
        shared_{arguments.name() + "/scores", {input_->columns()}},
        gates_(arguments.make_value(input_->columns())) {
    if (arguments.input_count() > 1)
      OpArguments::require_same_shape(*input_, *scores_.emplace(arguments.input(1)));
    output_ = arguments.make_value(input_->columns());
  }

  std::vector<Parameter*> parameters() override {
    if (scores_) return {};
    return {&shared_};
  }

  void forward(Context&) override {
    output_.set_rows(input_->rows());
    gates_.set_rows(scores_ ? input_->rows() : 1);
    device_.open_gates(scores_ ? (*scores_)->data() : shared_.weights, gates_.data());
    device_.multiply(input_->data(), gates_of_examples(), output_.data());
  }

  void backward(Context&) override {
    const Tensor dy = output_.gradient();
    const Tensor gate_gradient = tensor_in(gate_gradient_, dy.precision, dy.rows, dy.columns);
    device_.multiply(dy, input_->data(), gate_gradient);
    if (scores_) {
      device_.open_gates_backward(gates_.data(), gate_gradient);
      scores_->pass_copy_of(gate_gradient);
    } else {
      device_.bias_relu_backward({}, gate_gradient, shared_.flat_gradient(), 0);
      device_.open_gates_backward(gates_.data(), Tensor::of(shared_.gradient));
    }
    input_.pass_gradient([&](const Tensor& dx) { device_.multiply(dy, gates_of_examples(), dx); });
  }

  void export_to_onnx(OnnxBuilder& onnx) const override {
    const auto halves = onnx.node("Sigmoid", {scores_ ? onnx[**scores_] : onnx.constant(shared_)});
    onnx[output_] = onnx.node("Mul", {onnx[*input_], onnx.node("Add", {halves, halves})});
  }

 private:
  /// Returns a row of gates for each example.
  Tensor gates_of_examples() {
    Tensor gates = gates_.data();
    if (!scores_) gates = {gates.data, gates.precision, input_->rows(), gates.columns, 0};
    return gates;
  }

  Input input_;
  std::optional<Input> scores_;
  Parameter shared_;
  Value gates_;
  Buffer<std::byte> gate_gradient_{device_};
};

/// `mix`: a mixture of experts, as in MMoE and PLE. The first input has a score for each of the
/// others, and the output is their sum, weighted by the softmax of the scores.
class Mix final : public DenseOp {
 public:
  explicit Mix(const OpArguments& arguments) : DenseOp(arguments), scores_(arguments.input(0)) {
    for (std::size_t i = 1; i < std::max<std::size_t>(arguments.input_count(), 2); ++i) {
      const Value& expert = *experts_.emplace_back(arguments.input(i));
      OpArguments::require_same_shape(*experts_.front(), expert);
    }
    if (scores_->columns() != experts_.size()) {
      throw bad_input("its first input needs one score for each of its {}",
                      count_of(experts_.size(), "expert"));
    }
    shares_ = arguments.make_value(experts_.size(), Precision::fp32);
    output_ = arguments.make_value(experts_.front()->columns());
  }

  void forward(Context&) override {
    output_.set_rows(scores_->rows());
    shares_.set_rows(scores_->rows());
    device_.softmax_rows(scores_->data(), shares_.data().as<float>());
    for (std::size_t i = 0; i < experts_.size(); ++i)
      device_.scale_rows(experts_[i]->data(), column(shares_.data(), i), i > 0, output_.data());
  }

  void backward(Context&) override {
    const Tensor dy = output_.gradient();
    for (std::size_t i = experts_.size(); i-- > 0;) {
      const Input& expert = experts_[i];
      device_.dot_row_pairs(dy, expert->data(), column(shares_.gradient(), i));
      device_.scale_rows(dy, column(shares_.data(), i), expert.must_add(), expert->gradient());
    }
    scores_.pass_gradient([&](const Tensor& dx) {
      device_.softmax_rows_backward(shares_.data().as<float>(), shares_.gradient().as<float>(), dx);
    });
  }

  void export_to_onnx(OnnxBuilder& onnx) const override {
    const auto shares = onnx.node("Softmax", {onnx[*scores_]});
    std::vector<OnnxBuilder::Name> terms;
    for (std::size_t i = 0; i < experts_.size(); ++i) {
      const auto share = onnx.slice(shares, 1, {i, i + 1}, experts_.size());
      terms.push_back(onnx.node("Mul", {onnx[*experts_[i]], share}));
    }
    onnx[output_] = onnx.node("Sum", terms);
  }

 private:
  static MatrixView<float> column(const Tensor& matrix, std::size_t index) {
    return matrix.as<float>().slice_columns({index, index + 1});
  }

  Input scores_;
  std::vector<Input> experts_;
  Value shares_{0, Precision::fp32, device_};
};

inline const OpRegistration kGate{op_kind<Gate>("gate", RunsOn::any_device)};
inline const OpRegistration kMix{op_kind<Mix>("mix", RunsOn::any_device)};

}  // namespace rondo::nn
