// Fully connected layers, and the sum of logits.
#pragma once

#include "nn/dense/dense_op.hpp"

namespace rondo::nn {

/// A layer of `width` outputs. `dense` is dropout(relu(x · weight + bias)), and `project` is just
/// x · weight.
class Linear final : public DenseOp {
 public:
  explicit Linear(const OpArguments& arguments)
      : DenseOp(arguments),
        input_(arguments.input(0)),
        layer_(arguments.name(), input_->columns(), arguments.size("width", kMaxLayerWidth)),
        is_dense_(arguments.op() == "dense"),
        dropout_(is_dense_ ? arguments.dropout() : LayerDropout{}) {
    output_ = arguments.make_value(layer_.bias.dimensions.front());
    output_.set_rectified(is_dense_);
  }

  std::vector<Parameter*> parameters() override {
    if (!is_dense_) return {&layer_.weight};
    return {&layer_.weight, &layer_.bias};
  }

  void forward(Context& context) override {
    output_.set_rows(input_->rows());
    context.multiplier().run({.a = input_->data(),
                              .b = layer_.weight.weights,
                              .c = output_.data(),
                              .bias = layer_.bias.weights,
                              .relu = is_dense_});
    device_.drop(dropout_.in(context), output_.data());
  }

  void backward(Context& context) override {
    const Tensor dy = output_.gradient();
    if (is_dense_)
      device_.bias_relu_backward(output_.data(), dy, layer_.bias.flat_gradient(), dropout_.rate);
    context.multiplier().run({.a = input_->data(),
                              .b = dy,
                              .c = Tensor::of(layer_.weight.gradient),
                              .transpose_a = true});
    input_.pass_gradient([&](const Tensor& dx) {
      context.multiplier().run({.a = dy,
                                .b = layer_.weight.weights,
                                .c = dx,
                                .transpose_b = true,
                                .mask = input_->is_rectified() ? input_->data() : Tensor{}});
    });
  }

  void export_to_onnx(OnnxBuilder& onnx) const override {
    const OnnxBuilder::Name& x = onnx[*input_];
    onnx[output_] = is_dense_ ? onnx.node("Relu", {layer_.export_to_onnx(onnx, x)})
                              : onnx.node("MatMul", {x, onnx.constant(layer_.weight)});
  }

 private:
  Input input_;
  Affine layer_;
  bool is_dense_;
  LayerDropout dropout_;
};

/// `logit`: x · weight + bias, with one output.
class Logit final : public DenseOp {
 public:
  explicit Logit(const OpArguments& arguments)
      : DenseOp(arguments),
        input_(arguments.input(0)),
        layer_(arguments.name(), input_->columns(), 1) {}

  std::vector<Parameter*> parameters() override { return {&layer_.weight, &layer_.bias}; }

  void forward(Context&) override {
    output_.set_rows(input_->rows());
    device_.dot_rows(input_->data(), layer_.weight.weights, layer_.bias.weights,
                     output_.data().floats());
  }

  void backward(Context&) override {
    input_.pass_gradient([&](const Tensor& dx) {
      device_.dot_rows_backward(input_->data(), layer_.weight.weights, output_.gradient().floats(),
                                dx, layer_.weight.flat_gradient(), layer_.bias.gradient.data);
    });
  }

  void export_to_onnx(OnnxBuilder& onnx) const override {
    onnx[output_] = layer_.export_to_onnx(onnx, onnx[*input_]);
  }

 private:
  Input input_;
  Affine layer_;
};

/// `add`: the sum of two logits.
class Add final : public DenseOp {
 public:
  explicit Add(const OpArguments& arguments)
      : DenseOp(arguments), first_(arguments.logit(0)), second_(arguments.logit(1)) {}

  void forward(Context&) override {
    output_.set_rows(first_->rows());
    device_.convert(first_->data(), output_.data());
    device_.add(second_->data(), output_.data());
  }

  void backward(Context&) override {
    for (Input* input : {&second_, &first_}) {
      input->pass_gradient([&](const Tensor& dx) { device_.convert(output_.gradient(), dx); });
    }
  }

  void export_to_onnx(OnnxBuilder& onnx) const override {
    onnx[output_] = onnx.node("Add", {onnx[*first_], onnx[*second_]});
  }

 private:
  Input first_;
  Input second_;
};

inline const OpRegistration kDense{op_kind<Linear>("dense", RunsOn::any_device)};
inline const OpRegistration kProject{op_kind<Linear>("project", RunsOn::any_device)};
inline const OpRegistration kLogit{op_kind<Logit>("logit", RunsOn::any_device)};
inline const OpRegistration kAdd{op_kind<Add>("add", RunsOn::any_device)};

}  // namespace rondo::nn
