// Implements batch normalisation (Ioffe and Szegedy, 2015) as PyTorch's SyncBatchNorm does, with ε
// = 1e-5, and with running statistics of momentum 0.1 for prediction.
#pragma once

#include <cmath>

#include "kernels/batch_norm.hpp"
#include "nn/dense/dense_op.hpp"

namespace rondo::nn {

/// `batch_norm`: dropout(relu(norm(x))). The statistics cover all ranks' shares of the batch, so in
/// training both passes are collective.
class BatchNorm final : public DenseOp {
 public:
  explicit BatchNorm(const OpArguments& arguments)
      : name_(arguments.name()),
        input_(arguments.input(0)),
        dropout_(arguments.dropout()),
        width_(input_->columns()) {
    output_ = Value(width_, arguments.precision());
    output_.set_rectified(true);
    running_mean_.is_statistic = running_variance_.is_statistic = true;
  }

  // The running statistics are stored as weights are. Every rank writes the same values to them.
  std::vector<Parameter*> parameters() override {
    return {&gain_, &shift_, &running_mean_, &running_variance_};
  }

  void forward(Context& context) override {
    if (context.noise) measure_batch(context);
    slopes_.resize(width_);
    offsets_.resize(width_);
    for (const auto& [parameter, target] : {std::pair(&gain_, &slopes_), {&shift_, &offsets_}}) {
      kernels::convert(parameter->weights, Tensor::of({target->data(), 1, width_}));
    }
    fold(context.noise ? columns_ : running_columns(), slopes_, offsets_);
    output_.set_rows(input_->rows());
    kernels::scale_and_activate(input_->data(), {slopes_, offsets_}, dropout_.in(context),
                                output_.data());
  }

  void backward(Context& context) override {
    const std::span<double> sums = std::span(sums_).first(2 * width_);
    kernels::sum_gradient_moments(input_->data(), output_.data(), dropout_.rate, output_.gradient(),
                                  sums);
    for (std::size_t j = 0; j < width_; ++j) {
      sums[width_ + j] =
          (sums[width_ + j] - columns_[j].mean * sums[j]) * columns_[j].inverse_deviation;
      shift_.gradient.data[j] = static_cast<float>(sums[j]);
      gain_.gradient.data[j] = static_cast<float>(sums[width_ + j]);
    }
    context.sum_over_batch(sums);

    // The input's gradient is the output's, less its mean and its component along the normalised
    // input. For each column, that is an affine function of the output's gradient and of the input.
    std::vector<float> slopes(width_);
    for (std::size_t j = 0; j < width_; ++j) {
      const double along =
          slopes_[j] * columns_[j].inverse_deviation * sums[width_ + j] / examples_;
      slopes[j] = static_cast<float>(-along);
      offsets_[j] = static_cast<float>(along * columns_[j].mean - slopes_[j] * sums[j] / examples_);
    }
    input_.pass_gradient([&](const Tensor& dx) {
      kernels::blend_columns(slopes_, output_.gradient(), {slopes, offsets_}, input_->data(), dx);
    });
  }

  void export_to_onnx(OnnxBuilder& onnx) const override {
    std::vector<float> slopes(gain_.master.begin(), gain_.master.end());
    std::vector<float> offsets(shift_.master.begin(), shift_.master.end());
    fold(running_columns(), slopes, offsets);
    const auto scaled = onnx.node("Mul", {onnx[*input_], onnx.floats(slopes)});
    onnx[output_] = onnx.node("Relu", {onnx.node("Add", {scaled, onnx.floats(offsets)})});
  }

 private:
  static constexpr double kMomentum = 0.1;

  struct Column {
    static Column of(double mean, double variance) {
      return {mean, 1 / std::sqrt(std::max(variance, 0.0) + 1e-5)};
    }
    double mean;
    double inverse_deviation;
  };

  /// Folds the normalisation into `gains` and `shifts`, so that gain · x + shift does both steps.
  static void fold(std::span<const Column> columns, std::span<float> gains,
                   std::span<float> shifts) {
    for (std::size_t j = 0; j < columns.size(); ++j) {
      gains[j] = static_cast<float>(gains[j] * columns[j].inverse_deviation);
      shifts[j] = static_cast<float>(shifts[j] - gains[j] * columns[j].mean);
    }
  }

  std::vector<Column> running_columns() const {
    std::vector<Column> columns(width_);
    std::ranges::transform(running_mean_.master, running_variance_.master, columns.begin(),
                           Column::of);
    return columns;
  }

  /// Collective. Computes the batch's statistics, and updates the running ones.
  void measure_batch(const Context& context) {
    sums_.resize(2 * width_ + 1);
    columns_.resize(width_);
    kernels::sum_moments(input_->data(), std::span(sums_).first(2 * width_));
    sums_.back() = static_cast<double>(input_->rows());
    context.sum_over_batch(sums_);
    examples_ = std::max(sums_.back(), 1.0);
    const auto update = [](float& running, double now) {
      running = static_cast<float>(std::lerp(double{running}, now, kMomentum));
    };
    for (std::size_t j = 0; j < width_; ++j) {
      const double mean = sums_[j] / examples_;
      const double variance = sums_[width_ + j] / examples_ - mean * mean;
      columns_[j] = Column::of(mean, variance);
      if (examples_ < 2) continue;
      update(running_mean_.master[j], mean);
      update(running_variance_.master[j], variance * examples_ / (examples_ - 1));
    }
  }

  std::string name_;
  Input input_;
  LayerDropout dropout_;
  std::size_t width_;
  Parameter gain_{name_ + "/gain", {width_}, 0, 1};
  Parameter shift_{name_ + "/shift", {width_}};
  Parameter running_mean_{name_ + "/mean", {width_}};
  Parameter running_variance_{name_ + "/variance", {width_}, 0, 1};

  // These describe the last batch. They are allocated on first use, which is after the shapes of a
  // stored model have been checked.
  double examples_ = 1;
  std::vector<double> sums_;
  std::vector<Column> columns_;
  std::vector<float> slopes_;
  std::vector<float> offsets_;
};

inline const OpRegistration kBatchNorm{op_kind<BatchNorm>("batch_norm")};

}  // namespace rondo::nn
