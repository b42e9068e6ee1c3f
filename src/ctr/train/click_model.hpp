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

  /// Sets the output's bias so that a new model predicts about the mean label. With rare clicks,
  /// the optimiser's small steps would take thousands to get there.
  void start_at(double mean_label);
  /// Collective. Copies the weights of a stored model with the same operations, for a warm start.
  /// This model's transform must equal or extend `stored`, which is that model's transform.
  void adopt_weights(io::ArraySource& source, const table::Transform& stored);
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
