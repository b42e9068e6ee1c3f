// Batch normalisation with a ReLU and dropout: the sweeps over a batch, and the arithmetic for each
// column between them. Sums over the batch are in double, so that they hardly depend on how it is
// divided. All tensors of a call are [examples × columns], in one precision.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "kernels/activation.hpp"

namespace rondo::kernels {

/// Maps x[i, j] to slopes[j] · x[i, j] + offsets[j].
struct ColumnAffine {
  std::span<const float> slopes;
  std::span<const float> offsets;
};

/// Sets sums[2 × columns + 1] to the sum of each column, the sum of each column's squares, and the
/// number of examples.
void sum_moments(const Tensor& input, std::span<double> sums);

/// Sets output = dropout(relu(affine(input))).
void scale_and_activate(const Tensor& input, const ColumnAffine& affine, const Dropout& dropout,
                        const Tensor& output);

/// Turns `gradient`, in place, from that of `scale_and_activate`'s output into that of
/// affine(input). Sets sums[2 × columns] to the column sums of the new gradient, followed by those
/// of gradient ⊙ input.
void sum_gradient_moments(const Tensor& input, const Tensor& output, float dropout_rate,
                          const Tensor& gradient, std::span<double> sums);

/// Sets result = factors ⊙ gradient + affine(input), with a factor for each column. The gradient of
/// batch normalisation's input has this form.
void blend_columns(std::span<const float> factors, const Tensor& gradient,
                   const ColumnAffine& affine, const Tensor& input, const Tensor& result);

/// A column's mean, and the inverse of its standard deviation, with ε = 1e-5.
struct ColumnScale {
  RONDO_HOST_DEVICE static ColumnScale of(double mean, double variance) {
    return {mean, 1 / std::sqrt(std::max(variance, 0.0) + 1e-5)};
  }

  /// Folds the normalisation into a gain and a shift, so that gain · x + shift does both steps.
  RONDO_HOST_DEVICE void fold_into(float& gain, float& shift) const {
    gain = static_cast<float>(gain * inverse_deviation);
    shift = static_cast<float>(shift - gain * mean);
  }

  double mean;
  double inverse_deviation;
};

/// The steps between the sweeps, in their order.
enum class ColumnStep {
  /// Folds the running statistics into `slopes` and `offsets`.
  predict,
  /// Does so with the statistics of `sum_moments` instead, and updates the running ones.
  train,
  /// Sets the gain's and the shift's gradients from the sums of `sum_gradient_moments`.
  parameter_gradients,
  /// Sets `gradient_slopes` and `offsets` for `blend_columns`.
  input_gradient,
};

/// Views of what a layer keeps for each column. All but `sums` are [columns].
struct BatchNormColumns {
  std::span<float> running_means;
  std::span<float> running_variances;
  std::span<float> gain_gradient;
  std::span<float> shift_gradient;
  std::span<double> sums;  ///< [2 × columns + 1]
  std::span<ColumnScale> scales;
  /// Before a forward step, these two must hold the gains and the shifts.
  std::span<float> slopes;
  std::span<float> offsets;
  std::span<float> gradient_slopes;

  /// Takes a step for column j.
  RONDO_HOST_DEVICE void update(ColumnStep step, std::size_t j) const {
    if (step == ColumnStep::predict)
      return ColumnScale::of(running_means[j], running_variances[j])
          .fold_into(slopes[j], offsets[j]);

    const double examples = std::max(sums.back(), 1.0);
    const double first = sums[j];
    double& second = sums[slopes.size() + j];
    if (step == ColumnStep::train) {
      measure(j, first / examples, second / examples, examples);
    } else if (step == ColumnStep::parameter_gradients) {
      second = (second - scales[j].mean * first) * scales[j].inverse_deviation;
      shift_gradient[j] = static_cast<float>(first);
      gain_gradient[j] = static_cast<float>(second);
    } else {
      // The input's gradient is the output's, less its mean and its component along the normalised
      // input. That is an affine function of the output's gradient and of the input.
      const double along = slopes[j] * scales[j].inverse_deviation * second / examples;
      gradient_slopes[j] = static_cast<float>(-along);
      offsets[j] = static_cast<float>(along * scales[j].mean - slopes[j] * first / examples);
    }
  }

 private:
  RONDO_HOST_DEVICE void measure(std::size_t j, double mean, double mean_square,
                                 double examples) const {
    constexpr double momentum = 0.1;
    const double variance = mean_square - mean * mean;
    scales[j] = ColumnScale::of(mean, variance);
    scales[j].fold_into(slopes[j], offsets[j]);
    if (examples < 2) return;
    const double unbiased = variance * examples / (examples - 1);
    running_means[j] = static_cast<float>(std::lerp(double{running_means[j]}, mean, momentum));
    running_variances[j] =
        static_cast<float>(std::lerp(double{running_variances[j]}, unbiased, momentum));
  }
};

/// Takes one step for every column.
void step_columns(const BatchNormColumns& columns, ColumnStep step);

}  // namespace rondo::kernels
