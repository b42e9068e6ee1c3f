// Operations that multiply an example's features with each other.
#pragma once

#include <fmt/format.h>

#include "nn/dense/dense_op.hpp"

namespace rondo::nn {

/// `second_order`: the pairwise term of a factorisation machine, as a logit. The input starts with
/// a vector of `width` values for each field, and this sums the dot products of all pairs of them.
class SecondOrder final : public DenseOp {
 public:
  explicit SecondOrder(const OpArguments& arguments)
      : DenseOp(arguments),
        input_(arguments.input(0)),
        width_(arguments.size("width", kMaxEmbeddingSize)),
        vectors_{0, arguments.shape().fields() * width_} {
    if (vectors_.end > input_->columns())
      throw bad_input("its input has {} columns, and needs {}", input_->columns(), vectors_.end);
  }

  void forward(Context&) override {
    output_.set_rows(input_->rows());
    device_.sum_pair_dots(input_->data().slice_columns(vectors_), width_, output_.data().floats());
  }

  void backward(Context&) override {
    input_.pass_gradient([&](const Tensor& dx) {
      device_.sum_pair_dots_backward(input_->data().slice_columns(vectors_), width_,
                                     output_.gradient().floats(), dx.slice_columns(vectors_));
      device_.fill_zero(dx.slice_columns({vectors_.end, dx.columns}));
    });
  }

  void export_to_onnx(OnnxBuilder& onnx) const override {
    const auto squares_of = [&](const OnnxBuilder::Name& x) {
      return onnx.sum(onnx.node("Mul", {x, x}), 1);
    };
    const auto x = onnx.slice(onnx[*input_], 1, vectors_, input_->columns());
    const auto total =
        onnx.node("Flatten", {onnx.sum(onnx.reshape(x, {vectors_.size() / width_, width_}), 1)});
    onnx[output_] = onnx.node(
        "Mul", {onnx.node("Sub", {squares_of(total), squares_of(x)}), onnx.floats({0.5F})});
  }

 private:
  Input input_;
  std::size_t width_;
  Range vectors_;
};

/// `pair_dots`: DLRM's interaction. The first input is one vector, and the second holds more of the
/// same width. The output is the first input, and then the dot product of each pair of vectors.
class PairDots final : public DenseOp {
 public:
  explicit PairDots(const OpArguments& arguments)
      : DenseOp(arguments),
        lead_(arguments.input(0)),
        fields_(arguments.input(1)),
        joined_(arguments.make_value(width_ + fields_->columns())) {
    if (fields_->columns() % width_ != 0)
      throw bad_input("{} columns do not divide into vectors of {}", fields_->columns(), width_);
    const std::size_t count = fields_->columns() / width_;
    // The output grows as the square of the count, and no stored weight has to match its size.
    const std::size_t most = std::max<std::size_t>(arguments.shape().fields(), 256);
    if (count > most) throw bad_input("its input has {} vectors, and {} is the limit", count, most);
    output_ = arguments.make_value(width_ + count * (count + 1) / 2);
  }

  void forward(Context&) override {
    output_.set_rows(lead_->rows());
    joined_.set_rows(lead_->rows());
    device_.convert(lead_->data(), head(joined_.data()));
    device_.convert(fields_->data(), tail(joined_.data()));
    device_.convert(lead_->data(), head(output_.data()));
    device_.pair_dots(joined_.data(), width_, tail(output_.data()));
  }

  void backward(Context&) override {
    device_.pair_dots_backward(joined_.data(), width_, tail(output_.gradient()),
                               joined_.gradient());
    device_.add(head(output_.gradient()), head(joined_.gradient()));
    fields_.pass_gradient([&](const Tensor& dx) { device_.convert(tail(joined_.gradient()), dx); });
    lead_.pass_gradient([&](const Tensor& dx) { device_.convert(head(joined_.gradient()), dx); });
  }

  void export_to_onnx(OnnxBuilder& onnx) const override {
    const std::size_t count = joined_.columns() / width_;
    std::vector<std::size_t> pairs;
    for (std::size_t a = 1; a < count; ++a) {
      for (std::size_t b = 0; b < a; ++b) pairs.push_back(a * count + b);
    }
    const auto joined = onnx.concatenate({onnx[*lead_], onnx[*fields_]});
    const auto vectors = onnx.reshape(joined, {count, width_});
    const auto dots =
        onnx.node("Flatten", {onnx.node("MatMul", {vectors, onnx.transpose(vectors)})});
    onnx[output_] = onnx.concatenate(
        {onnx[*lead_], onnx.node("Gather", {dots, onnx.integers(pairs)}, {{"axis", 1}})});
  }

 private:
  Tensor head(const Tensor& tensor) const { return tensor.slice_columns({0, width_}); }
  Tensor tail(const Tensor& tensor) const { return tensor.slice_columns({width_, tensor.columns}); }

  Input lead_;
  Input fields_;
  std::size_t width_ = lead_->columns();
  Value joined_;
};

/// `bilinear`: the logit Σ_h x_h · weight_h · y_h, where `heads` cuts both inputs into equal parts.
/// It is the fusion of FinalMLP's two streams, without the linear terms.
class Bilinear final : public DenseOp {
 public:
  explicit Bilinear(const OpArguments& arguments)
      : DenseOp(arguments),
        first_(arguments.input(0)),
        second_(arguments.input(1)),
        heads_(arguments.size("heads", kMaxLayerWidth)),
        weight_{arguments.name() + "/weight", {first_->columns(), second_->columns() / heads_}},
        mapped_(arguments.make_value(second_->columns())) {
    if (first_->columns() % heads_ != 0 || second_->columns() % heads_ != 0)
      throw bad_input("the widths of its inputs must be multiples of its {} heads", heads_);
    // The logit is a sum over all weights, so this is the usual bound for that many inputs.
    weight_.initial_bound =
        1 / std::sqrt(static_cast<float>(first_->columns() * weight_.dimensions.back()));
  }

  std::vector<Parameter*> parameters() override { return {&weight_}; }

  void forward(Context& context) override {
    output_.set_rows(first_->rows());
    mapped_.set_rows(first_->rows());
    for (std::size_t head = 0; head < heads_; ++head) {
      context.multiplier().run({.a = part(first_->data(), head),
                                .b = block(weight_.weights, head),
                                .c = part(mapped_.data(), head)});
    }
    device_.dot_row_pairs(mapped_.data(), second_->data(), output_.data().as<float>());
  }

  void backward(Context& context) override {
    const MatrixView<const float> dy = output_.gradient().as<float>();
    device_.scale_rows(mapped_.data(), dy, second_.must_add(), second_->gradient());
    device_.scale_rows(second_->data(), dy, /*adds=*/false, mapped_.gradient());
    first_.pass_gradient([&](const Tensor& dx) {
      for (std::size_t head = 0; head < heads_; ++head) {
        const Tensor mapped_gradient = part(mapped_.gradient(), head);
        context.multiplier().run({.a = part(first_->data(), head),
                                  .b = mapped_gradient,
                                  .c = block(Tensor::of(weight_.gradient), head),
                                  .transpose_a = true});
        context.multiplier().run({.a = mapped_gradient,
                                  .b = block(weight_.weights, head),
                                  .c = part(dx, head),
                                  .transpose_b = true});
      }
    });
  }

  void export_to_onnx(OnnxBuilder& onnx) const override {
    const std::size_t width = first_->columns() / heads_;
    const auto blocks = onnx.node(
        "Reshape",
        {onnx.constant(weight_), onnx.integers({heads_, width, weight_.dimensions.back()})});
    const auto mapped =
        onnx.node("MatMul", {onnx.reshape(onnx[*first_], {heads_, 1, width}), blocks});
    onnx[output_] = onnx.sum(onnx.node("Mul", {onnx.node("Flatten", {mapped}), onnx[*second_]}), 1);
  }

 private:
  Tensor part(const Tensor& values, std::size_t head) const {
    return values.slice_columns(Range{0, values.columns}.share(head, heads_));
  }
  Tensor block(const Tensor& weight, std::size_t head) const {
    return weight.slice_rows(Range{0, weight.rows}.share(head, heads_));
  }

  Input first_;
  Input second_;
  std::size_t heads_;
  Parameter weight_;  // The heads' matrices lie one below another.
  Value mapped_;      // It holds x_h · weight_h for each head.
};

/// `cross`: applies DCNv2's x ← input ⊙ (x · weight + bias) + x as often as `layers` says, starting
/// from x = input. The layers are one operation, since each of them adds to the input's gradient.
class Cross final : public DenseOp {
 public:
  explicit Cross(const OpArguments& arguments) : DenseOp(arguments), input_(arguments.input(0)) {
    const std::size_t width = input_->columns();
    for (std::size_t layer = 1; layer <= arguments.size("layers", kMaxLayers); ++layer) {
      layers_.push_back({Affine(fmt::format("{}{}", arguments.name(), layer), width, width),
                         arguments.make_value(width), arguments.make_value(width)});
    }
    output_ = arguments.make_value(width);
  }

  std::vector<Parameter*> parameters() override {
    std::vector<Parameter*> all;
    for (Layer& layer : layers_) all.insert(all.end(), {&layer.affine.weight, &layer.affine.bias});
    return all;
  }

  void forward(Context& context) override {
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      Layer& layer = layers_[i];
      layer.gate.set_rows(input_->rows());
      after(i + 1).set_rows(input_->rows());
      context.multiplier().run({.a = after(i).data(),
                                .b = layer.affine.weight.weights,
                                .c = layer.gate.data(),
                                .bias = layer.affine.bias.weights});
      device_.cross(input_->data(), layer.gate.data(), after(i).data(), after(i + 1).data());
    }
  }

  void backward(Context& context) override {
    const Tensor dy = output_.gradient();  // It holds the gradient of each layer's output in turn.
    const Tensor through_gate = layers_.front().gate.gradient();
    input_.pass_gradient([&](const Tensor& dx) {
      for (std::size_t i = layers_.size(); i-- > 0;) {
        Affine& affine = layers_[i].affine;
        const Tensor gate = layers_[i].gate.data();
        device_.cross_backward(input_->data(), gate, dy, dx, /*adds=*/i + 1 < layers_.size(),
                               affine.bias.flat_gradient());
        context.multiplier().run({.a = after(i).data(),
                                  .b = gate,
                                  .c = Tensor::of(affine.weight.gradient),
                                  .transpose_a = true});
        context.multiplier().run(
            {.a = gate, .b = affine.weight.weights, .c = through_gate, .transpose_b = true});
        device_.add(through_gate, dy);
      }
      device_.add(dy, dx);
    });
  }

  void export_to_onnx(OnnxBuilder& onnx) const override {
    OnnxBuilder::Name x = onnx[*input_];
    for (const Layer& layer : layers_) {
      x = onnx.node("Add",
                    {onnx.node("Mul", {onnx[*input_], layer.affine.export_to_onnx(onnx, x)}), x});
    }
    onnx[output_] = x;
  }

 private:
  struct Layer {
    Affine affine;
    Value gate;
    Value output;  // The last layer writes to `output_` instead.
  };

  /// Returns x after this number of layers.
  Value& after(std::size_t layers) {
    if (layers == 0) return *input_;
    return layers == layers_.size() ? output_ : layers_[layers - 1].output;
  }

  Input input_;
  std::vector<Layer> layers_;
};

inline const OpRegistration kSecondOrder{op_kind<SecondOrder>("second_order", RunsOn::any_device)};
inline const OpRegistration kPairDots{op_kind<PairDots>("pair_dots", RunsOn::any_device)};
inline const OpRegistration kBilinear{op_kind<Bilinear>("bilinear", RunsOn::any_device)};
inline const OpRegistration kCross{op_kind<Cross>("cross", RunsOn::any_device)};

}  // namespace rondo::nn
