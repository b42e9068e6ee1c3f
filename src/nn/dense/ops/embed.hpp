// The operations that read the batch: embedding look-ups, the numeric features, and the linear term
// of a factorisation machine.
#pragma once

#include <algorithm>

#include "kernels/host_access.hpp"
#include "nn/dense/dense_op.hpp"

namespace rondo::nn {

/// Looks up some columns of the embedding table for each field of each example, and concatenates
/// them. A multi-valued field, or bag, gets the mean of its values' rows, as in PyTorch's
/// EmbeddingBag. The example's numeric features may follow.
class LookUp {
 public:
  LookUp(const OpArguments& arguments, std::size_t width, bool appends_numbers)
      : device_(arguments.device()),
        shape_(arguments.shape()),
        columns_(arguments.table_columns(width)),
        numbers_(appends_numbers ? shape_.numbers : 0) {}

  /// Returns the number of columns that `forward` writes.
  std::size_t width() const { return columns_of({0, shape_.fields()}).end + numbers_; }

  void forward(const Examples& examples, const Tensor& output) const {
    const MatrixView<const float> rows = columns_.of(examples);
    device_.gather_rows(rows, singles_of(examples),
                        output.slice_columns(columns_of({0, shape_.singles})));
    device_.pool_rows(rows, bags_of(examples), output.slice_columns(columns_of_bags()));
    device_.convert(Tensor::of(examples.floats.slice_columns({0, numbers_})),
                    output.slice_columns({width() - numbers_, width()}));
  }

  void backward(const Examples& examples, const Tensor& gradient) {
    columns_.pass_gradient(examples, [&](MatrixView<float> sums) {
      device_.sum_rows(gradient.slice_columns(columns_of({0, shape_.singles})),
                       singles_of(examples), sums);
      device_.unpool_rows(gradient.slice_columns(columns_of_bags()), bags_of(examples), sums);
    });
  }

  OnnxBuilder::Name export_to_onnx(OnnxBuilder& onnx) const {
    const auto rows = columns_.of(onnx);
    const auto floats_at = [&](Range range) {
      return onnx.slice(OnnxBuilder::kFloats, 1, range, shape_.floats());
    };
    std::vector<OnnxBuilder::Name> parts;
    const auto append = [&](const OnnxBuilder::Name& fields) {
      parts.push_back(onnx.node("Flatten", {fields}));
    };
    if (shape_.singles > 0) append(onnx.slice(rows, 1, {0, shape_.singles}, shape_.ids()));
    for (Range slots; const std::size_t size : shape_.bags) {
      slots = {slots.end, slots.end + size};
      const auto weights =
          onnx.node("Unsqueeze", {floats_at(slots.moved_by(shape_.numbers)), onnx.integers({1})});
      append(onnx.node(
          "MatMul", {weights, onnx.slice(rows, 1, slots.moved_by(shape_.singles), shape_.ids())}));
    }
    if (numbers_ > 0) parts.push_back(floats_at({0, numbers_}));
    return onnx.concatenate(parts);
  }

 private:
  Range columns_of(Range fields) const {
    return {fields.begin * columns_.width(), fields.end * columns_.width()};
  }

  Range columns_of_bags() const { return columns_of({shape_.singles, shape_.fields()}); }

  std::span<const std::uint32_t> singles_of(const Examples& examples) const {
    return examples.index.first(examples.count() * shape_.singles);
  }

  kernels::Bags bags_of(const Examples& examples) const {
    return {examples.index, examples.bag_offsets, shape_.bags.size()};
  }

  Device& device_;
  InputShape shape_;
  TableColumns columns_;
  std::size_t numbers_;
};

/// Returns this many ones on a device.
inline Buffer<float> ones_on(Device& device, std::size_t count) {
  Buffer<float> ones(device, count);
  kernels::write_on_host(device, ones.span(),
                         [](std::span<float> values) { std::ranges::fill(values, 1.0F); });
  return ones;
}

/// `embed`: each field's embedding of `width` values, which start at `column` of the table. With
/// `numbers`, the example's numbers follow them.
class Embed final : public DenseOp {
 public:
  explicit Embed(const OpArguments& arguments)
      : DenseOp(arguments),
        look_up_(arguments, arguments.size("width", kMaxEmbeddingSize), arguments.flag("numbers")) {
    output_ = arguments.make_value(look_up_.width());
    arguments.set_field_width(arguments.size("width", kMaxEmbeddingSize));
  }

  void forward(Context& context) override {
    const auto& examples = context.batch<Examples>();
    output_.set_rows(examples.count());
    look_up_.forward(examples, output_.data());
  }
  void backward(Context& context) override {
    look_up_.backward(context.batch<Examples>(), output_.gradient());
  }
  void export_to_onnx(OnnxBuilder& onnx) const override {
    onnx[output_] = look_up_.export_to_onnx(onnx);
  }

 private:
  LookUp look_up_;
};

/// `numbers`: the example's numeric features, or a column of ones if it has none.
class Numbers final : public DenseOp {
 public:
  explicit Numbers(const OpArguments& arguments) : DenseOp(arguments), shape_(arguments.shape()) {
    output_ = arguments.make_value(std::max<std::size_t>(shape_.numbers, 1));
  }

  void forward(Context& context) override {
    const auto& examples = context.batch<Examples>();
    output_.set_rows(examples.count());
    const MatrixView<const float> ones{one_.data(), examples.count(), 1, 0};
    const MatrixView<const float> numbers = examples.floats.slice_columns({0, shape_.numbers});
    device_.convert(Tensor::of(shape_.numbers > 0 ? numbers : ones), output_.data());
  }

  void backward(Context&) override {}

  void export_to_onnx(OnnxBuilder& onnx) const override {
    if (shape_.numbers > 0) {
      onnx[output_] = onnx.slice(OnnxBuilder::kFloats, 1, {0, shape_.numbers}, shape_.floats());
      return;
    }
    const auto id = onnx.slice(OnnxBuilder::kIds, 1, {0, 1}, shape_.ids());
    constexpr std::int64_t to_float = 1;
    onnx[output_] = onnx.node("Cast", {onnx.node("Equal", {id, id})}, {{"to", to_float}});
  }

 private:
  InputShape shape_;
  Buffer<float> one_ = ones_on(device_, 1);
};

/// `first_order`: a logit that is linear in the input. It sums one `column` of the fields' rows,
/// the numbers times their weights, and a bias. The weights and the bias start at zero.
class FirstOrder final : public DenseOp {
 public:
  explicit FirstOrder(const OpArguments& arguments)
      : DenseOp(arguments),
        look_up_(arguments, 1, /*appends_numbers=*/true),
        fields_(arguments.shape().fields()),
        input_(arguments.make_value(look_up_.width(), Precision::fp32)),
        weight_{arguments.name() + "/weight", {arguments.shape().numbers, 1}},
        bias_{arguments.name() + "/bias", {1}},
        factors_(ones_on(device_, look_up_.width() + 1)),
        factor_gradients_(device_, look_up_.width()) {
    if (arguments.target_logits().size() == 1)
      arguments.add_output_bias(bias_, arguments.target_logits().begin);
  }

  std::vector<Parameter*> parameters() override {
    if (!has_numbers()) return {&bias_};
    return {&weight_, &bias_};
  }

  void forward(Context& context) override {
    const auto& examples = context.batch<Examples>();
    output_.set_rows(examples.count());
    input_.set_rows(examples.count());
    look_up_.forward(examples, input_.data());
    if (has_numbers()) device_.convert(weight_.weights, factors({fields_, input_.columns()}));
    const Tensor bias = factors({input_.columns(), factors_.size()});
    device_.convert(bias_.weights, bias);
    device_.dot_rows(input_.data(), factors({0, input_.columns()}), bias, output_.data().floats());
  }

  void backward(Context& context) override {
    device_.dot_rows_backward(input_.data(), factors({0, input_.columns()}),
                              output_.gradient().floats(), input_.gradient(),
                              factor_gradients_.span(), bias_.gradient.data);
    if (has_numbers()) {
      device_.convert(Tensor::of(factor_gradients_.span().subspan(fields_)),
                      Tensor::of(weight_.flat_gradient()));
    }
    look_up_.backward(context.batch<Examples>(), input_.gradient());
  }

  void export_to_onnx(OnnxBuilder& onnx) const override {
    std::vector<float> values(fields_, 1.0F);
    values.insert(values.end(), weight_.master.begin(), weight_.master.end());
    const auto terms = onnx.node("Mul", {look_up_.export_to_onnx(onnx), onnx.floats(values)});
    onnx[output_] = onnx.node("Add", {onnx.sum(terms, 1), onnx.constant(bias_)});
  }

 private:
  bool has_numbers() const { return input_.columns() > fields_; }
  Tensor factors(Range range) {
    return Tensor::of({factors_.data() + range.begin, range.size(), 1});
  }

  LookUp look_up_;
  std::size_t fields_;
  Value input_;
  Parameter weight_;
  Parameter bias_;
  Buffer<float> factors_;  // It holds a 1 for each field, then the weights, and then the bias.
  Buffer<float> factor_gradients_;
};

inline const OpRegistration kEmbed{op_kind<Embed>("embed", RunsOn::any_device)};
inline const OpRegistration kNumbers{op_kind<Numbers>("numbers", RunsOn::any_device)};
inline const OpRegistration kFirstOrder{op_kind<FirstOrder>("first_order", RunsOn::any_device)};

}  // namespace rondo::nn
