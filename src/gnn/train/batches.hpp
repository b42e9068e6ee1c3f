// Provides the batches that a graph model trains on, either sampled or as one full batch.
#pragma once

#include <memory>

#include "core/timer.hpp"
#include "gnn/sample/batch_sampler.hpp"
#include "gnn/train/graph_model.hpp"

namespace rondo::gnn {

struct TrainingBatch : nn::GraphBatch {
  using nn::GraphBatch::GraphBatch;

  LinkSample links;  ///< It is empty unless links are predicted.
};

/// Yields a batch for each step. The functions that are not const are collective.
class Batches {
 public:
  virtual ~Batches() = default;

  virtual std::size_t steps_per_pass() const = 0;
  /// Returns this rank's share of a step, which is valid until the next call.
  virtual const TrainingBatch& load(std::size_t step, PhaseTimer& timer) = 0;
  /// Does what `train::Task::prefetch_batch` does. It invalidates the loaded batch's `targets`,
  /// which view the host's memory.
  virtual void prefetch(std::size_t /*step*/, PhaseTimer& /*timer*/) {}

  /// Returns the bytes of rows that this rank has received from other hosts for its steps.
  virtual std::uint64_t remote_bytes() const = 0;
  virtual void save(io::ArraySink& /*sink*/) {}
  virtual void restore(io::ArraySource& /*source*/) {}
};

/// Returns sampled minibatches. If rows come from other hosts, each step is sampled one step early,
/// so that its rows travel during the computation. If anything is on disk, a window of steps is
/// sampled ahead.
std::unique_ptr<Batches> sampled_batches(GraphModel& model, const Graph& graph,
                                         const Workload& workload);

/// Says how a full batch treats the edges between ranks.
enum class Exchange {
  exact,
  /// This approximation refreshes some of the ghost rows in each step, and returns no gradient.
  delayed,
  /// This approximation drops those edges, as if they had not been sampled.
  none
};

struct FullBatchOptions {
  Exchange exchange = Exchange::exact;
  std::size_t delay = 5;  ///< Every ghost row is refreshed once in this many steps.
};

/// Collective. Returns one batch of all training nodes with all their neighbours, for every step.
/// On several ranks, the model must have been built with halos, unless the exchange is `none`.
std::unique_ptr<Batches> full_batch(GraphModel& model, const Graph& graph,
                                    const FullBatchOptions& options);

}  // namespace rondo::gnn
