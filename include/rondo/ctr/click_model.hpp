// A click model spread over the ranks: the network on each, and a share of the table.
#pragma once

#include <optional>

#include "rondo/clicks/models.hpp"
#include "rondo/clicks/transform.hpp"
#include "rondo/ctr/batch_reader.hpp"
#include "rondo/nn/binary_loss.hpp"
#include "rondo/store/sharded_table.hpp"
#include "rondo/sync/synchronizer.hpp"

namespace rondo::ctr {

class ClickModel {
 public:
  /// Collective. New weights, ready to be trained.
  ClickModel(const comm::Communicator& comm, clicks::ModelSpec spec, clicks::Transform transform,
             Precision precision, kernels::Optimizer optimizer, const Random& random);
  /// Collective. A stored model, which only predicts.
  ClickModel(const comm::Communicator& comm, io::ArraySource& source, Precision precision);

  // The network's operations refer to members.
  ClickModel(const ClickModel&) = delete;
  ClickModel& operator=(const ClickModel&) = delete;

  const clicks::ModelSpec& spec() const { return spec_; }
  const clicks::Transform& transform() const { return transform_; }
  nn::Network& network() { return network_; }
  nn::BinaryLoss& loss() { return loss_; }
  store::ShardedTable& table() { return table_; }

  /// Collective. Fetches the batch's embeddings, and makes it the network's input.
  void feed(const Batch& batch);
  /// Collective. P(click) for each example, valid until the next call.
  std::span<const float> predict(const Batch& batch);
  /// What the backward pass leaves for the table.
  const sync::RowGradients& row_gradients() const { return row_gradients_; }

 private:
  void log_shape() const;

  clicks::ModelSpec spec_;
  clicks::Transform transform_;
  store::ShardedTable table_;
  nn::EmbedInput input_;
  nn::Network network_;
  nn::BinaryLoss loss_;
  Buffer<float> gradient_storage_;
  sync::RowGradients row_gradients_{&table_, {}};
};

}  // namespace rondo::ctr
