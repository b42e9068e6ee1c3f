// Implements `rondo gnn test` and `rondo gnn infer`. Both load a stored model onto a graph, and run
// it layer by layer with all neighbours (layerwise.hpp).
#include <cmath>
#include <numeric>

#include "comm/collectives.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "gnn/graph/import/import.hpp"
#include "gnn/storage/memory_plan.hpp"
#include "gnn/train/commands.hpp"
#include "gnn/train/compatibility.hpp"
#include "gnn/train/infer_output.hpp"
#include "gnn/train/layerwise.hpp"
#include "gnn/train/precision.hpp"
#include "gnn/train/training_nodes.hpp"
#include "io/text_output.hpp"
#include "train/model_files.hpp"
#include "train/summary.hpp"

namespace rondo::gnn {
namespace {

/// Estimates the memory that `infer` needs for each node of a chunk, which is a few copies of its
/// id and values as text.
std::size_t printed_bytes(const ModelSpec& spec, const Schema& schema) {
  std::size_t values = spec.hidden;
  for (const NodeType& type : schema.types) values = std::max(values, type.classes.size());
  return 256 + 40 * values;
}

/// Holds a stored model together with the graph that it predicts on.
struct LoadedModel {
  /// Collective. `printed` is null unless the results will be turned into text. If a split `unseen`
  /// is given, the nodes that the model was trained on are removed from it.
  LoadedModel(const comm::Cluster& cluster, kernels::Device& device, io::ArraySource& source,
              const ScoreOptions& options, const InferOptions* printed,
              std::optional<Split> unseen = std::nullopt)
      : file(cluster, options.graph_path),
        storage(file, options.storage, device),
        model(load(source, options, printed, unseen)) {}

  GraphFile file;
  Storage storage;
  Graph graph;
  std::map<std::size_t, NodeNames> names;  ///< The node ids of each type that may be printed.
  std::size_t left_out = 0;  ///< The number of nodes that were removed from the split.
  GraphModel model;

 private:
  /// Fills in the members before `model`, plans any memory budget, and returns the model.
  GraphModel load(io::ArraySource& source, const ScoreOptions& options, const InferOptions* printed,
                  std::optional<Split> unseen) {
    const ModelSpec spec = ModelSpec::load(source);
    const Schema schema = match_to_model(source, file);
    if (unseen) left_out = leave_out_training_nodes(source, file, *unseen);
    const Precision precision = choose_precision(file, storage.device(), options.precision);
    graph = storage.load_graph();
    MemoryDemands demands;
    if (printed != nullptr) demands.bytes_per_result = printed_bytes(spec, schema);
    for (std::size_t type = 0; printed != nullptr && type < schema.types.size(); ++type) {
      const bool may_print = printed->node_type.empty()
                                 ? schema.types[type].has_labels()
                                 : type == graph.schema.find_type(printed->node_type);
      if (!may_print) continue;
      const NodeNames& ids = names.try_emplace(type, file, type).first->second;
      // Looking up the listed ids needs an index of all ids.
      if (!printed->nodes_path.empty())
        demands.other_bytes = std::max(demands.other_bytes, 4 * ids.bytes());
    }
    if (storage.is_limited())
      plan_memory(storage, graph, Footprint(spec, {}, schema, precision), demands);
    return {storage, source, precision};
  }
};

/// Returns the activations to print, with null for the types that are not wanted.
Activations choose_outputs(const LoadedModel& loaded, const InferOptions& options) {
  const Endpoints& endpoints = loaded.model.endpoints();
  const bool wants_embeddings = options.output == Output::embeddings;
  if (wants_embeddings && loaded.model.spec().layers == 1) {
    throw bad_input("a model of one layer has no hidden embeddings");
  }
  Activations outputs = wants_embeddings ? endpoints.hidden : endpoints.logits;
  const bool is_named = !options.node_type.empty();
  const std::size_t named = is_named ? loaded.graph.schema.find_type(options.node_type) : 0;
  for (std::size_t type = 0; type < outputs.size(); ++type) {
    if (is_named ? type != named : endpoints.logits[type] == nullptr) outputs[type] = nullptr;
  }
  const std::size_t count = outputs.size() - std::ranges::count(outputs, nullptr);
  if (count == 0) {
    throw bad_input("the model computes no {} for type {}",
                    wants_embeddings ? "embeddings" : "predictions", quote(options.node_type));
  }
  if (count > 1 && (options.output == Output::probabilities || !options.nodes_path.empty())) {
    throw bad_input("the model predicts {} node types; choose one with --node-type", count);
  }
  return outputs;
}

/// Collective. Returns the nodes that the file `list` names, or all nodes if there is no file.
std::vector<NodeId> choose_nodes(const comm::Communicator& world, const io::Path& list,
                                 const NodeType& type, const NodeNames& names) {
  std::vector<NodeId> nodes;
  if (list.empty()) {
    nodes.resize(type.nodes);
    std::iota(nodes.begin(), nodes.end(), 0);
    return nodes;
  }
  comm::on_root(world, [&] {
    NameIndex ids;
    for (NodeId node = 0; !type.ids_digest.empty() && node < type.nodes; ++node)
      ids.add(names[node]);
    nodes = read_node_list(list, type, type.ids_digest.empty() ? nullptr : &ids);
  });
  comm::broadcast_all(world, nodes);
  return nodes;
}

}  // namespace

void test(const comm::Cluster& cluster, const TestOptions& options) {
  const Split split = options.split;
  const Stopwatch watch;
  const train::RankDevice device(cluster.world, options.device);
  LoadedModel loaded(
      cluster, *device, *train::open_model(cluster.world, options.model_path), options,
      /*printed=*/nullptr, split == Split::train ? std::nullopt : std::optional(split));
  const std::string& name = loaded.file.name();
  const NodeVectors nodes = predicted_nodes(loaded.model, loaded.graph, split);
  if (nodes.empty() && loaded.left_out > 0) {
    throw bad_input("{}: the model was trained on every node of its {} split", name,
                    name_of(split));
  }
  if (loaded.left_out > 0) {
    log::warning("{}: the scores leave out {} of its {} split that the model was trained on", name,
                 count_of(loaded.left_out, "node"), name_of(split));
  }
  if (nodes.empty()) {
    throw bad_input("{}: its {} split has no node that the model predicts", name, name_of(split));
  }
  PhaseTimer timer;
  timer.enter("score");
  const nn::Evaluation metrics = evaluate(loaded.model, loaded.graph, name, nodes);
  timer.stop();
  if (!std::isfinite(metrics.loss)) throw failure("{}: the loss is not finite", name);
  if (!metrics.flaw.empty()) log::warning("the model {}", metrics.flaw);

  train::Summary summary{1, metrics.examples, timer.totals(), {}, loaded.storage.finish()};
  summary.counts["left_out_training_nodes"] = loaded.left_out;
  summary.names = {{"model", options.model_path},
                   {"data", fmt::format("{}, {} split", name, name_of(split))}};
  summary.evaluation = metrics;
  comm::on_root(cluster.world, [&] {
    io::write_text("-", fmt::format("TEST --> nodes: {} loss: {:.4f}{}\n", metrics.examples,
                                    metrics.loss, metrics.format(metrics.printed)));
  });
  summary.write(cluster.world, options.output_path, watch.seconds());
}

void infer(const comm::Cluster& cluster, const InferOptions& options) {
  const comm::Communicator& world = cluster.world;
  const train::RankDevice device(cluster.world, options.device);
  LoadedModel loaded(cluster, *device, *train::open_model(cluster.world, options.model_path),
                     options, &options);
  const Activations outputs = choose_outputs(loaded, options);
  std::map<std::size_t, PrintedType> printed;
  std::vector<std::vector<NodeId>> nodes(outputs.size());
  for (std::size_t type = 0; type < outputs.size(); ++type) {
    if (outputs[type] == nullptr) continue;
    const Schema& trained = loaded.model.schema();
    const NodeType& given = loaded.graph.schema.types[type];
    const NodeNames& names = loaded.names.at(type);
    printed.emplace(type, PrintedType{&trained.types[type], given.name, names,
                                      objective_of(trained, type), outputs[type]->value.columns()});
    nodes[type] = choose_nodes(world, options.nodes_path, given, names);
  }
  const InferOutput output(options, std::move(printed));

  std::unique_ptr<table::TableWriter> file;
  comm::on_root(world, [&] { file = output.open(); });
  std::vector<std::string> texts(thread_count());
  const auto write = [&](std::size_t type, std::span<const NodeId> chunk, const Tensor& rows) {
    comm::together(world, [&] {
      on_threads(texts.size(), [&](std::size_t thread) {
        const Range share = Range{0, chunk.size()}.share(thread, texts.size());
        texts[thread] = output.encode(type, share.of(chunk), rows.slice_rows(share));
      });
    });
    comm::stream_to_root(world, std::accumulate(texts.begin(), texts.end(), std::string()),
                         [&](std::string_view text) { file->write(text); });
  };
  run_layerwise(loaded.model, loaded.graph, {nodes.begin(), nodes.end()},
                TargetAssignment::in_order, outputs, write);
  comm::on_root(world, [&] { file->commit(); });
  loaded.storage.finish();
}

}  // namespace rondo::gnn
