// Implements `rondo gnn test` and `rondo gnn infer`. Both load a stored model onto a graph, and run
// it layer by layer with all neighbours (layerwise.hpp).
#include <cmath>
#include <numeric>

#include "comm/collectives.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "gnn/model/models.hpp"
#include "gnn/train/infer_output.hpp"
#include "gnn/train/layerwise.hpp"
#include "gnn/train/links/link_evaluation.hpp"
#include "gnn/train/links/link_inference.hpp"
#include "io/text_output.hpp"
#include "train/model_files.hpp"
#include "train/summary.hpp"

namespace rondo::gnn {
namespace {

/// Collective.
nn::Evaluation test_labels(LoadedModel& loaded, Split split) {
  const std::string& name = loaded.file.name();
  const char* const example = loaded.model.spec().task == Task::edges ? "edge" : "node";
  const NodeVectors nodes = predicted_nodes(loaded.model, loaded.graph, split);
  if (nodes.empty() && loaded.left_out > 0)
    throw bad_input("{}: the model was trained on every {} of its {} split", name, example,
                    name_of(split));
  if (loaded.left_out > 0) {
    log::warning("{}: the scores leave out {} of its {} split that the model was trained on", name,
                 count_of(loaded.left_out, example), name_of(split));
  }
  if (nodes.empty())
    throw bad_input("{}: its {} split has no {} that the model predicts", name, name_of(split),
                    example);
  return evaluate(loaded.model, loaded.graph, name, nodes);
}

/// Collective.
nn::Evaluation test_links(LoadedModel& loaded, const LinkSplit& links, Split split) {
  if (links.size_of(split) == 0) {
    throw bad_input(
        "{}: its {} split has no link{}", loaded.file.name(), name_of(split),
        links.hold_out().is_by_time ? " that is newer than the model's training links" : "");
  }
  nn::Evaluation result =
      LinkEvaluation(loaded.model, links, split, LinkEvaluation::Purpose::test).run(loaded.graph);
  if (result.counts.at("ranked_queries") < result.counts.at("queries")) {
    log::info("the ranking scores are those of a fixed sample of {} out of {} queries",
              fmt::group_digits(result.counts.at("ranked_queries")),
              fmt::group_digits(result.counts.at("queries")));
  }
  return result;
}

/// Returns the activations to print, with null for the types that are not wanted.
Activations choose_outputs(const LoadedModel& loaded, const InferOptions& options) {
  const Endpoints& endpoints = loaded.model.endpoints();
  const bool wants_embeddings = options.output == Output::embeddings;
  Activations outputs = wants_embeddings ? endpoints.hidden : endpoints.logits;
  const bool predicts_nodes = loaded.model.spec().task == Task::nodes;
  if (wants_embeddings && predicts_nodes && loaded.model.spec().layers == 1 &&
      !model_named(loaded.model.spec().name).has(Model::embeddings))
    throw bad_input("a model of one layer has no hidden embeddings");
  const bool is_named = !options.node_type.empty();
  const std::size_t named = is_named ? loaded.graph.schema.find_type(options.node_type) : 0;
  for (std::size_t type = 0; type < outputs.size(); ++type) {
    if (is_named ? type != named : predicts_nodes && endpoints.logits[type] == nullptr)
      outputs[type] = nullptr;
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

/// Collective.
PrintedType describe_printed(LoadedModel& loaded, const Activation& output) {
  const Schema& trained = loaded.model.schema();
  const NodeType& given = loaded.graph.schema.types[output.type];
  PrintedType printed{&trained.types[output.type], given.name, {}, {}, nullptr,
                      output.value.columns()};
  if (printed.type->is_predicted()) printed.objective = objective_of(trained, output.type);
  if (!given.holds_edges) {
    printed.ids = {loaded.names.at(output.type)};
    return printed;
  }
  const std::array<std::size_t, 2> ends = trained.ends_of(output.type);
  printed.ids = {loaded.names.at(ends[0]), loaded.names.at(ends[1])};
  const std::string array = node_array(output.type, "ends");
  printed.ends = loaded.file.share<NodeId>(array, {given.nodes, 2});
  loaded.file.require(array, [&] {
    bool holds = true;
    for (std::size_t i = 0; i < printed.ends.size(); ++i)
      holds &= printed.ends[i] < loaded.graph.schema.types[ends[i % 2]].nodes;
    return holds;
  });
  return printed;
}

/// Collective. Writes a row for each node, or for each edge row.
void print_rows(LoadedModel& loaded, const InferOptions& options) {
  const comm::Communicator& world = loaded.file.cluster().world;
  const Activations outputs = choose_outputs(loaded, options);
  std::map<std::size_t, PrintedType> printed;
  std::vector<std::vector<NodeId>> nodes(outputs.size());
  for (std::size_t type = 0; type < outputs.size(); ++type) {
    if (outputs[type] == nullptr) continue;
    printed.emplace(type, describe_printed(loaded, *outputs[type]));
    nodes[type] = loaded.choose_nodes(options.nodes_path, type);
  }
  InferOutput output(options, std::move(printed));
  if (loaded.model.spec().task == Task::links)
    output.normalize_as(LinkScorer(loaded.model.spec(), loaded.model.schema()));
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
}

}  // namespace

void test(const comm::Cluster& cluster, const TestOptions& options) {
  const Split split = options.split;
  const Stopwatch watch;
  const train::RankDevice device(cluster.world, options.device);
  LoadedModel loaded(cluster, *device, *train::open_model(cluster.world, options.model_path),
                     options);
  const std::string& name = loaded.file.name();
  PhaseTimer timer;
  timer.enter("score");
  const nn::Evaluation metrics =
      loaded.links ? test_links(loaded, *loaded.links, split) : test_labels(loaded, split);
  timer.stop();
  if (!std::isfinite(metrics.loss)) throw failure("{}: the loss is not finite", name);
  if (!metrics.flaw.empty()) log::warning("the model {}", metrics.flaw);

  train::Summary summary{1, metrics.examples, timer.totals(), {}, loaded.storage.finish()};
  summary.counts["left_out_training_nodes"] = loaded.left_out;
  summary.names = {{"model", options.model_path},
                   {"data", fmt::format("{}, {} split", name, name_of(split))}};
  summary.evaluation = metrics;
  comm::on_root(cluster.world, [&] {
    io::write_text(
        "-", fmt::format("TEST --> {}: {} loss: {:.4f}{}\n", name_of(loaded.model.spec().task),
                         metrics.examples, metrics.loss, metrics.format(metrics.printed)));
  });
  summary.write(cluster.world, options.output_path, watch.seconds());
}

void infer(const comm::Cluster& cluster, const InferOptions& options) {
  const train::RankDevice device(cluster.world, options.device);
  LoadedModel loaded(cluster, *device, *train::open_model(cluster.world, options.model_path),
                     options);
  const Task task = loaded.model.spec().task;
  const bool wants_links = !options.pairs_path.empty() || options.top_k > 0;
  if (wants_links && task != Task::links) {
    throw bad_input("--pairs and --top-k need a model of links, and this one predicts {}",
                    task == Task::nodes
                        ? "nodes"
                        : "edges; to predict new edges, import them with an empty label");
  }
  if (!wants_links && task == Task::links && options.output != Output::embeddings)
    throw bad_input(
        "this model predicts links; give --pairs TABLE, --top-k K or --print embeddings");
  if (wants_links) {
    (options.top_k > 0 ? recommend_links : score_pairs)(loaded, options);
  } else {
    print_rows(loaded, options);
  }
  loaded.storage.finish();
}

}  // namespace rondo::gnn
