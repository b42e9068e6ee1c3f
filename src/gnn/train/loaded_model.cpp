#include "gnn/train/loaded_model.hpp"

#include <numeric>

#include <nlohmann/json.hpp>

#include "gnn/graph/import/import.hpp"
#include "gnn/model/models.hpp"
#include "gnn/storage/memory_plan.hpp"
#include "gnn/train/compatibility.hpp"
#include "gnn/train/examples.hpp"
#include "gnn/train/links/link_evaluation.hpp"
#include "gnn/train/precision.hpp"
#include "gnn/train/training_nodes.hpp"

namespace rondo::gnn {
namespace {

/// Estimates the memory that `infer` needs for each node of a chunk, which is a few copies of its
/// id and values as text.
std::size_t printed_bytes(const ModelSpec& spec, const Schema& schema) {
  std::size_t values = embedding_width(spec);
  for (const NodeType& type : schema.types) values = std::max(values, type.classes.size());
  return 256 + 40 * values;
}

}  // namespace

std::size_t LoadedModel::load_names(const ModelSpec& spec, const Schema& trained,
                                    const InferOptions& options) {
  const Schema& schema = file.schema();
  std::size_t index_bytes = 0;
  for (std::size_t type = 0; type < schema.node_types(); ++type) {
    const bool may_print =
        spec.task != Task::nodes ||
        (options.node_type.empty() ? trained.types[type].has_labels()
                                   : type == schema.find_type(options.node_type));
    if (may_print) index_bytes += 4 * names.try_emplace(type, file, type).first->second.bytes();
  }
  // Looking up the listed ids needs an index of all ids.
  return options.nodes_path.empty() && options.pairs_path.empty() ? 0 : index_bytes;
}

GraphModel LoadedModel::load(io::ArraySource& source, const ScoreOptions& options,
                             const InferOptions* printed, Split tested) {
  const ModelSpec spec = ModelSpec::load(source);
  const Schema schema = match_to_model(source, file);
  MemoryDemands demands;
  EdgeSelection selection;
  if (spec.task != Task::links) {
    if (tested > Split::train) left_out = leave_out_training_nodes(source, file, tested);
    selection.periods = periods_of_labels(file, schema);
  } else {
    if (tested != Split::none)
      selection =
          links.emplace(file, link_relations(schema, spec.relations), LinkHoldOut::load(source))
              .selection();
    demands.other_bytes =
        LinkEvaluation::bytes(file.schema(), embedding_width(spec),
                              links ? links->size_of(tested) : 0, LinkEvaluation::Purpose::test);
  }
  // A model that was trained in fp32 is served in fp32, unless the user asks for bf16.
  const bool was_bf16 = source.parse_section(
      "model", [](const io::Json& stored) { return stored.value("trained_in", "") == "bf16"; });
  const Precision precision =
      choose_precision(file, storage.device(),
                       was_bf16 ? options.precision : options.precision.value_or(Precision::fp32));
  graph = storage.load_graph(with_needs_of(spec, schema, std::move(selection)));
  if (printed != nullptr) {
    demands.bytes_per_result = printed_bytes(spec, schema);
    demands.other_bytes += load_names(spec, schema, *printed);
  }
  if (storage.is_limited())
    plan_memory(storage, graph, Footprint(spec, {}, schema, precision, Use::inference), demands);
  return {storage, source, precision};
}

std::vector<NodeId> LoadedModel::choose_nodes(const io::Path& list, std::size_t type) const {
  const NodeType& kind = graph.schema.types[type];
  std::vector<NodeId> nodes;
  if (list.empty()) {
    nodes.resize(kind.nodes);
    std::iota(nodes.begin(), nodes.end(), 0);
    return nodes;
  }
  if (kind.holds_edges)
    throw bad_input("--nodes has no effect on a model of edges, which predicts all of them");
  comm::on_root(file.cluster().world, [&] {
    const std::optional<NameIndex> ids = names.at(type).index();
    nodes = read_node_list(list, kind, ids ? &*ids : nullptr);
  });
  comm::broadcast_all(file.cluster().world, nodes);
  return nodes;
}

}  // namespace rondo::gnn
