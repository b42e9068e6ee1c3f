// The objectives that predict a quantity. The network works on a standardised label, so that its
// learning rate and initial weights suit any unit. Predictions and metrics have the label's unit.
#pragma once

#include <algorithm>
#include <cmath>

#include <fmt/compile.h>

#include "nn/objectives/metrics/errors.hpp"

namespace rondo::nn {

/// The common base of `Regression` and `Tweedie`. `Form` has these static functions of a logit z
/// and a standardised label y: `mean(z)`, `loss(z, y)`, and `slope(z, y)`, its derivative in z.
template <class Form>
class Quantity : public Objective {
 public:
  Quantity(Target target, Units units) : target_(std::move(target)), units_(units) {}

  void predict(MatrixView<const float> logits, MatrixView<float> predictions) const override {
    for (std::size_t i = 0; i < logits.rows; ++i)
      predictions(i, 0) =
          static_cast<float>(units_.shift + units_.scale * Form::mean(logits(i, 0)));
  }
  Units units() const override { return units_; }

  double loss(const Outputs& outputs, const Labels& labels) const override {
    double sum = 0;
    for (std::size_t i = 0; i < labels.values.rows; ++i)
      sum += labels.weight_of(i) * Form::loss(outputs.logits(i, 0), standardized(labels, i));
    return sum;
  }
  void gradient(const Outputs& outputs, const Labels& labels, float scale,
                MatrixView<float> gradient) const override {
    for (std::size_t i = 0; i < labels.values.rows; ++i) {
      const double slope = Form::slope(outputs.logits(i, 0), standardized(labels, i));
      gradient(i, 0) = scale * labels.weight_of(i) * static_cast<float>(slope);
    }
  }

  std::unique_ptr<Metrics> make_metrics(MetricsMode mode) const override {
    return make_error_metrics(target_, mode);
  }
  void print(const Outputs& outputs, std::size_t example, std::string& line) const override {
    fmt::format_to(std::back_inserter(line), FMT_COMPILE("\t{}"), outputs.predictions(example, 0));
  }

 private:
  double standardized(const Labels& labels, std::size_t example) const {
    return (double{labels.values(example, 0)} - units_.shift) / units_.scale;
  }

  Target target_;
  Units units_;
};

/// `regression`: half the squared error, in deviations of the training labels. Beyond
/// `kMostSlope` deviations it rises only linearly, as Huber's loss does, so that one mistyped label
/// cannot undo what all the others have taught.
class Regression final : public Quantity<Regression> {
 public:
  explicit Regression(const Target& target)
      : Quantity(target, {static_cast<float>(target.deviation), static_cast<float>(target.mean)}) {}

  static double mean(double z) { return z; }
  static double loss(double z, double y) { return slope(z, y) * (z - y - slope(z, y) / 2); }
  static double slope(double z, double y) { return std::clamp(z - y, -kMostSlope, kMostSlope); }
  using Quantity::loss;
  std::string onnx_operator() const override { return "Identity"; }

 private:
  static constexpr double kMostSlope = 20;
};

/// `tweedie`: for amounts that are skewed and never negative, such as watch time or money spent.
/// The logit is the logarithm of the predicted mean, in means of the training labels. The loss is
/// half the Tweedie deviance of power 1.5. Unlike the squared error of a logarithm, it predicts the
/// mean without a bias, and allows zeros.
class Tweedie final : public Quantity<Tweedie> {
 public:
  explicit Tweedie(const Target& target)
      : Quantity(target, {target.mean > 0 ? static_cast<float>(target.mean) : 1, 0}) {}

  static double mean(double z) { return std::exp(z); }
  static double loss(double z, double y) {
    const double root = std::exp(z / 2);
    return 2 * (root - std::sqrt(y)) * (root - std::sqrt(y)) / root;
  }
  static double slope(double z, double y) { return std::exp(z / 2) - y * std::exp(-z / 2); }
  using Quantity::loss;
  std::string onnx_operator() const override { return "Exp"; }
};

inline const ObjectiveRegistration kRegression{objective_kind<Regression>("regression")};
inline const ObjectiveRegistration kTweedie{objective_kind<Tweedie>("tweedie")};

}  // namespace rondo::nn
