// The two cross networks of DCNv3 (Li et al., 2024).
#pragma once

#include <deque>

#include <fmt/format.h>

#include "nn/dense/dense_op.hpp"

namespace rondo::nn {

/// `masked_cross`: applies x ← dropout(base ⊙ self_mask(x · weight) + x) as often as `layers` says,
/// starting from x = input. The base is the input, so that each layer raises the degree of the
/// interactions by one. With `exponential` it is x, so that each layer doubles the degree.
/// kernels/self_mask.hpp defines the mask.
class MaskedCross final : public DenseOp {
 public:
  explicit MaskedCross(const OpArguments& arguments)
      : DenseOp(arguments),
        input_(arguments.input(0)),
        is_exponential_(arguments.flag("exponential")),
        through_layer_(arguments.make_value(input_->columns())) {
    for (std::size_t layer = 1; layer <= arguments.size("layers", kMaxLayers); ++layer)
      layers_.emplace_back(arguments, fmt::format("{}{}", arguments.name(), layer),
                           input_->columns());
    output_ = arguments.make_value(input_->columns());
  }

  std::vector<Parameter*> parameters() override {
    std::vector<Parameter*> all;
    for (Layer& layer : layers_)
      all.insert(all.end(), {&layer.weight, &layer.bias, &layer.gain, &layer.shift});
    return all;
  }

  void forward(Context& context) override {
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      Layer& layer = layers_[i];
      for (Value* value : {&layer.products, &layer.moments, &layer.gate, &after(i + 1)})
        value->set_rows(input_->rows());
      context.multiplier().run(
          {.a = after(i).data(), .b = layer.weight.weights, .c = layer.products.data()});
      device_.self_mask(layer.mask(), layer.gate.data());
      device_.cross(base(i), layer.gate.data(), after(i).data(), after(i + 1).data());
      device_.drop(layer.dropout.in(context), after(i + 1).data());
    }
  }

  void backward(Context& context) override {
    const Tensor dy = output_.gradient();  // It holds the gradient of each layer's output in turn.
    through_layer_.set_rows(dy.rows);
    const Tensor through_layer = through_layer_.gradient();
    const Tensor product_gradient = layers_.front().products.gradient();
    bool has_gradient = input_.must_add();
    for (std::size_t i = layers_.size(); i-- > 0;) {
      Layer& layer = layers_[i];
      device_.drop(layer.dropout.in(context), dy);
      // An exponential layer's base is its x, so that gradient is added to `dy` in place.
      device_.cross_backward(
          base(i), layer.gate.data(), dy, is_exponential_ ? dy : input_->gradient(),
          is_exponential_ || std::exchange(has_gradient, true), layer.bias.flat_gradient());
      device_.self_mask_backward(layer.mask(), layer.gate.data(), product_gradient,
                                 {layer.gain.gradient.data, 2 * layer.products.columns()});
      context.multiplier().run({.a = after(i).data(),
                                .b = product_gradient,
                                .c = Tensor::of(layer.weight.gradient),
                                .transpose_a = true});
      context.multiplier().run({.a = product_gradient,
                                .b = layer.weight.weights,
                                .c = through_layer,
                                .transpose_b = true});
      device_.add(through_layer, dy);
    }
    if (has_gradient) return device_.add(dy, input_->gradient());
    device_.convert(dy, input_->gradient());
  }

  void export_to_onnx(OnnxBuilder& onnx) const override {
    OnnxBuilder::Name x = onnx[*input_];
    for (const Layer& layer : layers_) {
      const auto gate = layer.export_gate(onnx, x);
      x = onnx.node("Add", {onnx.node("Mul", {is_exponential_ ? x : onnx[*input_], gate}), x});
    }
    onnx[output_] = x;
  }

 private:
  struct Layer {
    /// The bias starts uniform in [0, 1], as in the authors' code.
    Layer(const OpArguments& arguments, const std::string& name, std::size_t width)
        : half(ceil_div(width, 2)),
          weight(Affine(name, width, half).weight),
          bias{name + "/bias", {width}, 0.5F, 0.5F},
          gain{name + "/gain", {half}, 0, 1},
          shift{.name = name + "/shift", .dimensions = {half}, .is_stacked = true},
          dropout{arguments.dropout().rate, name},
          products(arguments.make_value(half)),
          moments(arguments.make_value(2, Precision::fp32)),
          gate(arguments.make_value(width)),
          output(arguments.make_value(width)) {}

    kernels::SelfMask mask() {
      return {products.data(), gain.weights, shift.weights, bias.weights,
              moments.data().as<float>()};
    }

    OnnxBuilder::Name export_gate(OnnxBuilder& onnx, const OnnxBuilder::Name& x) const {
      const auto mean_of = [&](const OnnxBuilder::Name& values) {
        return onnx.node("Div", {onnx.sum(values, 1), onnx.floats({static_cast<float>(half)})});
      };
      const auto h = onnx.node("MatMul", {x, onnx.constant(weight)});
      const auto centred = onnx.node("Sub", {h, mean_of(h)});
      const auto variance = onnx.node("Add", {mean_of(onnx.node("Mul", {centred, centred})),
                                              onnx.floats({kernels::LayerNorm::kEpsilon})});
      const auto unit = onnx.node("Div", {centred, onnx.node("Sqrt", {variance})});
      const auto normed =
          onnx.node("Add", {onnx.node("Mul", {unit, onnx.constant(gain)}), onnx.constant(shift)});
      const auto both = onnx.concatenate({h, onnx.node("Mul", {h, onnx.node("Relu", {normed})})});
      return onnx.node("Add",
                       {onnx.slice(both, 1, {0, gate.columns()}, 2 * half), onnx.constant(bias)});
    }

    std::size_t half;
    Parameter weight, bias, gain, shift;
    LayerDropout dropout;
    Value products, moments, gate;
    Value output;  // The last layer writes to `output_` instead.
  };

  /// Returns x after this number of layers.
  Value& after(std::size_t layers) {
    if (layers == 0) return *input_;
    return layers == layers_.size() ? output_ : layers_[layers - 1].output;
  }
  Tensor base(std::size_t layer) { return after(is_exponential_ ? layer : 0).data(); }

  Input input_;
  bool is_exponential_;
  Value through_layer_;
  std::deque<Layer> layers_;
};

inline const OpRegistration kMaskedCross{op_kind<MaskedCross>("masked_cross", RunsOn::any_device)};

}  // namespace rondo::nn
