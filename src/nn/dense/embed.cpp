#include "nn/dense/embed.hpp"

#include <algorithm>

#include "kernels/rows.hpp"
#include "nn/onnx_builder.hpp"

namespace rondo::nn {
namespace {

/// Some columns of the table, for each field of each example, and then perhaps the numbers.
class LookUp {
 public:
  LookUp(const Examples& examples, Range columns, Numbers numbers)
      : examples_(examples),
        shape_(examples.shape),
        columns_(columns),
        numbers_(numbers == Numbers::appended ? shape_.numbers : 0) {}

  std::size_t examples() const { return examples_.count(); }
  std::size_t width() const { return of_fields({0, shape_.fields()}).end + numbers_; }

  void forward(const Tensor& output) const {
    const MatrixView<const float> rows = examples_.rows.slice_columns(columns_);
    kernels::gather_rows(rows, examples_.index,
                         output.slice_columns(of_fields({0, shape_.singles})));
    for_each_bag([&](Range columns, Range places) {
      kernels::pool_rows(rows, bags_at(places), output.slice_columns(columns));
    });
    kernels::convert(Tensor::of(examples_.floats.slice_columns({0, numbers_})),
                     output.slice_columns({width() - numbers_, width()}));
  }

  void backward(const Tensor& gradient) const {
    const MatrixView<float> sums = examples_.row_gradients.slice_columns(columns_);
    kernels::sum_rows(gradient.slice_columns(of_fields({0, shape_.singles})), examples_.index,
                      sums);
    for_each_bag([&](Range columns, Range places) {
      kernels::unpool_rows(gradient.slice_columns(columns), bags_at(places), sums);
    });
  }

  OnnxBuilder::Name export_to_onnx(OnnxBuilder& onnx) const {
    const auto rows = onnx.slice(onnx.node("Gather", {OnnxBuilder::kTable, OnnxBuilder::kIds}), 2,
                                 columns_, examples_.rows.columns);
    const auto floats_at = [&](Range range) {
      return onnx.slice(OnnxBuilder::kFloats, 1, range, shape_.floats());
    };
    std::vector<OnnxBuilder::Name> parts;
    const auto append = [&](const OnnxBuilder::Name& fields) {
      parts.push_back(onnx.node("Flatten", {fields}));
    };
    if (shape_.singles > 0) append(onnx.slice(rows, 1, {0, shape_.singles}, shape_.ids()));
    for_each_bag([&](Range, Range places) {
      const auto shares =
          onnx.node("Unsqueeze", {floats_at(places.moved_by(shape_.numbers)), onnx.integers({1})});
      append(onnx.node(
          "MatMul", {shares, onnx.slice(rows, 1, places.moved_by(shape_.singles), shape_.ids())}));
    });
    if (numbers_ > 0) parts.push_back(floats_at({0, numbers_}));
    return onnx.concatenate(parts);
  }

 private:
  Range of_fields(Range fields) const {
    return {fields.begin * columns_.size(), fields.end * columns_.size()};
  }

  /// Calls `visit(columns, places)` with a bag's columns of the output, and its places among those
  /// of all bags.
  template <class Visit>
  void for_each_bag(const Visit& visit) const {
    Range places;
    std::size_t field = shape_.singles;
    for (const std::size_t size : shape_.bags) {
      places = {places.end, places.end + size};
      visit(of_fields({field, field + 1}), places);
      ++field;
    }
  }

  kernels::Bags bags_at(Range places) const {
    const MatrixView<const std::uint32_t> index{examples_.index.data(), examples(), shape_.ids()};
    return {index.slice_columns(places.moved_by(shape_.singles)),
            examples_.floats.slice_columns(places.moved_by(shape_.numbers))};
  }

  const Examples& examples_;
  const InputShape& shape_;
  Range columns_;
  std::size_t numbers_;
};

class Embed final : public Op {
 public:
  Embed(const LookUp& look_up, Value& output) : look_up_(look_up), output_(output) {}

  void forward(Context&) override {
    output_.set_rows(look_up_.examples());
    look_up_.forward(output_.data());
  }
  void backward(Context&) override { look_up_.backward(output_.gradient()); }
  void export_to_onnx(OnnxBuilder& onnx) const override {
    onnx[output_] = look_up_.export_to_onnx(onnx);
  }

 private:
  LookUp look_up_;
  Value& output_;
};

class NumbersOf final : public Op {
 public:
  NumbersOf(const Examples& examples, Value& output) : examples_(examples), output_(output) {}

  void forward(Context&) override {
    static constexpr float one = 1;
    output_.set_rows(examples_.count());
    const MatrixView<const float> ones{&one, examples_.count(), 1, 0};
    kernels::convert(Tensor::of(examples_.shape.numbers > 0 ? examples_.numbers() : ones),
                     output_.data());
  }

  void backward(Context&) override {}

  void export_to_onnx(OnnxBuilder& onnx) const override {
    const InputShape& shape = examples_.shape;
    if (shape.numbers > 0) {
      onnx[output_] = onnx.slice(OnnxBuilder::kFloats, 1, {0, shape.numbers}, shape.floats());
      return;
    }
    const auto id = onnx.slice(OnnxBuilder::kIds, 1, {0, 1}, shape.ids());
    constexpr std::int64_t to_float = 1;
    onnx[output_] = onnx.node("Cast", {onnx.node("Equal", {id, id})}, {{"to", to_float}});
  }

 private:
  const Examples& examples_;
  Value& output_;
};

/// Sums in fp32, whatever the network's precision. It starts as the sum of the rows alone.
class FirstOrder final : public Op {
 public:
  FirstOrder(const std::string& name, const Examples& examples, std::size_t column, Value& output)
      : look_up_(examples, {column, column + 1}, Numbers::appended),
        fields_(examples.shape.fields()),
        output_(output),
        weight_{name + "/weight", {examples.shape.numbers, 1}},
        bias_{name + "/bias", {1}},
        factors_(look_up_.width() + 1, 1.0F),
        factor_gradients_(look_up_.width()) {}

  std::vector<Parameter*> parameters() override {
    if (!has_numbers()) return {&bias_};
    return {&weight_, &bias_};
  }

  void forward(Context&) override {
    output_.set_rows(look_up_.examples());
    input_.set_rows(look_up_.examples());
    look_up_.forward(input_.data());
    if (has_numbers()) kernels::convert(weight_.weights, factors({fields_, input_.columns()}));
    const Tensor bias = factors({input_.columns(), factors_.size()});
    kernels::convert(bias_.weights, bias);
    kernels::dot_rows(input_.data(), factors({0, input_.columns()}), bias, output_.data().floats());
  }

  void backward(Context&) override {
    kernels::dot_rows_backward(input_.data(), factors({0, input_.columns()}),
                               output_.gradient().floats(), input_.gradient(), factor_gradients_,
                               *bias_.gradient.data);
    std::ranges::copy(std::span(factor_gradients_).subspan(fields_), weight_.gradient.data);
    look_up_.backward(input_.gradient());
  }

  void export_to_onnx(OnnxBuilder& onnx) const override {
    std::vector<float> values(fields_, 1.0F);
    values.insert(values.end(), weight_.master.begin(), weight_.master.end());
    const auto terms = onnx.node("Mul", {look_up_.export_to_onnx(onnx), onnx.floats(values)});
    onnx[output_] = onnx.node("Add", {onnx.sum(terms, 1), onnx.constant(bias_)});
  }

 private:
  bool has_numbers() const { return input_.columns() > fields_; }
  Tensor factors(Range range) { return Tensor::of({&factors_[range.begin], range.size(), 1}); }

  LookUp look_up_;
  std::size_t fields_;
  Value input_{look_up_.width(), Precision::fp32};
  Value& output_;
  Parameter weight_;
  Parameter bias_;
  std::vector<float> factors_;  // A one for each field, the weights, and the bias.
  std::vector<float> factor_gradients_;
};

}  // namespace

Value& embed(Network& network, const Examples& examples, std::size_t width, Numbers numbers) {
  const LookUp look_up(examples, {0, width}, numbers);
  Value& output = network.add_value(look_up.width(), network.precision());
  network.add_op(std::make_unique<Embed>(look_up, output));
  return output;
}

Value& numbers_of(Network& network, const Examples& examples) {
  Value& output =
      network.add_value(std::max<std::size_t>(examples.shape.numbers, 1), network.precision());
  network.add_op(std::make_unique<NumbersOf>(examples, output));
  return output;
}

Value& first_order(Network& network, const std::string& name, const Examples& examples,
                   std::size_t column) {
  Value& output = network.add_value(1, Precision::fp32);
  network.add_op(std::make_unique<FirstOrder>(name, examples, column, output));
  return output;
}

}  // namespace rondo::nn
