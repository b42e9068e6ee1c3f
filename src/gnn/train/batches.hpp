// What a graph model trains on, step by step.
#pragma once

#include <memory>

#include "core/timer.hpp"
#include "gnn/sample/batch_sampler.hpp"
#include "gnn/train/graph_model.hpp"

namespace rondo::gnn {

/// The functions that are not const are collective.
class Batches {
 public:
  virtual ~Batches() = default;

  virtual std::size_t steps_per_pass() const = 0;
  /// Returns this rank's share of a step, which is valid until the next call.
  virtual const nn::GraphBatch& load(std::size_t step, PhaseTimer& timer) = 0;

  /// The bytes of rows that this rank has received from other hosts for its steps.
  virtual std::uint64_t remote_bytes() const = 0;
  virtual void save(io::ArraySink& /*sink*/) {}
  virtual void restore(io::ArraySource& /*source*/) {}
};

/// Minibatches. Where rows come from other hosts, each step is sampled during the one before, and
/// its rows travel while that is computed. Where anything is on disk, a window of steps is sampled
/// ahead.
std::unique_ptr<Batches> sampled_batches(GraphModel& model, const Graph& graph,
                                         const Workload& workload);

/// How a full batch treats the edges between ranks.
enum class Exchange {
  exact,
  /// An approximation: a share of the rows is refreshed in each step, and no gradient returns.
  delayed,
  /// An approximation: they are left out, as if not sampled.
  none
};

struct FullBatchOptions {
  Exchange exchange = Exchange::exact;
  std::size_t delay = 5;  ///< The steps in which all rows are refreshed once.
};

/// Collective. All training nodes with all their neighbours, in every step. Unless there is no
/// exchange, a model for several ranks must have been wired with halos.
std::unique_ptr<Batches> full_batch(GraphModel& model, const Graph& graph,
                                    const FullBatchOptions& options);

}  // namespace rondo::gnn
