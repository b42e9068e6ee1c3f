// Runs the examples of docs/extending.md, which the build has copied into headers.
#include <nlohmann/json.hpp>

#include "ctr/model/frozen_model.hpp"
#include "ctr/train/trainer.hpp"
#include "gnn/graph/options.hpp"
#include "gnn/train/trainer.hpp"
#include "guide_examples.hpp"
#include "io/array_file.hpp"
#include "support/catch.hpp"
#include "support/helpers.hpp"

namespace rondo::test {
namespace {

train::Result fit(train::Trainer&& trainer, const std::map<std::string, std::string>& flags) {
  for (const auto& [name, value] : flags) trainer.options().set(name, {value});
  Listener deaf;
  RunContext silent(&deaf);
  return trainer.fit(silent);
}

}  // namespace

TEST_CASE("the example click model learns, with the example operation and objective") {
  const TempFolder folder;
  const train::Result result = fit(ctr::Trainer(), {{"model", "dcn-stacked"},
                                                    {"objective", "brier"},
                                                    {"cross-layers", "1"},
                                                    {"embedding-size", "2"},
                                                    {"hidden", "8"},
                                                    {"sparse-feature-dim", "5003"},
                                                    {"learning-rate", "0.02"},
                                                    {"num-passes", "1"},
                                                    {"model-output-dir", folder.path()}});
  CHECK(result.summary.figures.at("validation_auc") > 0.58);
  CHECK(result.summary.figures.at("loss") < 0.25);  // The logistic loss would be twice that.
  io::ArrayFileReader file(result.model_path);
  const ctr::FrozenModel stored(file);
  CHECK(stored.spec.objectives.at(0) == "brier");
  CHECK(stored.spec.operations.at(2).op == "tanh");
}

TEST_CASE("the example source is imported, and the example graph model learns from it") {
  // The nodes form two rings, of which the first has the even ones. A feature shows the class.
  constexpr std::int64_t count = 2000;
  std::string edges = "PAIR";
  std::string nodes = "id,label,feature\n";
  for (std::int64_t node = 0; node < count; ++node) {
    const std::array pair{node, (node + 2) % count};
    edges.append(reinterpret_cast<const char*>(pair.data()), sizeof pair);
    nodes += fmt::format("{},{},{}\n", node, node % 2, node % 2 - 1);
  }
  const TempFolder folder;
  folder.write("edges.bin", edges);
  folder.write("nodes.csv", nodes);
  gnn::ImportOptions import;
  import.edges = {folder.path() / "edges.bin"};
  import.nodes = {folder.path() / "nodes.csv"};
  import.node_flags.kept = {"feature"};
  import.write.output = folder.path() / "graph.h5";
  gnn::import_graph(import);
  CHECK(gnn::Schema::load(io::ArrayFileReader(import.write.output)).total_edges() == count);

  const train::Result result = fit(gnn::Trainer(), {{"graph", import.write.output},
                                                    {"model", "sage-sum"},
                                                    {"fanouts", "2,2"},
                                                    {"hidden", "8"},
                                                    {"batch-size", "100"},
                                                    {"learning-rate", "0.05"},
                                                    {"num-passes", "3"},
                                                    {"model-output-dir", folder.path() / "run"}});
  CHECK(result.summary.figures.at("validation_accuracy") == 1);
}

TEST_CASE("the example cache policy gives a node's chance of being within one hop of a batch") {
  const TempFolder folder;
  const io::Path path = folder.path() / "graph.h5";
  gnn::generate_graph({.nodes = 300, .edges = 200}, {.output = path});
  const comm::Communicator alone = comm::Communicator::alone();
  const comm::Cluster cluster = comm::Cluster::of(alone, alone);
  gnn::GraphFile file(cluster, path);
  const gnn::Graph graph = gnn::Graph::load(file);

  const auto lists = [&](std::size_t relation, auto targets, const gnn::ListVisitor& visit) {
    for (const gnn::NodeId node : targets) visit(node, graph.edges[relation].of(node));
  };

  // If a batch has every training node and all of their neighbours, each chance is 0 or 1.
  const std::vector<gnn::NodeId> training = graph.nodes_in(gnn::Split::train, 0);
  const gnn::BatchOptions batches{.fanouts = {gnn::kAllNeighbours, gnn::kAllNeighbours}};
  const gnn::Ranking ranking =
      gnn::cache_policy_named("first-hop")
          .estimate(graph, lists, {batches, training.size(), 1, Random(0)});
  std::vector<float> expected(300);
  const auto within_a_hop = graph.with_sources({training}).front().list([](auto) { return true; });
  for (const gnn::NodeId node : within_a_hop) expected[node] = 1;
  CHECK(relative_error(ranking.front(), expected) < 1e-5);
}

TEST_CASE("the example codec keeps the upper three bytes of a float") {
  const sync::Codec& codec = sync::codec_named("fp24");
  std::array values{-1.5F, 1 + 0x1p-15F, 1 + 0x1p-16F};
  std::vector<std::byte> bytes(codec.bytes_for(values.size()));
  codec.encode(values, bytes.data());
  codec.decode(bytes.data(), values);
  CHECK(values == std::array{-1.5F, 1 + 0x1p-15F, 1.0F});
}

}  // namespace rondo::test
