// Combines a graph network with the stores of its inputs: a graph's features, and learned
// embeddings for the node types that have none.
#pragma once

#include <memory>

#include "gnn/model/network_builder.hpp"
#include "gnn/storage/storage.hpp"
#include "store/sharded_table.hpp"
#include "train/options.hpp"

namespace rondo::gnn {

/// Holds what a new model needs for training, besides its specification.
struct TrainingSetup {
  Dropouts dropouts{};
  kernels::Optimizer optimizer = kernels::Optimizer::adam;
  Random random{0};
  train::EmbeddingOptions embeddings{};
  /// For each type, this host caches the features of these nodes of other hosts.
  NodeVectors cached_nodes{};
  bool has_halos = false;
  /// With several sites, sparse features are off, since they reorder the weights whose state sites
  /// store.
  bool has_sites = false;
  /// In a warm start, the model keeps this schema's kinds of labels.
  const Schema* start = nullptr;
};

/// It runs on the storage's device. The constructors, the gathers, `prefetch`, `save` and
/// `load_embeddings` are collective.
class GraphModel {
 public:
  /// Builds a model with new weights, for training.
  GraphModel(Storage& storage, ModelSpec spec, Precision precision, const TrainingSetup& training);
  /// Loads a stored model, for prediction. The graph must have passed `match_to_model`.
  GraphModel(Storage& storage, io::ArraySource& source, Precision precision);

  const comm::Cluster& cluster() const { return cluster_; }
  Storage& storage() const { return storage_; }
  const ModelSpec& spec() const { return spec_; }
  /// Returns the schema of the graph that the model was trained on, which has the model's classes.
  const Schema& schema() const { return schema_; }
  nn::Network& network() { return network_; }
  const std::deque<Stage>& stages() const { return builder_.stages(); }
  const Endpoints& endpoints() const { return endpoints_; }

  /// Runs all stages on a batch, for a training step whose dropout draws from `noise`.
  void forward_to_train(const nn::GraphBatch& batch, const Random& noise) {
    builder_.bind_inputs(batch);
    network_.forward_to_train(batch, noise);
  }
  /// Predicts with one stage, for which the batch must have all inputs.
  void forward(const nn::GraphBatch& batch, std::size_t stage) {
    builder_.bind_inputs(batch);
    network_.forward(batch, stages()[stage].ops);
  }

  /// Returns the store of a type's features or embeddings.
  store::RowStore& rows_of(std::size_t type) { return *stores_[type]; }
  /// Frees the buffers of the stores that are on disk.
  void release_rows();
  /// Gathers the features or embeddings of these nodes as the batch's inputs. The rows stay in
  /// their stores, and are valid until the next gather. `nodes` must outlive them.
  void gather(const NodeLists& nodes, nn::GraphBatch& batch);
  // These two split a gather, so that rows can travel in between (store/row_store.hpp).
  void prefetch(const NodeLists& nodes);
  void gather_prefetched(const NodeLists& nodes, nn::GraphBatch& batch);
  std::uint64_t prefetched_bytes() const;
  std::vector<store::ShardedTable*> embedding_tables() const;
  /// Returns the gradients of the gathered embeddings. Call it after a backward pass.
  std::span<const sync::RowGradients> embedding_gradients();

  /// Saves everything except the network's weights, which the synchronizer saves.
  void save(io::ArraySink& sink);
  /// Loads the embeddings of a checkpoint that was trained on this graph.
  void load_embeddings(io::ArraySource& source);
  /// Collective. Takes the embeddings of a model with the schema `trained`, matched by node id.
  void adopt_embeddings(io::ArraySource& source, const Schema& trained);

 private:
  struct Embedding {
    std::size_t type;
    store::ShardedTable* table;
    Buffer<float> gradients;
  };

  void open_stores(std::optional<kernels::Optimizer> optimizer, const store::TableUpdates& updates,
                   const NodeVectors& cached_nodes);
  std::unique_ptr<nn::SparseFeatures> find_sparse(std::size_t type);
  void log_shape() const;

  Storage& storage_;
  const comm::Cluster& cluster_;
  ModelSpec spec_;
  Schema schema_;
  nn::Network network_;
  NetworkBuilder builder_;
  // It is indexed by node type.
  std::vector<std::unique_ptr<store::RowStore>> stores_{schema_.types.size()};
  Endpoints endpoints_;
  std::vector<Embedding> embeddings_;
  std::vector<sync::RowGradients> row_gradients_;
};

}  // namespace rondo::gnn
