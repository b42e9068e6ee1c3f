// Tests neighbour sampling on random graphs: which neighbours a node can get, and how often.
#include <map>
#include <numeric>
#include <set>

#include "gnn/model/stage.hpp"
#include "support/catch.hpp"
#include "support/helpers.hpp"

namespace rondo::test {
namespace {

using gnn::NodeId;
using gnn::Sampling;

/// A random graph in which node v has `degree(v)` distinct in-neighbours.
struct RandomGraph {
  template <class Degree>
  RandomGraph(std::size_t nodes, const Degree& degree) : out_degrees(nodes), all(nodes) {
    Dice dice(1);
    for (std::size_t target = 0; target < nodes; ++target) {
      std::set<NodeId> chosen;
      while (chosen.size() < degree(target)) chosen.insert(static_cast<NodeId>(dice.below(nodes)));
      for (const NodeId source : chosen) ++out_degrees[sources.emplace_back(source)];
      offsets.push_back(static_cast<std::uint32_t>(sources.size()));
    }
    std::iota(all.begin(), all.end(), 0);
    graph = {{{{.name = "node", .nodes = nodes}}, {{.name = "edge"}}},
             {{gnn::Offsets::from_low(offsets), sources, out_degrees}}};
  }

  std::span<const NodeId> neighbours(NodeId target) const { return graph.edges[0].of(target); }

  /// Gives the edge from u the weight 1 + u % 5 and the time u, with a period from time 20 on.
  void add_weights_and_times() {
    gnn::InEdges& edges = graph.edges[0];
    const gnn::ListLayout layout{.has_weights = true, .has_times = true};
    words.resize(3 * sources.size());
    std::uint32_t* next = words.data();
    for (const NodeId target : all) {
      std::vector<float> weights;
      for (const NodeId source : neighbours(target)) weights.push_back(float(1 + source % 5));
      next = layout.pack({neighbours(target), weights.data(), neighbours(target).data()}, next);
    }
    edges.words = words;
    edges.layout = layout;
    graph.selection.periods = gnn::Periods({}, {20});
  }

  std::vector<std::uint32_t> words;
  std::vector<std::uint32_t> offsets{0};
  std::vector<NodeId> sources;
  std::vector<std::uint32_t> out_degrees;
  std::vector<NodeId> all;
  gnn::Graph graph;
};

std::vector<NodeId> chosen_for(const gnn::Block& block, std::size_t target) {
  const gnn::Block::Edges edges = block.edges(0);
  std::vector<NodeId> nodes;
  for (std::size_t edge = edges.starts[target]; edge < edges.starts[target + 1]; ++edge) {
    nodes.push_back(block.sources()[0][edges.sources[edge]]);
  }
  return nodes;
}

}  // namespace

TEST_CASE("a node gets distinct neighbours of its own, whatever batch it is in", "[graph]") {
  const Sampling sampling = GENERATE(Sampling::uniform, Sampling::labor);
  const std::size_t fanout = GENERATE(1, 5, 40, gnn::kAllNeighbours);
  const bool merges = GENERATE(true, false);
  const RandomGraph g(700, [](std::size_t node) { return node % 60; });
  gnn::Block whole;
  gnn::Block alone;
  whole.sample(g.graph, {g.all}, {{fanout}, sampling, merges}, Random(3));
  const std::span<const NodeId> sources = whole.sources()[0];
  REQUIRE(std::ranges::equal(sources.first(g.all.size()), g.all));
  REQUIRE((std::set(sources.begin(), sources.end()).size() == sources.size()) == merges);

  for (const NodeId& node : g.all) {
    const std::vector<NodeId> chosen = chosen_for(whole, node);
    const std::set distinct(chosen.begin(), chosen.end());
    REQUIRE(distinct.size() == chosen.size());
    REQUIRE(chosen.size() == std::min<std::size_t>(node % 60, fanout));
    REQUIRE(std::ranges::includes(g.neighbours(node), distinct));
    alone.sample(g.graph, {{&node, 1}}, {{fanout}, sampling}, Random(3));
    REQUIRE(chosen_for(alone, 0) == chosen);
  }
}

TEST_CASE("each neighbour is equally likely", "[graph]") {
  const Sampling sampling = GENERATE(Sampling::uniform, Sampling::labor);
  // These fan-outs exercise Floyd's algorithm and selection sampling.
  const std::size_t fanout = GENERATE(3, 35);
  constexpr std::size_t degree = 50;
  constexpr std::size_t draws = 4000;
  const RandomGraph g(100, [](std::size_t) { return degree; });
  std::map<NodeId, double> counts;
  gnn::Block block;
  for (std::size_t draw = 0; draw < draws; ++draw) {
    block.sample(g.graph, {std::span(g.all).first(1)}, {{fanout}, sampling}, Random(draw));
    for (const NodeId node : chosen_for(block, 0)) ++counts[node];
  }
  const double chance = double(fanout) / degree;
  REQUIRE(counts.size() == degree);
  for (const auto& entry : counts) {
    CHECK(std::abs(entry.second - draws * chance) < 4 * std::sqrt(draws * chance * (1 - chance)));
  }
}

TEST_CASE("LABOR reaches fewer nodes with as many edges", "[graph]") {
  const RandomGraph g(2000, [](std::size_t) { return std::size_t{60}; });
  gnn::Block uniform;
  gnn::Block labor;
  uniform.sample(g.graph, {std::span(g.all).first(300)}, {{5}, Sampling::uniform}, Random(0));
  labor.sample(g.graph, {std::span(g.all).first(300)}, {{5}, Sampling::labor}, Random(0));
  CHECK(labor.edges(0).sources.size() == uniform.edges(0).sources.size());
  CHECK(labor.sources()[0].size() < uniform.sources()[0].size() * 6 / 10);
}

TEST_CASE("a sampled sum estimates the full one without bias", "[gnn]") {
  using gnn::Norm;
  const Norm norm = GENERATE(Norm::both, Norm::right, Norm::left, Norm::none);
  const RandomGraph g(40, [](std::size_t node) { return node % 12; });
  const gnn::Stage stage{.weighting = {norm, /*adds_loops=*/true}, .relations = {0}};
  nn::StageBatch batch;
  const nn::Edges& edges = batch.neighbours[0];
  gnn::Block block;
  const auto mean_sums = [&](std::size_t fanout, std::size_t draws) {
    std::vector<double> sums(g.all.size());
    for (std::size_t draw = 0; draw < draws; ++draw) {
      block.sample(g.graph, {g.all}, {{fanout}}, Random(draw));
      stage.set_edges(g.graph, block, batch);
      for (const NodeId node : g.all) {
        for (std::size_t e = edges.starts[node]; e < edges.starts[node + 1]; ++e) {
          sums[node] +=
              double{edges.weights[e]} * block.sources()[0][edges.sources[e]] / double(draws);
        }
      }
    }
    return sums;
  };
  CHECK(relative_error(mean_sums(3, 2000), mean_sums(gnn::kAllNeighbours, 1)) < 0.03);
}

TEST_CASE("a weighted sample favours heavy edges, has only older ones, and is unbiased",
          "[graph]") {
  const Sampling sampling = GENERATE(Sampling::uniform, Sampling::labor);
  constexpr std::size_t draws = 20'000;
  RandomGraph g(40, [](std::size_t) { return std::size_t{40}; });
  g.add_weights_and_times();
  std::vector<double> weights(40);
  std::vector<double> counts(40);
  gnn::Block block;
  for (std::size_t draw = 0; draw < draws; ++draw) {
    block.sample(g.graph, {std::span(g.all).first(1)}, {{4}, sampling, true, /*period=*/1},
                 Random(draw));
    const std::vector<NodeId> chosen = chosen_for(block, 0);
    REQUIRE(chosen.size() == 4);
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      weights[chosen[i]] += double{block.edges(0).weights[i]} / draws;
      ++counts[chosen[i]];
    }
  }
  for (NodeId node = 0; node < 40; ++node)
    CHECK(weights[node] == Approx(node < 20 ? 1 + node % 5 : 0).epsilon(0.1));
  CHECK(counts[4] > 4 * counts[0]);
}

TEST_CASE("a block lacks exactly the hidden links", "[graph]") {
  const RandomGraph g(200, [](std::size_t node) { return node % 30; });
  const gnn::HiddenLinks hidden{{0, 200}, {true}, Random(5), /*steps=*/3, /*step=*/1};
  const gnn::Relation& relation = g.graph.schema.relations[0];
  gnn::Block block;
  block.sample(g.graph, {g.all}, {.fanouts = {gnn::kAllNeighbours}, .hidden = &hidden}, Random(0));
  for (const NodeId target : g.all) {
    std::vector<NodeId> expected(g.neighbours(target).begin(), g.neighbours(target).end());
    std::erase_if(expected,
                  [&](NodeId source) { return hidden.contains(relation, source, target); });
    REQUIRE(chosen_for(block, target) == expected);
  }
  CHECK(double(block.edges(0).sources.size()) ==
        Approx(double(g.sources.size()) * 2 / 3).epsilon(0.05));
}

}  // namespace rondo::test
