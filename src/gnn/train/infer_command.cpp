#include <cmath>
#include <numeric>

#include "comm/collectives.hpp"
#include "core/error.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "gnn/graph/import/import.hpp"
#include "gnn/train/trained.hpp"
#include "io/cells.hpp"
#include "io/text_output.hpp"
#include "kernels/elementwise.hpp"

namespace rondo::gnn {
namespace {

/// The activations to write, for the wanted types alone.
Activations choose_outputs(const Trained& trained, const InferOptions& options) {
  const Ports& ports = trained.model.ports();
  const bool wants_embeddings = options.output == Output::embeddings;
  if (wants_embeddings && trained.model.spec().layers == 1) {
    throw bad_input("a model of one layer has no hidden embeddings");
  }
  Activations outputs = wants_embeddings ? ports.hidden : ports.logits;
  const bool is_named = !options.node_type.empty();
  const std::size_t named = is_named ? trained.graph.schema.find_type(options.node_type) : 0;
  for (std::size_t type = 0; type < outputs.size(); ++type) {
    if (is_named ? type != named : ports.logits[type] == nullptr) outputs[type] = nullptr;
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

/// Turns one type's rows into lines of tab-separated cells.
struct LineMaker {
  Output output;
  const NodeType& type;  // The model's.
  std::unique_ptr<nn::Objective> objective;
  NodeNames names;
  std::string prefix;

  std::string header() const {
    std::string text = "id";
    for (const std::string& name : type.classes) text += '\t' + io::as_cell(name);
    return text + '\n';
  }

  std::string lines(std::span<const NodeId> nodes, const Tensor& rows) const {
    Buffer<float> storage;
    const MatrixView<float> values = matrix_in(storage, rows.rows, rows.columns);
    kernels::convert(rows, Tensor::of(values));
    if (!std::ranges::all_of(storage, [](float value) { return std::isfinite(value); })) {
      throw failure("the model's output is not finite; the features may be too large for it");
    }
    Buffer<float> predictions;
    const nn::Outputs outputs = output == Output::embeddings
                                    ? nn::Outputs{values, values}
                                    : nn::predict(*objective, values, predictions);
    std::string text;
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      text += prefix + io::as_cell(names[nodes[i]]);
      if (output == Output::predictions) {
        objective->print(outputs, i, text);
      } else {
        for (const float value : std::span(outputs.predictions.row(i), values.columns)) {
          fmt::format_to(std::back_inserter(text), "\t{}", value);
        }
      }
      text += '\n';
    }
    return text;
  }
};

}  // namespace

void infer(const comm::Cluster& cluster, const InferOptions& options) {
  const comm::Communicator& world = cluster.world;
  Trained trained(cluster, options, &options);
  const Activations outputs = choose_outputs(trained, options);
  const bool names_types = outputs.size() - std::ranges::count(outputs, nullptr) > 1;
  std::map<std::size_t, LineMaker> makers;
  std::vector<std::vector<NodeId>> nodes(outputs.size());
  for (std::size_t type = 0; type < outputs.size(); ++type) {
    if (outputs[type] == nullptr) continue;
    const NodeType& given = trained.graph.schema.types[type];
    const NodeNames& names = trained.names.at(type);
    makers.emplace(type, LineMaker{options.output, trained.model.schema().types[type],
                                   objective_of(trained.model.schema(), type), names,
                                   names_types ? io::as_cell(given.name) + '\t' : ""});
    nodes[type] = choose_nodes(world, options.nodes_path, given, names);
  }

  std::optional<io::TextOutput> file;
  comm::on_root(world, [&] {
    file.emplace(options.output_path);
    if (options.output == Output::probabilities) file->write(makers.begin()->second.header());
  });
  std::vector<std::string> texts(thread_count());
  const auto write = [&](std::size_t type, std::span<const NodeId> some, const Tensor& rows) {
    comm::together(world, [&] {
      on_threads(texts.size(), [&](std::size_t thread) {
        const Range share = Range{0, some.size()}.share(thread, texts.size());
        texts[thread] = makers.at(type).lines(share.of(some), rows.slice_rows(share));
      });
    });
    comm::stream_to_root(world, std::accumulate(texts.begin(), texts.end(), std::string()),
                         [&](std::string_view text) { file.value().write(text); });
  };
  run_layerwise(trained.model, trained.graph, {nodes.begin(), nodes.end()}, Dealing::in_order,
                outputs, write);
  comm::on_root(world, [&] { file.value().commit(); });
  trained.storage.finish();
}

}  // namespace rondo::gnn
