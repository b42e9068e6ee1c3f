#include "gnn/train/graph_model.hpp"

#include <nlohmann/json.hpp>

#include "comm/collectives.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "gnn/graph/features/encoder.hpp"
#include "gnn/model/models.hpp"
#include "gnn/storage/features.hpp"
#include "gnn/train/compatibility.hpp"
#include "gnn/train/embedding_ids.hpp"

namespace rondo::gnn {
namespace {

Schema with_labels_of(const Schema* start, Schema schema) {
  for (std::size_t type = 0; start != nullptr && type < schema.types.size(); ++type) {
    schema.types[type].classes = start->types[type].classes;
    schema.types[type].multi_label = start->types[type].multi_label;
    schema.types[type].quantity = start->types[type].quantity;
  }
  return schema;
}

}  // namespace

GraphModel::GraphModel(Storage& storage, ModelSpec spec, Precision precision,
                       const TrainingSetup& training)
    : storage_(storage),
      cluster_(storage.file().cluster()),
      spec_(std::move(spec)),
      schema_(with_labels_of(training.start, storage.file().schema())),
      network_(precision, storage.device()),
      builder_(network_, schema_.types.size(),
               training.has_halos ? Use::training_with_halos : Use::training),
      endpoints_(build_model(builder_, spec_, training.dropouts, schema_, [&](std::size_t type) {
        return training.has_sites ? nullptr : find_sparse(type);
      })) {
  network_.initialize(training.random);
  open_stores(training.optimizer, training.embeddings.updates, training.cached_nodes);
  for (Embedding& embedding : embeddings_)
    embedding.table->initialize(training.random,
                                static_cast<float>(training.embeddings.initial_deviation));
  log_shape();
}

GraphModel::GraphModel(Storage& storage, io::ArraySource& source, Precision precision)
    : storage_(storage),
      cluster_(storage.file().cluster()),
      spec_(ModelSpec::load(source)),
      schema_(Schema::load(source)),
      network_(precision, storage.device()),
      builder_(network_, schema_.types.size(), Use::inference),
      endpoints_(build_model(builder_, spec_, {}, schema_,
                             [&](std::size_t type) { return find_sparse(type); })) {
  network_.load(source);
  open_stores(std::nullopt, {}, {});
  log_shape();
  adopt_embeddings(source, schema_);
}

void GraphModel::adopt_embeddings(io::ArraySource& source, const Schema& trained) {
  for (Embedding& embedding : embeddings_)
    load_embeddings_by_id(source, trained.types[embedding.type], storage_.file(), embedding.type,
                          *embedding.table);
}

std::unique_ptr<nn::SparseFeatures> GraphModel::find_sparse(std::size_t type) {
  // Each rank makes its own sparse copy, which needs the whole table in memory. A GPU multiplies
  // dense features, with the same dropout masks.
  GraphFile& file = storage_.file();
  if (schema_.types[type].features == 0 || storage_.budget() || file.placement().is_spread ||
      !storage_.device().is_cpu())
    return nullptr;
  auto sparse = load_sparse_features(file, type, spec_, network_.precision());
  const NodeType& kind = file.schema().types[type];
  if (sparse) {
    stores_[type] = std::make_unique<SparseRows>(
        store::RowsShape{kind.nodes, kind.features, network_.precision()});
  }
  return sparse;
}

void GraphModel::open_stores(std::optional<kernels::Optimizer> optimizer,
                             const store::TableUpdates& updates, const NodeVectors& cached_nodes) {
  for (std::size_t type = 0; type < stores_.size(); ++type) {
    if (endpoints_.inputs[type] == nullptr || stores_[type]) continue;
    if (schema_.types[type].features > 0) {
      stores_[type] =
          load_features(storage_, type, network_.precision(), spec_.normalizes_features,
                        cached_nodes.empty() ? std::span<const NodeId>() : cached_nodes[type]);
      if (kernels::Gpu* gpu = storage_.device().gpu()) {
        const NodeType& kind = storage_.file().schema().types[type];
        stores_[type] = store::make_gpu_rows(cluster_.world, *gpu, std::move(stores_[type]),
                                             {kind.nodes, kind.features, network_.precision()},
                                             storage_.gpu_plan().features.at(type));
      }
      continue;
    }
    auto table = std::make_unique<store::ShardedTable>(
        cluster_.world,
        store::TableShape{fmt::format("embedding/type{}", type),
                          storage_.file().schema().types[type].nodes, spec_.embedding_size},
        optimizer, updates, storage_.device());
    embeddings_.push_back({type, table.get(), Buffer<float>(storage_.device())});
    stores_[type] = std::move(table);
  }
}

void GraphModel::log_shape() const {
  std::size_t weights = 0;
  for (const nn::Parameter* parameter : network_.parameters()) weights += parameter->slice.size();
  log::info("model {}: {}{}, {}", spec_.name, count_of(spec_.layers, "layer"),
            spec_.layers > 1 || spec_.task != Task::nodes
                ? fmt::format(", {} wide", embedding_width(spec_))
                : "",
            count_of(weights, "weight"));
  for (const Activation* input : endpoints_.inputs) {
    if (input == nullptr || input->value.sparse() == nullptr) continue;
    log::info("  the features of type {} are treated as sparse",
              quote(schema_.types[input->type].name));
  }
  for (const Embedding& embedding : embeddings_) {
    const NodeType& type = schema_.types[embedding.type];
    log::info("  type {} has no features, so each of its {} learns an embedding of width {}",
              quote(type.name), count_of(type.nodes, "node"), spec_.embedding_size);
  }
}

void GraphModel::release_rows() {
  for (const auto& store : stores_) {
    if (store) store->release();
  }
}

void GraphModel::gather(const NodeLists& nodes, nn::GraphBatch& batch) {
  for (std::size_t type = 0; type < stores_.size(); ++type) {
    if (stores_[type])
      batch.inputs[endpoints_.inputs[type]->number] = stores_[type]->gather(nodes[type]);
  }
}

void GraphModel::prefetch(const NodeLists& nodes) {
  for (std::size_t type = 0; type < stores_.size(); ++type) {
    if (stores_[type]) stores_[type]->prefetch(nodes[type]);
  }
}

void GraphModel::gather_prefetched(const NodeLists& nodes, nn::GraphBatch& batch) {
  for (std::size_t type = 0; type < stores_.size(); ++type) {
    if (stores_[type])
      batch.inputs[endpoints_.inputs[type]->number] = stores_[type]->gather_prefetched(nodes[type]);
  }
}

std::uint64_t GraphModel::prefetched_bytes() const {
  std::uint64_t bytes = 0;
  for (const auto& store : stores_) bytes += store ? store->prefetched_bytes() : 0;
  return bytes;
}

std::vector<store::ShardedTable*> GraphModel::embedding_tables() const {
  std::vector<store::ShardedTable*> tables(embeddings_.size());
  std::ranges::transform(embeddings_, tables.begin(), &Embedding::table);
  return tables;
}

std::span<const sync::RowGradients> GraphModel::embedding_gradients() {
  row_gradients_.clear();
  for (Embedding& embedding : embeddings_) {
    const nn::NodeValue& value = endpoints_.inputs[embedding.type]->value;
    const MatrixView<float> gradients =
        matrix_in(embedding.gradients, value.rows().table.rows, value.columns());
    // A GPU takes all rows at once, from this thread.
    parallel_for(gradients.rows, storage_.device().is_cpu() ? 256 : gradients.rows,
                 [&](Range rows) { value.read_gradient(rows, gradients.slice_rows(rows)); });
    row_gradients_.push_back({embedding.table, gradients});
  }
  return row_gradients_;
}

void GraphModel::save(io::ArraySink& sink) {
  spec_.save(sink);
  if (network_.precision() == Precision::bf16) sink.metadata()["model"]["trained_in"] = "bf16";
  sink.metadata()["graph"] = schema_.to_json();
  for (Embedding& embedding : embeddings_) embedding.table->save(sink);
  // Only the first rank's arrays are stored.
  comm::on_root(cluster_.world, [&] {
    const GraphFile& file = storage_.file();
    for (std::size_t type = 0; type < schema_.types.size(); ++type)
      file.encoder(type).columns().save(sink, input_array(type, "columns"));
    for (const Embedding& embedding : embeddings_) save_embedding_ids(file, embedding.type, sink);
  });
}

void GraphModel::load_embeddings(io::ArraySource& source) {
  for (Embedding& embedding : embeddings_) embedding.table->load(source);
}

}  // namespace rondo::gnn
