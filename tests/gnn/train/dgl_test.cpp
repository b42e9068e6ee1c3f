// Compares every graph model with DGL's layers (tests/fixtures/make_dgl_models.py), on any number
// of ranks.
#include <fstream>
#include <numeric>

#include "gnn/graph/import/import.hpp"
#include "gnn/graph/partition/partition.hpp"
#include "gnn/train/label_task.hpp"
#include "gnn/train/layerwise.hpp"
#include "support/catch.hpp"
#include "support/helpers.hpp"
#include "support/memory_arrays.hpp"
#include "support/world.hpp"

namespace rondo::test {
namespace {

constexpr double kTolerance = 1e-4;

MemoryArrays weights_of(const io::Json& fixture) {
  MemoryArrays arrays;
  arrays.metadata()["model"] = fixture.at("spec");
  for (const auto& entry : fixture.at("parameters").items()) {
    const auto values = entry.value().at("values").get<std::vector<float>>();
    arrays.write(io::weights_array(entry.key()), std::span(values), entry.value().at("shape"));
  }
  return arrays;
}

void check_logits(gnn::GraphModel& model, const gnn::Graph& graph, const io::Json& expected) {
  for (const auto& entry : expected.items()) {
    const std::size_t type = graph.schema.find_type(entry.key());
    std::vector<gnn::NodeId> nodes(graph.schema.types[type].nodes);
    std::iota(nodes.begin(), nodes.end(), 0);
    gnn::NodeLists targets(graph.schema.types.size());
    targets[type] = nodes;
    std::vector<double> logits;
    gnn::run_layerwise(model, graph, targets, gnn::TargetAssignment::in_order,
                       model.endpoints().logits, [&](std::size_t, auto, const Tensor& rows) {
                         const auto all = comm::concatenate(world(), values_of(rows));
                         logits.insert(logits.end(), all.begin(), all.end());
                       });
    CHECK(relative_error(logits, entry.value().get<std::vector<double>>()) < kTolerance);
  }
}

void check_case(gnn::GraphFile& file, const gnn::Graph& graph, const io::Json& fixture,
                bool is_full) {
  MemoryArrays before = weights_of(fixture);
  const gnn::ModelSpec spec = gnn::ModelSpec::load(before);
  gnn::Storage storage(file, {});
  gnn::GraphModel model(storage, spec, Precision::fp32,
                        {.optimizer = kernels::Optimizer::sgd, .has_halos = is_full});
  const gnn::BatchOptions options{.fanouts = std::vector(spec.layers, gnn::kAllNeighbours),
                                  .uses_block_degrees = fixture.at("block_degrees")};
  const auto batches = is_full ? gnn::full_batch(model, graph, {})
                               : gnn::sampled_batches(model, graph, {options, 100, 1, Random(0)});
  const auto owned =
      gnn::make_label_task({model, graph, *batches, false}, gnn::TrainingNodes(file), {});
  gnn::GraphTask& task = *owned;
  sync::Synchronizer synchronizer(comm::Reducer(cluster()), model.network(),
                                  kernels::Optimizer::sgd);
  task.load(before);
  synchronizer.load(before);
  check_logits(model, graph, fixture.at("logits"));

  // One step of SGD at a high rate shows the gradients, as all ranks have summed them.
  constexpr float rate = 1024;
  PhaseTimer timer;
  const float scale = 1 / static_cast<float>(task.load_batch(0, timer));
  task.forward(Random(0));
  const double loss = comm::sum(world(), task.compute_loss(scale)) * scale;
  CHECK(std::abs(loss / fixture.at("loss").get<double>() - 1) < kTolerance);
  synchronizer.begin_step({kernels::Optimizer::sgd, rate});
  model.network().backward([&](std::size_t count) { synchronizer.gradients_ready(count); });
  synchronizer.update_rows(task.row_gradients());
  synchronizer.finish_step({});

  MemoryArrays after;
  task.save(after);
  synchronizer.save(after);
  after.share(world());
  io::ArrayShapes weights = after.arrays();
  std::erase_if(weights, [](const auto& array) { return !array.first.starts_with("model/"); });
  CHECK(weights == before.arrays());
  for (const auto& entry : fixture.at("parameters").items()) {
    CAPTURE(entry.key());
    std::vector<float> gradient = before.floats(io::weights_array(entry.key()));
    std::ranges::transform(gradient, after.floats(io::weights_array(entry.key())), gradient.begin(),
                           [](float was, float is) { return (was - is) / rate; });
    // A gradient that is zero in theory is rounding noise on both sides.
    auto expected = entry.value().at("gradient").get<std::vector<float>>();
    gradient.push_back(1e-3F);
    expected.push_back(1e-3F);
    CHECK(relative_error(gradient, expected) < kTolerance);
  }
}

}  // namespace

TEST_CASE(
    "outputs, losses and gradients match DGL's, sampled and full-batch, whole and partitioned",
    "[gnn]") {
  for (const io::Json& set : io::Json::parse(std::ifstream(RONDO_FIXTURES "/dgl_models.json"))) {
    const TempFolder folder;  // Each host reads its own copy.
    for (const auto& entry : set.at("files").items()) {
      folder.write(entry.key(), entry.value().get<std::string>());
    }
    const io::Path path = folder.path() / "graph.h5";
    gnn::import_graph(
        {.source = folder.path(), .write = {.output = path, .keeps_duplicates = true}});
    const io::Path parts = folder.path() / "parts";
    gnn::partition_graph(cluster().alone(), {path, parts, 5, gnn::Partitioner::hash});
    for (const io::Path& source : {path, parts}) {
      gnn::GraphFile file(cluster(), source);
      const gnn::Graph graph = gnn::Storage(file, {}).load_graph();
      for (const io::Json& fixture : set.at("cases")) {
        CAPTURE(source, fixture.at("spec").dump(), fixture.at("block_degrees").dump());
        check_case(file, graph, fixture, /*is_full=*/false);
        if (fixture.at("block_degrees") == false)
          check_case(file, graph, fixture, /*is_full=*/true);
      }
    }
  }
}

}  // namespace rondo::test
