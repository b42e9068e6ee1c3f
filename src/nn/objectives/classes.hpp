// The objectives for named classes, which have one logit for each class. Their scores count
// examples, whatever their weights.
#pragma once

#include "io/cells.hpp"
#include "kernels/logistic.hpp"
#include "nn/objectives/metrics/class_metrics.hpp"

namespace rondo::nn {

/// The common base of `Multiclass` and `Multilabel`, which provides their metrics and printing.
class Classes : public Objective {
 public:
  Classes(Target target, bool is_multi_label)
      : target_(std::move(target)), is_multi_label_(is_multi_label) {}

  std::size_t outputs() const override { return target_.classes.size(); }

  std::unique_ptr<Metrics> make_metrics(MetricsMode mode) const override {
    return make_class_metrics(target_, is_multi_label_, mode);
  }

  /// Prints the name of each predicted class.
  void print(const Outputs& outputs, std::size_t example, std::string& line) const override {
    for_each_predicted_class(outputs.logits, example, is_multi_label_, [&](std::size_t c) {
      line += '\t' + io::as_cell(target_.classes[c]);
    });
  }

 private:
  Target target_;
  bool is_multi_label_;
};

/// `multiclass`: each example has one class, and its label is that class's number. The loss is the
/// cross-entropy of a softmax.
class Multiclass final : public Classes {
 public:
  explicit Multiclass(const Target& target) : Classes(target, /*is_multi_label=*/false) {}

  void predict(MatrixView<const float> logits, MatrixView<float> predictions) const override {
    kernels::softmax(logits, predictions);
  }
  std::string onnx_operator() const override { return "Softmax"; }

  double loss(const Outputs& outputs, const Labels& labels) const override {
    return kernels::softmax_loss(outputs.logits, flat(labels.values), labels.weights);
  }
  void gradient(const Outputs& outputs, const Labels& labels, float scale,
                MatrixView<float> gradient) const override {
    kernels::softmax_loss_gradient(outputs.predictions, flat(labels.values), scale, gradient,
                                   labels.weights);
  }
};

/// `multilabel`: each example has any number of classes, and its label is a 0 or 1 for each. The
/// loss is the mean of the classes' logistic losses.
class Multilabel final : public Classes {
 public:
  explicit Multilabel(const Target& target) : Classes(target, /*is_multi_label=*/true) {}

  std::size_t label_columns() const override { return outputs(); }

  void predict(MatrixView<const float> logits, MatrixView<float> predictions) const override {
    kernels::sigmoid(flat(logits), flat(predictions));
  }
  std::string onnx_operator() const override { return "Sigmoid"; }

  double loss(const Outputs& outputs, const Labels& labels) const override {
    return kernels::logistic_loss(flat(outputs.logits), flat(labels.values)) /
           static_cast<double>(label_columns());
  }
  void gradient(const Outputs& outputs, const Labels& labels, float scale,
                MatrixView<float> gradient) const override {
    kernels::logistic_loss_gradient(flat(outputs.predictions), flat(labels.values),
                                    scale / static_cast<float>(label_columns()), flat(gradient));
  }
};

inline const ObjectiveRegistration kMulticlass{
    objective_kind<Multiclass>("multiclass", /*takes_classes=*/true)};
inline const ObjectiveRegistration kMultilabel{
    objective_kind<Multilabel>("multilabel", /*takes_classes=*/true)};

}  // namespace rondo::nn
