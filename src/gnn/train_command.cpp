#include <algorithm>

#include "rondo/core/error.hpp"
#include "rondo/core/log.hpp"
#include "rondo/core/text.hpp"
#include "rondo/gnn/commands.hpp"
#include "rondo/gnn/graph_task.hpp"

#include "precision.hpp"

namespace rondo::gnn {
namespace {

void require_something_to_learn(const graph::GraphFile& file) {
  const graph::Schema& schema = file.schema();
  if (schema.size_of(graph::Split::train) == 0) {
    throw bad_input("{}: has no training node; import it with labels", file.name());
  }
  for (const graph::NodeType& type : schema.types) {
    if (type.size_of(graph::Split::train) == 0 || type.multi_label || type.classes.size() > 1)
      continue;
    throw bad_input("{}: type {} has one class only, so there is nothing to learn", file.name(),
                    quote(type.name));
  }
}

void log_graph(const graph::GraphFile& file, const graph::Graph& graph) {
  const graph::Schema& schema = graph.schema;
  std::size_t nodes = 0;
  std::size_t edges = 0;
  std::size_t unreached = 0;
  for (const graph::Relation& relation : schema.relations) edges += relation.edges;
  for (std::size_t type = 0; type < schema.types.size(); ++type) {
    nodes += schema.types[type].nodes;
    std::vector<graph::NodeId> targets = graph.nodes_in(graph::Split::train, type);
    for (std::size_t r = 0; r < schema.relations.size(); ++r) {
      if (schema.relations[r].target != type) continue;
      std::erase_if(targets, [&](graph::NodeId node) { return !graph.edges[r].of(node).empty(); });
    }
    unreached += targets.size();
  }
  const std::size_t training = schema.size_of(graph::Split::train);
  log::info("{}: {}, {}; {} to train on", file.name(), count_of(nodes, "node"),
            count_of(edges, "edge"), fmt::group_digits(training));
  graph::warn_of_unreached(schema, unreached, training, "training nodes");
}

}  // namespace

void train(const comm::Cluster& cluster, TrainOptions options,
           const std::function<void(const graph::Schema&, TrainOptions&)>& settle) {
  train::Job job(cluster, options.loop, {options.graph_path});
  graph::GraphFile file(cluster, options.graph_path);
  require_something_to_learn(file);
  settle(file.schema(), options);
  const graph::Graph graph = graph::Graph::load(file);
  log_graph(file, graph);

  const Precision precision = choose_precision(file, options.loop.precision);
  const Random random(options.loop.seed);
  GraphModel model(file, options.model, options.dropouts, precision, options.loop.optimizer,
                   random);
  Batches batches(model, graph, options.batches, options.loop.batch_size, random);
  log::info("fan-outs {}", batches.describe_fanouts());
  GraphTask task(model, options.dropouts, file, graph, batches, !options.loop.skips_validation);
  job.run(task);
}

}  // namespace rondo::gnn
