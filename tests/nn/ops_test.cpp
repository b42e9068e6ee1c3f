#include "rondo/nn/binary_loss.hpp"
#include "rondo/nn/embed.hpp"
#include "rondo/nn/linear.hpp"

#include "conformance.hpp"

namespace rondo::test {
namespace {

Reference affine(std::size_t rows, std::size_t inputs, std::size_t outputs, bool relu) {
  return [=](const Variables& at) {
    const auto& x = at.at("x");
    const auto& weight = at.at("layer/weight");
    std::vector<double> y;
    for (std::size_t i = 0; i < rows; ++i) {
      for (std::size_t j = 0; j < outputs; ++j) {
        double sum = at.at("layer/bias")[j];
        for (std::size_t k = 0; k < inputs; ++k) sum += x[i * inputs + k] * weight[k * outputs + j];
        y.push_back(relu ? std::max(sum, 0.0) : sum);
      }
    }
    return y;
  };
}

}  // namespace

TEST_CASE("linear and logit conform", "[nn]") {
  const Precision precision = GENERATE(Precision::fp32, Precision::bf16);
  const std::size_t rows = GENERATE(0, 1, 131);
  const std::string kind = GENERATE("plain", "relu", "logit");
  CAPTURE(name_of(precision), rows, kind);
  set_thread_count(2);
  constexpr std::size_t inputs = 83;
  nn::Network network(precision);
  nn::Value& x = network.add_value(inputs, precision);
  x.set_rows(rows);
  const auto activation = kind == "relu" ? nn::Activation::relu : nn::Activation::none;
  nn::Value& y = kind == "logit" ? nn::logit(network, "layer", x)
                                 : nn::linear(network, "layer", x, 70, activation);
  check_conformance(network, outlet_of(y), {{"x", x.data(), x.gradient()}},
                    affine(rows, inputs, y.columns(), kind == "relu"));
}

TEST_CASE("embed conforms", "[nn]") {
  const Precision precision = GENERATE(Precision::fp32, Precision::bf16);
  const std::size_t examples = GENERATE(0, 900);
  const std::size_t width = GENERATE(1, 10, 23);
  CAPTURE(name_of(precision), examples, width);
  set_thread_count(2);
  constexpr std::size_t fields = 3;
  constexpr std::size_t table_rows = 2100;
  Dice dice(0);
  std::vector<std::uint32_t> index(examples * fields);
  for (auto& row : index) row = static_cast<std::uint32_t>(dice.below(table_rows));
  const std::vector<float> numbers = dice.normal(examples * 2);
  std::vector<float> rows(table_rows * width);
  std::vector<float> gradients(rows.size());
  const nn::EmbedInput input{{rows.data(), table_rows, width},
                             index,
                             {numbers.data(), examples, 2},
                             {gradients.data(), table_rows, width}};
  nn::Network network(precision);
  nn::Value& y = nn::embed(network, input, fields, width, 2);

  const auto reference = [&](const Variables& at) {
    std::vector<double> values;
    for (std::size_t i = 0; i < examples; ++i) {
      for (std::size_t field = 0; field < fields; ++field) {
        const double* row = &at.at("rows")[index[i * fields + field] * width];
        values.insert(values.end(), row, row + width);
      }
      values.insert(values.end(), {numbers[2 * i], numbers[2 * i + 1]});
    }
    return values;
  };
  check_conformance(network, outlet_of(y),
                    {{"rows", Tensor::of(input.rows), Tensor::of(input.row_gradients)}}, reference);
}

TEST_CASE("the binary loss and its gradient match their definition, at extreme logits too",
          "[nn]") {
  const std::vector<double> z{-200, -3, -0.5, 0, 0.25, 4, 200, 200, -200};
  const std::vector<float> labels{0, 1, 0, 1, 1, 0, 1, 0, 1};
  const auto loss_of = [&](std::size_t i, double logit) {
    return std::log1p(std::exp(labels[i] > 0 ? -logit : logit));
  };
  nn::Value logits(1, Precision::fp32);
  logits.set_rows(z.size());
  assign(logits.data(), z);
  nn::BinaryLoss loss(logits);
  const std::span<const float> predicted = loss.predict();
  loss.start_backward(labels, 0.5);

  double sum = 0;
  std::vector<double> probabilities;
  std::vector<double> gradient;
  for (std::size_t i = 0; i < z.size(); ++i) {
    sum += loss_of(i, z[i]);
    probabilities.push_back(1 / (1 + std::exp(-z[i])));
    gradient.push_back(0.5 * (loss_of(i, z[i] + 1e-5) - loss_of(i, z[i] - 1e-5)) / 2e-5);
  }
  CHECK(std::abs(loss.sum(labels) - sum) < 1e-5);
  CHECK(relative_error(predicted, probabilities) < 1e-6);
  CHECK(relative_error(values_of(logits.gradient()), gradient) < 1e-6);
}

}  // namespace rondo::test
