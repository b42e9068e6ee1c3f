#include "trained.hpp"

#include "rondo/comm/collectives.hpp"
#include "rondo/gnn/training_nodes.hpp"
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

Trained::Trained(const comm::Cluster& cluster, const ScoreOptions& options,
                 const InferOptions* printed, std::optional<graph::Split> unseen)
    : Trained(cluster, options, printed, unseen, *open_checked(cluster.world, options)) {}

Trained::Trained(const comm::Cluster& cluster, const ScoreOptions& options,
                 const InferOptions* printed, std::optional<graph::Split> unseen,
                 io::ArraySource& source)
    : file(cluster, options.graph_path),
      storage(file, options.storage),
      model(load(options, printed, unseen, source)) {}

GraphModel Trained::load(const ScoreOptions& options, const InferOptions* printed,
                         std::optional<graph::Split> unseen, io::ArraySource& source) {
  const ModelSpec spec = ModelSpec::load(source);
  const graph::Schema schema = graph::Schema::load(source);
  require_fit(schema, source.origin(), file);
  if (unseen) left_out = leave_out_training_nodes(source, file, *unseen);
  const Precision precision = choose_precision(file, options.precision);
  graph = storage.load_graph();
  Demands demands;
  if (printed != nullptr) demands.bytes_a_result = printed_bytes(spec, schema);
  for (std::size_t type = 0; printed != nullptr && type < schema.types.size(); ++type) {
    const bool may_print = printed->node_type.empty()
                               ? schema.types[type].has_labels()
                               : type == graph.schema.find_type(printed->node_type);
    if (!may_print) continue;
    const graph::NodeNames& ids = names.try_emplace(type, file, type).first->second;
    // To look the listed ids up takes an index of all.
    if (!printed->nodes_path.empty())
      demands.other_bytes = std::max(demands.other_bytes, 4 * ids.bytes());
  }
  if (storage.budget())
    plan_memory(storage, graph, Footprint(spec, {}, schema, precision), demands);
  return {storage, source, precision};
}

}  // namespace rondo::gnn
