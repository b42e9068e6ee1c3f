// Turns each rank's gradients into the same new weights on all ranks.
//
// Dense gradients are reduced in buckets, each as soon as the backward pass has finished it. The
// optimiser runs between a reduction's two halves: a rank updates only the part whose sums it
// holds, and the second half spreads weights instead of gradients. So the optimiser's work is
// divided by the number of ranks, and in bf16 the second half moves half the bytes.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "rondo/comm/reduction.hpp"
#include "rondo/io/arrays.hpp"
#include "rondo/nn/network.hpp"
#include "rondo/store/row_store.hpp"

namespace rondo::sync {

/// Gradients for the rows that a store last gathered.
struct RowGradients {
  store::TrainableRowStore* store;
  MatrixView<const float> gradients;
};

/// Every member function is collective.
class Synchronizer {
 public:
  /// Smaller buckets would be bound by latency, and larger ones start later.
  static constexpr std::size_t kDefaultBucketBytes = 256U << 10U;

  Synchronizer(comm::Reducer reducer, nn::Network& network, kernels::Optimizer optimizer,
               std::size_t bucket_bytes = kDefaultBucketBytes);

  /// "3 buckets by shm+ring". Not collective.
  std::string describe() const;

  void begin_step(const kernels::Update& update);

  /// The first `count` gradients are final. Starts what can start and moves on what is in flight,
  /// without waiting.
  void gradients_ready(std::size_t count);

  /// Updates the rows, while the last buckets travel.
  void update_rows(std::span<const RowGradients> rows);

  /// Returns once the network holds the new weights.
  void finish_step();

  /// The network's weights and the optimiser's state, by parameter name.
  void save(io::ArraySink& sink);
  void load(io::ArraySource& source);

 private:
  enum class Stage { waiting, summing, spreading, done };

  struct Bucket {
    Range slice;
    std::unique_ptr<comm::Reduction> reduction;
    Stage stage = Stage::done;
  };

  bool advance(Bucket& bucket);
  bool advance_all();
  void update_and_spread(Bucket& bucket);
  /// Calls `visit(name, values, dimensions)` for each array of optimiser state.
  template <class Visit>
  void for_each_state_array(const Visit& visit) const;

  comm::Reducer reducer_;
  nn::Network& network_;
  kernels::Update update_;
  std::vector<Bucket> buckets_;
  Buffer<float> state_storage_;
  MatrixView<float> state_;  // A row for each kind of state. Only own parts are current.
};

/// Loads weights alone, for a network that only predicts.
void load_weights(io::ArraySource& source, nn::Network& network);

}  // namespace rondo::sync
