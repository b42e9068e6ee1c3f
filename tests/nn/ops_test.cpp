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
      chain.state.targets = {1, 4};
      chain.state.field_widths["x"] = 3;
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
  SECTION("linear") { fixture.check({"linear", "layer", {"x"}, {{"width", outputs}}}, plain); }
  SECTION("one logit") { fixture.check({"logit", "layer", {"x"}, {{"target", 1}}}, plain); }
  SECTION("all logits") { fixture.check({"logit", "layer", {"x"}}, plain); }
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

TEST_CASE("operations that combine their inputs conform", "[nn][device]") {
  constexpr std::size_t width = 21;
  OpFixture fixture(GENERATE(Precision::fp32, Precision::bf16), GENERATE(0, 70), width);
  CAPTURE(name_of(fixture.precision), fixture.rows);
  const auto projected = [](const Variables& at, const char* name) {
    return affine(at, name, at.at("x"), width);
  };
  const auto combined = [&](const auto& combine) {
    return [&, combine](const Variables& at) {
      Doubles y = projected(at, "other");
      std::ranges::transform(at.at("x"), y, y.begin(), combine);
      return y;
    };
  };
  const auto gated = [](double x, double score) { return 2 * x / (1 + std::exp(-score)); };
  SECTION("with a second input") {
    fixture.add({"project", "other", {"x"}, {{"width", width}}});
    SECTION("add") {
      fixture.check({"add", "y", {"x", "other", "x"}},
                    combined([](double x, double other) { return 2 * x + other; }));
    }
    SECTION("multiply") {
      fixture.check({"multiply", "y", {"x", "other"}}, combined(std::multiplies()));
    }
    SECTION("gate") { fixture.check({"gate", "y", {"x", "other"}}, combined(gated)); }
    SECTION("mix") {
      fixture.add({"project", "scores", {"x"}, {{"width", 3}}});
      fixture.check({"mix", "y", {"scores", "x", "other", "x"}}, [&](const Variables& at) {
        Doubles scores = projected(at, "scores");
        for (double& score : scores) score = std::exp(score);
        Doubles y = projected(at, "other");
        for (std::size_t i = 0; i < y.size(); ++i) {
          const double* const e = &scores[i / width * 3];
          y[i] = ((e[0] + e[2]) * at.at("x")[i] + e[1] * y[i]) / (e[0] + e[1] + e[2]);
        }
        return y;
      });
    }
  }
  SECTION("gate with shared scores") {
    fixture.check({"gate", "y", {"x"}}, [&](const Variables& at) {
      Doubles y = at.at("x");
      for (std::size_t i = 0; i < y.size(); ++i) y[i] = gated(y[i], at.at("y/scores")[i % width]);
      return y;
    });
  }
  SECTION("select and concat") {
    fixture.shape.columns = {"user", "day", "item", "day"};
    fixture.add({"select", "some", {"x"}, {}, {"day", "user"}});
    fixture.add({"select", "more", {"x"}, {}, {"user"}});
    fixture.check({"concat", "y", {"some", "more"}}, [&](const Variables& at) {
      Doubles y;
      for (std::size_t i = 0; i < fixture.rows; ++i) {
        for (const std::size_t field : {1, 3, 0, 0})
          std::copy_n(&at.at("x")[i * width + 3 * field], 3, std::back_inserter(y));
      }
      return y;
    });
  }
  SECTION("bilinear") {
    fixture.add({"project", "other", {"x"}, {{"width", 15}}});
    fixture.check({"bilinear", "y", {"x", "other"}, {{"heads", 3}}}, [&](const Variables& at) {
      const Doubles other = projected(at, "other");
      Doubles y(fixture.rows);
      for (std::size_t i = 0; i < at.at("x").size(); ++i) {
        const std::size_t row = i / width;
        const std::size_t j = i % width;
        for (std::size_t k = 0; k < 5; ++k)
          y[row] += at.at("x")[i] * at.at("y/weight")[5 * j + k] * other[15 * row + j / 7 * 5 + k];
      }
      return y;
    });
  }
}

TEST_CASE("the cross networks with self-masks conform", "[nn][device]") {
  const std::size_t width = GENERATE(38, 41);
  const std::size_t half = ceil_div(width, 2);
  const bool is_exponential = GENERATE(false, true);
  OpFixture fixture(GENERATE(Precision::fp32, Precision::bf16), GENERATE(0, 70), width);
  const float rate = fixture.dropout = is_exponential ? 0.2F : 0;
  CAPTURE(name_of(fixture.precision), fixture.rows, width, is_exponential);
  // In bf16, rounding shuts other masks than the reference does, which a second layer magnifies.
  const std::size_t layers = fixture.precision == Precision::fp32 ? 2 : 1;
  const auto apply_layer = [&](const Variables& at, const std::string& name, Doubles& x) {
    const Doubles products = affine({{"h/weight", at.at(name + "/weight")}}, "h", x, width);
    std::vector<float> kept(x.size(), 1.0F);
    kernels::drop({rate, Random(kNoiseSeed).fork(name), fixture.keys},
                  Tensor::of({kept.data(), fixture.rows, width}));
    for (std::size_t i = 0; i < fixture.rows; ++i) {
      const double* const h = &products[i * half];
      const double mean = std::reduce(h, h + half) / double(half);
      const double variance = std::inner_product(h, h + half, h, 0.0) / double(half) - mean * mean;
      for (std::size_t j = 0; j < width; ++j) {
        const std::size_t k = j % half;
        const double normed =
            (h[k] - mean) / std::sqrt(variance + 1e-5) * at.at(name + "/gain")[k] +
            at.at(name + "/shift")[k];
        const double gate =
            h[k] * (j < half ? 1 : std::max(normed, 0.0)) + at.at(name + "/bias")[j];
        double& value = x[i * width + j];
        value = kept[i * width + j] *
                ((is_exponential ? value : at.at("x")[i * width + j]) * gate + value);
      }
    }
  };
  fixture.check({"masked_cross",
                 "layer",
                 {"x"},
                 {{"layers", layers}, {"dropout", 1}, {"exponential", is_exponential}}},
                [&](const Variables& at) {
                  Doubles x = at.at("x");
                  for (std::size_t layer = 1; layer <= layers; ++layer)
                    apply_layer(at, fmt::format("layer{}", layer), x);
                  return x;
                });
}

namespace {

/// A batch with random ids, some of whose bags are empty.
struct RandomExamples {
  RandomExamples(InputShape inputs, std::size_t examples, std::size_t rows)
      : shape(std::move(inputs)),
        count(examples),
        table_rows(rows),
        offsets{count * shape.singles} {
    set_thread_count(2);
    Dice dice(0);
    for (std::size_t i = 0; i < count; ++i) {
      for (const std::size_t most : shape.bags)
        offsets.push_back(offsets.back() + dice.below(most + 1));
    }
    index.resize(offsets.back());
    for (auto& row : index) row = static_cast<std::uint32_t>(dice.below(table_rows));
    floats = dice.normal(count * shape.numbers);
  }

  /// Returns the embeddings of an example's fields, side by side.
  Doubles embeddings(const Variables& at, std::size_t i, std::size_t width) const {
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
    return fields;
  }

  void check(const nn::NetworkSpec& spec, Precision precision, std::size_t width,
             const Reference& reference) const {
    on_each_device(precision, [&](Device& device) {
      nn::DenseNetwork network(spec, shape, precision, 0, device);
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

  InputShape shape;
  std::size_t count;
  std::size_t table_rows;
  std::vector<std::size_t> offsets;
  std::vector<std::uint32_t> index;
  std::vector<float> floats;
};

}  // namespace

TEST_CASE("embed and the first order conform", "[nn][device]") {
  const Precision precision = GENERATE(Precision::fp32, Precision::bf16);
  const std::size_t width = GENERATE(1, 10, 23);
  const InputShape shape = GENERATE(InputShape{3, 2}, InputShape{1, 2, {3, 5}});
  const RandomExamples rows(shape, GENERATE(0, 700), 2100);
  CAPTURE(name_of(precision), rows.count, width, shape.ids());
  const bool is_first_order = width == 1;
  const nn::OpSpec embed{"embed", "layer", {}, {{"width", width}, {"numbers", 1}}};

  const auto reference = [&](const Variables& at) {
    Doubles values;
    for (std::size_t i = 0; i < rows.count; ++i) {
      const Doubles fields = rows.embeddings(at, i, width);
      const Doubles numbers{rows.floats[2 * i], rows.floats[2 * i + 1]};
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
  rows.check({is_first_order ? nn::OpSpec{"first_order", "layer"} : embed}, precision, width,
             reference);
}

TEST_CASE("attention to histories conforms, beside another look-up of the same rows",
          "[nn][device]") {
  const Precision precision = GENERATE(Precision::fp32, Precision::bf16);
  const std::size_t width = GENERATE(3, 10);
  const RandomExamples rows({2, 0, {4, 2, 5}, {{0, 1}, {2, 0}}}, GENERATE(0, 70), 40);
  CAPTURE(name_of(precision), rows.count, width);
  const auto reference = [&](const Variables& at) {
    const auto row_at = [&](std::size_t place) {
      return &at.at("rows")[rows.index[place] * width];
    };
    Doubles y;
    for (std::size_t i = 0; i < rows.count; ++i) {
      std::ranges::copy(rows.embeddings(at, i, width), std::back_inserter(y));
      for (std::size_t number = 1; const auto& [bag, field] : rows.shape.histories) {
        const std::string name = fmt::format("attention{}", number++);
        const double* const query = row_at(2 * i + field);
        Doubles sum(2 * width);
        for (std::size_t place = rows.offsets[3 * i + bag]; place < rows.offsets[3 * i + bag + 1];
             ++place) {
          const double* const key = row_at(place);
          Doubles inputs(query, query + width);
          inputs.insert(inputs.end(), key, key + width);
          std::transform(query, query + width, key, std::back_inserter(inputs), std::multiplies());
          Doubles hidden = affine(at, name + "/hidden", inputs, inputs.size());
          for (double& value : hidden) value = std::max(value, 0.0);
          const double score = affine(at, name + "/score", hidden, hidden.size()).front();
          for (std::size_t j = 0; j < sum.size(); ++j)
            sum[j] += score * key[j % width] * (j < width ? 1 : query[j - width]);
        }
        y.insert(y.end(), sum.begin(), sum.end());
      }
    }
    return y;
  };
  rows.check({{"embed", "fields", {}, {{"width", width}}},
              {"attend", "attention", {}, {{"width", width}}},
              {"concat", "y", {"fields", "attention"}}},
             precision, width, reference);
}

}  // namespace rondo::test
