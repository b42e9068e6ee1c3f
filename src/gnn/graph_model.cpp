#include "rondo/gnn/graph_model.hpp"

#include <nlohmann/json.hpp>

#include "rondo/core/log.hpp"
#include "rondo/core/parallel.hpp"
#include "rondo/core/text.hpp"
#include "rondo/kernels/elementwise.hpp"
#include "rondo/store/host_rows.hpp"

namespace rondo::gnn {
namespace {

constexpr float kInitialDeviation = 0.01F;

std::unique_ptr<store::RowStore> load_features(graph::GraphFile& file, std::size_t type,
                                               Precision precision, bool normalizes) {
  const graph::NodeType& nodes = file.schema().types[type];
  auto rows = std::make_unique<store::HostRows>(file.cluster(), nodes.nodes, nodes.features,
                                                precision, "the features");
  std::vector<float> copy;
  file.read_features(type, [&](std::size_t first, std::span<const float> values) {
    copy.assign(values.begin(), values.end());
    const MatrixView<float> chunk{copy.data(), copy.size() / nodes.features, nodes.features};
    if (normalizes) kernels::normalize_rows(chunk);
    kernels::convert(Tensor::of(chunk), rows->table().slice_rows({first, first + chunk.rows}));
  });
  return rows;
}

}  // namespace

GraphModel::GraphModel(graph::GraphFile& file, ModelSpec spec, const Dropouts& dropouts,
                       Precision precision, kernels::Optimizer optimizer, const Random& random)
    : cluster_(file.cluster()),
      spec_(std::move(spec)),
      schema_(file.schema()),
      network_(precision),
      wiring_(network_, schema_.types.size()),
      ports_(wire_model(wiring_, spec_, dropouts, schema_)) {
  network_.initialize(random);
  open_stores(file, optimizer);
  for (Embedding& embedding : embeddings_) embedding.table->initialize(random, kInitialDeviation);
  log_shape();
}

GraphModel::GraphModel(graph::GraphFile& file, io::ArraySource& source, Precision precision)
    : cluster_(file.cluster()),
      spec_(ModelSpec::load(source)),
      schema_(graph::Schema::load(source)),
      network_(precision),
      wiring_(network_, schema_.types.size()),
      ports_(wire_model(wiring_, spec_, {}, schema_)) {
  require_fit(schema_, source.origin(), file);
  network_.initialize(Random(0));
  sync::load_weights(source, network_);
  open_stores(file, std::nullopt);
  load_embeddings(source);
  log_shape();
}

void GraphModel::open_stores(graph::GraphFile& file, std::optional<kernels::Optimizer> optimizer) {
  stores_.resize(schema_.types.size());
  for (std::size_t type = 0; type < stores_.size(); ++type) {
    if (ports_.inputs[type] == nullptr) continue;
    if (schema_.types[type].features > 0) {
      stores_[type] = load_features(file, type, network_.precision(), spec_.normalizes_features);
      continue;
    }
    auto table = std::make_unique<store::ShardedTable>(
        cluster_.world,
        store::TableShape{fmt::format("embedding/type{}", type), schema_.types[type].nodes,
                          spec_.embedding_size},
        optimizer);
    embeddings_.push_back({type, table.get()});
    stores_[type] = std::move(table);
  }
}

void GraphModel::log_shape() const {
  std::size_t weights = 0;
  for (const nn::Parameter* parameter : network_.parameters()) weights += parameter->slice.size();
  log::info("model {}: {}{}, {}", spec_.name, count_of(spec_.layers, "layer"),
            spec_.layers > 1 ? fmt::format(", {} wide", spec_.hidden) : "",
            count_of(weights, "weight"));
  for (const Embedding& embedding : embeddings_) {
    const graph::NodeType& type = schema_.types[embedding.type];
    log::info("  type {} has no features, so each of its {} has {} learned ones", quote(type.name),
              count_of(type.nodes, "node"), spec_.embedding_size);
  }
}

void GraphModel::feed(std::size_t type, std::span<const graph::NodeId> nodes) {
  ports_.inputs[type]->value.borrow(stores_[type]->gather(nodes));
}

std::span<const sync::RowGradients> GraphModel::embedding_gradients() {
  row_gradients_.clear();
  for (Embedding& embedding : embeddings_) {
    const nn::NodeValue& value = ports_.inputs[embedding.type]->value;
    const MatrixView<float> gradients =
        matrix_in(embedding.gradients, value.rows().table.rows, value.columns());
    parallel_for(gradients.rows, 256,
                 [&](Range rows) { value.read_gradient(rows, gradients.slice_rows(rows)); });
    row_gradients_.push_back({embedding.table, gradients});
  }
  return row_gradients_;
}

void GraphModel::save(io::ArraySink& sink) {
  spec_.save(sink);
  sink.metadata()["graph"] = schema_.to_json();
  for (Embedding& embedding : embeddings_) embedding.table->save(sink);
}

void GraphModel::load_embeddings(io::ArraySource& source) {
  for (Embedding& embedding : embeddings_) embedding.table->load(source);
}

}  // namespace rondo::gnn
