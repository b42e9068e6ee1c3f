#include "rondo/kernels/logistic.hpp"

#include <type_traits>

#include <Eigen/Core>

namespace rondo::kernels {
namespace {

template <class T>
auto array(std::span<T> values) {
  using Array = std::conditional_t<std::is_const_v<T>, const Eigen::ArrayXf, Eigen::ArrayXf>;
  return Eigen::Map<Array>(values.data(), static_cast<Eigen::Index>(values.size()));
}

}  // namespace

void sigmoid(std::span<const float> logits, std::span<float> probabilities) {
  // In double, so that equal logits tie wherever they stand: Eigen's vector and scalar exponentials
  // differ in the last bit.
  array(probabilities) = (1 + (-array(logits).cast<double>()).exp()).inverse().cast<float>();
}

double logistic_loss(std::span<const float> logits, std::span<const float> labels) {
  const auto z = array(logits);
  // -y log σ(z) - (1 - y) log(1 - σ(z)), in the form that cannot overflow.
  return (z.max(0.0F) - z * array(labels) + (-z.abs()).exp().log1p()).cast<double>().sum();
}

void logistic_loss_gradient(std::span<const float> probabilities, std::span<const float> labels,
                            float scale, std::span<float> gradient) {
  array(gradient) = scale * (array(probabilities) - array(labels));
}

}  // namespace rondo::kernels
