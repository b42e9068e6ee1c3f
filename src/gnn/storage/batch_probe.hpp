// Samples a few of a run's batches, so that the plans for the host's memory and for a GPU's know
// how large a step is.
#pragma once

#include "gnn/sample/batch_sampler.hpp"
#include "gnn/storage/footprint.hpp"

namespace rondo::gnn {

/// A plan allows for batches that are larger by this factor than the largest of the probed ones.
inline constexpr double kBatchMargin = 1.15;

struct BatchProbe {
  double network_bytes = 0;  ///< The most that this rank's activations and edges took.
  double row_bytes = 0;      ///< The most that its activations alone took.
  /// For each type, the most distinct input nodes that any rank had.
  std::vector<double> distinct_inputs;
};

/// Collective. `edge_bytes` is as for `Footprint::network_bytes`.
BatchProbe probe_batches(const comm::Cluster& cluster, const Graph& graph, const Workload& workload,
                         const Footprint& footprint, double edge_bytes);

}  // namespace rondo::gnn
