// Checks the graph operations against references in double, and their gradients against finite
// differences, with the conformance test of conformance.hpp.
#include <deque>

#include "conformance.hpp"
#include "kernels/activation.hpp"
#include "nn/graph/attention.hpp"
#include "nn/graph/convolution.hpp"
#include "nn/graph/product.hpp"

namespace rondo::test {
namespace {

using Doubles = std::vector<double>;

/// Owns what an operation under test reads: input tables, random edges, and the targets' ids.
class Fixture {
 public:
  Fixture(Precision precision, std::size_t targets, Device& device = kernels::cpu())
      : network(precision, device), device_(device), ids_(targets) {
    std::iota(ids_.begin(), ids_.end(), 1000);
    nodes = ids_;
    batch_.stages[0].targets = {nodes};
    batch_.stages[0].upload_targets();
    identity_.assign_identity(targets);
  }

  /// Returns a new input. With `is_indexed`, an index picks its rows from a table of seven.
  nn::NodeValue* input(const std::string& name, std::size_t columns, bool is_indexed) {
    const Precision precision = network.precision();
    const std::size_t rows = is_indexed ? 7 : sources();
    Input& made =
        inputs_.emplace_back(name, nn::NodeValue(columns, precision, true, device_), device_);
    for (std::size_t i = 0; is_indexed && i < sources(); ++i) {
      made.index.push_back(static_cast<std::uint32_t>(dice_.below(rows)));
    }
    made.value.borrow({tensor_in(made.table, precision, rows, columns),
                       is_indexed ? made.index_copy.to_device(made.index).data() : nullptr,
                       sources()});
    return &made.value;
  }

  /// Returns the row of an input's table that stands for a source.
  std::size_t place_of(const std::string& input, std::size_t source) const {
    const auto found = std::ranges::find(inputs_, input, &Input::name);
    return found == inputs_.end() || found->index.empty() ? source : found->index[source];
  }

  /// Returns sparse features whose first row is dense, and so longer than the kernel takes at once.
  /// Sets `kept` to their values after dropout.
  nn::NodeValue* sparse_input(std::size_t columns, float dropout, Doubles& kept) {
    const std::size_t rows = sources();
    Input& made = constants_.emplace_back(
        "", nn::NodeValue(columns, network.precision(), false, device_), device_);
    std::vector<float> values = dice_.normal(rows * columns);
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] *= i < columns || dice_.chance(0.02F) ? 1.0F : 0.0F;
    const Tensor table = tensor_in(made.table, network.precision(), rows, columns);
    assign(table, values);
    auto sparse = std::make_unique<nn::SparseFeatures>();
    sparse->dropout = dropout;
    sparse->name = "features";
    REQUIRE(sparse->table.assign(table, 1));
    made.value.set_sparse(std::move(sparse));
    made.value.borrow({table});

    std::vector<RowId> places(rows);
    std::iota(places.begin(), places.end(), 0);
    kernels::drop({dropout, Random(kNoiseSeed).fork("features"), places}, table);
    kept = values_of(table);
    return &made.value;
  }

  /// Returns a relation's edges in the host's memory.
  const nn::Edges& operator[](nn::EdgeSet edges) const { return edges_.at(edges.index); }

  /// Adds a relation with random edges to the batch.
  nn::EdgeSet edges(std::size_t fewest = 0, bool are_positive = false) {
    const std::size_t relation = edges_.size();
    nn::Edges& made = edges_[relation];
    std::vector<std::size_t> starts{0};
    while (starts.size() <= nodes.size())
      starts.push_back(starts.back() + fewest + dice_.below(15));
    made.reset(nodes.size(), starts.back());
    std::ranges::copy(starts, made.starts.begin());
    for (auto& source : made.sources) source = static_cast<std::uint32_t>(dice_.below(sources()));
    std::ranges::copy(dice_.normal(starts.back()), made.weights.begin());
    for (float& weight : made.weights) weight = are_positive ? std::exp(weight) : weight;
    batch_.stages[0].neighbours_in(relation).assign(
        nodes.size(), starts.back(), [&](nn::Edges& copy) {
          std::ranges::copy(made.starts, copy.starts.begin());
          std::ranges::copy(made.sources, copy.sources.begin());
          std::ranges::copy(made.weights, copy.weights.begin());
        });
    return {0, relation};
  }

  /// Returns the [nodes × columns] factors that dropout applies with the conformance test's seed.
  Doubles mask(const std::string& stream, float rate, std::size_t columns) const {
    std::vector<float> ones(nodes.size() * columns, 1);
    const MatrixView<float> view{ones.data(), nodes.size(), columns};
    kernels::activate(view, false, {rate, Random(kNoiseSeed).fork(stream), nodes},
                      Tensor::of(view));
    return {ones.begin(), ones.end()};
  }

  Variables check(nn::NodeValue& output, const Reference& reference) {
    std::vector<Differentiable> variables;
    for (Input& input : inputs_) {
      const Tensor& table = input.value.rows().table;
      variables.push_back(
          {input.name, table, Tensor::of(matrix_in(input.gradient, table.rows, table.columns))});
    }
    Buffer<float> storage(device_);
    const Tensor upstream = Tensor::of(matrix_in(storage, nodes.size(), output.columns()));
    const auto attach_gradient = [&] {
      output.add_gradient(identity_, upstream);
      return upstream;
    };
    const auto collect_gradients = [&] {
      for (std::size_t i = 0; i < inputs_.size(); ++i) {
        nn::NodeValue& value = inputs_[i].value;
        value.read_gradient({0, value.rows().table.rows}, variables[i].gradient.as<float>());
        value.borrow(value.rows());
      }
    };
    return check_conformance(
        network, batch_, {[&] { return output.rows().table; }, attach_gradient, collect_gradients},
        variables, reference);
  }

  nn::Network network;
  std::span<const RowId> nodes;

 private:
  struct Input {
    Input(std::string input_name, nn::NodeValue node_value, Device& device)
        : name(std::move(input_name)),
          value(std::move(node_value)),
          index_copy(device),
          table(device),
          gradient(device) {}

    std::string name;
    nn::NodeValue value;
    std::vector<std::uint32_t> index;
    kernels::Mirror index_copy;
    Buffer<std::byte> table;
    Buffer<float> gradient;
  };

  std::size_t sources() const { return 2 * nodes.size(); }

  Device& device_;
  Dice dice_{0};
  std::vector<RowId> ids_;
  std::deque<Input> inputs_;
  std::deque<Input> constants_;
  std::map<std::size_t, nn::Edges> edges_;
  nn::GraphBatch batch_{1, device_};
  nn::Edges identity_{device_};
};

/// Adds one term's contribution to `row`, which is the output of `target`.
void add_term(const Fixture& fixture, const Variables& at, const std::string& input,
              const nn::Term& term, std::size_t target, Doubles& row) {
  const std::size_t width = term.input->columns();
  const nn::Edges& edges = fixture[term.edges];
  Doubles sum(width);
  for (auto edge = edges.starts[target]; edge < edges.starts[target + 1]; ++edge) {
    const double* x = &at.at(input)[fixture.place_of(input, edges.sources[edge]) * width];
    for (std::size_t k = 0; k < width; ++k) sum[k] += edges.weights[edge] * x[k];
  }
  if (term.name.empty()) {
    std::ranges::transform(row, sum, row.begin(), std::plus());
    return;
  }
  const Doubles& weight = at.at("layer/" + term.name + "/weight");
  for (std::size_t i = 0; i < weight.size(); ++i)
    row[i % row.size()] += sum[i / row.size()] * weight[i];
}

void normalize(const Variables& at, Doubles& row) {
  const double mean = std::reduce(row.begin(), row.end()) / double(row.size());
  double variance = 0;
  for (const double x : row) variance += (x - mean) * (x - mean) / double(row.size());
  for (std::size_t j = 0; j < row.size(); ++j) {
    row[j] = (row[j] - mean) / std::sqrt(variance + 1e-5) * at.at("layer/norm/gain")[j] +
             at.at("layer/norm/shift")[j];
  }
}

}  // namespace

TEST_CASE("convolution of sparse features conforms", "[nn]") {
  const Precision precision = GENERATE(Precision::fp32, Precision::bf16);
  const std::size_t targets = GENERATE(0, 70);
  const float dropout = GENERATE(0.0F, 0.5F);
  set_thread_count(2);
  constexpr std::size_t width = 5;
  Fixture fixture(precision, targets);
  Doubles kept;
  const std::vector<nn::Term> terms{
      {fixture.sparse_input(600, dropout, kept), fixture.edges(), "words"},
      {fixture.input("x", 9, true), fixture.edges(), "dense"}};
  nn::NodeValue output(width, Precision::fp32, true, kernels::cpu());
  nn::convolve(fixture.network, {"layer", {}, terms, /*bias=*/true}, output);
  fixture.check(output, [&](Variables at) {
    at["words"] = kept;
    Doubles values;
    for (std::size_t target = 0; target < targets; ++target) {
      Doubles row = at.at("layer/bias");
      add_term(fixture, at, "words", terms[0], target, row);
      add_term(fixture, at, "x", terms[1], target, row);
      values.insert(values.end(), row.begin(), row.end());
    }
    return values;
  });
}

static Variables check_convolution(Device& device, Precision precision, std::size_t targets,
                                   const std::string& kind) {
  constexpr std::size_t width = 13;
  Fixture fixture(precision, targets, device);
  nn::Convolution layer{.name = "layer", .bias = true, .dropout = 0.25};
  std::vector<std::string> inputs;
  if (kind != "plain") {
    nn::NodeValue* shared = fixture.input("a", 39, false);
    layer.terms = {{shared, fixture.edges(), "first"},
                   {fixture.input("b", 5, true), fixture.edges(), "second"},
                   {shared, fixture.edges(), "third"}};
    inputs = {"a", "b", "a"};
  }
  if (kind != "weighted") {
    // A row without edges would lie exactly on the ReLU's kink at zero.
    layer.terms.push_back({fixture.input("c", width, true), fixture.edges(/*fewest=*/1)});
    inputs.emplace_back("c");
  }
  layer.layer_norm = kind == "everything" && precision == Precision::fp32;
  // In bf16, rounding would put some sums on the other side of the ReLU's kink.
  layer.relu = kind == "everything" ? precision == Precision::fp32 : kind == "plain";
  nn::NodeValue output(width, precision, true, device);
  nn::convolve(fixture.network, layer, output);

  const Doubles mask = fixture.mask("layer", layer.dropout, width);
  return fixture.check(output, [&](const Variables& at) {
    Doubles y;
    for (std::size_t target = 0; target < targets; ++target) {
      Doubles row = at.at("layer/bias");
      for (std::size_t t = 0; t < inputs.size(); ++t)
        add_term(fixture, at, inputs[t], layer.terms[t], target, row);
      if (layer.layer_norm) normalize(at, row);
      for (const double x : row) y.push_back((layer.relu ? std::max(x, 0.0) : x) * mask[y.size()]);
    }
    return y;
  });
}

TEST_CASE("convolution conforms", "[nn][device]") {
  const Precision precision = GENERATE(Precision::fp32, Precision::bf16);
  const std::size_t targets = GENERATE(0, 1, 150);
  const std::string kind = GENERATE("weighted", "plain", "everything");
  CAPTURE(name_of(precision), targets, kind);
  set_thread_count(2);
  on_each_device(precision, [&](Device& device) {
    return check_convolution(device, precision, targets, kind);
  });
}

static Variables check_attention(Device& device, Precision precision, std::size_t targets,
                                 const std::string& target_rows) {
  constexpr std::size_t heads = 3;
  constexpr std::size_t width = 11;
  constexpr std::size_t most_draws = 15 * heads;
  Fixture fixture(precision, targets, device);
  nn::Attention layer{.name = "layer",
                      .edges = fixture.edges(0, /*are_positive=*/true),
                      .heads = heads,
                      .dropout = 0.25};
  layer.sources = fixture.input("z", heads * width, false);
  layer.targets =
      target_rows == "z" ? layer.sources : fixture.input(target_rows, heads * width, false);
  nn::NodeValue output(heads * width, Precision::fp32, true, device);
  nn::attend(fixture.network, layer, output);

  const Doubles mask = fixture.mask("layer/attention/source", layer.dropout, most_draws);
  return fixture.check(output, [&](const Variables& at) {
    Doubles y(targets * heads * width);
    for (std::size_t slot = 0; slot < targets * heads; ++slot) {
      const std::size_t target = slot / heads;
      const std::size_t head = slot % heads;
      const auto z = [&](std::size_t node, const std::string& rows = "z") {
        return &at.at(rows)[(node * heads + head) * width];
      };
      const auto dot = [&](const std::string& role, const double* row) {
        return std::inner_product(row, row + width, &at.at("layer/attention/" + role)[head * width],
                                  0.0);
      };
      const auto sources =
          fixture[layer.edges].view().edges_of(target).of(fixture[layer.edges].sources.span());
      Doubles exponentials;
      for (const std::uint32_t source : sources) {
        const double score = dot("source", z(source)) + dot("target", z(target, target_rows));
        const std::size_t edge = fixture[layer.edges].starts[target] + exponentials.size();
        exponentials.push_back(fixture[layer.edges].weights[edge] *
                               std::exp(std::max(score, 0.2 * score)));
      }
      const double total = std::reduce(exponentials.begin(), exponentials.end());
      for (std::size_t i = 0; i < sources.size() * width; ++i) {
        const std::size_t edge = i / width;
        y[slot * width + i % width] += exponentials[edge] / total * z(sources[edge])[i % width] *
                                       mask[target * most_draws + edge * heads + head];
      }
    }
    return y;
  });
}

TEST_CASE("attention conforms", "[nn][device]") {
  const Precision precision = GENERATE(Precision::fp32, Precision::bf16);
  const std::size_t targets = GENERATE(0, 1, 150);
  const std::string target_rows = GENERATE("z", "another type");
  CAPTURE(name_of(precision), targets, target_rows);
  set_thread_count(2);
  on_each_device(precision, [&](Device& device) {
    return check_attention(device, precision, targets, target_rows);
  });
}

TEST_CASE("the product of two values conforms", "[nn][device]") {
  const std::size_t rows = GENERATE(0, 1, 150);
  set_thread_count(2);
  on_each_device(Precision::fp32, [&](Device& device) {
    Fixture fixture(Precision::fp32, rows, device);
    const nn::EdgeSet edges = fixture.edges();
    std::deque<nn::NodeValue> values;
    for (const char* name : {"first", "second"}) {
      nn::convolve(fixture.network,
                   {.name = name, .terms = {{fixture.input(name, 9, false), edges}}},
                   values.emplace_back(9, Precision::fp32, true, device));
    }
    nn::multiply(fixture.network, values[0], values[1],
                 values.emplace_back(9, Precision::fp32, true, device));
    return fixture.check(values[2], [&](const Variables& at) {
      Doubles y(rows * 9);
      for (std::size_t i = 0; i < y.size(); ++i) {
        const auto sum_of = [&](const char* name) {
          double sum = 0;
          for (std::size_t e = fixture[edges].starts[i / 9]; e < fixture[edges].starts[i / 9 + 1];
               ++e)
            sum += fixture[edges].weights[e] *
                   at.at(name)[std::size_t{fixture[edges].sources[e]} * 9 + i % 9];
          return sum;
        };
        y[i] = sum_of("first") * sum_of("second");
      }
      return y;
    });
  });
}

TEST_CASE("dropout keeps the right share, independently by node and by column", "[nn]") {
  constexpr std::size_t size = 400;
  const Doubles mask = Fixture(Precision::fp32, size).mask("any", 0.75F, size);
  const auto mean_product = [&](std::size_t distance) {
    return std::inner_product(mask.begin() + long(distance), mask.end(), mask.begin(), 0.0) /
           double(mask.size() - distance);
  };
  CHECK(std::abs(std::reduce(mask.begin(), mask.end()) / double(mask.size()) - 1) < 0.02);
  CHECK(std::ranges::max(mask) == 4);
  for (const std::size_t distance : {std::size_t{1}, std::size_t{2}, size}) {
    CHECK(std::abs(mean_product(distance) - 1) < 0.05);
  }
}

}  // namespace rondo::test
