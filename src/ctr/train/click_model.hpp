// A click model spread over the ranks. Each has the whole network, and a shard of the table.
#pragma once

#include "ctr/data/click_log.hpp"
#include "ctr/model/frozen_model.hpp"
#include "store/sharded_table.hpp"
#include "train/options.hpp"

namespace rondo::ctr {

class ClickModel : public DenseModel {
 public:
  /// Collective. Makes a model with new weights, ready to be trained.
  ClickModel(const comm::Communicator& comm, DenseModel dense, kernels::Optimizer optimizer,
             const Random& random, const train::EmbeddingOptions& embeddings);
  /// Collective. Loads a stored model, which only predicts.
  ClickModel(const comm::Communicator& comm, io::ArraySource& source, Precision precision,
             kernels::Device& device);

  /// Sets the outputs' biases so that a new model predicts about the mean of each label. With rare
  /// clicks, the optimiser's small steps would take thousands to get there.
  void start_at_mean_labels(const RowCounts& rows);
  /// Collective. Makes batch norm take its statistics over these ranks.
  void sync_batch_norm_over(const comm::Communicator& comm);

  /// Collective. Throws unless a GPU has room for the work on a batch of this log. `batch_size`
  /// counts over all ranks.
  void require_room_for(const ClickLog& log, std::size_t batch_size, bool trains) const;

  store::ShardedTable table;

 private:
  void log_shape() const;
};

}  // namespace rondo::ctr
