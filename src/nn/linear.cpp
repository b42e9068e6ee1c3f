#include "rondo/nn/linear.hpp"

#include <cmath>

#include "rondo/kernels/elementwise.hpp"

namespace rondo::nn {
namespace {

class Affine : public Op {
 public:
  Affine(const std::string& name, Value& input, Value& output)
      : input_(input),
        output_(output),
        weight_{name + "/weight", {input.columns(), output.columns()}, bound(input)},
        bias_{name + "/bias", {output.columns()}, bound(input)} {}

  std::vector<Parameter*> parameters() override { return {&weight_, &bias_}; }

 protected:
  Value& input_;
  Value& output_;
  Parameter weight_;
  Parameter bias_;

 private:
  static float bound(const Value& input) {
    return 1 / std::sqrt(static_cast<float>(input.columns()));
  }
};

class Linear final : public Affine {
 public:
  Linear(const std::string& name, Value& input, Value& output, Activation activation)
      : Affine(name, input, output), relu_(activation == Activation::relu) {
    output.set_rectified(relu_);
  }

  void forward(Context& context) override {
    output_.set_rows(input_.rows());
    context.multiplier().run({.a = input_.data(),
                              .b = weight_.weights,
                              .c = output_.data(),
                              .bias = bias_.weights,
                              .relu = relu_});
  }

  void backward(Context& context) override {
    const Tensor dy = output_.gradient();
    kernels::bias_relu_backward(relu_ ? output_.data() : Tensor{}, dy, bias_.flat_gradient());
    context.multiplier().run(
        {.a = input_.data(), .b = dy, .c = Tensor::of(weight_.gradient), .transpose_a = true});
    context.multiplier().run({.a = dy,
                              .b = weight_.weights,
                              .c = input_.gradient(),
                              .transpose_b = true,
                              .mask = input_.is_rectified() ? input_.data() : Tensor{}});
  }

 private:
  bool relu_;
};

class Logit final : public Affine {
 public:
  using Affine::Affine;

  void forward(Context&) override {
    output_.set_rows(input_.rows());
    kernels::dot_rows(input_.data(), weight_.weights, bias_.weights, output_.data().floats());
  }

  void backward(Context&) override {
    kernels::dot_rows_backward(input_.data(), weight_.weights, output_.gradient().floats(),
                               input_.gradient(), weight_.flat_gradient(), *bias_.gradient.data);
  }
};

}  // namespace

Value& linear(Network& network, const std::string& name, Value& input, std::size_t outputs,
              Activation activation) {
  Value& output = network.add_value(outputs, network.precision());
  network.add_op(std::make_unique<Linear>(name, input, output, activation));
  return output;
}

Value& logit(Network& network, const std::string& name, Value& input) {
  Value& output = network.add_value(1, Precision::fp32);
  network.add_op(std::make_unique<Logit>(name, input, output));
  return output;
}

}  // namespace rondo::nn
