// Decides what stays in memory under a budget. It measures what the process holds and what some
// batches reach, and works the rest out. In the order of what a byte saves: one batch's rows, a
// second batch's to load meanwhile, the lists of neighbours, and more rows as a cache.
#pragma once

#include "gnn/storage/footprint.hpp"
#include "gnn/storage/replicas.hpp"
#include "gnn/storage/storage.hpp"

namespace rondo::gnn {

/// What a command will do.
struct Demands {
  const Workload* training = nullptr;
  bool infers = true;
  NodeVectors copied{};  ///< As in `Training`.
  /// What the command itself holds for each node of an inference's chunk.
  std::size_t bytes_a_result = 0;
  std::size_t other_bytes = 0;
};

/// Collective. Makes a plan for the storage's budget, logs it, and has the storage adopt it. Throws
/// if the budget is too small.
void plan_memory(Storage& storage, Graph& graph, const Footprint& footprint,
                 const Demands& demands);

}  // namespace rondo::gnn
