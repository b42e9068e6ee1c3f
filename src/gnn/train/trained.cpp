#include "gnn/train/trained.hpp"

#include "comm/collectives.hpp"
#include "gnn/storage/memory_plan.hpp"
#include "gnn/train/precision.hpp"
#include "gnn/train/training_nodes.hpp"
#include "train/model_files.hpp"

namespace rondo::gnn {
namespace {

/// What `infer` holds for a node of a chunk: an id and its values as text, a few times over.
std::size_t printed_bytes(const ModelSpec& spec, const Schema& schema) {
  std::size_t values = spec.hidden;
  for (const NodeType& type : schema.types) values = std::max(values, type.classes.size());
  return 256 + 40 * values;
}

}  // namespace

Trained::Trained(const comm::Cluster& cluster, const ScoreOptions& options,
                 const InferOptions* printed, std::optional<Split> unseen)
    : Trained(cluster, options, printed, unseen,
              *train::open_model(cluster.world, options.model_path)) {}

Trained::Trained(const comm::Cluster& cluster, const ScoreOptions& options,
                 const InferOptions* printed, std::optional<Split> unseen, io::ArraySource& source)
    : file(cluster, options.graph_path),
      storage(file, options.storage),
      model(load(options, printed, unseen, source)) {}

GraphModel Trained::load(const ScoreOptions& options, const InferOptions* printed,
                         std::optional<Split> unseen, io::ArraySource& source) {
  const ModelSpec spec = ModelSpec::load(source);
  const Schema schema = Schema::load(source);
  require_compatible(schema, source.origin(), file);
  if (unseen) left_out = leave_out_training_nodes(source, file, *unseen);
  const Precision precision = choose_precision(file, options.precision);
  graph = storage.load_graph();
  MemoryDemands demands;
  if (printed != nullptr) demands.bytes_per_result = printed_bytes(spec, schema);
  for (std::size_t type = 0; printed != nullptr && type < schema.types.size(); ++type) {
    const bool may_print = printed->node_type.empty()
                               ? schema.types[type].has_labels()
                               : type == graph.schema.find_type(printed->node_type);
    if (!may_print) continue;
    const NodeNames& ids = names.try_emplace(type, file, type).first->second;
    // To look the listed ids up takes an index of all.
    if (!printed->nodes_path.empty())
      demands.other_bytes = std::max(demands.other_bytes, 4 * ids.bytes());
  }
  if (storage.budget())
    plan_memory(storage, graph, Footprint(spec, {}, schema, precision), demands);
  return {storage, source, precision};
}

}  // namespace rondo::gnn
