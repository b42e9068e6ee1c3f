// Implements batch normalisation (Ioffe and Szegedy, 2015) as PyTorch's SyncBatchNorm does, with ε
// = 1e-5, and with running statistics of momentum 0.1 for prediction.
#pragma once

#include "nn/dense/dense_op.hpp"

namespace rondo::nn {

/// `batch_norm`: dropout(relu(norm(x))). The statistics cover all ranks' shares of the batch, so in
/// training both passes are collective.
class BatchNorm final : public DenseOp {
 public:
  explicit BatchNorm(const OpArguments& arguments)
      : DenseOp(arguments),
        name_(arguments.name()),
        input_(arguments.input(0)),
        dropout_(arguments.dropout()),
        width_(input_->columns()) {
    output_ = arguments.make_value(width_);
    output_.set_rectified(true);
    running_mean_.is_statistic = running_variance_.is_statistic = true;
  }

  // The running statistics are stored as weights are. Every rank writes the same values to them.
  std::vector<Parameter*> parameters() override {
    return {&gain_, &shift_, &running_mean_, &running_variance_};
  }

  void forward(Context& context) override {
    const kernels::BatchNormColumns state = columns();
    device_.convert(gain_.weights, Tensor::of(state.slopes));
    device_.convert(shift_.weights, Tensor::of(state.offsets));
    if (context.noise) {
      device_.sum_moments(input_->data(), state.sums);
      context.sum_over_batch(state.sums);
    }
    device_.step_columns(state, context.noise ? Step::train : Step::predict);
    output_.set_rows(input_->rows());
    device_.scale_and_activate(input_->data(), {state.slopes, state.offsets}, dropout_.in(context),
                               output_.data());
  }

  void backward(Context& context) override {
    kernels::BatchNormColumns state = columns();
    state.gain_gradient = gain_.flat_gradient();
    state.shift_gradient = shift_.flat_gradient();
    const std::span<double> sums = state.sums.first(2 * width_);
    device_.sum_gradient_moments(input_->data(), output_.data(), dropout_.rate, output_.gradient(),
                                 sums);
    device_.step_columns(state, Step::parameter_gradients);
    context.sum_over_batch(sums);
    device_.step_columns(state, Step::input_gradient);
    input_.pass_gradient([&](const Tensor& dx) {
      device_.blend_columns(state.slopes, output_.gradient(),
                            {state.gradient_slopes, state.offsets}, input_->data(), dx);
    });
  }

  void export_to_onnx(OnnxBuilder& onnx) const override {
    std::vector<float> slopes(gain_.master.begin(), gain_.master.end());
    std::vector<float> offsets(shift_.master.begin(), shift_.master.end());
    for (std::size_t j = 0; j < width_; ++j) {
      kernels::ColumnScale::of(running_mean_.master[j], running_variance_.master[j])
          .fold_into(slopes[j], offsets[j]);
    }
    const auto scaled = onnx.node("Mul", {onnx[*input_], onnx.floats(slopes)});
    onnx[output_] = onnx.node("Relu", {onnx.node("Add", {scaled, onnx.floats(offsets)})});
  }

 private:
  using Step = kernels::ColumnStep;

  kernels::BatchNormColumns columns() {
    sums_.reset(2 * width_ + 1);
    scales_.reset(width_);
    for (Buffer<float>* buffer : {&slopes_, &offsets_, &gradient_slopes_}) buffer->reset(width_);
    return {.running_means = running_mean_.master,
            .running_variances = running_variance_.master,
            .sums = sums_.span(),
            .scales = scales_.span(),
            .slopes = slopes_.span(),
            .offsets = offsets_.span(),
            .gradient_slopes = gradient_slopes_.span()};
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
  Buffer<double> sums_{device_};
  Buffer<kernels::ColumnScale> scales_{device_};
  Buffer<float> slopes_{device_}, offsets_{device_}, gradient_slopes_{device_};
};

inline const OpRegistration kBatchNorm{op_kind<BatchNorm>("batch_norm", RunsOn::any_device)};

}  // namespace rondo::nn
