// A click model spread over the ranks: the network on each, and a share of the table.
#pragma once

#include "ctr/data/batch_reader.hpp"
#include "ctr/model/models.hpp"
#include "nn/objectives/binary_loss.hpp"
#include "store/sharded_table.hpp"
#include "sync/synchronizer.hpp"
#include "table/transform.hpp"

namespace rondo::ctr {

/// What shapes a model's training, and leaves no mark on its form.
struct TrainingOptions {
  double embedding_deviation = 0.01;  ///< Of the first values.
  store::TableUpdates table{};
  double dropout = 0;
};

class ClickModel {
 public:
  /// Collective. New weights, ready to be trained.
  ClickModel(const comm::Communicator& comm, ModelSpec spec, table::Transform transform,
             Precision precision, kernels::Optimizer optimizer, const Random& random,
             const TrainingOptions& training = {});
  /// Collective. A stored model, which only predicts.
  ClickModel(const comm::Communicator& comm, io::ArraySource& source, Precision precision);

  const ModelSpec& spec() const { return spec_; }
  const table::Transform& transform() const { return transform_; }
  const TrainingOptions& training() const { return training_; }
  nn::Network& network() { return net_.network; }
  nn::BinaryLoss& loss() { return loss_; }
  store::ShardedTable& table() { return table_; }

  /// Collective. Takes the weights of a stored model of this spec, whose transform this one's is or
  /// extends.
  void adopt_weights(io::ArraySource& source, const table::Transform& theirs);
  /// Collective. Batch norm takes its statistics over these ranks, in place of the table's.
  void share_batches_with(const comm::Communicator& comm);

  /// Collective. Fetches the batch's embeddings, and makes it the network's input.
  void feed(const Batch& batch);
  /// Collective. P(click) for each example, valid until the next call.
  std::span<const float> predict(const Batch& batch);
  /// What the backward pass leaves for the table.
  const sync::RowGradients& row_gradients() const { return row_gradients_; }

 private:
  void log_shape() const;

  ModelSpec spec_;
  table::Transform transform_;
  TrainingOptions training_;
  store::ShardedTable table_;
  ClickNetwork net_;
  nn::BinaryLoss loss_{net_.logits};
  std::vector<std::uint32_t> keys_;
  Buffer<float> gradient_storage_;
  sync::RowGradients row_gradients_{&table_, {}};
};

}  // namespace rondo::ctr
