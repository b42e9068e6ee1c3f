// Checks the loss of links against its definition, and its gradients against finite differences.
#include "gnn/train/links/link_loss.hpp"

#include <complex>

#include "support/catch.hpp"
#include "support/helpers.hpp"

namespace rondo::test {
namespace {

constexpr std::size_t kLinkNodes = 30;
constexpr std::size_t kLinkWidth = 6;

/// The loss in double precision. `values` has the nodes' rows, and then four vectors.
struct LinkLossDefinition {
  const gnn::ModelSpec& spec;
  const gnn::LinkSample& sample;
  std::vector<double> values;

  std::vector<double> embedding(std::size_t node) const {
    std::vector<double> row(&values[node * kLinkWidth], &values[node * kLinkWidth] + kLinkWidth);
    const double length = std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0));
    for (double& value : row) value /= spec.temperature > 0 && node < kLinkNodes ? length : 1;
    return row;
  }

  double score(std::size_t anchor, std::size_t kind, std::size_t other) const {
    const auto a = embedding(anchor);
    const auto w = embedding(kLinkNodes + kind);
    const auto b = embedding(other);
    const auto number = [](const std::vector<double>& row, std::size_t j) {
      return std::complex(row[j], row[j + kLinkWidth / 2]);
    };
    double sum = 0;
    for (std::size_t j = 0; j < kLinkWidth; ++j) {
      if (spec.decoder != gnn::Decoder::complex) {
        sum += a[j] * b[j] * (spec.decoder == gnn::Decoder::dot ? 1 : w[j]);
      } else if (j < kLinkWidth / 2) {
        sum += std::real(number(a, j) * number(w, j) * std::conj(number(b, j)));
      }
    }
    return spec.temperature > 0 ? sum / spec.temperature : sum;
  }

  double of_question(const gnn::LinkSample::Group& group, std::size_t anchor, std::size_t kind,
                     std::size_t answer, double penalty) const {
    double sum = std::exp(score(anchor, kind, answer));
    for (const std::uint32_t other : group.negatives.of(std::span(sample.negatives)))
      sum += other == answer ? 0 : std::exp(score(anchor, kind, other));
    double cubes = 0;
    for (const std::size_t row : {anchor, answer, kLinkNodes + kind}) {
      if (row >= kLinkNodes && spec.decoder == gnn::Decoder::dot) continue;
      for (const double value : embedding(row)) cubes += std::pow(std::abs(value), 3);
    }
    return std::log(sum) - score(anchor, kind, answer) + penalty * cubes;
  }

  double total(double penalty) const {
    double sum = 0;
    for (const gnn::LinkSample::Group& group : sample.groups) {
      for (const auto [relation, source, target] : group.links.of(std::span(sample.links))) {
        sum += of_question(group, source, 2 * std::size_t{relation}, target, penalty) / 2;
        sum += of_question(group, target, 2 * std::size_t{relation} + 1, source, penalty) / 2;
      }
    }
    return sum;
  }
};

}  // namespace

TEST_CASE("the loss of links and its gradients match their definition", "[gnn]") {
  using gnn::Decoder;
  constexpr float penalty = 0.03F;
  constexpr float scale = 0.5F;
  const gnn::ModelSpec spec{.name = "none",
                            .layers = 0,
                            .embedding_size = kLinkWidth,
                            .task = gnn::Task::links,
                            .decoder = GENERATE(Decoder::dot, Decoder::distmult, Decoder::complex),
                            .temperature = GENERATE(0.0, 0.3),
                            .relations = {0, 1}};
  set_thread_count(GENERATE(1, 3));
  const gnn::Schema schema{{{.name = "node", .nodes = kLinkNodes}}, {{.name = "a"}, {.name = "b"}}};
  Dice dice(1);
  const auto below = [&](std::size_t bound) {
    return static_cast<std::uint32_t>(dice.below(bound));
  };
  gnn::LinkSample sample{
      {}, {0, 3, 3, 8, 21, 2, 9, 29}, {{0, {0, 70}, {0, 5}}, {0, {70, 75}, {5, 8}}}};
  while (sample.links.size() < 75)
    sample.links.push_back({below(2), below(kLinkNodes), below(kLinkNodes)});
  const std::vector<float> values = dice.normal((kLinkNodes + 4) * kLinkWidth);
  std::vector<float> gradients(values.size());

  gnn::LinkScorer scorer(spec, schema);
  const std::size_t vectors = spec.decoder == Decoder::dot ? 0 : 4;
  scorer.set_vectors({&values[kLinkNodes * kLinkWidth], vectors, kLinkWidth});
  const double loss = gnn::LinkLoss(scorer, penalty)
                          .compute(sample, {{values.data(), kLinkNodes, kLinkWidth}}, scale,
                                   {{gradients.data(), kLinkNodes, kLinkWidth}},
                                   {&gradients[kLinkNodes * kLinkWidth], vectors, kLinkWidth});

  LinkLossDefinition definition{spec, sample, {values.begin(), values.end()}};
  CHECK(loss == Approx(definition.total(0)).epsilon(1e-5));
  std::vector<double> expected;
  const double middle = definition.total(penalty);
  for (double& value : definition.values) {
    value += 1e-7;
    expected.push_back(scale * (definition.total(penalty) - middle) / 1e-7);
    value -= 1e-7;
  }
  CHECK(relative_error(std::vector<double>(gradients.begin(), gradients.end()), expected) < 1e-4);
}

}  // namespace rondo::test
