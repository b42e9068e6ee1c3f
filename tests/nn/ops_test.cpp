// Checks each operation of the dense networks against a naive reference (conformance.hpp).
#include "conformance.hpp"
#include "support/operations.hpp"

namespace rondo::test {
namespace {

using Doubles = std::vector<double>;

/// Returns x · weight, plus the bias if the layer has one.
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

/// Returns the dot products of all pairs among `count` vectors.
Doubles naive_pair_dots(const double* vectors, std::size_t count, std::size_t width) {
  Doubles dots;
  for (std::size_t a = 1; a < count; ++a) {
    for (std::size_t b = 0; b < a; ++b)
      dots.push_back(std::inner_product(&vectors[a * width], &vectors[(a + 1) * width],
                                        &vectors[b * width], 0.0));
  }
  return dots;
}

/// Describes a network with one input, "x", of the given precision and shape.
struct OpFixture {
  OpFixture(Precision type, std::size_t count, std::size_t width)
      : precision(type), rows(count), inputs(width), keys(count) {
    set_thread_count(2);
    std::iota(keys.begin(), keys.end(), 5);
  }

  void add(const nn::OpSpec& op) { ops.push_back(op); }

  void check(const nn::OpSpec& last, const Reference& reference) {
    on_each_device(precision, [&](Device& device) {
      OpChain chain(precision, inputs, shape, device);
      chain.state.dropout = dropout;
      chain.x.set_rows(rows);
      for (const nn::OpSpec& op : ops) chain.add(op);
      const Buffer<std::uint32_t> positions = copy_to(device, keys);
      nn::Examples examples;
      examples.positions = positions.span();
      return check_conformance(chain.network, examples, outlet_of(chain.add(last)),
                               {{"x", chain.x.data(), chain.x.gradient()}}, reference);
    });
  }

  /// Returns dropout(relu(y)), with the mask of an operation that is named "layer".
  Doubles activate(Doubles y, std::size_t columns, float rate) const {
    std::vector<float> mask(y.size(), 1.0F);
    kernels::drop({rate, Random(kNoiseSeed).fork("layer"), keys},
                  Tensor::of({mask.data(), rows, columns}));
    for (std::size_t i = 0; i < y.size(); ++i) y[i] = std::max(y[i], 0.0) * mask[i];
    return y;
  }

  Precision precision;
  std::size_t rows;
  std::size_t inputs;
  std::vector<std::uint32_t> keys;
  InputShape shape;
  float dropout = 0;
  nn::NetworkSpec ops;
};

}  // namespace

TEST_CASE("layers conform", "[nn][device]") {
  constexpr std::size_t inputs = 83;
  constexpr std::size_t outputs = 70;
  const Precision precision = GENERATE(Precision::fp32, Precision::bf16);
  OpFixture fixture(precision, GENERATE(0, 1, 131), inputs);
  CAPTURE(name_of(precision), fixture.rows);
  const auto plain = [](const Variables& at) { return affine(at, "layer", at.at("x"), inputs); };
  SECTION("project") { fixture.check({"project", "layer", {"x"}, {{"width", outputs}}}, plain); }
  SECTION("logit") { fixture.check({"logit", "layer", {"x"}}, plain); }
  SECTION("dense") {
    const float rate = fixture.dropout = GENERATE(0.0F, 0.3F);
    fixture.check({"dense", "layer", {"x"}, {{"width", outputs}, {"dropout", 1}}},
                  [&](const Variables& at) { return fixture.activate(plain(at), outputs, rate); });
  }
  SECTION("two logits of one input") {
    fixture.add({"logit", "other", {"x"}});
    fixture.add({"logit", "layer", {"x"}});
    fixture.check({"add", "sum", {"other", "layer"}}, [&](const Variables& at) {
      Doubles y = affine(at, "other", at.at("x"), inputs);
      std::ranges::transform(y, plain(at), y.begin(), std::plus());
      return y;
    });
  }
}

TEST_CASE("batch norm conforms", "[nn][device]") {
  constexpr std::size_t width = 37;
  OpFixture fixture(GENERATE(Precision::fp32, Precision::bf16), GENERATE(0, 131), width);
  const float rate = fixture.dropout = GENERATE(0.0F, 0.3F);
  fixture.check({"batch_norm", "layer", {"x"}, {{"dropout", 1}}}, [&](const Variables& at) {
    Doubles y = at.at("x");
    for (std::size_t j = 0; j < width; ++j) {
      double mean = 0;
      double variance = 0;
      for (std::size_t i = j; i < y.size(); i += width) mean += y[i] / double(fixture.rows);
      for (std::size_t i = j; i < y.size(); i += width)
        variance += std::pow(y[i] - mean, 2) / double(fixture.rows);
      for (std::size_t i = j; i < y.size(); i += width)
        y[i] = (y[i] - mean) / std::sqrt(variance + 1e-5) * at.at("layer/gain")[j] +
               at.at("layer/shift")[j];
    }
    return fixture.activate(y, width, rate);
  });
}

TEST_CASE("interactions conform", "[nn][device]") {
  const Precision precision = GENERATE(Precision::fp32, Precision::bf16);
  const std::size_t width = GENERATE(3, 18);
  const std::size_t fields = width == 3 ? 19 : 3;
  const std::size_t columns = fields * width;
  OpFixture fixture(precision, GENERATE(0, 70), columns);
  CAPTURE(name_of(precision), width, fixture.rows);
  SECTION("second order, which leaves the last columns alone") {
    fixture.shape.singles = fields - 1;
    fixture.check({"second_order", "sum", {"x"}, {{"width", width}}}, [&](const Variables& at) {
      Doubles y;
      for (std::size_t i = 0; i < fixture.rows; ++i) {
        const Doubles dots = naive_pair_dots(&at.at("x")[i * columns], fields - 1, width);
        y.push_back(std::reduce(dots.begin(), dots.end()));
      }
      return y;
    });
  }
  SECTION("pair dots") {
    fixture.add({"project", "lead", {"x"}, {{"width", width}}});
    fixture.check({"pair_dots", "pairs", {"lead", "x"}}, [&](const Variables& at) {
      const Doubles leads = affine(at, "lead", at.at("x"), columns);
      Doubles y;
      for (std::size_t i = 0; i < fixture.rows; ++i) {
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
    fixture.check({"cross", "layer", {"x"}, {{"layers", 2}}}, [&](const Variables& at) {
      Doubles y = at.at("x");
      for (const char* layer : {"layer1", "layer2"}) {
        const Doubles gate = affine(at, layer, y, columns);
        for (std::size_t i = 0; i < y.size(); ++i) y[i] += at.at("x")[i] * gate[i];
      }
      return y;
    });
  }
}

TEST_CASE("a GPU refuses an operation that runs on the CPU alone", "[.][device]") {
  struct OnHost : nn::DenseOp {
    using DenseOp::DenseOp;
    void forward(nn::Context& /*context*/) override {}
    void backward(nn::Context& /*context*/) override {}
  };
  const nn::OpRegistration registration(nn::op_kind<OnHost>("on_host", nn::RunsOn::cpu));
  CHECK_NOTHROW(OpChain(Precision::fp32, 1).add({"on_host", "layer"}));
  CHECK_THROWS_WITH(OpChain(Precision::fp32, 1, {}, gpu()).add({"on_host", "layer"}),
                    says("has no kernels for a GPU"));
}

/// Returns the offsets of `count` examples' bags, some of which are empty.
static std::vector<std::size_t> draw_bag_offsets(Dice& dice, const InputShape& shape,
                                                 std::size_t count) {
  std::vector<std::size_t> offsets{count * shape.singles};
  for (std::size_t i = 0; i < count; ++i) {
    for (const std::size_t most : shape.bags)
      offsets.push_back(offsets.back() + dice.below(most + 1));
  }
  return offsets;
}

TEST_CASE("embed and the first order conform", "[nn][device]") {
  const Precision precision = GENERATE(Precision::fp32, Precision::bf16);
  const std::size_t count = GENERATE(0, 700);
  const std::size_t width = GENERATE(1, 10, 23);
  const InputShape shape = GENERATE(InputShape{3, 2}, InputShape{1, 2, {3, 5}});
  CAPTURE(name_of(precision), count, width, shape.ids());
  set_thread_count(2);
  constexpr std::size_t table_rows = 2100;
  Dice dice(0);
  const std::vector<std::size_t> offsets = draw_bag_offsets(dice, shape, count);
  std::vector<std::uint32_t> index(offsets.back());
  for (auto& row : index) row = static_cast<std::uint32_t>(dice.below(table_rows));
  const std::vector<float> floats = dice.normal(count * shape.numbers);
  const bool is_first_order = width == 1;
  const nn::OpSpec embed{"embed", "layer", {}, {{"width", width}, {"numbers", 1}}};

  const auto reference = [&](const Variables& at) {
    Doubles values;
    for (std::size_t i = 0; i < count; ++i) {
      Doubles fields(shape.fields() * width);
      for (std::size_t field = 0; field < shape.fields(); ++field) {
        const std::size_t bag = i * shape.bags.size() + field - shape.singles;
        const Range ids = field < shape.singles ? Range{0, 1}.moved_by(i * shape.singles + field)
                                                : Range{offsets[bag], offsets[bag + 1]};
        for (const std::uint32_t row : ids.of(std::span(index))) {
          for (std::size_t j = 0; j < width; ++j)
            fields[field * width + j] += at.at("rows")[row * width + j] / double(ids.size());
        }
      }
      const Doubles numbers{floats[2 * i], floats[2 * i + 1]};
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
  on_each_device(precision, [&](Device& device) {
    nn::DenseNetwork network({is_first_order ? nn::OpSpec{"first_order", "layer"} : embed}, shape,
                             precision, 0, device);
    kernels::Mirror float_copy(device);
    kernels::Mirror index_copy(device);
    kernels::Mirror offset_copy(device);
    Buffer<float> rows(device);
    Buffer<float> gradients(device);
    nn::Examples examples;
    examples.floats = {float_copy.to_device(floats).data(), count, shape.numbers};
    examples.index = index_copy.to_device(index);
    examples.bag_offsets = offset_copy.to_device(offsets);
    examples.rows = matrix_in(rows, table_rows, width);
    examples.row_gradients = matrix_in(gradients, table_rows, width);
    return check_conformance(
        network, examples, outlet_of(network.output()),
        {{"rows", Tensor::of(examples.rows), Tensor::of(examples.row_gradients)}}, reference);
  });
}

}  // namespace rondo::test
