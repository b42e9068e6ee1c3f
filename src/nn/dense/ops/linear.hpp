// Fully connected layers.
#pragma once

#include "nn/dense/dense_op.hpp"

namespace rondo::nn {

/// A layer of `width` outputs. `dense` is dropout(relu(x · weight + bias)), `linear` is
/// x · weight + bias, and `project` is just x · weight.
class Linear final : public DenseOp {
 public:
  explicit Linear(const OpArguments& arguments)
      : DenseOp(arguments),
        input_(arguments.input(0)),
        layer_(arguments.name(), input_->columns(), arguments.size("width", kMaxLayerWidth)),
        is_dense_(arguments.op() == "dense"),
        has_bias_(arguments.op() != "project"),
        dropout_(is_dense_ ? arguments.dropout() : LayerDropout{}) {
    output_ = arguments.make_value(layer_.bias.dimensions.front());
    output_.set_rectified(is_dense_);
  }

  std::vector<Parameter*> parameters() override {
    if (!has_bias_) return {&layer_.weight};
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
    if (has_bias_) {
      device_.bias_relu_backward(is_dense_ ? output_.data() : Tensor{}, dy,
                                 layer_.bias.flat_gradient(), dropout_.rate);
    }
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
    const OnnxBuilder::Name sums = has_bias_
                                       ? layer_.export_to_onnx(onnx, x)
                                       : onnx.node("MatMul", {x, onnx.constant(layer_.weight)});
    onnx[output_] = is_dense_ ? onnx.node("Relu", {sums}) : sums;
  }

 private:
  Input input_;
  Affine layer_;
  bool is_dense_;
  bool has_bias_;
  LayerDropout dropout_;
};

/// `logit`: x · weight + bias, with the logits of one `target`, or else those of all targets.
class Logit final : public DenseOp {
 public:
  explicit Logit(const OpArguments& arguments)
      : DenseOp(arguments),
        input_(arguments.input(0)),
        layer_(arguments.name(), input_->columns(), arguments.target_logits().size()),
        rounded_(arguments.make_value(arguments.target_logits().size())) {
    output_ = arguments.make_logits(rounded_.columns());
    arguments.add_output_bias(layer_.bias, arguments.target_logits().begin);
  }

  std::vector<Parameter*> parameters() override { return {&layer_.weight, &layer_.bias}; }

  void forward(Context& context) override {
    output_.set_rows(input_->rows());
    if (output_.columns() == 1) {
      return device_.dot_rows(input_->data(), layer_.weight.weights, layer_.bias.weights,
                              output_.data().floats());
    }
    context.multiplier().run({.a = input_->data(),
                              .b = layer_.weight.weights,
                              .c = output_.data(),
                              .bias = layer_.bias.weights});
  }

  void backward(Context& context) override {
    input_.pass_gradient([&](const Tensor& dx) {
      if (output_.columns() == 1) {
        return device_.dot_rows_backward(input_->data(), layer_.weight.weights,
                                         output_.gradient().floats(), dx,
                                         layer_.weight.flat_gradient(), layer_.bias.gradient.data);
      }
      rounded_.set_rows(input_->rows());
      const Tensor dy = rounded_.gradient();
      device_.convert(output_.gradient(), dy);
      device_.bias_relu_backward({}, output_.gradient(), layer_.bias.flat_gradient(), 0);
      context.multiplier().run({.a = input_->data(),
                                .b = dy,
                                .c = Tensor::of(layer_.weight.gradient),
                                .transpose_a = true});
      context.multiplier().run({.a = dy, .b = layer_.weight.weights, .c = dx, .transpose_b = true});
    });
  }

  void export_to_onnx(OnnxBuilder& onnx) const override {
    onnx[output_] = layer_.export_to_onnx(onnx, onnx[*input_]);
  }

 private:
  Input input_;
  Affine layer_;
  Value rounded_;  // It holds the output's gradient in the network's precision, for the products.
};

inline const OpRegistration kDense{op_kind<Linear>("dense", RunsOn::any_device)};
inline const OpRegistration kLinear{op_kind<Linear>("linear", RunsOn::any_device)};
inline const OpRegistration kProject{op_kind<Linear>("project", RunsOn::any_device)};
inline const OpRegistration kLogit{op_kind<Logit>("logit", RunsOn::any_device)};

}  // namespace rondo::nn
