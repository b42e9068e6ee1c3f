#include "conformance.hpp"
#include "nn/dense/batch_norm.hpp"
#include "nn/dense/embed.hpp"
#include "nn/dense/interactions.hpp"
#include "nn/objectives/binary_loss.hpp"

namespace rondo::test {
namespace {

using Doubles = std::vector<double>;

/// x · weight, plus the bias if the layer has one.
Doubles affine(const Variables& at, const std::string& layer, const Doubles& x,
               std::size_t inputs) {
  const Doubles& weight = at.at(layer + "/weight");
  const std::size_t outputs = weight.size() / inputs;
  const Doubles bias = at.contains(layer + "/bias") ? at.at(layer + "/bias") : Doubles(outputs);
  Doubles y;
  for (std::size_t i = 0; i < x.size() / inputs; ++i) {
    for (std::size_t j = 0; j < outputs; ++j) {
      y.push_back(bias[j]);
      for (std::size_t k = 0; k < inputs; ++k)
        y.back() += x[i * inputs + k] * weight[k * outputs + j];
    }
  }
  return y;
}

/// The dot products of all pairs among `count` vectors.
Doubles naive_pair_dots(const double* vectors, std::size_t count, std::size_t width) {
  Doubles dots;
  for (std::size_t a = 1; a < count; ++a) {
    for (std::size_t b = 0; b < a; ++b)
      dots.push_back(std::inner_product(&vectors[a * width], &vectors[(a + 1) * width],
                                        &vectors[b * width], 0.0));
  }
  return dots;
}

/// A network with an input "x", in each precision and with several numbers of rows.
struct Rig {
  Rig(Precision precision, std::size_t count, std::size_t columns)
      : rows(count), network(precision), x(network.add_value(columns, precision)), keys(count) {
    set_thread_count(2);
    x.set_rows(rows);
    std::iota(keys.begin(), keys.end(), 5);
    examples.keys = keys;
  }

  void check(nn::Value& y, const Reference& reference) {
    check_conformance(network, outlet_of(y), {{"x", x.data(), x.gradient()}}, reference);
  }

  /// dropout(relu(y)) for the layer of that name.
  Doubles activate(Doubles y, std::size_t columns, float rate) const {
    std::vector<float> mask(y.size(), 1.0F);
    kernels::drop({rate, Random(kNoiseSeed).fork("layer"), keys},
                  Tensor::of({mask.data(), rows, columns}));
    for (std::size_t i = 0; i < y.size(); ++i) y[i] = std::max(y[i], 0.0) * mask[i];
    return y;
  }

  std::size_t rows;
  nn::Network network;
  nn::Value& x;
  std::vector<std::uint32_t> keys;
  nn::Examples examples;
};

}  // namespace

TEST_CASE("layers conform", "[nn]") {
  constexpr std::size_t inputs = 83;
  constexpr std::size_t outputs = 70;
  const Precision precision = GENERATE(Precision::fp32, Precision::bf16);
  Rig rig(precision, GENERATE(0, 1, 131), inputs);
  CAPTURE(name_of(precision), rig.rows);
  const auto plain = [](const Variables& at) { return affine(at, "layer", at.at("x"), inputs); };
  SECTION("project") { rig.check(nn::project(rig.network, "layer", rig.x, outputs), plain); }
  SECTION("logit") { rig.check(nn::logit(rig.network, "layer", rig.x), plain); }
  SECTION("dense") {
    const float rate = GENERATE(0.0F, 0.3F);
    rig.check(nn::dense(rig.network, "layer", rig.x, outputs, {rate, &rig.examples}),
              [&](const Variables& at) { return rig.activate(plain(at), outputs, rate); });
  }
  SECTION("two logits of one input") {
    nn::Value& first = nn::logit(rig.network, "other", rig.x);
    rig.check(nn::add(rig.network, first, nn::logit(rig.network, "layer", rig.x)),
              [&](const Variables& at) {
                Doubles y = affine(at, "other", at.at("x"), inputs);
                std::ranges::transform(y, plain(at), y.begin(), std::plus());
                return y;
              });
  }
}

TEST_CASE("batch norm conforms", "[nn]") {
  constexpr std::size_t width = 37;
  Rig rig(GENERATE(Precision::fp32, Precision::bf16), GENERATE(0, 131), width);
  const float rate = GENERATE(0.0F, 0.3F);
  rig.check(nn::batch_norm(rig.network, "layer", rig.x, rig.examples, rate),
            [&](const Variables& at) {
              Doubles y = at.at("x");
              for (std::size_t j = 0; j < width; ++j) {
                double mean = 0;
                double variance = 0;
                for (std::size_t i = j; i < y.size(); i += width) mean += y[i] / double(rig.rows);
                for (std::size_t i = j; i < y.size(); i += width)
                  variance += std::pow(y[i] - mean, 2) / double(rig.rows);
                for (std::size_t i = j; i < y.size(); i += width)
                  y[i] = (y[i] - mean) / std::sqrt(variance + 1e-5) * at.at("layer/gain")[j] +
                         at.at("layer/shift")[j];
              }
              return rig.activate(y, width, rate);
            });
}

TEST_CASE("interactions conform", "[nn]") {
  const Precision precision = GENERATE(Precision::fp32, Precision::bf16);
  const std::size_t width = GENERATE(3, 18);
  const std::size_t fields = width == 3 ? 19 : 3;
  const std::size_t columns = fields * width;
  Rig rig(precision, GENERATE(0, 70), columns);
  CAPTURE(name_of(precision), width, rig.rows);
  SECTION("second order, which leaves the last columns alone") {
    rig.check(nn::second_order(rig.network, rig.x, fields - 1, width), [&](const Variables& at) {
      Doubles y;
      for (std::size_t i = 0; i < rig.rows; ++i) {
        const Doubles dots = naive_pair_dots(&at.at("x")[i * columns], fields - 1, width);
        y.push_back(std::reduce(dots.begin(), dots.end()));
      }
      return y;
    });
  }
  SECTION("pair dots") {
    rig.check(nn::pair_dots(rig.network, nn::project(rig.network, "lead", rig.x, width), rig.x),
              [&](const Variables& at) {
                const Doubles leads = affine(at, "lead", at.at("x"), columns);
                Doubles y;
                for (std::size_t i = 0; i < rig.rows; ++i) {
                  Doubles vectors(&leads[i * width], &leads[i * width] + width);
                  std::ranges::copy(vectors, std::back_inserter(y));
                  std::copy_n(&at.at("x")[i * columns], columns, std::back_inserter(vectors));
                  std::ranges::copy(naive_pair_dots(vectors.data(), fields + 1, width),
                                    std::back_inserter(y));
                }
                return y;
              });
  }
  SECTION("cross") {
    rig.check(nn::cross(rig.network, "layer", rig.x, 2), [&](const Variables& at) {
      Doubles y = at.at("x");
      for (const char* layer : {"layer1", "layer2"}) {
        const Doubles gate = affine(at, layer, y, columns);
        for (std::size_t i = 0; i < y.size(); ++i) y[i] += at.at("x")[i] * gate[i];
      }
      return y;
    });
  }
}

TEST_CASE("embed and the first order conform", "[nn]") {
  const Precision precision = GENERATE(Precision::fp32, Precision::bf16);
  const std::size_t count = GENERATE(0, 700);
  const std::size_t width = GENERATE(1, 10, 23);
  const InputShape shape = GENERATE(InputShape{3, 2}, InputShape{1, 2, {3}});
  CAPTURE(name_of(precision), count, width, shape.ids());
  set_thread_count(2);
  constexpr std::size_t table_rows = 2100;
  Dice dice(0);
  std::vector<std::uint32_t> index(count * shape.ids());
  for (auto& row : index) row = static_cast<std::uint32_t>(dice.below(table_rows));
  const std::vector<float> floats = dice.normal(count * shape.floats());
  std::vector<float> rows(table_rows * width);
  std::vector<float> gradients(rows.size());
  const nn::Examples examples{shape,
                              {rows.data(), table_rows, width},
                              index,
                              {floats.data(), count, shape.floats()},
                              {gradients.data(), table_rows, width}};
  nn::Network network(precision);
  const bool is_first_order = width == 1;
  nn::Value& y = is_first_order ? nn::first_order(network, "layer", examples, 0)
                                : nn::embed(network, examples, width);

  const auto reference = [&](const Variables& at) {
    Doubles values;
    for (std::size_t i = 0; i < count; ++i) {
      Doubles fields(shape.fields() * width);
      for (std::size_t id = 0; id < shape.ids(); ++id) {
        const double share = id < shape.singles ? 1 : examples.floats(i, 2 + id - shape.singles);
        for (std::size_t j = 0; j < width; ++j)
          fields[std::min(id, shape.singles) * width + j] +=
              share * at.at("rows")[index[i * shape.ids() + id] * width + j];
      }
      const Doubles numbers{examples.floats(i, 0), examples.floats(i, 1)};
      if (is_first_order) {
        values.push_back(
            std::reduce(fields.begin(), fields.end(), affine(at, "layer", numbers, 2).front()));
      } else {
        for (const Doubles& part : {fields, numbers})
          values.insert(values.end(), part.begin(), part.end());
      }
    }
    return values;
  };
  check_conformance(network, outlet_of(y),
                    {{"rows", Tensor::of(examples.rows), Tensor::of(examples.row_gradients)}},
                    reference);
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
