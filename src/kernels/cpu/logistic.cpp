#include "kernels/logistic.hpp"

#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <type_traits>

#include <Eigen/Core>

#include "core/vectorize.hpp"

namespace rondo::kernels {
namespace {

template <class T>
auto array(std::span<T> values) {
  using Array = std::conditional_t<std::is_const_v<T>, const Eigen::ArrayXf, Eigen::ArrayXf>;
  return Eigen::Map<Array>(values.data(), static_cast<Eigen::Index>(values.size()));
}

template <class T>
auto row_of(MatrixView<T> matrix, std::size_t row) {
  return array(std::span(matrix.row(row), matrix.columns));
}

/// Returns exp(x) for x ≤ 0 within two parts in ten million, or 0 below e⁻⁶⁰. Eigen's is compiled
/// for the baseline processor only, and this one vectorises in its caller's instruction set.
[[gnu::always_inline]] inline float exp_of_negative(float x) {
  constexpr float least = -60;
  constexpr float rounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
  const float shifted = x * std::numbers::log2e_v<float> + rounder;
  const float whole = shifted - rounder;
  // The logarithm of 2 is taken in two parts, of which the first multiplies exactly.
  const float r = x - whole * 0x1.62e4p-1F - whole * 0x1.7f7d1cp-20F;
  const float series =
      1 + r * (1 + r * (1 / 2.0F +
                        r * (1 / 6.0F + r * (1 / 24.0F + r * (1 / 120.0F + r * (1 / 720.0F))))));
  const std::uint32_t bits =
      std::bit_cast<std::uint32_t>(series) + (std::bit_cast<std::uint32_t>(shifted) << 23U);
  return std::bit_cast<float>(x > least ? bits : 0);
}

/// Returns log(1 + x) for x in [0, 1], to a float's precision. It sums the power series of
/// 2 atanh(s), where s = x / (2 + x).
[[gnu::always_inline]] inline float log1p_of_fraction(float x) {
  const float s = x / (2 + x);
  const float q = s * s;
  const float tail = 1 / 7.0F + q * (1 / 9.0F + q * (1 / 11.0F + q * (1 / 13.0F)));
  return 2 * s * (1 + q * (1 / 3.0F + q * (1 / 5.0F + q * tail)));
}

}  // namespace

RONDO_VECTORIZED float softmax_cross_entropy(std::span<float> logits, std::size_t label,
                                             float scale) {
  float* const values = logits.data();
  const std::size_t count = logits.size();
  const float own = values[label];
  float largest = own;
#pragma omp simd reduction(max : largest)
  for (std::size_t j = 0; j < count; ++j) largest = values[j] > largest ? values[j] : largest;
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (std::size_t j = 0; j < count; ++j) sum += values[j] = exp_of_negative(values[j] - largest);
  const float factor = scale / sum;
#pragma omp simd
  for (std::size_t j = 0; j < count; ++j) values[j] *= factor;
  values[label] -= scale;
  return std::log(sum) + (largest - own);
}

void exponentiate(std::span<float> values) { array(values) = array(values).exp(); }

void sigmoid(std::span<const float> logits, std::span<float> probabilities) {
  // Eigen's vector and scalar exponentials differ in the last bit. Working in double hides that, so
  // equal logits get equal probabilities at any position.
  array(probabilities) = (1 + (-array(logits).cast<double>()).exp()).inverse().cast<float>();
}

RONDO_VECTORIZED double logistic_loss(std::span<const float> logits, std::span<const float> labels,
                                      std::span<const float> weights) {
  // This is -y log σ(z) - (1 - y) log(1 - σ(z)), in a form that cannot overflow.
  const auto loss = [&](std::size_t i) {
    const float z = logits[i];
    return double{(z > 0 ? z : 0) - z * labels[i] +
                  log1p_of_fraction(exp_of_negative(-std::abs(z)))};
  };
  double sum = 0;
  if (weights.empty()) {
#pragma omp simd reduction(+ : sum)
    for (std::size_t i = 0; i < logits.size(); ++i) sum += loss(i);
  } else {
#pragma omp simd reduction(+ : sum)
    for (std::size_t i = 0; i < logits.size(); ++i) sum += weights[i] * loss(i);
  }
  return sum;
}

void logistic_loss_gradient(std::span<const float> probabilities, std::span<const float> labels,
                            float scale, std::span<float> gradient,
                            std::span<const float> weights) {
  array(gradient) = scale * (array(probabilities) - array(labels));
  if (!weights.empty()) array(gradient) *= array(weights);
}

void softmax(MatrixView<const float> logits, MatrixView<float> probabilities) {
  for (std::size_t i = 0; i < logits.rows; ++i) {
    const auto z = row_of(logits, i);
    auto p = row_of(probabilities, i);
    p = (z - z.maxCoeff()).exp();
    p /= p.sum();
  }
}

double softmax_loss(MatrixView<const float> logits, std::span<const float> classes,
                    std::span<const float> weights) {
  double sum = 0;
  for (std::size_t i = 0; i < logits.rows; ++i) {
    const auto z = row_of(logits, i);
    if (!z.allFinite()) return std::numeric_limits<double>::quiet_NaN();
    const float largest = z.maxCoeff();
    const double loss = std::log(double{(z - largest).exp().sum()}) + largest -
                        logits(i, static_cast<std::size_t>(classes[i]));
    sum += weights.empty() ? loss : weights[i] * loss;
  }
  return sum;
}

void softmax_loss_gradient(MatrixView<const float> probabilities, std::span<const float> classes,
                           float scale, MatrixView<float> gradient,
                           std::span<const float> weights) {
  for (std::size_t i = 0; i < gradient.rows; ++i) {
    row_of(gradient, i) = row_of(probabilities, i);
    gradient(i, static_cast<std::size_t>(classes[i])) -= 1;
    row_of(gradient, i) *= weights.empty() ? scale : scale * weights[i];
  }
}

}  // namespace rondo::kernels
