// Decides where a graph's features lie when a GPU runs the model. The model and a step's work come
// first. If all features fit in what is left, they go to the GPU. Otherwise that room caches the
// rows that are most likely to be read, and the rest come from pinned memory or from the disk.
#pragma once

#include "gnn/storage/memory_plan.hpp"

namespace rondo::gnn {

/// Collective. Makes that plan, logs it, and gives it to the storage. The host's memory must have
/// been planned already. Throws if the model and its work, or what --features asks for, do not fit.
void plan_gpu_memory(Storage& storage, const Graph& graph, const Footprint& footprint,
                     const MemoryDemands& demands);

}  // namespace rondo::gnn
