// A graph network, joined to the features of one graph and to its own embeddings.
#pragma once

#include <memory>

#include "gnn/model/network_builder.hpp"
#include "gnn/storage/storage.hpp"
#include "store/sharded_table.hpp"
#include "train/options.hpp"

namespace rondo::gnn {

/// What a model that is about to train needs beside its specification.
struct Training {
  Dropouts dropouts{};
  kernels::Optimizer optimizer = kernels::Optimizer::adam;
  Random random{0};
  train::EmbeddingOptions embeddings{};
  NodeVectors copied{};  ///< By type: other hosts' nodes whose features this one keeps.
  bool has_halos = false;
  /// Sites store their state by the order of the weights, which sparse features would change.
  bool has_sites = false;
};

/// The constructors, the functions that move rows, `save` and `load_embeddings` are collective.
class GraphModel {
 public:
  /// A new one, to train.
  GraphModel(Storage& storage, ModelSpec spec, Precision precision, const Training& training);
  /// A stored one, to predict with. It must fit the graph (`require_compatible`).
  GraphModel(Storage& storage, io::ArraySource& source, Precision precision);

  const comm::Cluster& cluster() const { return cluster_; }
  Storage& storage() const { return storage_; }
  const ModelSpec& spec() const { return spec_; }
  /// Of the graph that it was trained on. Its classes are the model's.
  const Schema& schema() const { return schema_; }
  nn::Network& network() { return network_; }
  const std::deque<Stage>& stages() const { return builder_.stages(); }
  const Ports& ports() const { return ports_; }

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

  /// A type's features or embeddings.
  store::RowStore& rows_of(std::size_t type) { return *stores_[type]; }
  /// Frees the buffers of those that are on disk.
  void release_rows();
  /// Gathers the features or embeddings of these nodes as the batch's inputs. The rows stay in
  /// their stores, and are valid until the next gather. `nodes` must outlive them.
  void gather(const NodeLists& nodes, nn::GraphBatch& batch);
  // These two do the same in halves, so that rows can travel meanwhile (store/row_store.hpp).
  void prefetch(const NodeLists& nodes);
  void gather_prefetched(const NodeLists& nodes, nn::GraphBatch& batch);
  std::uint64_t prefetched_bytes() const;
  std::vector<store::ShardedTable*> embedding_tables() const;
  /// After a backward pass.
  std::span<const sync::RowGradients> embedding_gradients();

  /// Everything but the network's weights.
  void save(io::ArraySink& sink);
  void load_embeddings(io::ArraySource& source);

 private:
  struct Embedding {
    std::size_t type;
    store::ShardedTable* table;
    Buffer<float> gradients{};
  };

  void open_stores(std::optional<kernels::Optimizer> optimizer, const store::TableUpdates& updates,
                   const NodeVectors& copied);
  std::unique_ptr<nn::SparseFeatures> find_sparse(std::size_t type);
  void log_shape() const;

  Storage& storage_;
  const comm::Cluster& cluster_;
  ModelSpec spec_;
  Schema schema_;
  nn::Network network_;
  NetworkBuilder builder_;
  std::vector<std::unique_ptr<store::RowStore>> stores_{schema_.types.size()};  // By type.
  Ports ports_;
  std::vector<Embedding> embeddings_;
  std::vector<sync::RowGradients> row_gradients_;
};

/// Throws unless a model that was trained on one graph can predict on the other.
void require_compatible(const Schema& trained, const std::string& model_name,
                        const GraphFile& file);

}  // namespace rondo::gnn
