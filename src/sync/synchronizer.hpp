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

#include "comm/reduction.hpp"
#include "io/arrays.hpp"
#include "nn/network.hpp"
#include "store/sharded_table.hpp"

namespace rondo::sync {

/// Gradients for the rows that a table last gathered.
struct RowGradients {
  store::ShardedTable* table;
  MatrixView<const float> gradients;
};

/// What ranks cannot know alike, and agree on by summing it with a step.
struct StepTotals {
  double loss = 0;
  double stops = 0;    ///< Ranks that have been asked to stop.
  double seconds = 0;  ///< On rank 0's clock.

  /// Collective.
  StepTotals summed_over(const comm::Communicator& comm) const;
};

/// For the ranks of one site. sync/across_sites.hpp extends it. Every member function is
/// collective.
class Synchronizer {
 public:
  /// Smaller buckets would be bound by latency, and larger ones start later.
  static constexpr std::size_t kDefaultBucketBytes = 256U << 10U;

  Synchronizer(comm::Reducer reducer, nn::Network& network, kernels::Optimizer optimizer,
               std::size_t bucket_bytes = kDefaultBucketBytes);

  virtual ~Synchronizer() = default;

  /// "3 buckets by shm+ring". Not collective.
  std::string describe() const;

  /// From now on, a step's gradients are scaled down to this norm, if they exceed it together. No
  /// update can then start before the last gradient has been summed.
  void clip_at(double norm);

  void begin_step(const kernels::Update& update);

  /// The first `count` gradients are final. Starts what can start and moves on what is in flight,
  /// without waiting.
  void gradients_ready(std::size_t count);

  /// Updates the rows, while the last buckets travel.
  void update_rows(std::span<const RowGradients> rows);

  /// Returns once the network holds the new weights, with the sum of the ranks' totals.
  virtual StepTotals finish_step(const StepTotals& mine);

  /// The network's weights and the optimiser's state, by parameter name.
  void save(io::ArraySink& sink);
  void load(io::ArraySource& source);

 protected:
  nn::Network& network() const { return network_; }
  const kernels::Update& update() const { return update_; }

  /// Gets the site's sums for the rows that this rank owns.
  virtual void take_rows(store::ShardedTable& table, const store::OwnRows& gradients);
  /// From now on, summed gradients wait for `update_held`.
  void hold_updates() { holds_updates_ = true; }
  void update_held();
  void wait_for_buckets();
  /// Gives all ranks the parts of these that each is in charge of: one value a weight.
  void spread(std::span<float> values);

 private:
  enum class Stage { waiting, summing, held, spreading, done };

  struct Bucket {
    Range slice;
    std::unique_ptr<comm::Reduction> reduction;
    Stage stage = Stage::done;
    std::size_t sharers = 1;  ///< The ranks whose own part is this one's. Counted for clipping.
  };

  double held_norm() const;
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
  bool holds_updates_ = false;
  std::vector<std::pair<store::ShardedTable*, store::OwnRows>> held_rows_;
  double max_norm_ = 0;
  Buffer<float> state_storage_;
  MatrixView<float> state_;  // A row for each kind of state. Only own parts are current.
};

}  // namespace rondo::sync
