// Brings the rows of a store on the host to a GPU. Some rows, or all, are cached in the GPU's
// memory. Each distinct row among the rest crosses the bus once for a gather: either a kernel reads
// it from pinned memory, or the host packs it into a copy.
#pragma once

#include <memory>
#include <vector>

#include "comm/communicator.hpp"
#include "kernels/gpu.hpp"
#include "store/row_store.hpp"

namespace rondo::store {

struct GpuPlacement {
  bool caches_all = false;
  /// Unless all are cached, these are the ids of the cached rows, in ascending order.
  std::vector<RowId> cached{};
  /// Whether to pin the other rows. That takes a store which has a `whole_table`.
  bool pins = false;
};

/// Collective. Returns a store whose gathers give rows in the GPU's memory. `shape` covers all ids
/// of `source`, which is freed if all rows are cached. All ranks must agree in `caches_all`.
std::unique_ptr<RowStore> make_gpu_rows(const comm::Communicator& comm, kernels::Gpu& gpu,
                                        std::unique_ptr<RowStore> source, const RowsShape& shape,
                                        const GpuPlacement& placement);

}  // namespace rondo::store
