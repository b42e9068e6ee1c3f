// Turns each rank's gradients into the same new weights on all ranks, like PyTorch's
// DistributedDataParallel with an optimiser whose work is divided between the ranks.
//
// Dense gradients are all-reduced in buckets, each as soon as the backward pass has finished it.
// The optimiser runs between the reduce-scatter and the all-gather: a rank updates only the segment
// whose sums it holds, and the all-gather carries weights instead of gradients. So the optimiser's
// work is divided by the number of ranks, and in bf16 the all-gather moves half the bytes. The
// gradients of an embedding table go to the ranks that own its rows. comm/reduction.hpp defines the
// words bucket, segment, chunk and shard. On GPUs, sync/gpu_reduction.hpp does the all-reduce.
#pragma once

#include "comm/reduction.hpp"
#include "io/arrays.hpp"
#include "nn/network.hpp"
#include "store/sharded_table.hpp"

namespace rondo::sync {

/// Holds one gradient for each of the rows that a table has last gathered.
struct RowGradients {
  store::ShardedTable* table;
  MatrixView<const float> gradients;
};

/// Holds figures that differ between ranks. They are summed once in each step, so that all ranks
/// base their decisions on the same values.
struct StepTotals {
  double loss = 0;
  double stops = 0;    ///< This many ranks have been asked to stop.
  double seconds = 0;  ///< Training has run this long. Only rank 0 contributes its clock.

  /// Collective. Returns the sums over the ranks of `comm`.
  StepTotals summed_over(const comm::Communicator& comm) const;
};

/// Synchronises the ranks of one site; across_sites.hpp extends it to several. A step calls
/// `begin_step`, `gradients_ready` as often as needed, `update_rows` and `finish_step`. Every
/// member function except `describe` is collective.
class Synchronizer {
 public:
  /// Smaller buckets would be limited by latency, and larger ones would start later.
  static constexpr std::size_t kDefaultBucketBytes = 256U << 10U;

  /// Plans the buckets and allocates the optimiser's state. `network` must outlive the object.
  Synchronizer(comm::Reducer reducer, nn::Network& network, kernels::Optimizer optimizer,
               std::size_t bucket_bytes = kDefaultBucketBytes);
  virtual ~Synchronizer() = default;

  /// Returns a summary for the log, such as "3 buckets by shm+ring".
  std::string describe() const;

  /// Turns on gradient clipping: if all gradients of a step together exceed this norm, they are
  /// scaled down to it. No update can then start before the last gradient has been summed.
  void clip_gradients(double norm);

  /// Starts a step, in which the optimiser will use these settings.
  void begin_step(const kernels::Update& update);
  /// Reports that the first `count` dense gradients are final. Starts the buckets that they
  /// complete, and advances those in flight, without waiting.
  void gradients_ready(std::size_t count);
  /// Sums the tables' gradients and updates their rows, while the last buckets are in flight.
  void update_rows(std::span<const RowGradients> rows);
  /// Waits until the network holds the new weights. Returns the sum of the ranks' totals.
  virtual StepTotals finish_step(const StepTotals& mine);

  /// Brings all of the network's fp32 weights up to date on this rank. In bf16, a step does that
  /// only for the rank's own segments.
  void gather_weights() { all_gather(network_.weights()); }

  /// Writes the network's weights and the optimiser's state, as arrays named by parameter.
  void save(io::ArraySink& sink);
  /// Reads what `save` has written, on any number of ranks.
  void load(io::ArraySource& source);
  /// Reads only the weights, and starts the optimiser afresh.
  void load_weights(io::ArraySource& source);

 protected:
  /// Receives the site's summed gradients for rows of this rank's shard. This version applies them,
  /// or keeps them for `apply_deferred`.
  virtual void apply_rows(store::ShardedTable& table, const store::OwnRows& gradients);
  /// Clips and applies the gradients that have been deferred, and waits for the new weights.
  void apply_deferred();
  /// Waits until each bucket is done, or is summed and deferred.
  void wait_for_buckets();
  /// Copies each rank's segments of `values`, which has one value for each weight, to all ranks.
  void all_gather(std::span<float> values);

  nn::Network& network_;
  kernels::Update update_;       // These are the optimiser's settings for the current step.
  bool defers_updates_ = false;  // If set, summed gradients wait for `apply_deferred`.

 private:
  enum class Stage { waiting, reducing, deferred, gathering, done };

  struct Bucket {
    Range slice;  ///< Locates the bucket among the network's weights, and among its gradients.
    std::unique_ptr<comm::Reduction> reduction;
    Stage stage = Stage::done;
    std::size_t replicas = 1;  ///< This many ranks have this rank's segment. Clipping needs it.

    /// Returns this rank's segment, as a range of the network's weights.
    Range segment() const { return reduction->segment().moved_by(slice.begin); }
  };

  /// Returns the Euclidean norm of all deferred gradients, over all ranks.
  double deferred_norm() const;
  /// Advances all buckets without waiting. Returns true if each is done or deferred.
  bool advance();
  /// Runs the optimiser on this rank's segment, and starts the all-gather of the new weights.
  void update_segment(Bucket& bucket);

  comm::Reducer reducer_;
  std::vector<Bucket> buckets_;
  std::vector<std::pair<store::ShardedTable*, store::OwnRows>> deferred_rows_;
  double max_norm_ = 0;  // Zero turns clipping off.
  Buffer<float> state_storage_{network_.device()};
  // The optimiser's state is [kinds of state, weights]. Only this rank's segments are up to date.
  MatrixView<float> state_;
};

}  // namespace rondo::sync
