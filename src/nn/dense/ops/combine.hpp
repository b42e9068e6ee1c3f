// Operations without parameters, which join, pick, add or multiply their inputs.
//
// One value may be several inputs of an operation. So the backward passes take the inputs from the
// last to the first, which is the order in which `Input` sums gradients.
#pragma once

#include "nn/dense/dense_op.hpp"

namespace rondo::nn {

/// The base of the operations with two or more inputs, which all hold logits or all do not.
class Combination : public DenseOp {
 protected:
  explicit Combination(const OpArguments& arguments) : DenseOp(arguments) {
    for (std::size_t i = 0; i < std::max<std::size_t>(arguments.input_count(), 2); ++i)
      inputs_.emplace_back(arguments.any_input(i));
  }

  void make_output(const OpArguments& arguments, std::size_t columns) {
    output_ = inputs_.front()->holds_logits() ? arguments.make_logits(columns)
                                              : arguments.make_value(columns);
  }

  std::vector<OnnxBuilder::Name> inputs_in(OnnxBuilder& onnx) const {
    std::vector<OnnxBuilder::Name> names;
    names.reserve(inputs_.size());
    for (const Input& input : inputs_) names.push_back(onnx[*input]);
    return names;
  }

  std::vector<Input> inputs_;
};

/// `add`: the sum of inputs of one shape.
class Add final : public Combination {
 public:
  explicit Add(const OpArguments& arguments) : Combination(arguments) {
    for (const Input& input : inputs_) OpArguments::require_same_shape(*inputs_.front(), *input);
    make_output(arguments, inputs_.front()->columns());
  }

  void forward(Context&) override {
    output_.set_rows(inputs_.front()->rows());
    device_.convert(inputs_.front()->data(), output_.data());
    for (const Input& input : std::span(inputs_).subspan(1))
      device_.add(input->data(), output_.data());
  }

  void backward(Context&) override {
    for (std::size_t i = inputs_.size(); i-- > 0;) inputs_[i].pass_copy_of(output_.gradient());
  }

  void export_to_onnx(OnnxBuilder& onnx) const override {
    onnx[output_] = onnx.node("Sum", inputs_in(onnx));
  }
};

/// `concat`: the inputs side by side.
class Concat final : public Combination {
 public:
  explicit Concat(const OpArguments& arguments) : Combination(arguments) {
    std::size_t end = 0;
    for (const Input& input : inputs_) {
      if (input->holds_logits() != inputs_.front()->holds_logits())
        throw bad_input("either all of its inputs must be logits, or none");
      end = places_.emplace_back(Range{end, end + input->columns()}).end;
    }
    if (end > kMaxValueWidth) throw bad_input("its output would be wider than {}", kMaxValueWidth);
    make_output(arguments, end);
  }

  void forward(Context&) override {
    output_.set_rows(inputs_.front()->rows());
    for (std::size_t i = 0; i < inputs_.size(); ++i)
      device_.convert(inputs_[i]->data(), output_.data().slice_columns(places_[i]));
  }

  void backward(Context&) override {
    for (std::size_t i = inputs_.size(); i-- > 0;)
      inputs_[i].pass_copy_of(output_.gradient().slice_columns(places_[i]));
  }

  void export_to_onnx(OnnxBuilder& onnx) const override {
    onnx[output_] = onnx.concatenate(inputs_in(onnx));
  }

 private:
  static constexpr std::size_t kMaxValueWidth = 16 * kMaxLayerWidth;

  std::vector<Range> places_;
};

/// `multiply`: the element-wise product of two inputs of one shape.
class Multiply final : public DenseOp {
 public:
  explicit Multiply(const OpArguments& arguments)
      : DenseOp(arguments), first_(arguments.input(0)), second_(arguments.input(1)) {
    OpArguments::require_same_shape(*first_, *second_);
    output_ = arguments.make_value(first_->columns());
  }

  void forward(Context&) override {
    output_.set_rows(first_->rows());
    device_.multiply(first_->data(), second_->data(), output_.data());
  }

  void backward(Context&) override {
    const Tensor dy = output_.gradient();
    second_.pass_gradient([&](const Tensor& dx) { device_.multiply(dy, first_->data(), dx); });
    first_.pass_gradient([&](const Tensor& dx) { device_.multiply(dy, second_->data(), dx); });
  }

  void export_to_onnx(OnnxBuilder& onnx) const override {
    onnx[output_] = onnx.node("Mul", {onnx[*first_], onnx[*second_]});
  }

 private:
  Input first_;
  Input second_;
};

/// `select`: the embeddings of the table's `columns`, out of the output of an `embed`.
class Select final : public DenseOp {
 public:
  explicit Select(const OpArguments& arguments)
      : DenseOp(arguments),
        input_(arguments.input(0)),
        width_(arguments.field_width_of(0)),
        fields_(arguments.named_fields()) {
    output_ = arguments.make_value(fields_.size() * width_);
  }

  void forward(Context&) override {
    output_.set_rows(input_->rows());
    for (std::size_t i = 0; i < fields_.size(); ++i) {
      device_.convert(input_->data().slice_columns(columns_of(fields_[i])),
                      output_.data().slice_columns(columns_of(i)));
    }
  }

  void backward(Context&) override {
    if (!input_.must_add()) device_.fill_zero(input_->gradient());
    for (std::size_t i = 0; i < fields_.size(); ++i) {
      device_.add(output_.gradient().slice_columns(columns_of(i)),
                  input_->gradient().slice_columns(columns_of(fields_[i])));
    }
  }

  void export_to_onnx(OnnxBuilder& onnx) const override {
    std::vector<OnnxBuilder::Name> parts;
    parts.reserve(fields_.size());
    for (const std::size_t field : fields_)
      parts.push_back(onnx.slice(onnx[*input_], 1, columns_of(field), input_->columns()));
    onnx[output_] = onnx.concatenate(parts);
  }

 private:
  Range columns_of(std::size_t field) const { return {field * width_, (field + 1) * width_}; }

  Input input_;
  std::size_t width_;
  std::vector<std::size_t> fields_;
};

inline const OpRegistration kAdd{op_kind<Add>("add", RunsOn::any_device)};
inline const OpRegistration kConcat{op_kind<Concat>("concat", RunsOn::any_device)};
inline const OpRegistration kMultiply{op_kind<Multiply>("multiply", RunsOn::any_device)};
inline const OpRegistration kSelect{op_kind<Select>("select", RunsOn::any_device)};

}  // namespace rondo::nn
