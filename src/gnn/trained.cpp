#include "trained.hpp"

#include "rondo/comm/collectives.hpp"
#include "rondo/train/model_files.hpp"

#include "memory_plan.hpp"
#include "precision.hpp"

namespace rondo::gnn {
namespace {

std::unique_ptr<train::RootReader> open_checked(const comm::Communicator& world,
                                                const ScoreOptions& options) {
  auto source = train::open_model(world, options.model_path);
  comm::on_root(world, [&] {
    train::check_report_path(options.output_path, {options.graph_path, source->origin()});
  });
  return source;
}

/// What `infer` holds for a node of a chunk: an id and its values as text, a few times over.
std::size_t printed_bytes(const ModelSpec& spec, const graph::Schema& schema) {
  std::size_t values = spec.hidden;
  for (const graph::NodeType& type : schema.types) values = std::max(values, type.classes.size());
  return 256 + 40 * values;
}

}  // namespace

Trained::Trained(const comm::Cluster& cluster, const ScoreOptions& options, bool prints_rows)
    : Trained(cluster, options, prints_rows, *open_checked(cluster.world, options)) {}

Trained::Trained(const comm::Cluster& cluster, const ScoreOptions& options, bool prints_rows,
                 io::ArraySource& source)
    : file(cluster, options.graph_path),
      storage(file, options.storage),
      model(load(options, prints_rows, source)) {}

GraphModel Trained::load(const ScoreOptions& options, bool prints_rows, io::ArraySource& source) {
  const ModelSpec spec = ModelSpec::load(source);
  const graph::Schema schema = graph::Schema::load(source);
  require_fit(schema, source.origin(), file);
  const Precision precision = choose_precision(file, options.precision);
  graph = storage.load_graph();
  for (std::size_t type = 0; prints_rows && type < schema.types.size(); ++type)
    names.emplace_back(file, type);
  if (storage.budget()) {
    plan_memory(storage, graph, Footprint(spec, {}, schema, precision),
                {.bytes_a_result = prints_rows ? printed_bytes(spec, schema) : 0});
  }
  return {storage, source, precision};
}

}  // namespace rondo::gnn
