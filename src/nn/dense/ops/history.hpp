// The attention of fields to their histories.
#pragma once

#include <deque>

#include <fmt/format.h>

#include "nn/dense/dense_op.hpp"

namespace rondo::nn {

/// `attend`: for each history of the table, the 2 × `width` values of kernels/history.hpp. It reads
/// the embeddings from the table, as `embed` does.
class Attend final : public DenseOp {
 public:
  explicit Attend(const OpArguments& arguments)
      : DenseOp(arguments),
        shape_(arguments.shape()),
        columns_(arguments.table_columns(arguments.size("width", kMaxEmbeddingSize))) {
    if (shape_.histories.empty())
      throw bad_input("the table has no history; name one with --sequence-column HISTORY=COLUMN");
    for (const InputShape::History& history : shape_.histories) {
      const std::string name = fmt::format("{}{}", arguments.name(), units_.size() + 1);
      units_.emplace_back(name, history, columns_.width(), device_);
    }
    output_ = arguments.make_value(2 * columns_.width() * units_.size());
  }

  std::vector<Parameter*> parameters() override {
    std::vector<Parameter*> all;
    for (Unit& unit : units_) {
      all.insert(all.end(),
                 {&unit.hidden.weight, &unit.hidden.bias, &unit.score.weight, &unit.score.bias});
    }
    return all;
  }

  void forward(Context& context) override {
    const auto& examples = context.batch<Examples>();
    output_.set_rows(examples.count());
    for (std::size_t i = 0; i < units_.size(); ++i) {
      units_[i].widen(device_);
      device_.attend_to_history(history_in(examples, units_[i]), part(output_.data(), i));
    }
  }

  void backward(Context& context) override {
    const auto& examples = context.batch<Examples>();
    const MatrixView<float> by_id =
        matrix_in(id_gradients_, examples.index.size(), columns_.width());
    device_.fill_zero(Tensor::of(id_gradients_.span()));
    for (std::size_t i = 0; i < units_.size(); ++i) {
      Unit& unit = units_[i];
      device_.attend_to_history_backward(history_in(examples, unit), part(output_.gradient(), i),
                                         by_id, {unit.hidden.weight.gradient.data, unit.size()});
    }
    columns_.pass_gradient(examples, [&](MatrixView<float> sums) {
      device_.sum_rows(Tensor::of(by_id), examples.index, sums);
    });
  }

  void export_to_onnx(OnnxBuilder& onnx) const override {
    const OnnxBuilder::Name rows = columns_.of(onnx);
    std::vector<OnnxBuilder::Name> parts;
    for (const Unit& unit : units_) {
      const auto [bag, field] = unit.history;
      const std::span before = std::span(shape_.bags).first(bag);
      const Range slots =
          Range{0, shape_.bags[bag]}.moved_by(std::reduce(before.begin(), before.end()));
      const auto query = onnx.slice(rows, 1, {field, field + 1}, shape_.ids());
      const auto keys = onnx.slice(rows, 1, slots.moved_by(shape_.singles), shape_.ids());
      // A slot that is not used has the weight 0.
      const auto weights =
          onnx.slice(OnnxBuilder::kFloats, 1, slots.moved_by(shape_.numbers), shape_.floats());
      const auto is_used = onnx.reshape(onnx.node("Sign", {weights}), {slots.size(), 1});
      const auto scores = onnx.node("Mul", {unit.export_scores(onnx, query, keys), is_used});
      const auto sum = onnx.sum(onnx.node("Mul", {scores, keys}), 1);
      parts.push_back(onnx.node("Flatten", {sum}));
      parts.push_back(onnx.node("Flatten", {onnx.node("Mul", {sum, query})}));
    }
    onnx[output_] = onnx.concatenate(parts);
  }

 private:
  /// The network that scores one history. Its parameters lie one after another, as the kernels
  /// take them.
  struct Unit {
    Unit(const std::string& name, InputShape::History attended, std::size_t width, Device& device)
        : history(attended),
          hidden(name + "/hidden", 3 * width, kernels::kAttentionUnits),
          score(name + "/score", kernels::kAttentionUnits, 1),
          wide(device) {
      hidden.bias.is_stacked = score.weight.is_stacked = score.bias.is_stacked = true;
    }

    std::size_t size() const { return score.bias.slice.end - hidden.weight.slice.begin; }
    void widen(Device& device) {
      wide.reset(size());
      const Tensor& first = hidden.weight.weights;
      device.convert({first.data, first.precision, 1, size()}, Tensor::of(wide.span()));
    }

    OnnxBuilder::Name export_scores(OnnxBuilder& onnx, const OnnxBuilder::Name& query,
                                    const OnnxBuilder::Name& keys) const {
      const auto apply = [&](const Affine& layer, const OnnxBuilder::Name& x) {
        return onnx.node("Add", {onnx.node("MatMul", {x, onnx.constant(layer.weight)}),
                                 onnx.constant(layer.bias)});
      };
      const auto queries = onnx.node("Expand", {query, onnx.node("Shape", {keys})});
      const auto inputs =
          onnx.node("Concat", {queries, keys, onnx.node("Mul", {query, keys})}, {{"axis", 2}});
      return apply(score, onnx.node("Relu", {apply(hidden, inputs)}));
    }

    InputShape::History history;
    Affine hidden;
    Affine score;
    Buffer<float> wide;  // It holds the parameters in fp32.
  };

  kernels::History history_in(const Examples& examples, const Unit& unit) const {
    return {.table = columns_.of(examples),
            .bags = {examples.index, examples.bag_offsets, shape_.bags.size()},
            .singles = shape_.singles,
            .field = unit.history.field,
            .bag = unit.history.bag,
            .parameters = unit.wide.span()};
  }
  Tensor part(const Tensor& values, std::size_t unit) const {
    return values.slice_columns(Range{0, values.columns}.share(unit, units_.size()));
  }

  InputShape shape_;
  TableColumns columns_;
  std::deque<Unit> units_;
  Buffer<float> id_gradients_{device_};
};

inline const OpRegistration kAttend{op_kind<Attend>("attend", RunsOn::any_device)};

}  // namespace rondo::nn
