#include "nn/dense/linear.hpp"

#include <cmath>

#include "nn/onnx_builder.hpp"

namespace rondo::nn {
namespace {

/// With a bias and a ReLU, or with neither.
class Linear final : public Op {
 public:
  Linear(const std::string& name, Value& input, Value& output, bool is_dense,
         const LayerDropout& dropout)
      : name_(name),
        input_(input),
        output_(output),
        layer_(name, input.columns(), output.columns()),
        is_dense_(is_dense),
        dropout_(dropout) {
    output.set_rectified(is_dense);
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
    kernels::drop(dropout_.in(context, name_), output_.data());
  }

  void backward(Context& context) override {
    const Tensor dy = output_.gradient();
    if (is_dense_)
      kernels::bias_relu_backward(output_.data(), dy, layer_.bias.flat_gradient(), dropout_.rate);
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
  std::string name_;
  Input input_;
  Value& output_;
  Affine layer_;
  bool is_dense_;
  LayerDropout dropout_;
};

class Logit final : public Op {
 public:
  Logit(const std::string& name, Value& input, Value& output)
      : input_(input), output_(output), layer_(name, input.columns(), 1) {}

  std::vector<Parameter*> parameters() override { return {&layer_.weight, &layer_.bias}; }

  void forward(Context&) override {
    output_.set_rows(input_->rows());
    kernels::dot_rows(input_->data(), layer_.weight.weights, layer_.bias.weights,
                      output_.data().floats());
  }

  void backward(Context&) override {
    input_.pass_gradient([&](const Tensor& dx) {
      kernels::dot_rows_backward(input_->data(), layer_.weight.weights, output_.gradient().floats(),
                                 dx, layer_.weight.flat_gradient(), *layer_.bias.gradient.data);
    });
  }

  void export_to_onnx(OnnxBuilder& onnx) const override {
    onnx[output_] = layer_.export_to_onnx(onnx, onnx[*input_]);
  }

 private:
  Input input_;
  Value& output_;
  Affine layer_;
};

class Add final : public Op {
 public:
  Add(Value& first, Value& second, Value& output)
      : first_(first), second_(second), output_(output) {}

  void forward(Context&) override {
    output_.set_rows(first_->rows());
    std::ranges::copy(first_->data().floats(), output_.data().floats().begin());
    kernels::add_to(second_->data().floats(), output_.data().floats());
  }

  void backward(Context&) override {
    for (Input* input : {&second_, &first_}) {
      input->pass_gradient([&](const Tensor& dx) {
        std::ranges::copy(output_.gradient().floats(), dx.floats().begin());
      });
    }
  }

  void export_to_onnx(OnnxBuilder& onnx) const override {
    onnx[output_] = onnx.node("Add", {onnx[*first_], onnx[*second_]});
  }

 private:
  Input first_;
  Input second_;
  Value& output_;
};

}  // namespace

Affine::Affine(const std::string& name, std::size_t inputs, std::size_t outputs)
    : weight{name + "/weight", {inputs, outputs}, 1 / std::sqrt(static_cast<float>(inputs))},
      bias{name + "/bias", {outputs}, weight.initial_bound} {}

std::string Affine::export_to_onnx(OnnxBuilder& onnx, const std::string& input) const {
  return onnx.node("Gemm", {input, onnx.constant(weight), onnx.constant(bias)});
}

kernels::Dropout LayerDropout::in(const Context& context, const std::string& name) const {
  if (rate == 0 || !context.noise) return {};
  return {rate, context.noise->fork(name), examples->keys};
}

Value& project(Network& network, const std::string& name, Value& input, std::size_t outputs) {
  Value& output = network.add_value(outputs, network.precision());
  network.add_op(std::make_unique<Linear>(name, input, output, /*is_dense=*/false, LayerDropout{}));
  return output;
}

Value& dense(Network& network, const std::string& name, Value& input, std::size_t outputs,
             const LayerDropout& dropout) {
  Value& output = network.add_value(outputs, network.precision());
  network.add_op(std::make_unique<Linear>(name, input, output, /*is_dense=*/true, dropout));
  return output;
}

Value& logit(Network& network, const std::string& name, Value& input) {
  Value& output = network.add_value(1, Precision::fp32);
  network.add_op(std::make_unique<Logit>(name, input, output));
  return output;
}

Value& add(Network& network, Value& first, Value& second) {
  Value& output = network.add_value(1, Precision::fp32);
  network.add_op(std::make_unique<Add>(first, second, output));
  return output;
}

}  // namespace rondo::nn
