// Decides what stays in memory under `--memory-budget`, and what goes to disk. It measures what the
// process already holds, samples a few batches, and calculates the rest. The free memory then goes
// to whatever saves the most time for each byte, in this order: the features of one batch, those of
// a second batch that loads meanwhile, the neighbour lists, and more features as a cache.
#pragma once

#include "gnn/storage/footprint.hpp"
#include "gnn/storage/replicas.hpp"
#include "gnn/storage/storage.hpp"

namespace rondo::gnn {

/// What a command is going to do, as far as it affects memory.
struct MemoryDemands {
  const Workload* training = nullptr;  ///< Null if it does not train.
  bool infers = true;
  NodeVectors copied{};  ///< The other hosts' nodes whose features this host copies.
  /// What the command itself holds for each node of a chunk in inference.
  std::size_t bytes_per_result = 0;
  std::size_t other_bytes = 0;
  bool averages_weights = false;
};

/// Collective. Plans the host's memory if there is a budget, and the GPU's if one runs the model
/// (gpu_plan.hpp). It logs and applies the plans, and throws if the memory is too small.
void plan_memory(Storage& storage, Graph& graph, const Footprint& footprint,
                 const MemoryDemands& demands);

}  // namespace rondo::gnn
